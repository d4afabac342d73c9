"""Builds the sparse dataflow equations of range analysis, with a node for each integer and each condition.

A condition makes a new, narrower node, which stands for the value only where that condition dominates. So a
use sees exactly the conditions that hold on every path to it.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial

from regfuse.analysis import conditions
from regfuse.analysis.conditions import Condition
from regfuse.analysis.memory.integer_arrays import LocalArray
from regfuse.analysis.poison import possibly_ill_defined, possibly_undefined
from regfuse.analysis.ranges.declared import declared_range
from regfuse.analysis.ranges.domain import Range, union
from regfuse.analysis.ranges.transfer import constrain, invert, ordered_difference, transfer, transfer_formula
from regfuse.analysis.versioned_table import VersionedTable
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.formulas import formula_for
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import ARITHMETIC, CASTS, Opcode, PackTag, Predicate, Trait
from regfuse.ssa.types import all_ones
from regfuse.ssa.values import Block, Constant, Operation, Undefined, Value, produced_by

# How far back through arithmetic a use looks for operands that a condition has narrowed since.
_LEVELS_RECOMPUTED = 3
_ORDERS_REMEMBERED = 8


@dataclass(slots=True, eq=False)
class RangeNode:
    """One unknown of the equations, with the rule that computes it."""

    range: Range
    rule: Callable[..., Range] | None = None  # of the inputs' ranges; None for a fixed range
    inputs: list["RangeNode"] = field(default_factory=list)
    limit: Range | None = None  # known by other means
    merges: bool = False  # every cycle passes through such a node
    operands: list["RangeNode"] | None = None  # of arithmetic or a select, as known wherever this node is
    above: tuple[tuple[Value, Predicate], ...] = ()  # the values that conditions put it above or level with

    def evaluate(self) -> Range:
        result = self.rule(*[node.range for node in self.inputs]) if self.rule else self.range
        return result.meet(self.limit) if self.limit else result


class RangeEquations:
    """The equations of one function, made in one walk of its dominator tree.

    Loads read the ranges of their array's cells only from arrays that are taken as `initialized`.
    """

    def __init__(
        self, flow: ControlFlow, arrays: list[LocalArray], initialized: Collection[LocalArray]
    ) -> None:
        function = flow.function
        self.nodes: list[RangeNode] = []  # those with a rule, definitions before uses wherever that can be
        self.definitions: dict[Value, RangeNode] = {}
        self.operands: dict[Operation, list[RangeNode | None]] = {}
        self.before_back_edge: dict[Operation, list[RangeNode]] = defaultdict(list)  # a phi, at each latch
        self.undefined = possibly_undefined(function)
        self._flow = flow
        self._ill_defined = possibly_ill_defined(function) if function.has(Opcode.FREEZE) else set()
        self._current: dict[Value, RangeNode] = {}
        self._loop_numbers: dict[Loop, int] = {}  # in the order that the walk enters them
        self._changed: dict[Value, None] = {}  # since it last entered one
        self._on_entering = VersionedTable[Value, RangeNode]()
        self._undo: list[tuple[Value, RangeNode]] = []
        self._last_tested_mask: dict[Value, Operation] = {}

        self.cells = {array: self._merge(array.cell_type.bits) for array in arrays}
        self._loaded_from = {load: self.cells[array] for array in initialized for load in array.loads}
        for argument in function.arguments:
            if argument.type.is_integer:
                self._define(argument, RangeNode(declared_range(argument, function.launch)))
        self._walk()
        for array, cells in self.cells.items():
            values = {value for preset in array.presets.values() for value in preset.values()}
            cells.inputs = [RangeNode(Range.covering(array.cell_type.bits, values))]
            cells.inputs += filter(None, (self.operands[store][1] for store in array.stores))

    def definition(self, value: Value) -> RangeNode:
        if node := self.definitions.get(value):
            return node
        return RangeNode(_fixed_range(value))

    def on_entering(self, loop: Loop, value: Value) -> RangeNode:
        """A value from outside the loop, as it is known at the header."""
        return self._on_entering.at(self._loop_numbers[loop], value) or self.definition(value)

    def _known(self, value: Value, levels: int = _LEVELS_RECOMPUTED) -> RangeNode:
        """The value at this point of the walk: computed again, if more is known of its operands by now."""
        node = self._current.get(value) or self._current.setdefault(value, self.definition(value))
        if not (levels and node.operands and self._undo and isinstance(value, Operation)):
            return node
        operands = [self._known(operand, levels - 1) for operand in value.operands]
        if value.opcode is Opcode.AND and (wider := self._wider_mask(value)):
            operands[0] = wider
        if operands != node.operands:
            node = self._narrow(value, partial(_recomputed, self._rule(value)), *operands)
            node.operands = operands
        return node

    def _wider_mask(self, masking: Operation) -> RangeNode | None:
        """LLVM tests `n & 63`, then unrolls up to `n & 60`, which can as well be computed from that."""
        other = self._last_tested_mask.get(masking.operands[0])
        # Only a value that is in scope here can be narrowed here.
        if not other or other is masking or self._current[other] is self.definitions[other]:
            return None
        mask, wider = masking.operands[1], other.operands[1]
        fits = isinstance(mask, Constant) and isinstance(wider, Constant) and not mask.value & ~wider.value
        return self._current[other] if fits else None

    def _walk(self) -> None:
        flow, marks = self._flow, list[int]()
        for block, entering in flow.dominator_walk:
            if not entering:
                self._forget(marks.pop())
                continue
            marks.append(len(self._undo))
            self._learn(conditions.on_entry(flow, block))
            if loop := flow.loop_headed_by(block):
                self._note_entry(loop)
            for operation in block.operations:
                self._visit(operation)
            for successor in block.successors:
                self._feed_phis(block, successor)
        for block in flow.order:
            for phi in filter(self.definitions.__contains__, block.phis):
                self.definitions[phi].inputs = list(filter(None, self.operands[phi]))

    def _note_entry(self, loop: Loop) -> None:
        edges = ((source, target) for source, _ in loop.exits for target in source.successors)
        for left, _, right in (condition for edge in edges for condition in conditions.on_edge(*edge)):
            for value in left, right:
                if isinstance(value, Operation) and self._flow.block_of(value) not in loop:
                    self._known(value)
        number = self._loop_numbers[loop] = len(self._loop_numbers)
        for value in self._changed:
            self._on_entering.record(number, value, self._current[value])
        self._changed.clear()

    def _visit(self, operation: Operation) -> None:
        opcode, type = operation.opcode, operation.type
        if opcode is Opcode.DEBUG:
            return
        if opcode is Opcode.PHI:
            if type.is_integer:
                self._define(operation, self._merge(type.bits))
            return
        nodes = [self._known(operand) if operand.type.is_integer else None for operand in operation.operands]
        self.operands[operation] = nodes
        if opcode in (Opcode.ASSUME, Opcode.TRAP):
            self._learn(conditions.implied_by(operation.operands[0], opcode is Opcode.ASSUME))
        elif isinstance(tag := operation.detail, PackTag) and Trait.TRUSTED in operation.traits:
            (value,) = operation.operands
            largest = Constant(value.type, all_ones(min(tag.bits, value.type.bits)))
            self._learn([Condition(value, Predicate.ULE, largest)], even_if_undefined=True)
        elif type.is_integer:
            self._define(operation, self._equation(operation, list(filter(None, nodes))))

    def _equation(self, operation: Operation, inputs: list[RangeNode]) -> RangeNode:
        opcode, bits = operation.opcode, operation.type.bits
        declared = declared_range(operation, self._flow.function.launch)
        if opcode is Opcode.SELECT:
            flag, if_true, if_false = operation.operands
            arms = self._given([(flag, True)], if_true) + self._given([(flag, False)], if_false)
            node = self._add(bits, _select, [inputs[0], *arms])
        elif cases := conditions.cases_of_step(operation):
            sums = [
                self._add(bits, _transfer_for(operation), self._given(c, *operation.operands)) for c in cases
            ]
            node = self._add(bits, partial(union, bits), sums)
        elif opcode in ARITHMETIC:
            node = self._add(bits, self._rule(operation), inputs)
        elif formula := formula_for(operation):
            node = self._add(bits, partial(transfer_formula, formula), inputs)
        elif opcode is Opcode.PIN or (
            opcode is Opcode.FREEZE and operation.operands[0] not in self._ill_defined
        ):
            node = self._add(bits, partial(union, bits), inputs)
        elif operation in self._loaded_from:
            node = self._add(bits, partial(union, bits), [self._loaded_from[operation]])
        else:
            return RangeNode(declared)
        node.operands = inputs if opcode in ARITHMETIC or opcode is Opcode.SELECT else None
        node.limit = None if declared == Range.full(bits) else declared
        return node

    def _rule(self, operation: Operation) -> Callable[..., Range]:
        """Intervals alone can't tell that `a > b ? a - b : 0` or `max(a, b) - b` never wraps."""
        if operation.opcode is Opcode.SUB and self.undefined.isdisjoint(operation.operands):
            left, right = operation.operands
            tested = self._current[left].above if left in self._current else ()
            orders = (order for other, order in tested if other is right)
            if order := next(orders, None) or conditions.order_of_extremes(left, right):
                return partial(_both, _transfer_for(operation), partial(ordered_difference, order))
        return _transfer_for(operation)

    def _given(self, case: conditions.Case, *values: Value) -> list[RangeNode]:
        mark = len(self._undo)
        for flag, outcome in case if any(value in self.definitions for value in values) else ():
            self._learn(conditions.implied_by(flag, outcome))
        nodes = [self._known(value) for value in values]
        self._forget(mark)
        return nodes

    def _feed_phis(self, source: Block, target: Block) -> None:
        phis, mark = [phi for phi in target.phis if phi.type.is_integer], len(self._undo)
        if phis:
            self._learn(conditions.on_edge(source, target))
        for phi in phis:
            arrivals = self.operands.setdefault(phi, [None] * len(phi.operands))
            position = phi.incoming_index(source)
            arrivals[position] = self._known(phi.operands[position])
            if self._flow.dominates(target, source):
                self.before_back_edge[phi].append(self._known(phi))
        self._forget(mark)

    def _learn(self, holding: list[Condition], even_if_undefined: bool = False) -> None:
        for left, predicate, right in holding:
            if not even_if_undefined and (left in self.undefined or right in self.undefined):
                continue
            sides = (left, predicate, self._known(right)), (right, predicate.swapped, self._known(left))
            for value, relation, other in sides:
                if value in self.definitions:
                    node = self._narrow(value, partial(_constrained, relation), other)
                    if (
                        relation[1] == "g"
                        and (lesser := right if value is left else left) in self.definitions
                    ):
                        node.above = (lesser, relation), *node.above[:_ORDERS_REMEMBERED]
                    self._narrow_source(value)

    def _narrow_source(self, value: Value) -> None:
        """What is learned of `i + 1`, or of `i` at another width, tells on `i`."""
        operation = produced_by(value, Opcode.ADD, Opcode.AND, *CASTS)
        if not operation or operation.operands[0] not in self.definitions:
            return
        source, *constant = operation.operands
        if not all(isinstance(operand, Constant) for operand in constant):
            return
        if operation.opcode is Opcode.AND:
            self._last_tested_mask[source] = operation
        else:
            rule = partial(invert, operation.opcode, operation.traits)
            self._narrow(source, rule, self._current[value], *map(self._known, constant))

    def _narrow(self, value: Value, rule: Callable[..., Range], *others: RangeNode) -> RangeNode:
        wider = self._current[value]
        self._undo.append((value, wider))
        self._changed[value] = None
        node = self._current[value] = self._add(value.type.bits, rule, [wider, *others])
        node.operands, node.above = wider.operands, wider.above
        return node

    def _forget(self, mark: int) -> None:
        while len(self._undo) > mark:
            value, node = self._undo.pop()
            self._current[value], self._changed[value] = node, None

    def _define(self, value: Value, node: RangeNode) -> None:
        self.definitions[value] = self._current[value] = node

    def _add(self, bits: int, rule: Callable[..., Range], inputs: list[RangeNode]) -> RangeNode:
        self.nodes.append(RangeNode(Range.empty(bits), rule, inputs))
        return self.nodes[-1]

    def _merge(self, bits: int) -> RangeNode:
        node = self._add(bits, partial(union, bits), [])
        node.merges = True
        return node


def _fixed_range(value: Value) -> Range:
    if isinstance(value, Constant):
        return Range.constant(value.type.bits, value.value)
    is_poison = isinstance(value, Undefined) and value.poison
    return Range.empty(value.type.bits) if is_poison else Range.full(value.type.bits)


def _transfer_for(operation: Operation) -> Callable[..., Range]:
    if operation.opcode is Opcode.SELECT:
        return _select
    return partial(transfer, operation.opcode, operation.detail, operation.traits, operation.type.bits)


def _select(flag: Range, if_true: Range, if_false: Range) -> Range:
    return union(if_true.bits, *(arm for arm, bit in ((if_true, 1), (if_false, 0)) if flag.holds(bit)))


def _constrained(predicate: Predicate, value: Range, other: Range) -> Range:
    return constrain(value, predicate, other)


def _both(one: Callable[..., Range], other: Callable[..., Range], *operands: Range) -> Range:
    return one(*operands).meet(other(*operands))


def _recomputed(rule: Callable[..., Range], value: Range, *operands: Range) -> Range:
    return value.meet(rule(*operands))
