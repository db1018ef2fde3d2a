"""The two Glance requests that Nova makes. An image exists if its id starts with 1."""
import json
from typing import Callable

from keystonemiddleware.auth_token import AuthProtocol


def create_application() -> Callable:
    """Validates tokens and access rules as Glance does, with the other options from Nova's [keystone_authtoken]."""
    return AuthProtocol(handle_request, {"service_type": "image"})


def handle_request(environ: dict, start_response: Callable) -> list[bytes]:
    resource_id = environ["PATH_INFO"].rpartition("/")[2]
    image = dict(id=resource_id, name="image", status="active", visibility="public", size=1, min_ram=0, min_disk=0,
                 disk_format="raw", container_format="bare")
    schema = dict(name="image", properties={key: {} for key in image}, additionalProperties={})
    body = schema if resource_id == "image" else image if resource_id.startswith("1") else None
    start_response("200 OK" if body else "404 Not Found", [("Content-Type", "application/json")])
    return [json.dumps(body or {}).encode()]
