"""Prints the ports and secrets of a new lab as shell assignments."""
import secrets
import socket

# The sockets stay open until exit, so that the ports differ.
sockets = {
    name: socket.create_server(("127.0.0.1", 0))
    for name in ("KEYSTONE", "NEUTRON", "NEUTRON_NEW_DEFAULTS", "NOVA", "PLACEMENT", "GLANCE")
}
for name, listener in sockets.items():
    print(f"LAB_{name}_PORT={listener.getsockname()[1]}")
for name in ("ADMIN_PASSWORD", "MEMBER_PASSWORD", "CREDENTIAL_SECRET"):
    print(f"LAB_{name}={secrets.token_hex(16)}")
