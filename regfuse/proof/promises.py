"""What is taken as true of a value without proof: the hardware's limits, and what the user or the IR says."""

from collections.abc import Iterator

from regfuse.proof.formulas import between
from regfuse.proof.original import Original
from regfuse.ssa.opcodes import Opcode, PackTag, ThreadQuery
from regfuse.ssa.values import Argument, Operation

_MOST_THREADS = 1024


def declared(
    original: Original, value: Operation | Argument, vector: str
) -> Iterator[tuple[str, str | None]]:
    """Facts that hold unless the value is poison, each with the promise behind it, if there is one."""
    bits, name = value.type.bits, original.name_of(value)
    query = value.detail if isinstance(value, Operation) and isinstance(value.detail, ThreadQuery) else None
    if value.bounds:
        low, high = value.bounds
        fact = between(vector, bits, low, low + (high - low) % (1 << bits))
        yield fact, None if query else f"{name} is within {low}..{high}"
    if query:
        launch = original.function.launch
        if launch.exact:
            least = most = launch.exact[query.axis]
            promise = f"the block is {'x'.join(map(str, launch.exact))}"
        else:
            least, most = 1, launch.max_threads or _MOST_THREADS
            promise = f"a block has at most {most} threads"
        span = (least, most) if query.wants_size else (0, most - 1)
        yield between(vector, bits, *span), promise if launch.threads else None


def made_by(original: Original, marker: Operation) -> str | None:
    name, place = original.name_of(original[marker].operands[0]), marker.location
    if isinstance(tag := marker.detail, PackTag):
        return f"{name} is within 0..{(1 << tag.bits) - 1}, as its tag says (group {tag.group})"
    return (
        f"the assumption {f'at {place}' if place else name} holds" if marker.opcode is Opcode.ASSUME else None
    )
