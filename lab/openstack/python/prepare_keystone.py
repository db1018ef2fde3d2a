"""Usage: prepare_keystone.py CONFIG_FILE

Creates Keystone's database, keys and admin user.
"""
import multiprocessing
import os
import sys

from keystone.cmd import cli

owner = ["--keystone-user", str(os.getuid()), "--keystone-group", str(os.getgid())]
auth_url = os.environ["LAB_AUTH_URL"]
os.environ["OS_BOOTSTRAP_PASSWORD"] = os.environ["LAB_ADMIN_PASSWORD"]

for command in (
    ["db_sync"],
    ["fernet_setup", *owner],
    ["credential_setup", *owner],
    ["bootstrap", "--bootstrap-region-id", os.environ["LAB_REGION"],
     "--bootstrap-public-url", auth_url, "--bootstrap-internal-url", auth_url],
):
    # cli.main can run once in a process. A fork for each command saves repeating the imports.
    process = multiprocessing.get_context("fork").Process(
        target=cli.main, args=(["keystone-manage", "--config-file", sys.argv[1], *command],))
    process.start()
    process.join()
    if process.exitcode != 0:
        sys.exit(f"keystone-manage {command[0]} exited with status {process.exitcode}")
