"""Copy propagation for arrays: reads the original in place of a copy, where neither changes meanwhile.

    store copy, (load a) ; load copy[i]    =>    load a[i]

glslang copies an array into a variable of its own to pass it by value, and again to index a constant one.
"""

from collections.abc import Mapping

from regfuse.formats.spirv.module import SpirvModule
from regfuse.formats.spirv.payloads import origin
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Opcode, Trait
from regfuse.ssa.values import Block, Operation, Value, produced_by

_Users = Mapping[Value, list[Operation]]


def forward_copies(function: Function, module: SpirvModule) -> None:
    copies = [
        store
        for store in function.operations()
        if store.opcode is Opcode.STORE and _is_aggregate(store.operands[0], module)
        if (read := produced_by(store.operands[1], Opcode.LOAD)) and _variable_under(read.operands[0])
    ]
    for store in copies:
        (copy, load), users = store.operands, function.users()
        assert isinstance(copy, Operation)
        assert isinstance(load, Operation)
        if _stays_equal(ControlFlow(function), users, store, load):
            function.erase([store, copy, *([load] if users[load] == [store] else [])])
            function.replace_uses({copy: load.operands[0]})


def _is_aggregate(pointer: Value, module: SpirvModule) -> bool:
    read = (variable := produced_by(pointer, Opcode.LOCAL)) and origin(variable)
    return bool(read and module.types.layouts[module.types.pointers[read.type].pointee].is_aggregate)


def _variable_under(pointer: Value) -> Operation | None:
    while offset := produced_by(pointer, Opcode.OFFSET):
        pointer = offset.operands[0]
    return produced_by(pointer, Opcode.LOCAL)


def _stays_equal(flow: ControlFlow, users: _Users, store: Operation, load: Operation) -> bool:
    copy, source = store.operands[0], _variable_under(load.operands[0])
    assert source
    own, others = _uses(copy, users), _uses(source, users)
    if own is None or others is None or source is copy or flow.block_of(load) is not flow.block_of(store):
        return False
    own.remove(store)
    if any(Trait.WRITES in use.traits or not flow.precedes(store, use) for use in own):
        return False
    writes = {use for use in others if Trait.WRITES in use.traits}
    # Back from each use to the load, which every path comes to.
    pending, seen = [flow.position[use] for use in own], set[Block]()
    while pending:
        block, end = pending.pop()
        for operation in reversed(block.operations[:end]):
            if operation in writes:
                return False
            if operation is load:
                break
        else:
            fresh = [before for before in flow.predecessors[block] if before not in seen]
            seen.update(fresh)
            pending += ((before, len(before.operations)) for before in fresh)
    return True


def _uses(variable: Value, users: _Users) -> list[Operation] | None:
    """None unless they are all plain accesses and their addresses."""
    found, pointers = [], [variable]
    for pointer in pointers:
        for user in users[pointer]:
            is_plain = user.opcode in (Opcode.OFFSET, Opcode.LOAD, Opcode.STORE, Opcode.FILL)
            if not is_plain or pointer in user.operands[1:] or Trait.VOLATILE in user.traits:
                return None
            found.append(user)
            pointers += [user] if user.opcode is Opcode.OFFSET else []
    return found
