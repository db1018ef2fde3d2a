"""An external DNS driver that records Neutron's calls.

Neutron's Designate driver creates or deletes both the A record and each address's PTR record in these calls.
"""
from neutron.services.externaldns.driver import ExternalDNSService

from json_log import append_record


class DnsRecorder(ExternalDNSService):
    def __init__(self) -> None:
        """The base class declares this abstract."""

    def create_record_set(self, context, dns_domain: str, dns_name: str, records: list[str]) -> None:
        record_call("create", dns_domain, dns_name, records)

    def delete_record_set(self, context, dns_domain: str, dns_name: str, records: list[str]) -> None:
        record_call("delete", dns_domain, dns_name, records)


def record_call(operation: str, dns_domain: str, dns_name: str, records: list[str]) -> None:
    append_record("dns-calls", operation=operation, dns_domain=dns_domain, dns_name=dns_name,
                  addresses=[str(record) for record in records])
