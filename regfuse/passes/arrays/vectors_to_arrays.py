"""Turns a vector that is indexed at run time back into the local array that it was made from.

    w = insert v, x, i ; y = extract w, j    =>    a[i] = x ; y = a[j]

One array can stand for all its versions only if none is needed after the next is made. The result must go on
to bitfields: left in memory, it would be slower than the vector, and no format can print it.
"""

from regfuse.analysis.memory.vector_webs import READ, WRITE, VectorWeb, vector_webs
from regfuse.analysis.poison import possibly_ill_defined
from regfuse.passes.arrays.emit import insertion_points
from regfuse.ssa.builder import Builder
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import Opcode, Scaling
from regfuse.ssa.types import Type, TypeKind, integer
from regfuse.ssa.values import Block, Constant, Operation, Undefined, Value

_POINTER, _INDEX = Type(TypeKind.POINTER, 32), integer(32)


class _OverlapError(Exception):
    """Two versions are needed at once."""


def indexed_vectors(flow: ControlFlow) -> list[VectorWeb]:
    """The vectors that are indexed at run time, and that one array can stand for."""
    return [web for web in vector_webs(flow) if web.is_indexed and _has_one_version_at_a_time(flow, web)]


def vector_to_array(flow: ControlFlow, web: VectorWeb) -> Operation:
    """Rewrites a web, and returns its allocation. No edge changes, so `flow` serves for the next web."""
    function, rewriter = flow.function, _VectorRewriter(flow, web)
    for block in flow.order:
        rewriter.rewrite(block)
    flow.entry.operations.insert(0, rewriter.storage)
    named = next((version for version in web.versions if version.opcode is Opcode.PHI), web.versions[0])
    function.source_names[rewriter.storage] = function.name_of(named)
    function.replace_uses(rewriter.loads)
    function.erase([*web.versions, *web.reads])
    return rewriter.storage


def _guarded_writes(flow: ControlFlow, web: VectorWeb) -> dict[Operation, Operation]:
    """Each select between a version and one write to it, with that write: an `if` around a store."""
    users, versions, found = flow.function.users(), set(web.versions), {}
    for select in (version for version in web.versions if version.opcode is Opcode.SELECT):
        for write, old in (select.operands[1:], select.operands[:0:-1]):
            if not isinstance(write, Operation) or write.detail != WRITE:
                continue
            if write.operands[0] is old and old in versions and users[write] == [select]:
                found[select] = write
    return found


def _has_one_version_at_a_time(flow: ControlFlow, web: VectorWeb) -> bool:
    """Follows which version the array would hold at each point. None is for one that varies by path."""
    guarded, versions = _guarded_writes(flow, web), set(web.versions)
    steps = (versions | set(web.reads)) - set(guarded.values())

    def leaving(block: Block, held: Value | None) -> Value | None:
        if len([phi for phi in block.phis if phi in versions]) > 1:
            raise _OverlapError
        for step in (operation for operation in block.operations if operation in steps):
            if step.opcode is Opcode.SELECT and step not in guarded:
                raise _OverlapError
            needed = guarded.get(step, step).operands[0]
            if step.opcode is not Opcode.PHI and needed in versions and needed is not held:
                raise _OverlapError
            held = held if step.detail == READ else step
        passed = _passed_on(block, versions)
        if len(passed) > 1 or (passed & versions) - {held}:
            raise _OverlapError
        return passed.pop() if passed else held

    exits: dict[Block, Value | None] = {}
    try:
        while True:  # what a block leaves can only change to None
            before = exits.copy()
            for block in flow.order:
                arriving = {exits[source] for source in flow.predecessors[block] if source in exits}
                exits[block] = leaving(block, arriving.pop() if len(arriving) == 1 else None)
            if exits == before:
                return True
    except _OverlapError:
        return False


def _passed_on(block: Block, versions: set[Operation]) -> set[Value]:
    """What the block gives to the web's phis in its successors."""
    phis = (phi for successor in block.successors for phi in successor.phis if phi in versions)
    return {value for phi in phis if not isinstance(value := phi.incoming_value(block), Undefined)}


class _VectorRewriter:
    def __init__(self, flow: ControlFlow, web: VectorWeb) -> None:
        self.storage = Operation(Opcode.LOCAL, _POINTER, detail=web.type.bits // 8)
        self.loads: dict[Value, Value] = {}
        self._web, self._guarded = web, _guarded_writes(flow, web)
        self._versions, self._reads = set(web.versions), set(web.reads)
        self._writes = {op for op in web.versions if op.detail == WRITE} - set(self._guarded.values())
        self._ill_defined = possibly_ill_defined(flow.function)
        self._cells: dict[Value, Value] = {}  # by index, within the block in hand

    def rewrite(self, block: Block) -> None:
        starts, terminator = _passed_on(block, self._versions) - self._versions, block.terminator
        self._cells.clear()
        for builder, operation in insertion_points(block):
            if operation in self._reads:
                self.loads[operation] = builder.load(self._cell(builder, operation), operation.type)
            elif operation in self._writes:
                if operation.operands[0] not in self._versions:
                    self._fill(builder, operation.operands[0])
                builder.store(self._cell(builder, operation), operation.operands[1])
            elif write := self._guarded.get(operation):
                cell = self._cell(builder, write)
                arms = write.operands[1], builder.load(cell, self._web.lane_type)
                if_true, if_false = arms if operation.operands[1] is write else arms[::-1]
                builder.store(cell, builder.select(operation.operands[0], if_true, if_false))
            elif operation is terminator:
                for start in starts:
                    self._fill(builder, start)

    def _fill(self, builder: Builder, start: Value) -> None:
        size = self._web.lane_type.bits // 8
        for number, lane in enumerate([] if isinstance(start, Undefined) else self._web.first_lanes(start)):
            builder.store(
                builder.emit(Opcode.OFFSET, _POINTER, self.storage, detail=Scaling(number * size)), lane
            )

    def _cell(self, builder: Builder, access: Operation) -> Value:
        if (index := access.operands[-1]) not in self._cells:
            # A vector takes any index, so an optimizer may have moved the access out of its guard.
            number = builder.freeze(index) if index in self._ill_defined else index
            number = builder.resize(number, _INDEX) if number.type.bits < _INDEX.bits else number
            size = self._web.lane_type.bits // 8
            if isinstance(number, Constant):
                operands, scaling = [], Scaling(number.value * size)
            else:
                operands, scaling = [number], Scaling(0, (size,))
            self._cells[index] = builder.emit(
                Opcode.OFFSET, _POINTER, self.storage, *operands, detail=scaling
            )
        return self._cells[index]
