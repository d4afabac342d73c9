"""A shader loaded on a device. The bytes that it returns never come from a build with checks.

Lavapipe ends a thread's loops, without a word, once they have made 65,535 trips between them. Such a run
says nothing of the shader, so it is never compared.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from regfuse.runtime.faults import KernelFaultError
from regfuse.runtime.invocation import Buffer, Outputs
from regfuse.runtime.vulkan.instrumentation.checks import CheckedShader, with_checks
from regfuse.runtime.vulkan.instrumentation.constant_tables import ConstantTables
from regfuse.runtime.vulkan.invocation import DescriptorSlot, Port, ShaderInvocation
from regfuse.runtime.vulkan.runner import run_shader
from regfuse.support.errors import CannotRunError
from regfuse.support.workers import Workers
from regfuse.targets.vulkan.api.devices import DeviceInfo

LOOP_TRIPS = 65_535
_GUARD_BYTES = 1 << 16
_CUT_SHORT = f"a thread's loops ran into lavapipe's limit of {LOOP_TRIPS:,} trips"


@dataclass(frozen=True, kw_only=True)
class ShaderExecutable:
    workers: Workers
    device: DeviceInfo
    binary: bytes
    kernel: str
    is_original: bool  # then its tags go unchecked, and loops that are cut short are a fault
    spare_trips: int = 8  # of lavapipe's allowance, that a run must leave; a spent one still gives a loop two
    robust: bool = True
    guarded: Collection[Port] = ()  # buffers whose length the shader never asks
    counts_trips: bool = True
    tables: ConstantTables | None = None  # that were moved out of the binary

    def run(self, invocations: Sequence[ShaderInvocation], timeout: float) -> list[Outputs]:
        # The checks go first: past a broken promise, the module as it was given may never end.
        for invocation in {id(each): each for each in invocations}.values():
            self.check(invocation, timeout)
        # A stray write of zero shows only in a second run, with ones past the end.
        words = (0, 1) if self.guarded else (0,)
        runs = [self._with_guards(each, word) for word in words for each in invocations]
        outcomes = self._run(self.binary, runs, timeout)
        return [*map(_without_guards, invocations, outcomes, outcomes[-len(invocations) :])]

    def _with_guards(self, invocation: ShaderInvocation, word: int) -> ShaderInvocation:
        """A device drops a write past a buffer's end, and reads zero there. Words that are bound keep it."""
        room = self.device.limits["maxStorageBufferRange"] - _GUARD_BYTES
        guarded = {
            port: Buffer(buffer.data + word.to_bytes(4, "little") * (_GUARD_BYTES // 4))
            for port, buffer in invocation.bound.items()
            if port in self.guarded and len(buffer.data) <= room
        }
        return replace(invocation, bound={**invocation.bound, **guarded})

    def check(self, invocation: ShaderInvocation, timeout: float) -> None:
        if (checked := self._checked) is None:
            return
        slot = DescriptorSlot(0, checked.binding)
        bound = {port: each for port, each in invocation.bound.items() if port != slot}
        bound[slot] = Buffer(checked.empty_record(self.spare_trips))
        (outcome,) = self._run(checked.binary, [replace(invocation, bound=bound)], timeout)
        record = outcome.buffers[len(bound) - 1]
        if deed := checked.broken_promise(record):
            raise KernelFaultError(f"a thread {deed}")
        if checked.was_cut_short(record):
            if self.is_original:
                raise KernelFaultError(_CUT_SHORT)
            cause = f"in NEW alone, {_CUT_SHORT}: it loops more than OLD does, or for ever"
            raise CannotRunError(cause, "Give a launch with fewer trips, or run on a GPU.")

    def _run(self, binary: bytes, invocations: Sequence[ShaderInvocation], timeout: float) -> list[Outputs]:
        if self.tables:  # last, so that the other buffers keep their numbers
            extra: dict[Port, Buffer] = {DescriptorSlot(0, self.tables.binding): Buffer(self.tables.data)}
            invocations = [replace(each, bound={**each.bound, **extra}) for each in invocations]
        return run_shader(
            self.workers, binary, invocations, device=self.device, timeout=timeout, robust=self.robust
        )

    @cached_property
    def _checked(self) -> CheckedShader | None:
        return with_checks(
            self.binary,
            self.kernel,
            promises=not self.is_original,
            loops=self.counts_trips and not self.device.is_gpu,
        )


def _without_guards(invocation: ShaderInvocation, outcome: Outputs, on_ones: Outputs) -> Outputs:
    """What lies past each buffer's end is compared as a variable."""
    buffers, guards = dict[int, bytes](), dict[str, bytes]()
    for number, (port, buffer) in enumerate(invocation.bound.items()):
        size, data = len(buffer.data), outcome.buffers[number]
        buffers[number] = data[:size]
        if len(data) > size:
            guards[f"past the end of {port}"] = data[size:]
            guards[f"past the end of {port}, where ones were bound"] = on_ones.buffers[number][size:]
    return Outputs(buffers, guards)
