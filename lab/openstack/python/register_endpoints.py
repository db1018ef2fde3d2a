"""Adds the lab's services to Keystone's catalog."""
import os

from api_client import ENDPOINTS, IDENTITY, log_in_as_admin

SERVICE_NAMES = dict(network="neutron", compute="nova", placement="placement", image="glance")

admin = log_in_as_admin()
for service_type, url in ENDPOINTS.items():
    service = admin.ensure_resource(IDENTITY, "service", {"type": service_type}, name=SERVICE_NAMES[service_type])
    for interface in ("public", "internal"):
        admin.ensure_resource(IDENTITY, "endpoint", dict(service_id=service["id"], interface=interface),
                              region_id=os.environ["LAB_REGION"], url=url)
