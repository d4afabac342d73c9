"""All that can be said of a kernel from its IR, without compiling anything."""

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
    functions: Iterable[Function], report: KernelReport, machine: Machine, places: SourceMap
) -> list["FunctionFindings"]:
    """One for the kernel and for each function that it still calls, the fullest first."""
    analyses = list(map(Analyses, functions))
    storages = [op for each in analyses for op in _storages(each)]
    figures, is_nvidia = report.before, report.arch.startswith("sm_")
    in_memory = in_local_memory(storages, figures.stack_bytes, is_nvidia) if figures else None
    surveys = [FunctionFindings(each, machine, is_nvidia, places, in_memory) for each in analyses]
    return sorted(surveys, key=lambda survey: -max(survey.pressure))


def pressure_by_line(surveys: Iterable["FunctionFindings"]) -> tuple[LinePressure, ...]:
    """A line that calls an inlined function has the pressure of that function's code."""
    most: dict[tuple[str, int], int] = {}
    for survey in surveys:
        for operation, registers in survey.at_operations.items():
            for file, line, *_ in survey.places.frames(operation.location):
                most[file, line] = max(registers, most.get((file, line), 0))
    return tuple(
        LinePressure(file=f, line=line, estimated_registers=n) for (f, line), n in sorted(most.items())
    )


class FunctionFindings:
    def __init__(
        self,
        analyses: Analyses,
        machine: Machine,
        is_nvidia: bool,
        places: SourceMap,
        in_memory: set[Operation] | None,
    ) -> None:
        self.analyses, self.places, self._in_memory = analyses, places, in_memory
        self._occupants = PressureEstimate(analyses, machine, is_nvidia)
        self._names = dict(places.debug.variable_names(analyses.function))
        self._storages = {
            storage: ArrayAccesses(storage, analyses, places) for storage in _storages(analyses)
        }
        for operation, storage in self._storages.items():
            self._names[operation] = storage.name(self._names)
            if in_memory is not None and operation not in in_memory:
                self._occupants.hold(operation, size_of(operation), storage.accesses)
        self.pressure: list[int] = self._occupants.totals().tolist()
        self.loops = LoopMatcher(analyses, places, self.pressure)

    @cached_property
    def at_operations(self) -> dict[Operation, int]:
        liveness = self.analyses.liveness
        real = (op for op in liveness.point if op in liveness.real and op.opcode is not Opcode.PHI)
        return {operation: self.pressure[liveness.point[operation]] for operation in real}

    @cached_property
    def _kinds(self) -> LiveValueClassifier:
        return LiveValueClassifier(self.analyses, self._occupants, self.places, self._names)

    def with_source_names(self, word: PackedWord) -> PackedWord:
        """The passes know only the names that debug information has, and not those read off the source."""

        def renamed(text: str) -> str:
            label, bracket, index = text.partition("[")
            value = self._by_label.get(label)
            return ((value and self._kinds.name(value)) or label) + bracket + index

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
        flow, places, pressure = self.analyses.flow, self.places, self.at_operations
        fullest = max(pressure, key=lambda op: (pressure[op], flow.depth(flow.block_of(op))))
        block = flow.block_of(fullest)
        loop = flow.innermost_loop.get(block)
        region = [
            op for each in (loop.blocks if loop else [block]) for op in each.operations if op in pressure
        ]
        # One operation's line is an accident of order, so the line with most code near the peak stands in.
        located = [op for op in region if places.frames(op.location)]
        most = max((pressure[op] for op in located), default=0)
        near = Counter(op.location for op in located if pressure[op] >= _NEAR_THE_PEAK * most)
        lines = Counter(places.place(location) for location in near.elements())
        at_peak = (places.place(op.location) for op in located if pressure[op] >= most - 1)
        place = max(at_peak, key=lines.__getitem__, default=None)
        location = next((each for each, _ in near.most_common() if places.place(each) == place), None)
        in_source = [str(places.place_of(start)) for start in places.loops_around(location)]
        in_ir = [loop_name(places, each) for each in flow.loops_around(block)]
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
            live=self._kinds.at(point, block),
        )


def _storages(analyses: Analyses) -> list[Operation]:
    return [
        op for op in analyses.flow.position if op.opcode is Opcode.LOCAL and analyses.liveness.uses.get(op)
    ]
