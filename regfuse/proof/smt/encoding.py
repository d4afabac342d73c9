"""The SMT encoding of the original function at one point, sliced to the values that a proof asks about.

Each value stands for what its operation gave when it last ran. That is consistent wherever definitions
dominate uses, and along any forward edge into a join. So a value is tied to its operands, and a join's phi to
the edge that was taken, but a loop's phi is known only through lemmas. What is said of a block that may have
been bypassed is said only given that it ran.
"""

import heapq
from collections.abc import Callable, Collection, Iterable
from itertools import count

from regfuse.proof import lemmas
from regfuse.proof.lemmas import Lemma
from regfuse.proof.memory_accesses import table_values
from regfuse.proof.original import OriginalFunction, PathCondition, Point
from regfuse.proof.smt import assumptions
from regfuse.proof.smt.formulas import (
    FALSE,
    TRUE,
    Script,
    SmtTerm,
    between,
    choice,
    either,
    equal,
    every,
    implies,
    lies_in,
    negation,
    number,
)
from regfuse.proof.smt.semantics import is_modelled, is_set, result_of, result_of_formula, traps
from regfuse.proof.smt.slicing import SliceBound
from regfuse.ssa.formulas import formula_for
from regfuse.ssa.opcodes import PURE, Opcode, PackTag, Trait
from regfuse.ssa.values import Argument, Block, Constant, Operation, Undefined, Value

_MOST_VALUES = 400
_MOST_CONDITIONS_ON_A_VALUE = 24
_MOST_ARMS = 16


class SmtEncoding:
    """One query in the making. Ask for terms, then `complete` it, and then send its script."""

    def __init__(
        self,
        original: OriginalFunction,
        point: Point,
        slice_bound: SliceBound,
        rejected: Collection[object],
        on_loop_phi: Callable[["SmtEncoding", Operation], None],
    ) -> None:
        self.original, self.point, self.slice_bound, self.script = original, point, slice_bound, Script()
        self.about_poison = False  # whether it matters that a value is never poison
        self.terms: dict[Value, SmtTerm] = {}
        self.watched: dict[str, SmtTerm] = {}  # what else a counterexample shows
        self.used: dict[Lemma, None] = {}
        self.missed: dict[Lemma, None] = {}
        self.assumptions: dict[str, None] = {}
        self.is_exact = True  # nothing was left out for being too far away
        self.trips: dict[Block, str] = {}  # how many back edges each loop has taken since it was entered
        self._rejected, self._on_loop_phi = rejected, on_loop_phi
        self._pending: list[tuple[int, int, Operation | Argument]] = []
        self._order, self._depth = count(), 0
        self._samples: set[Value] | None = None
        self._described: set[Value] = set()
        self._stated: set[PathCondition] = set()
        self._ran: dict[Block, str] = {}
        self._taken: dict[Block, dict[Block, str]] = {}

    def resolve_undefined(self, taken: Iterable[Value]) -> None:
        """Lets the original pick one value for each undefined one, as a rewrite is free to do for it.

        No rewrite picks those that new code has `taken`, from a field or as they are. Each was drawn on its
        own, so only lemmas speak of it.
        """
        self._samples = self.original.maybe_undefined.intersection(taken)

    def bare(self, value: Value) -> SmtTerm:
        """The value, with nothing said of it."""
        if isinstance(value, Constant):
            return SmtTerm(number(value.value, value.type.bits), FALSE, value.type.bits)
        if isinstance(value, Undefined):
            return self.anything(value)._replace(poison=TRUE if value.poison else FALSE)
        if value not in self.terms:
            self.terms[value] = self.anything(value)
        return self.terms[value]

    def anything(self, like: Value) -> SmtTerm:
        """A fresh, unconstrained term of the same type."""
        bits = like.type.bits if like.type.is_integer else 0
        return SmtTerm(self.script.vector(bits) if bits else "", self.script.flag(), bits)

    def watch(self, name: str, term: SmtTerm) -> SmtTerm:
        """Names a term, so that a counterexample shows it."""
        self.watched[name] = SmtTerm(
            self.script.vector(term.bits, term.value), self.script.flag(term.poison), term.bits
        )
        return self.watched[name]

    def term(self, value: Value, further: int = 0) -> SmtTerm:
        """The value's term, which `complete` will constrain by its definition."""
        if isinstance(value, Operation | Argument) and value not in self._described:
            heapq.heappush(self._pending, (self._depth + further, next(self._order), value))
        return self.bare(value)

    def operand(self, user: Operation, position: int, given: str = TRUE, further: int = 0) -> SmtTerm:
        """An operand of something that has run, or is about to, with what is claimed of it there."""
        value, ranges = self.original[user].operands[position], self.original.ranges
        term = (
            self.term(value, further)
            if self._resolves(user, position)
            else self._used_once(value, given, further)
        )
        is_computed = value.type.is_integer and isinstance(value, Operation | Argument)
        if is_computed and (values := ranges.at(user, position)) != ranges.of(value):
            self.use_lemma(lemmas.InRangeAtUse(user, position), implies(given, lies_in(term, values)))
        return term

    def can_use(self, lemma: Lemma) -> bool:
        """Whether the lemma may be assumed. If so, it becomes a goal to prove."""
        if self.slice_bound.lemmas:
            (self.missed if lemma in self._rejected else self.used)[lemma] = None
        return self.slice_bound.lemmas and lemma in self.used

    def use_lemma(self, lemma: Lemma, formula: str) -> None:
        if formula != TRUE and self.can_use(lemma):
            self.script.assume(formula)

    def computed(self, operation: Operation, given: str = TRUE, further: int = 0) -> SmtTerm:
        """What an operation other than a phi gives, from its operands and its own declarations."""
        old, script = self.original[operation], self.script
        if is_modelled(old):
            operands = [self.operand(operation, n, given, further) for n in range(len(old.operands))]
            term = result_of(script, old, old.traits, operands)
            if Trait.FIXED_CLAIMS in old.traits:  # as on a shader's division, which may fail but never traps
                term = term._replace(poison=either(term.poison, script.flag()))
            else:
                script.assume(implies(given, negation(traps(old.opcode, operands))))
            return self.as_declared(operation, term, given)
        if formula := formula_for(old):
            operands = [self.operand(operation, n, given, further) for n in range(len(old.operands))]
            term = result_of_formula(script, formula, operands)
            if Trait.WELL_DEFINED not in old.traits:  # as the absolute value of the least integer may be
                term = term._replace(poison=either(term.poison, script.flag()))
            return self.as_declared(operation, term, given)
        term = self.anything(operation)
        if old.opcode in PURE and self.about_poison and not old.traits & (Trait.CLAIMS | Trait.FIXED_CLAIMS):
            sources = () if old.opcode is Opcode.FREEZE else old.operands
            term = term._replace(
                poison=every(term.poison, either(*(self.term(s, further).poison for s in sources)))
            )
        elif term.bits and old.opcode is Opcode.LOAD and (values := table_values(self.original, operation)):
            script.assume(implies(given, lies_in(term, values)))
        return self.as_declared(operation, term, given)

    def as_declared(self, value: Operation | Argument, term: SmtTerm, given: str = TRUE) -> SmtTerm:
        """The term, made poison wherever it breaks its declared bounds."""
        for formula, assumption in (
            assumptions.declared(self.original, value, term.value) if term.bits else ()
        ):
            term = term._replace(poison=either(term.poison, negation(formula)))
            self._record_assumption(assumption)
        if Trait.WELL_DEFINED in value.traits and not _follows_from_operands(value):
            self.script.assume(implies(given, negation(term.poison)))
        return term

    def ran(self, block: Block) -> str:
        """A formula for whether the block has run on the way to this point."""
        flow, bypassed = self.original.flow, []
        while block not in self._ran and not flow.dominates(block, self.point.block):
            bypassed.append(block)
            block = flow.immediate_dominator[block]
        flag = self._ran.get(block, TRUE)
        for block in reversed(bypassed):
            above, flag = flag, self._ran.setdefault(block, self.script.flag())
            self.script.assume(implies(flag, above))
            if len(entries := self.original.entries(block)) == 1:
                self.script.assume(implies(flag, self._leads(entries[0], block, flag)))
        return flag

    def on_entering(self, phi: Operation) -> SmtTerm | None:
        """What a phi got when its block was last entered by other than a back edge."""
        original, script, block = self.original, self.script, self.original.position[phi][0]
        entries, rank = original.entries(block), original.flow.rank
        if len(entries) > _MOST_ARMS or any(rank[source] >= rank[block] for source in entries):
            return None
        if block not in self._taken:
            ran = self.ran(block)
            self._taken[block] = {source: script.flag() if entries[1:] else ran for source in entries}
            script.assume(implies(ran, either(*self._taken[block].values())))
            for source, taken in self._taken[block].items():
                script.assume(implies(taken, every(self.ran(source), self._leads(source, block, taken))))
        arms = [
            (taken, self.operand(phi, original[phi].targets.index(source), taken, further=1))
            for source, taken in self._taken[block].items()
        ]
        _, result = arms.pop()
        for taken, arm in arms:
            value, poison = choice(taken, arm.value, result.value), choice(taken, arm.poison, result.poison)
            result = SmtTerm(value, poison, arm.bits)
        return result

    def complete(self) -> None:
        """Describes the values that were asked for, and those near them, nearest first."""
        if self.point.target and self.slice_bound.paths:
            self.script.assume(self._leads(self.point.block, self.point.target, TRUE))
        while self._pending:
            self._depth, _, value = heapq.heappop(self._pending)
            if value not in self._described:
                self._described.add(value)
                self._describe(value)

    def _describe(self, value: Operation | Argument) -> None:
        original, term = self.original, self.bare(value)
        block = original.position[value][0] if isinstance(value, Operation) else original.flow.entry
        given = self.ran(block)
        self._state_claims(value, term, given)
        if self._samples and value in self._samples:
            return
        is_near = self._depth < self.slice_bound.depth and len(self._described) < _MOST_VALUES
        meaning = None
        if isinstance(value, Argument):
            meaning = self.as_declared(value, SmtTerm(term.value, self.script.flag(), term.bits))
        elif value.opcode is Opcode.PHI and original.latches(block):
            if self.slice_bound.trips and is_near and term.bits:
                self._on_loop_phi(self, value)
        elif value.opcode is Opcode.PHI:
            meaning = self.on_entering(value) if is_near and self.slice_bound.paths else None
        elif is_near or not _follows_from_operands(value):
            is_condition = (
                term.bits == 1 and self.slice_bound.paths
            )  # which is of no use without its operands
            meaning = self.computed(value, given, further=0 if is_condition else 1)
        self.is_exact &= is_near or not _follows_from_operands(value)
        if meaning:
            self.script.assume(implies(given, every(*map(equal, term[:2], meaning[:2]))))
        if self.slice_bound.paths and len(self._described) < _MOST_VALUES:
            holding = [c for c in original.conditions_on.get(value, ()) if self._holds(c)]
            for condition in holding[-_MOST_CONDITIONS_ON_A_VALUE:]:
                self._state(condition)

    def _resolves(self, user: Operation, position: int) -> bool:
        """A freeze, a store or a call that has already run has made its own choice."""
        original = self.original
        return self._samples is not None and (
            user in original.maybe_undefined or original.where_used(user, position) == self.point
        )

    def _used_once(self, value: Value, given: str = TRUE, further: int = 0) -> SmtTerm:
        if value not in self.original.maybe_undefined or isinstance(value, Undefined):
            return self.term(value, further)
        term = self.anything(value)
        self._state_claims(value, term, given)
        return term

    def _state_claims(self, value: Value, term: SmtTerm, given: str) -> None:
        ranges = self.original.ranges
        if term.bits:
            self.use_lemma(lemmas.InRange(value), implies(given, lies_in(term, ranges.of(value))))
        if self.about_poison and ranges.is_well_defined(value):
            self.use_lemma(lemmas.Defined(value), implies(given, negation(term.poison)))

    def _holds(self, condition: PathCondition) -> bool:
        return self.original.has_passed(condition.start, self.point)

    def _state(self, condition: PathCondition) -> None:
        if condition in self._stated:
            return
        self._stated.add(condition)
        marker = condition.operation
        if marker.targets:
            self.script.assume(self._leads(self.original.position[marker][0], condition.start.block, TRUE))
            return
        tested = self.original[marker].operands[0]
        if marker.opcode is Opcode.TRAP:  # it is no promise: the launch would have ended
            term = self._used_once(tested)
            self.script.assume(every(negation(term.poison), negation(is_set(term))))
            return
        if isinstance(tag := marker.detail, PackTag):  # a tag speaks of every use, even of an undefined value
            term = self.term(tested)
            self.script.assume(either(term.poison, between(term.value, term.bits, 0, (1 << tag.bits) - 1)))
        else:
            term = self._used_once(tested)
            self.script.assume(every(negation(term.poison), is_set(term)))
        self._record_assumption(assumptions.made_by(self.original, marker))

    def _leads(self, source: Block, target: Block, given: str) -> str:
        """That the source's terminator goes to the target. To branch on poison is undefined behaviour."""
        branch = self.original[self.original.blocks[source][-1]]
        if branch.opcode not in (Opcode.BRANCH, Opcode.SWITCH):
            return TRUE
        term = self._used_once(branch.operands[0], given, further=1)
        numbers = branch.detail if isinstance(branch.detail, tuple) else (0,)
        cases = [
            (equal(term.value, number(n, term.bits)), to)
            for n, to in zip(numbers, branch.targets[1:], strict=True)
        ]
        otherwise = negation(either(*(test for test, _ in cases))) if branch.targets[0] is target else FALSE
        return every(negation(term.poison), either(otherwise, *(test for test, to in cases if to is target)))

    def _record_assumption(self, assumption: str | None) -> None:
        if assumption:
            self.assumptions[assumption] = None


def _follows_from_operands(value: Value) -> bool:
    return isinstance(value, Operation) and (value.opcode in PURE or formula_for(value) is not None)
