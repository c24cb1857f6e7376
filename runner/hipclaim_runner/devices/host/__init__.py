"""The `host` device: HIP source compiled for the CPU. docs/reference/host.md says how it works."""

from hipclaim_runner.devices.host.device import open_device

__all__ = ["open_device"]
