"""Whether a loop can be unrolled, in structured and in unstructured control flow."""

from regfuse.analysis.manager import Analyses
from regfuse.passes.loops.continue_lowering import can_lower_continues
from regfuse.ssa.constructs import ConstructTree, body_of, has_constructs, is_structured
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import Trait


class UnrollLegality:
    """A snapshot of one function. `constructs` is None unless all of its control flow is structured."""

    def __init__(self, analyses: Analyses) -> None:
        self.analyses = analyses
        self._has_constructs = has_constructs(analyses.function)
        is_nested = self._has_constructs and is_structured(analyses.function)
        self.constructs = ConstructTree(analyses.function) if is_nested else None

    def loops_around(self, loop: Loop) -> list[Loop]:
        """The loops whose copies would hold copies of this one."""
        if not self.constructs:
            return self.analyses.flow.loops_around(loop.header)[1:]
        headers = self.constructs.headers_around(loop.header)
        return list(filter(None, map(self.analyses.flow.loop_headed_by, headers)))

    def obstacle(self, loop: Loop) -> str | None:
        """Why the loop can't be unrolled."""
        if any(Trait.UNIQUE in operation.traits for block in loop.blocks for operation in block.operations):
            return "it holds code that can't be copied"
        if not (constructs := self.constructs):
            return "its function's control flow is structured only in part" if self._has_constructs else None
        if loop.header in constructs.in_continue:
            return "it is part of another loop's step"
        if constructs.leaks_handle(body_of(loop.header)) or not can_lower_continues(constructs, loop.header):
            return "its copies would have to merge a pointer or an image"
        return None
