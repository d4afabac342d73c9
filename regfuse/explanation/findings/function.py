"""Gathers the findings on one function: its peak of register pressure, its loops and its arrays."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from regfuse.analysis.manager import Analyses
from regfuse.analysis.memory.escape import size_of
from regfuse.explanation.findings.live_values import LiveValueClassifier
from regfuse.explanation.findings.local_memory import ArrayAccesses, in_local_memory
from regfuse.explanation.findings.loops import LoopMatcher, loop_name
from regfuse.explanation.findings.pressure import PressureEstimate
from regfuse.explanation.model import LinePressure, LocalVariable, Peak
from regfuse.explanation.source.source_map import SourceMap
from regfuse.passes.result import PackedWord
from regfuse.search.results import KernelReport
from regfuse.ssa.function import Function
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Operation

_NEAR_THE_PEAK = 0.9


def analyze_kernel(
    functions: Iterable[Function], report: KernelReport, machine: Machine, source_map: SourceMap
) -> list["FunctionFindings"]:
    """The findings on the kernel and on each function that it still calls, the highest pressure first."""
    analyses = list(map(Analyses, functions))
    storages = [op for each in analyses for op in _storages(each)]
    figures, is_nvidia = report.before, report.arch.startswith("sm_")
    in_memory = in_local_memory(storages, figures.stack_bytes, is_nvidia) if figures else None
    by_function = [FunctionFindings(each, machine, is_nvidia, source_map, in_memory) for each in analyses]
    return sorted(by_function, key=lambda findings: -max(findings.pressure))


def pressure_by_line(by_function: Iterable["FunctionFindings"]) -> tuple[LinePressure, ...]:
    """The highest pressure on each line. A call has the pressure of the code that was inlined there."""
    most: dict[tuple[str, int], int] = {}
    for findings in by_function:
        for operation, registers in findings.at_operations.items():
            for file, line, *_ in findings.source_map.frames(operation.location):
                most[file, line] = max(registers, most.get((file, line), 0))
    return tuple(
        LinePressure(file=f, line=line, estimated_registers=n) for (f, line), n in sorted(most.items())
    )


class FunctionFindings:
    """`in_memory` has the allocations that are in local memory, or is None where no back end says."""

    def __init__(
        self,
        analyses: Analyses,
        machine: Machine,
        is_nvidia: bool,
        source_map: SourceMap,
        in_memory: set[Operation] | None,
    ) -> None:
        self.analyses, self.source_map, self._in_memory = analyses, source_map, in_memory
        self._estimate = PressureEstimate(analyses, machine, is_nvidia)
        self._names = dict(source_map.debug.variable_names(analyses.function))
        self._storages = {
            storage: ArrayAccesses(storage, analyses, source_map) for storage in _storages(analyses)
        }
        for operation, storage in self._storages.items():
            self._names[operation] = storage.name(self._names)
            if in_memory is not None and operation not in in_memory:
                self._estimate.hold(operation, size_of(operation), storage.accesses)
        self.pressure: list[int] = self._estimate.totals().tolist()
        self.loops = LoopMatcher(analyses, source_map, self.pressure)

    @cached_property
    def at_operations(self) -> dict[Operation, int]:
        liveness = self.analyses.liveness
        real = (op for op in liveness.point if op in liveness.real and op.opcode is not Opcode.PHI)
        return {operation: self.pressure[liveness.point[operation]] for operation in real}

    @cached_property
    def _classifier(self) -> LiveValueClassifier:
        return LiveValueClassifier(self.analyses, self._estimate, self.source_map, self._names)

    def with_source_names(self, word: PackedWord) -> PackedWord:
        """The word, with the names that were read off the source. The passes don't know those."""

        def renamed(text: str) -> str:
            label, bracket, index = text.partition("[")
            value = self._by_label.get(label)
            return ((value and self._classifier.name(value)) or label) + bracket + index

        fields = tuple(replace(field, name=renamed(field.name)) for field in word.fields)
        return replace(word, title=renamed(word.title), fields=fields)

    @cached_property
    def _by_label(self) -> dict[str, Operation]:
        return {
            f"%{operation.name}": operation for operation in self.analyses.flow.position if operation.name
        }

    def arrays(self) -> list[LocalVariable]:
        in_memory = self._in_memory
        return [
            storage.described(self._names[operation], None if in_memory is None else operation in in_memory)
            for operation, storage in self._storages.items()
        ]

    def peak(self, function_name: str) -> Peak:
        flow, source_map, pressure = self.analyses.flow, self.source_map, self.at_operations
        fullest = max(pressure, key=lambda op: (pressure[op], flow.depth(flow.block_of(op))))
        block = flow.block_of(fullest)
        loop = flow.innermost_loop.get(block)
        region = [
            op for each in (loop.blocks if loop else [block]) for op in each.operations if op in pressure
        ]
        # One operation's line is an accident of order, so the line with most code near the peak stands in.
        located = [op for op in region if source_map.frames(op.location)]
        most = max((pressure[op] for op in located), default=0)
        near = Counter(op.location for op in located if pressure[op] >= _NEAR_THE_PEAK * most)
        lines = Counter(source_map.place(location) for location in near.elements())
        at_peak = (source_map.place(op.location) for op in located if pressure[op] >= most - 1)
        place = max(at_peak, key=lines.__getitem__, default=None)
        location = next((each for each, _ in near.most_common() if source_map.place(each) == place), None)
        in_source = [str(source_map.place_of(start)) for start in source_map.loops_around(location)]
        in_ir = [loop_name(source_map, each) for each in flow.loops_around(block)]
        gone = [name for name in in_source if not self.loops.found[name].in_ir]
        # A line's own loops give the order, unless its code was moved out of one or into another.
        nest = in_source if {*in_ir} <= {*in_source} else [*gone, *in_ir]
        point = self.analyses.liveness.point[fullest]
        return Peak(
            estimated_registers=pressure[fullest],
            function=function_name,
            place=place,
            block=f"%{block.name}",
            loops=tuple(reversed(dict.fromkeys(name for name in nest if name in (*gone, *in_ir)))),
            loads=sum(operation.opcode is Opcode.LOAD for operation in region),
            live=self._classifier.at(point, block),
        )


def _storages(analyses: Analyses) -> list[Operation]:
    return [
        op for op in analyses.flow.position if op.opcode is Opcode.LOCAL and analyses.liveness.uses.get(op)
    ]
