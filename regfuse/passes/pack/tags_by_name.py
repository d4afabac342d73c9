"""Inserts the pack tags that `--pack` gives by name, where the source macro would have stood."""

from collections.abc import Iterable, Mapping

from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import CASTS, Opcode, PackTag
from regfuse.ssa.types import VOID
from regfuse.ssa.values import Argument, Block, Operation, Value, produced_by


def insert_tags(function: Function, tags: Mapping[str, PackTag]) -> set[str]:
    """Tag the values with these names, as the source macro would have. Returns the names that were found."""
    flow, found = ControlFlow(function), set[str]()
    values: list[Argument | Operation] = [*function.arguments, *flow.position]
    for name, tag in tags.items():
        named = [value for value in values if _is_called(function, value, name)]
        for value, block, after in _places_to_tag(flow, named):
            location = after.location if after else block.terminator.location
            marker = Operation(Opcode.TAG, VOID, [value], detail=tag, location=location)
            block.operations.insert(block.operations.index(after) + 1 if after else len(block.phis), marker)
            found.add(name)
    return found


def _is_called(function: Function, value: Argument | Operation, name: str) -> bool:
    # LLVM calls the phis of a variable `i` "i.0", "i.1" and so on.
    stem, _, number = value.name.partition(".")
    is_version = stem == name and number.isdigit() and not stem.isdigit()
    # The members and elements of a shader's variable that was split go by its name too.
    source_name = function.source_names.get(value, "")
    is_part = source_name.startswith((f"{name}.", f"{name}["))
    return is_version or is_part or name in (source_name, value.name, f"%{value.name}")


def _places_to_tag(
    flow: ControlFlow, named: list[Argument | Operation]
) -> Iterable[tuple[Value, Block, Operation | None]]:
    """Each value, block and operation to tag after. A counter is tagged in the body, where it is in range."""
    integers = [value for value in named if value.type.is_integer and value.type.bits <= 64]
    phis = [phi for value in integers if (phi := produced_by(value, Opcode.PHI))]
    carried = [phi for phi in phis if flow.loop_headed_by(flow.block_of(phi))]
    for value in carried or phis or integers:
        if isinstance(value, Argument):
            yield value, flow.entry, None
        elif value.opcode is not Opcode.PHI:
            yield value, flow.block_of(value), value
        else:
            yield value, _body_under(flow, flow.block_of(value)) or flow.block_of(value), None
    for variable in named:
        if produced_by(variable, Opcode.LOCAL):
            yield from ((load, flow.block_of(load), load) for load in _reads_to_tag(flow, variable))


def _reads_to_tag(flow: ControlFlow, variable: Value) -> list[Operation]:
    users = flow.function.users()

    def is_only_compared(value: Value) -> bool:
        while len(users[value]) == 1 and users[value][0].opcode in CASTS:
            value = users[value][0]
        return all(user.opcode is Opcode.COMPARE for user in users[value])

    accesses = [op for op in users[variable] if op in flow.position and op.operands[0] is variable]
    reads = [op for op in accesses if op.opcode is Opcode.LOAD and op.type.is_integer and op.type.bits <= 64]
    stores = (flow.block_of(op) for op in accesses if op.opcode is Opcode.STORE)
    changing = {flow.innermost_loop[block] for block in stores if block in flow.innermost_loop}
    # An inner counter is also reset in the loop around its own.
    changing -= {outer for loop in changing for outer in flow.loops_around(loop.header)[1:]}
    in_bodies = [
        read
        for read in reads
        if any(flow.block_of(read) in loop for loop in changing)
        and not _body_under(flow, flow.block_of(read))
        and not is_only_compared(read)
    ]
    return in_bodies or reads


def _body_under(flow: ControlFlow, header: Block) -> Block | None:
    """The first block of the body, if this heads a loop that tests at its top."""
    loop = flow.loop_headed_by(header)
    tester = header.successors[0] if header.construct and len(header.successors) == 1 else header
    inside = [block for block in tester.successors if loop and block in loop and block is not header]
    is_tested = len(tester.successors) == 2 and len(inside) == 1 and len(flow.predecessors[inside[0]]) == 1
    return inside[0] if is_tested else None
