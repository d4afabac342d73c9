"""Checks the form of the function after the rewrite, before its words become SSA values.

All of the original must still be there, in order and with no new claims. What is new must be integer
arithmetic that can't trap, or a load, a store or a phi of a word.
"""

from collections.abc import Callable, Collection, Iterable

from regfuse.proof.original import OriginalFunction, Point
from regfuse.proof.smt.encoding import SmtEncoding
from regfuse.proof.smt.formulas import SmtTerm
from regfuse.proof.smt.semantics import DIVISIONS, is_modelled, result_of
from regfuse.ssa.opcodes import Opcode, Trait
from regfuse.ssa.values import Argument, Block, Constant, Operation, Undefined, Value, produced_by


class RewrittenFunction:
    """The new operations and where they stand. `flaw` says how the form is wrong, if it is."""

    def __init__(self, original: OriginalFunction, variables: Collection[Value]) -> None:
        self.original, self._variables = original, variables
        self.blocks = {block: tuple(block.operations) for block in original.blocks}
        self.position: dict[Operation, tuple[Block, int]] = {}
        self.points: dict[Operation, Point] = {}  # where in the original each new operation stands
        self.flaw: str | None = None
        for block, operations in self.blocks.items():
            kept = [operation for operation in operations if operation in original.position]
            if kept != list(original.blocks[block]) or not all(map(self._is_intact, kept)):
                self.flaw = f"the rewrite changed the operations of %{block.name}"
            passed = 0
            for index, operation in enumerate(operations):
                self.position[operation] = block, index
                if operation in original.position:
                    passed += 1
                    continue
                self.points[operation] = Point(block, passed)
                if not self._is_harmless(operation):
                    self.flaw = f"the rewrite added a {operation.opcode} that may have effects of its own"

    def variable_of(self, value: Value) -> Value | None:
        """The word that a new load or store is of."""
        access = produced_by(value, Opcode.LOAD, Opcode.STORE)
        return access.operands[0] if access and access in self.points else None

    def cone(self, root: Value, stops_at: Callable[[Value], bool]) -> tuple[list[Operation], list[Value]]:
        """The new arithmetic behind a value, in order, and the values that it starts from."""
        inside: list[Operation] = []
        leaves: list[Value] = []
        seen = set(pending := [root])
        for value in pending:
            if (
                isinstance(value, Operation)
                and value in self.points
                and is_modelled(value)
                and not stops_at(value)
            ):
                inside.append(value)
                pending += (new := [each for each in dict.fromkeys(value.operands) if each not in seen])
                seen.update(new)
            elif not isinstance(value, Constant):
                leaves.append(value)
        rank = self.original.flow.rank
        return sorted(inside, key=lambda op: (rank[self.position[op][0]], self.position[op][1])), leaves

    def may_be_undefined(
        self, inside: Iterable[Operation], value: Value, fixed: Collection[Value] = ()
    ) -> bool:
        """Whether an undefined value, other than those known to be `fixed`, reaches this one unfrozen."""
        found: set[Value] = set()

        def is_found(operand: Value) -> bool:
            is_undefined = operand in self.original.maybe_undefined or isinstance(operand, Undefined)
            return operand in found or (is_undefined and operand not in fixed)

        for operation in inside:
            if operation.opcode is not Opcode.FREEZE and any(map(is_found, operation.operands)):
                found.add(operation)
        return is_found(value)

    def is_available(self, value: Value, point: Point) -> bool:
        """Whether this is a value of the original that has been computed by then."""
        if not isinstance(value, Operation):
            return isinstance(value, Argument | Undefined)
        if value not in self.original.position:
            return False
        block, index = self.original.position[value]
        return self.original.has_passed(Point(block, index + 1), point)

    def _is_intact(self, operation: Operation) -> bool:
        old = self.original[operation]
        return (
            all(
                getattr(operation, name) == getattr(old, name)
                for name in ("opcode", "type", "targets", "detail", "bounds")
            )
            and len(operation.operands) == len(old.operands)
            and operation.traits | old.traits & Trait.CLAIMS == old.traits
        )

    def _is_harmless(self, operation: Operation) -> bool:
        if operation.opcode in (Opcode.LOAD, Opcode.STORE):
            return operation.operands[0] in self._variables
        if operation.opcode in DIVISIONS:
            divisor = operation.operands[1]
            return isinstance(divisor, Constant) and divisor.signed > 0
        return (operation.opcode is Opcode.PHI or is_modelled(operation)) and not operation.bounds


def evaluate(smt: SmtEncoding, operation: Operation, known: dict[Value, SmtTerm]) -> None:
    """Adds new arithmetic to `known`, which has its operands."""
    operands = [smt.bare(each) if isinstance(each, Constant) else known[each] for each in operation.operands]
    value, poison, bits = result_of(smt.script, operation, operation.traits, operands)
    known[operation] = SmtTerm(smt.script.vector(bits, value), smt.script.flag(poison), bits)
