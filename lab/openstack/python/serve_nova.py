"""Usage: serve_nova.py CONFIG_FILE

Runs Nova's API, conductor, scheduler and compute services in one process, where they share the in-process message bus.
"""
import nova.monkey_patch  # Must be the first import.

import os
import sys

import eventlet
import eventlet.wsgi
from nova import config, objects
from oslo_log import log

objects.register_all()  # Must precede the imports below.

from nova import context, service

import glance_stub
import nova_hypervisor

config.parse_args(["nova", "--config-file", sys.argv[1]])
log.setup(config.CONF, "nova")
# Nova imports compute_driver relative to nova.virt.
sys.modules["nova.virt.lab"] = nova_hypervisor

glance_listener = eventlet.listen(("127.0.0.1", int(os.environ["LAB_GLANCE_PORT"])))
eventlet.spawn(eventlet.wsgi.server, glance_listener, glance_stub.create_application())
for topic in ("conductor", "scheduler", "compute"):
    service.Service.create(binary=f"nova-{topic}", topic=topic).start()
objects.host_mapping.discover_hosts(context.get_admin_context())
api = service.WSGIService("osapi_compute")
api.start()
api.wait()
