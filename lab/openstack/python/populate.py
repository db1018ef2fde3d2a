"""Usage: populate.py OUTPUT_DIRECTORY DOMAIN VALIDATOR_COUNT FIXED_IP_COUNT ADDRESS_COUNT ADMITTED_PORT

Creates the missing resources of the project "lab" in a Keystone domain, and writes clouds.yaml and inventory.json.
"""
import json
import os
import sys
import time
import uuid
from ipaddress import ip_address
from pathlib import Path

import yaml

from api_client import COMPUTE, ENDPOINTS, IDENTITY, NETWORK, Client, log_in_as_admin

IMAGE_ID = "11111111-1111-4111-8111-111111111111"
BOOT_TIMEOUT_SECONDS = 300
HAS_OVN = os.environ["LAB_MODE"] == "ovn"

output_directory, domain_name = Path(sys.argv[1]), sys.argv[2]
validator_count, fixed_ip_count, address_count, admitted_port = map(int, sys.argv[3:])


def ensure_external_network(name: str, cidr: str) -> dict:
    provider = {"provider:network_type": "flat", "provider:physical_network": name} if HAS_OVN else {}
    network = admin.ensure_resource(NETWORK, "network", {"name": name}, **{"router:external": True}, **provider)
    admin.ensure_resource(NETWORK, "subnet", {"name": name}, network_id=network["id"], cidr=cidr,
                          ip_version=4, enable_dhcp=False)
    return network


def ensure_validator(name: str) -> dict:
    # Without Nova, the port gets the fields that Nova would set.
    device = {} if COMPUTE else dict(device_owner="compute:nova", device_id=str(uuid.uuid4()))
    port = member.ensure_resource(NETWORK, "port", {"name": name}, network_id=private_network["id"],
                                  fixed_ips=[{"subnet_id": subnet["id"]}] * fixed_ip_count, **device)
    server_id = port["device_id"] or member.create_resource(
        COMPUTE, "server", name=name, imageRef=IMAGE_ID, flavorRef=flavor["id"], networks=[{"port": port["id"]}])["id"]
    fixed_ips = [fixed_ip["ip_address"] for fixed_ip in port["fixed_ips"]]
    namespace = name if domain_name == "Default" else f"{domain_name}-{name}"
    return dict(name=name, port_id=port["id"], server_id=server_id, fixed_ip=fixed_ips[0], fixed_ips=fixed_ips,
                mac_address=port["mac_address"], namespace=namespace)


def wait_until_booted(server_id: str) -> None:
    deadline = time.monotonic() + BOOT_TIMEOUT_SECONDS
    while (server := member.send_request("GET", f"{COMPUTE}/servers/{server_id}").json()["server"])["status"] == "BUILD":
        if time.monotonic() > deadline:
            sys.exit(f"Server {server_id} did not boot within {BOOT_TIMEOUT_SECONDS} s")
        time.sleep(0.5)
    if server["status"] == "ERROR":
        sys.exit(f"Server {server_id} has status ERROR: {server.get('fault')}")


# The cloud operator's resources.
admin = log_in_as_admin()
domain = admin.ensure_resource(IDENTITY, "domain", {"name": domain_name})
account_key = dict(name="lab", domain_id=domain["id"])
project = admin.ensure_resource(IDENTITY, "project", account_key)
user = admin.ensure_resource(IDENTITY, "user", account_key, password=os.environ["LAB_MEMBER_PASSWORD"])
role = admin.ensure_resource(IDENTITY, "role", {"name": "member"})
admin.send_request("PUT", f"{IDENTITY}/projects/{project['id']}/users/{user['id']}/roles/{role['id']}")
external_network = ensure_external_network("public", "203.0.113.0/24")
ovn_inventory = {}
if HAS_OVN:
    flavor = admin.ensure_resource(COMPUTE, "flavor", {"name": "small"}, ram=64, vcpus=1, disk=1)
    ovn_inventory = dict(
        compute_url=COMPUTE, image_id=IMAGE_ID, flavor_id=flavor["id"],
        new_defaults_network_url=f"http://127.0.0.1:{os.environ['LAB_NEUTRON_NEW_DEFAULTS_PORT']}",
        unrouted_network_id=ensure_external_network("unrouted", "198.51.100.128/25")["id"])

# The customer's resources, created by a plain member.
member = Client("lab", os.environ["LAB_MEMBER_PASSWORD"], domain_name)
credential_secret = os.environ["LAB_CREDENTIAL_SECRET"]
credential = member.ensure_resource(f"{IDENTITY}/users/{user['id']}", "application_credential", {"name": "lab"},
                                    secret=credential_secret)
private_network = member.ensure_resource(NETWORK, "network", {"name": "validators"})
subnet = member.ensure_resource(NETWORK, "subnet", {"name": "validators"}, network_id=private_network["id"],
                                cidr="192.0.2.0/24", ip_version=4, enable_dhcp=False)
router = member.ensure_resource(NETWORK, "router", {"name": "validators"},
                                external_gateway_info={"network_id": external_network["id"]})
if not member.list_resources(NETWORK, "port", device_id=router["id"], network_id=private_network["id"]):
    member.send_request("PUT", f"{NETWORK}/routers/{router['id']}/add_router_interface",
                        json={"subnet_id": subnet["id"]})
security_group = member.list_resources(NETWORK, "security_group", name="default")[0]
if admitted_port:
    member.ensure_resource(NETWORK, "security_group_rule", dict(
        security_group_id=security_group["id"], direction="ingress", protocol="tcp",
        port_range_min=admitted_port, port_range_max=admitted_port))

validators = [ensure_validator(f"validator-{number}") for number in range(1, validator_count + 1)]
floating_ips = member.list_resources(NETWORK, "floatingip")
while len(floating_ips) < address_count:
    floating_ips.append(member.create_resource(NETWORK, "floatingip", floating_network_id=external_network["id"]))
floating_ips.sort(key=lambda floating_ip: ip_address(floating_ip["floating_ip_address"]))
if COMPUTE:
    for validator in validators:
        wait_until_booted(validator["server_id"])

region = os.environ["LAB_REGION"]
common_options = dict(region_name=region, interface="public", identity_api_version=3)
output_directory.mkdir(parents=True, exist_ok=True)
(output_directory / "clouds.yaml").write_text(yaml.safe_dump({"clouds": {
    "lab": dict(auth=member.auth, **common_options),
    "lab-appcred": dict(auth_type="v3applicationcredential", **common_options, auth=dict(
        auth_url=IDENTITY, application_credential_id=credential["id"],
        application_credential_secret=credential_secret)),
    "lab-admin": dict(auth=admin.auth, **common_options),
}}, sort_keys=False))
(output_directory / "inventory.json").write_text(json.dumps(dict(
    auth_url=IDENTITY,
    network_url=ENDPOINTS["network"],
    region=region,
    project_id=project["id"],
    user_id=user["id"],
    external_network_id=external_network["id"],
    network_id=private_network["id"],
    subnet_id=subnet["id"],
    router_id=router["id"],
    router_snat_address=router["external_gateway_info"]["external_fixed_ips"][0]["ip_address"],
    security_group_id=security_group["id"],
    **ovn_inventory,
    validators=validators,
    floating_ips=[dict(id=row["id"], address=row["floating_ip_address"]) for row in floating_ips],
), indent=2) + "\n")
