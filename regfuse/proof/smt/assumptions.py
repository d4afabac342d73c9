"""What a proof assumes of a value: the hardware's limits, and what the user or the IR declares."""

from collections.abc import Iterator

from regfuse.proof.original import OriginalFunction
from regfuse.proof.smt.formulas import between
from regfuse.ssa.function import LaunchBounds
from regfuse.ssa.opcodes import Opcode, PackTag, ThreadQuery
from regfuse.ssa.values import Argument, Bounds, Constant, Operation, Value, produced_by

_MOST_THREADS = 1024


def declared(
    original: OriginalFunction, value: Operation | Argument, vector: str
) -> Iterator[tuple[str, str | None]]:
    """Formulas that hold unless the value is poison, each with the assumption to report, if there is one."""
    bits, launch = value.type.bits, original.function.launch
    query = value.detail if isinstance(value, Operation) and isinstance(value.detail, ThreadQuery) else None
    possible = _span_of(query, launch) if query else None
    if value.bounds:
        low, high = value.bounds
        top = low + (high - low) % (1 << bits)
        if not possible or low > possible[0] or top < possible[1]:
            yield between(vector, bits, low, top), f"{original.name_of(value)} is within {low}..{high}"
    if possible:
        yield between(vector, bits, *possible), _assumption_of(launch)


def made_by(original: OriginalFunction, marker: Operation) -> str:
    """The assumption that an `assume` or a trusted tag makes, in words."""
    tested, place = original[marker].operands[0], marker.location
    if not isinstance(tag := marker.detail, PackTag):
        return f"the assumption {f'at {place}' if place else original.name_of(tested)} holds"
    value, bias = _unbiased(original, tested)
    span = f"{-bias}..{(1 << tag.bits) - 1 - bias}"
    return f"{original.name_of(value)} is within {span}, as its tag says (group {tag.group})"


def _span_of(query: ThreadQuery, launch: LaunchBounds) -> Bounds:
    most = launch.exact[query.axis] if launch.exact else launch.max_threads or _MOST_THREADS
    return (most if launch.exact else 1, most) if query.wants_size else (0, most - 1)


def _assumption_of(launch: LaunchBounds) -> str | None:
    if launch.exact:
        return f"the block is {'x'.join(map(str, launch.exact))}"
    return f"a block has at most {launch.max_threads} threads" if launch.max_threads else None


def _unbiased(original: OriginalFunction, tested: Value) -> tuple[Value, int]:
    """A tag on a value that may be negative tests a nameless sum, which would tell the user nothing."""
    if (total := produced_by(tested, Opcode.ADD)) and not total.name:
        value, bias = original[total].operands
        if isinstance(bias, Constant):
            return value, bias.signed
    return tested, 0
