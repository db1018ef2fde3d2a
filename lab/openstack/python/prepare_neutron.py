"""Creates Neutron's tables from its models: its migrations are slower, and do not support SQLite."""
import os

import sqlalchemy
from neutron.db.migration.models import head

with sqlalchemy.create_engine(os.environ["LAB_NEUTRON_DATABASE_URL"]).connect() as connection:
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA synchronous = OFF")
    head.get_metadata().create_all(connection)
