"""A minimal client for the lab's OpenStack APIs."""
import os

import requests

IDENTITY = os.environ["LAB_AUTH_URL"]
# Only a lab with OVN defines the URLs other than Neutron's.
ENDPOINTS = {
    service_type: os.environ[variable]
    for service_type in ("network", "compute", "placement", "image")
    if (variable := f"LAB_{service_type.upper()}_URL") in os.environ
}
NETWORK = ENDPOINTS["network"] + "/v2.0"
COMPUTE = ENDPOINTS.get("compute")


class Client:
    """A user who is logged in to the project of the same name."""

    def __init__(self, name: str, password: str, domain_name: str = "Default") -> None:
        self.auth = dict(auth_url=IDENTITY, username=name, password=password, project_name=name,
                         user_domain_name=domain_name, project_domain_name=domain_name)
        self.headers: dict[str, str] = {}
        reference = dict(name=name, domain={"name": domain_name})
        response = self.send_request("POST", f"{IDENTITY}/auth/tokens", json={"auth": {
            "identity": {"methods": ["password"], "password": {"user": dict(reference, password=password)}},
            "scope": {"project": reference}}})
        self.headers["X-Auth-Token"] = response.headers["X-Subject-Token"]

    def send_request(self, method: str, url: str, **options) -> requests.Response:
        response = requests.request(method, url, headers=self.headers, timeout=300, **options)
        if not response.ok:
            raise RuntimeError(f"{method} {url}: {response.status_code} {response.text}")
        return response

    def list_resources(self, base_url: str, kind: str, **filters) -> list[dict]:
        return self.send_request("GET", get_collection_url(base_url, kind), params=filters).json()[f"{kind}s"]

    def create_resource(self, base_url: str, kind: str, **fields) -> dict:
        return self.send_request("POST", get_collection_url(base_url, kind), json={kind: fields}).json()[kind]

    def ensure_resource(self, base_url: str, kind: str, key: dict, **fields) -> dict:
        """Returns the resource that matches `key`, which is created with `fields` if there is none."""
        matches = self.list_resources(base_url, kind, **key)
        return matches[0] if matches else self.create_resource(base_url, kind, **key, **fields)


def get_collection_url(base_url: str, kind: str) -> str:
    """Neutron's paths have hyphens where its bodies have underscores."""
    return f"{base_url}/{kind.replace('_', '-') if base_url == NETWORK else kind}s"


def log_in_as_admin() -> Client:
    return Client("admin", os.environ["LAB_ADMIN_PASSWORD"])
