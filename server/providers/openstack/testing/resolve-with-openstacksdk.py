"""Prints, as JSON, what openstacksdk resolves for each cloud named in the arguments. Makes no request.

Standard input is a Keystone v3 catalog.
"""
import json
import sys
from typing import Optional

from keystoneauth1.access.service_catalog import ServiceCatalogV3
from keystoneauth1.exceptions import EndpointNotFound
from openstack.config import OpenStackConfig
from openstack.config.cloud_region import CloudRegion


def get_url(cloud: CloudRegion, catalog: ServiceCatalogV3, service: str) -> Optional[str]:
    """Applies the arguments of CloudRegion.get_session_client to the catalog."""
    if not cloud.has_service(service):
        return None
    try:
        return cloud.get_endpoint(service) or catalog.url_for(
            service_type=cloud.get_service_type(service),
            service_name=cloud.get_service_name(service),
            interface=cloud.get_interface(service),
            region_name=cloud.get_region_name(service),
        )
    except EndpointNotFound:
        return None


def describe_cloud(cloud: CloudRegion, catalog: ServiceCatalogV3) -> dict:
    return {
        "authUrl": cloud.auth["auth_url"],
        "network": get_url(cloud, catalog, "network"),
        "compute": get_url(cloud, catalog, "compute"),
        "verify": cloud.get_requests_verify_args()[0],
    }


def main() -> None:
    catalog = ServiceCatalogV3(json.load(sys.stdin))
    config = OpenStackConfig()
    print(json.dumps({name: describe_cloud(config.get_one(name), catalog) for name in sys.argv[1:]}))


main()
