"""Random statements on variables. Each leaves every variable within its domain."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import count

from bench.campaign.kernels import tree
from bench.campaign.kernels.arithmetic import binary, literal, select, within
from bench.campaign.kernels.expressions import THREAD, WIDTHS, Expressions
from bench.campaign.kernels.scope import Domain, Scope
from bench.campaign.kernels.tree import (
    THREADS,
    Apply,
    Array,
    Assign,
    Expression,
    If,
    Statement,
    Variable,
    everything,
)

HASH = Variable(64, everything(64), "hash")
REAL = Variable(32, everything(32), "real", is_float=True)
_ODD_WIDTHS = (12, 24, 33, 48)
_SHARED = Array("exchange", (THREADS,), (32,), "shared")


class Scalars(Expressions):
    @cached_property
    def _numbers(self) -> Iterator[int]:
        return count()

    def optional(self, make: Callable[[], list[Statement]]) -> list[Statement]:
        return self.piece(make, lambda _: [])

    def name(self, stem: str) -> str:
        return f"{stem}{next(self._numbers)}"

    def hashed(self, value: Expression) -> Statement:
        return Assign(HASH, binary("add", binary("mul", HASH, 1000003), self.resize(value, 64)))

    def new_variable(self, scope: Scope) -> list[Statement]:
        domain = self.domain(_ODD_WIDTHS) if self.chance(0.06) and not self.is_for_shader else self.domain()
        variable, value = Variable(domain.bits, domain.span, self.name("v")), self.of(scope, domain, 1)
        scope.variables[variable] = domain
        return [Assign(variable, value)]

    def assign(self, scope: Scope) -> list[Statement]:
        variable, domain = self.random.choice(list(scope.variables.items()))
        alike = [v for v, d in scope.variables.items() if d.bits == domain.bits and not d.accumulates]
        if fitting := [v for v in alike if v is not variable and within(v.span, (domain.base, domain.last))]:
            other, spare = self.random.choice(fitting), replace(variable, name=self.name("spare"))
            swap: list[Statement] = [Assign(spare, variable), Assign(variable, other), Assign(other, spare)]
            if self.chance(0.6):
                return swap if other.span == variable.span else [Assign(variable, other)]
        return [Assign(variable, self.of(scope, domain))]

    def step(self, scope: Scope) -> list[Statement]:
        return self.stepped(scope, *self.random.choice(list(scope.variables.items())))

    def stepped(self, scope: Scope, target: Variable | tree.Cell, domain: Domain) -> list[Statement]:
        """Adds to a variable or cell, and keeps it within its domain."""

        def in_place(operator: str, amount: Expression, claims: tuple[str, ...]) -> Statement:
            if isinstance(target, tree.Cell):
                return tree.Increment(target, operator, amount, claims)
            return Assign(target, Apply(target.bits, target.span, operator, (target, amount), claims))

        pick, bits = self.random.choice, domain.bits
        if bits == 1:
            return [in_place(pick(("xor", "add", "or")), self.flag(scope), ())]
        if domain.accumulates:
            amount = self.of(scope, Domain(bits, pick((0, 0, 1, -1)), pick((1, 2, 4)), domain.stride), 0)
            claims = ("nsw",) if bits >= 32 and self.chance(0.6) else ()
            return [in_place(pick(("add", "add", "sub")), amount, claims)]
        if domain.base == 0 and domain.stride == 1 and domain.count.bit_count() == 1 and self.chance(0.7):
            total = self.binary(pick(("add", "sub")), target, pick((1, self.any(scope, bits, 0))))
            return [Assign(target, binary("and", total, domain.last))]
        stride = literal(bits, domain.stride)
        operator, has_room, restart = pick(
            (
                ("add", binary("sle", target, domain.last - domain.stride), domain.base),
                ("sub", binary("sge", target, domain.base + domain.stride), domain.last),
            )
        )
        claims = ("nsw",) if self.chance(0.6) else ()
        if self.chance(0.5):
            return [If(has_room, [in_place(operator, stride, claims)])]
        moved = Apply(bits, target.span, operator, (target, stride), claims, is_speculated=True)
        return [Assign(target, select(has_room, moved, literal(bits, restart)))]

    def observe(self, scope: Scope) -> list[Statement]:
        return [self.hashed(self.any(scope, self.random.choice(WIDTHS)))]

    def convert(self, scope: Scope) -> list[Statement]:
        domain = Domain(32, self.random.choice((0, -2)), 4)
        small = literal(32, self.member(domain)) if self.chance(0.3) else self.of(scope, domain, 0)
        operator = "sitofp" if small.span[0] < 0 or self.chance(0.8) else "uitofp"
        return [Assign(REAL, Apply(32, everything(32), operator, (small,)))]

    def tag(self, scope: Scope) -> list[Statement]:
        values = [*scope.variables, *scope.counters]
        natural = [value for value in values if within(value.span, (0, 2**16))]
        natural += [value for value in values if value.bits == 1]
        return [
            tree.Tag(value, max(1, value.span[1].bit_length()), self.random.choice("gh"))
            for value in self.random.sample(natural, min(len(natural), 3))
        ]

    def exchange(self, scope: Scope) -> list[Statement]:
        value, lane = self.any(scope, 32, 1), self.below(scope, 32, THREADS, 1)
        if self.chance(0.5):
            if self.is_for_shader:  # a subgroup may be as small as a quad
                lane = binary("xor", THREAD, binary("and", lane, 3))
            return [self.hashed(Apply(32, value.span, "shuffle", (value, lane)))]
        mine, theirs = (tree.Cell(32, value.span, _SHARED, (index,)) for index in (THREAD, lane))
        return [Assign(mine, value), tree.Barrier(), self.hashed(theirs), tree.Barrier()]

    def new_guarded(self, scope: Scope) -> list[Statement]:
        """A variable that some threads leave undefined, or poison."""
        domain = replace(self.domain(WIDTHS), used_bits=None)
        if is_speculated := self.chance(0.4):
            domain = Domain(domain.bits, 0, self.random.choice((2, 5, 8)))
        flag, variable = (
            Variable(1, everything(1), self.name("has")),
            Variable(domain.bits, domain.span, self.name("u")),
        )
        start: list[Statement]
        if is_speculated:
            taken, last = self.any(scope, domain.bits, 1), literal(domain.bits, domain.last)
            rest = Apply(domain.bits, domain.span, "sub", (last, taken), ("nuw",), is_speculated=True)
            start = [Assign(flag, binary("ule", taken, last)), Assign(variable, rest)]
        else:
            unset = tree.Undefined(domain.bits, domain.span, is_poison=self.chance(0.5))
            start = [Assign(flag, self.flag(scope)), Assign(variable, unset)]
            start.append(If(flag, [Assign(variable, self.of(scope, domain, 1))]))
        scope.guarded.append((flag, variable, domain))
        return start

    def use_guarded(self, scope: Scope) -> list[Statement]:
        flag, variable, domain = self.random.choice(scope.guarded)
        if self.chance(0.3):
            return [Assign(variable, select(self.flag(scope), variable, self.of(scope, domain, 0)))]
        return [If(flag, [*self.stepped(scope, variable, domain), self.hashed(variable)])]
