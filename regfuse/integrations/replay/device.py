"""The GPU of the user's own process. regfuse only asks and reads here: candidates run in another process."""

import os

from regfuse.runtime.cuda.driver import Driver


class UsersGpu(Driver):
    """Within its `with` block the device's primary context is current, which is the one that hosts use."""

    def __init__(self, ordinal: int) -> None:
        from cuda.bindings import driver

        self.api = driver
        self._deferred = []
        self.device = self.call("cuDeviceGet", ordinal)
        context = self.call("cuDevicePrimaryCtxRetain", self.device)
        self.defer("cuDevicePrimaryCtxRelease", self.device)
        self.call("cuCtxPushCurrent", context)
        self.defer("cuCtxPopCurrent")

    def is_capturing(self, stream: int) -> bool:
        """Whether launches on the stream are being recorded in a CUDA graph, instead of running."""
        status = self.call("cuStreamIsCapturing", stream)
        return bool(status != self.api.CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_NONE)

    def finish(self, stream: int) -> None:
        self.call("cuStreamSynchronize", stream)

    def allocation_of(self, address: int) -> range:
        start, size = self.call("cuMemGetAddressRange", address)
        return range(int(start), int(start) + size)


def visible_alone(ordinal: int) -> str:
    """The value of CUDA_VISIBLE_DEVICES that makes this process's device another's first."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[ordinal].strip() if visible else str(ordinal)
