"""Nova's fake driver, with power states and with operations that a test can block or fail."""
import os
import time
from pathlib import Path

from nova.compute import power_state
from nova.objects import Instance
from nova.virt import fake


def apply_fault(instance: Instance) -> None:
    """Blocks while DIR/hypervisor/SERVER_ID.block exists, then raises if SERVER_ID.fail exists."""
    path = Path(os.environ["LAB_DIRECTORY"], "hypervisor", instance.uuid)
    while path.with_suffix(".block").exists():
        time.sleep(0.1)
    if path.with_suffix(".fail").exists():
        raise RuntimeError(f"Injected hypervisor failure for server {instance.uuid}")


class Hypervisor(fake.FakeDriver):
    capabilities = dict(fake.FakeDriver.capabilities, supports_migrate_to_same_host=True)

    def spawn(self, context, instance: Instance, *args, **kwargs) -> None:
        apply_fault(instance)
        super().spawn(context, instance, *args, **kwargs)

    def migrate_disk_and_power_off(self, context, instance: Instance, *args, **kwargs) -> None:
        apply_fault(instance)

    def reboot(self, context, instance: Instance, *args, **kwargs) -> None:
        self.instances[instance.uuid].state = power_state.SHUTDOWN
        apply_fault(instance)
        self.instances[instance.uuid].state = power_state.RUNNING

    def pause(self, instance: Instance) -> None:
        self.instances[instance.uuid].state = power_state.PAUSED

    def unpause(self, instance: Instance) -> None:
        self.instances[instance.uuid].state = power_state.RUNNING
