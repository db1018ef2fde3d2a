"""Usage: serve_wsgi.py keystone|neutron|placement PORT CONFIG_FILE

Serves a service on loopback. It handles one request at a time, because its database is SQLite.
"""
import os
import signal
import sqlite3
import sys
from contextlib import closing

service, port, config_file = sys.argv[1:]
sys.argv[1:] = ["--config-file", config_file]  # Keystone and Neutron parse sys.argv.

# Neutron's import replaces the socket module, so it must precede that of wsgiref.
if service == "neutron":
    from neutron.cmd.eventlet.server import main_api_eventlet as load_application
elif service == "placement":
    os.environ["OS_PLACEMENT_CONFIG_DIR"] = os.path.dirname(config_file)
    from placement.wsgi import init_application as load_application
else:
    from keystone.server.wsgi import initialize_public_application as load_application

    # Keystone can leave a read cursor open on one connection while it writes on another. In SQLite's default
    # journal mode, that write fails with "database is locked".
    with closing(sqlite3.connect(f"{os.environ['LAB_STATE']}/keystone.db")) as database:
        database.execute("PRAGMA journal_mode = WAL")

from wsgiref.simple_server import WSGIServer, make_server

application = load_application()
# Neutron installs a SIGTERM handler that does not stop this server.
signal.signal(signal.SIGTERM, signal.SIG_DFL)
WSGIServer.request_queue_size = 512  # The listen backlog, for concurrent clients.
make_server("127.0.0.1", int(port), application).serve_forever()
