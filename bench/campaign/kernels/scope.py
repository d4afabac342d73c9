"""What the generator knows of the variables and arrays that a statement can use."""

from dataclasses import dataclass, field

from bench.campaign.kernels.tree import Array, Function, Span, Variable, everything


@dataclass(frozen=True)
class Domain:
    """What a variable or cell may hold: `count` values from `base`, `stride` apart."""

    bits: int
    base: int
    count: int
    stride: int = 1
    # Stepped with no limit but the number of trips, so that the span is far wider than the values above.
    accumulates: bool = False
    used_bits: int | None = None  # if so, nothing depends on the others

    @property
    def last(self) -> int:
        return self.base + (self.count - 1) * self.stride

    @property
    def span(self) -> Span:
        if self.accumulates:
            return everything(self.bits if self.bits < 32 else 28)
        return self.base, self.last


@dataclass(frozen=True)
class Table:
    """An array, and what is known of it. Only the first `written` rows may be read."""

    array: Array
    domains: tuple[Domain, ...]
    written: int
    has_fixed_indices: bool = False
    is_copy: bool = False  # of a constant table, and never written after its first statements

    @property
    def extents(self) -> tuple[int, ...]:
        return self.written, *self.array.shape[1:]


@dataclass
class Scope:
    variables: dict[Variable, Domain] = field(default_factory=dict)
    counters: list[Variable] = field(default_factory=list)  # never assigned but by their loops
    tables: list[Table] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    # Each holds a member of its domain where its flag is set, and else junk.
    guarded: list[tuple[Variable, Variable, Domain]] = field(default_factory=list)

    def inner(self) -> "Scope":
        return Scope({**self.variables}, [*self.counters], [*self.tables], self.functions, [*self.guarded])
