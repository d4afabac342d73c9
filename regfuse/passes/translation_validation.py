"""Translation validation of the packing passes: only what the checker proves is applied.

The pass runs on a copy, and submits each packing to the checker in proof/. If any is not proved, the pass
runs again without it.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from regfuse.analysis.loops.exit_tests import counter_test, exit_tests
from regfuse.analysis.manager import Analyses
from regfuse.analysis.ranges.value_ranges import Ranges
from regfuse.passes.result import PassResult
from regfuse.proof.claims import CellsClaim, Checker, ClaimedRange, ExitTest, PackingCheck, Proof, StepClaim
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Block, Operation, Value, produced_by


@dataclass
class TranslationValidator:
    """Collects the proofs of one run of a pass. A packing's key must be the same in every run."""

    checker: Checker
    refused: Mapping[Hashable, Proof]  # in earlier runs, so the pass must leave them out
    failed: dict[Hashable, Proof] = field(default_factory=dict)
    proved: list[Proof] = field(default_factory=list)

    def begin_check(self, analyses: Analyses, ranges: Ranges) -> PackingCheck:
        return self.checker.begin_check(analyses.function, _RangeClaims(analyses, ranges))

    def record(self, key: Hashable, packing: str, proof: Proof) -> None:
        if proof.verdict == "proved":
            self.proved.append(replace(proof, packing=packing))
        else:
            self.failed[key] = replace(proof, packing=packing)


def run_validated(
    rewrite: Callable[[Function, TranslationValidator | None], PassResult],
    function: Function,
    checker: Checker | None,
) -> PassResult:
    """Run a rewrite until all that it packs is proved. With no checker, run it once."""
    if checker is None:
        return rewrite(function, None)
    refused: dict[Hashable, Proof] = {}
    while True:
        copy, validator = function.copy(), TranslationValidator(checker, refused)
        result = rewrite(copy, validator)
        if not validator.failed:
            break
        assert refused.keys().isdisjoint(validator.failed), "a pass has made a packing that was refused"
        refused |= validator.failed
    function.arguments, function.blocks = copy.arguments, copy.blocks
    function.source_names = copy.source_names
    return replace(result, proofs=[*refused.values(), *validator.proved])


class _RangeClaims:
    """The range analysis's results, as claims for the checker. The function is read before it changes."""

    def __init__(self, analyses: Analyses, ranges: Ranges) -> None:
        flow, self._ranges = analyses.flow, ranges
        self._arrays = {array.storage: array for array in analyses.locals.arrays}
        self._loops = {loop.header: loop for loop in flow.loops}
        self._tests = {loop.header: _exit_tests(flow, loop) for loop in flow.loops}
        ranges.is_well_defined(flow.entry.terminator)  # which finds the answer for every value

    def of(self, value: Value) -> ClaimedRange:
        return ClaimedRange(*self._ranges.of(value))

    def at(self, user: Operation, position: int) -> ClaimedRange:
        return ClaimedRange(*self._ranges.at(user, position))

    def is_well_defined(self, value: Value) -> bool:
        return self._ranges.is_well_defined(value)

    def cells(self, storage: Operation) -> CellsClaim | None:
        array = self._arrays.get(storage)
        return CellsClaim(array.pitch, ClaimedRange(*self._ranges.cells(array))) if array else None

    def step(self, operation: Operation) -> StepClaim | None:
        drift = self._ranges.step(operation)
        return StepClaim(ClaimedRange(*drift.relative), ClaimedRange(*drift.absolute)) if drift else None

    def most_back_edges(self, header: Block) -> int | None:
        loop = self._loops.get(header)
        return self._ranges.most_back_edges(loop) if loop else None

    def exit_tests(self, header: Block) -> Sequence[ExitTest]:
        return self._tests.get(header, [])


def _exit_tests(flow: ControlFlow, loop: Loop) -> list[ExitTest]:
    def untruncated(value: Value) -> Value:
        cut = produced_by(value, Opcode.TRUNC)
        return cut.operands[0] if cut else value

    tests = (
        counter_test(flow, loop, form)
        for conditions in exit_tests(flow, loop).values()
        for c in conditions
        for form in (c, c._replace(left=untruncated(c.left)), c._replace(right=untruncated(c.right)))
    )
    return [
        ExitTest(*test)
        for test in dict.fromkeys(tests)
        if test and test.bound.type.bits <= test.phi.type.bits
    ]
