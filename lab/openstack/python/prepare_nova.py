"""Usage: prepare_nova.py CONFIG_FILE

Creates Nova's tables and registers its two cells. This is what four nova-manage commands do, in one process.
"""
import sys
import uuid

from nova import config, context, objects
from nova.db import migration

objects.register_all()
config.parse_args(["nova", "--config-file", sys.argv[1]])
migration.db_sync(database="api")

admin_context = context.get_admin_context()
cell_url = config.CONF.database.connection
for name, cell_id, database_url in (
    ("cell0", objects.CellMapping.CELL0_UUID, cell_url.replace("/nova?", "/nova_cell0?")),
    ("cell1", str(uuid.uuid4()), cell_url),
):
    cell = objects.CellMapping(admin_context, uuid=cell_id, name=name, database_connection=database_url,
                               transport_url="fake:/")
    cell.create()
    with context.target_cell(admin_context, cell) as cell_context:
        migration.db_sync(context=cell_context)
