"""Runs one build with its probes, and keeps which launches reached each."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from regfuse.runtime.faults import KernelFaultError
from regfuse.runtime.invocation import AnyInvocation, Outputs
from regfuse.runtime.launch.model import AnyLaunch
from regfuse.runtime.verify.coverage.checksums import checksum_offset
from regfuse.runtime.verify.coverage.goals import CoverageGoals
from regfuse.runtime.verify.coverage.listing import ListedInstruction, Probe, probe_of

# Takes an invocation, its seconds and the contents of `FAULT`. Gives the outputs, and `RECORD` apart from it.
ProbedRun = Callable[[Any, float, bytes], tuple[Outputs, bytes]]
Loader = Callable[[Any, int], ProbedRun]  # from a module with probes, and their number

_MASKS = (0x10, 0x1, 0x5555_5555)  # that spoil an address, an index, and a value whose low bits are dropped
_BYTES_A_RUN = 4 << 20  # whose copying costs as much as starting a run
_RUNS_A_HANG = 50


@dataclass(eq=False)
class ProbedBuild:
    """OLD or NEW with probes added, and the launches that reached each probe."""

    name: str
    goals: CoverageGoals
    load: Loader
    summed: Sequence[ListedInstruction]
    reached: dict[Probe, list[AnyLaunch[Any]]] = field(default_factory=dict)
    checksums: bytes = b""  # of the last launch
    work: int = 0  # so far, in runs of a small launch
    _unchecked: dict[int, dict[ListedInstruction, list[Probe]]] = field(default_factory=dict)

    def unchecked(self) -> dict[ListedInstruction, list[Probe]]:
        """The steps that are not yet tested, each with the probes that it waits for."""
        if (count := len(self.reached)) not in self._unchecked:  # most launches reach nothing new
            self._unchecked = {count: self.goals.unchecked(self.reached.keys())}
        return self._unchecked[count]

    @cached_property
    def _probes(self) -> list[Probe]:
        return [*self.goals.probes, *(Probe(step, "summed") for step in self.summed)]

    @cached_property
    def _loaded(self) -> ProbedRun:
        return self.load(self.goals.listing.instrument(self._probes), len(self._probes))

    def _run(self, invocation: AnyInvocation, seconds: float, fault: bytes) -> tuple[Outputs, bytes]:
        self.work += 1 + sum(len(each.data) for each in invocation.buffers.values()) // _BYTES_A_RUN
        try:
            return self._loaded(invocation, seconds, fault)
        except KernelFaultError as error:
            self.work += _RUNS_A_HANG * error.is_hang
            raise

    def run(
        self, launch: AnyLaunch[Any], invocation: AnyInvocation, seconds: float
    ) -> tuple[Outputs, list[Probe]]:
        """Runs the launch, whose buffers `invocation` holds. Returns its outputs, and the probes reached."""
        outputs, record = self._run(invocation, seconds, b"")
        self.checksums = record[checksum_offset(len(self._probes), 0) :]

        def spoils(number: int, mask: int) -> bool:
            try:
                return self._run(invocation, seconds, struct.pack("<2I", number, mask))[0] != outputs
            except KernelFaultError:
                return False  # which doesn't show that a slighter change would have reached an output

        seen = [probe for probe, byte in zip(self.goals.probes, record, strict=False) if byte]
        for number, probe in enumerate(self.goals.probes):
            step = probe.subject
            is_open = probe.event == "mattered" and probe not in self.reached
            if is_open and isinstance(step, ListedInstruction) and probe_of(step) in seen:
                masks = _MASKS[:1] if step.kind == "compare" or step.element[0] == "f" else _MASKS
                seen += [probe] * any(spoils(number, mask) for mask in masks)
        return outputs, [] if _wrote_only_nans(launch, invocation, outputs) else seen


def _wrote_only_nans(launch: AnyLaunch[Any], invocation: AnyInvocation, outputs: Outputs) -> bool:
    """Or infinities, which hide whatever went into them."""
    written = [n for n, buffer in invocation.buffers.items() if buffer.data != outputs.buffers[n]]
    for number in written:
        element = launch.buffers[number].element
        before, after = map(element.decode, (invocation.buffers[number].data, outputs.buffers[number]))
        if np.isfinite(after[before != after]).any():
            return False
    return bool(written)
