"""SSA construction: promotes loads and stores of variables to values, with phis only where they are live.

    if (c) store v, a else store v, b ; x = load v    =>    x = phi(a, b)

A pass that needs a value to change over time loads and stores a `Variable`, then promotes it here,
so that no pass places phis by hand.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.types import Type, TypeKind
from regfuse.ssa.values import Block, Operation, Undefined, Value


@dataclass(slots=True, eq=False)
class Variable(Value):
    """A stand-in address, for loads and stores that `promote` is about to remove."""

    name: str = ""
    type: Type = Type(TypeKind.POINTER, 0)  # noqa: RUF009 - immutable


def promote(function: Function, initial: Mapping[Value, Value]) -> list[Operation]:
    """Replace all loads and stores of these addresses, given what each holds on entry.

    The addresses must have no other use. Returns the phis that this took.
    """
    flow = ControlFlow(function)
    phis = _place_phis(flow, initial)
    stacks = {address: [value] for address, value in initial.items()}
    written: dict[Block, list[Value]] = defaultdict(list)
    replacements: dict[Value, Value] = {}
    for block, entering in flow.dominator_walk:
        if not entering:
            for address in written.pop(block, ()):
                stacks[address].pop()
            continue
        for address, phi in phis[block].items():
            stacks[address].append(phi)
            written[block].append(address)
        for operation in block.operations:
            if (accessed := _accessed(operation, initial)) is None:
                continue
            if operation.opcode is Opcode.LOAD:
                replacements[operation] = stacks[accessed][-1]
            else:
                stacks[accessed].append(operation.operands[1])
                written[block].append(accessed)
        for successor in block.successors:
            for address, phi in phis[successor].items():
                phi.operands.append(stacks[address][-1])
                phi.targets.append(block)

    _drop_unread(phis, replacements.values())
    for block in function.blocks:
        if block not in flow.rank:
            _detach_unreachable(block, initial, phis, replacements)
        kept = [operation for operation in block.operations if _accessed(operation, initial) is None]
        block.operations = [*phis[block].values(), *kept]
    function.replace_uses(replacements)
    return [phi for block in flow.order for phi in phis[block].values()]


def _accessed(operation: Operation, addresses: Mapping[Value, Value]) -> Value | None:
    if operation.opcode in (Opcode.LOAD, Opcode.STORE) and operation.operands[0] in addresses:
        return operation.operands[0]
    return None


def _place_phis(
    flow: ControlFlow, initial: Mapping[Value, Value]
) -> defaultdict[Block, dict[Value, Operation]]:
    stored_in: dict[Value, dict[Block, None]] = {address: {} for address in initial}
    read_first_in: dict[Value, set[Block]] = {address: set() for address in initial}
    for block in flow.order:
        for operation in block.operations:
            if (address := _accessed(operation, initial)) is None:
                continue
            if operation.opcode is Opcode.STORE:
                stored_in[address][block] = None
            elif block not in stored_in[address]:
                read_first_in[address].add(block)

    phis: defaultdict[Block, dict[Value, Operation]] = defaultdict(dict)
    for address, value in initial.items():
        reading, storing = read_first_in[address], stored_in[address]
        if reading and storing:
            # A variable that is always set before it is read has no life outside what that store dominates.
            first = next(iter(storing))
            is_set = first not in reading and all(flow.dominates(first, block) for block in reading)
            for join in flow.iterated_frontier(storing, below=first if is_set else flow.entry):
                phis[join][address] = Operation(Opcode.PHI, value.type, name=getattr(address, "name", ""))
    return phis


def _drop_unread(phis: defaultdict[Block, dict[Value, Operation]], loaded: Iterable[Value]) -> None:
    """Prune the phis that no load needs, which is cheaper than a liveness analysis of each variable."""
    unread, pending = {phi for placed in phis.values() for phi in placed.values()}, list(loaded)
    while pending:
        if isinstance(phi := pending.pop(), Operation) and phi in unread:
            unread.remove(phi)
            pending += phi.operands
    for block, placed in phis.items():
        phis[block] = {address: phi for address, phi in placed.items() if phi not in unread}


def _detach_unreachable(
    block: Block,
    initial: Mapping[Value, Value],
    phis: defaultdict[Block, dict[Value, Operation]],
    replacements: dict[Value, Value],
) -> None:
    for operation in block.operations:
        if operation.opcode is Opcode.LOAD and _accessed(operation, initial) is not None:
            replacements[operation] = Undefined(operation.type, poison=True)
    for successor in block.successors:
        for phi in phis[successor].values():
            phi.operands.append(Undefined(phi.type, poison=True))
            phi.targets.append(block)
