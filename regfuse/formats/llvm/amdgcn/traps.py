"""Lowers conditional traps to branches, since no AMD instruction traps on a condition.

trap flag    =>    br flag, failed, checked ; failed: call @llvm.trap()
"""

from regfuse.formats.llvm.payloads import LlvmSpelling
from regfuse.formats.llvm.types import spell_type
from regfuse.ssa.builder import Builder
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import PURE, Callee, Opcode, ThreadQuery, Trait
from regfuse.ssa.transforms.edges import replace_incoming_block
from regfuse.ssa.types import FLAG, VOID, Type, TypeKind, integer
from regfuse.ssa.values import Block, Constant, Operation, Value

DISPATCH_PACKET = Callee("llvm.amdgcn.dispatch.ptr")
_SIZES_IN_PACKET = 4  # the byte at which the dispatch packet has the work-group's three 16-bit sizes
_CONSTANT_POINTER = Type(TypeKind.POINTER, 64, "ptr addrspace(4)")
_STAYING = frozenset({Opcode.PHI, Opcode.LOCAL, Opcode.CHECK, Opcode.TRAP})
_REPEATABLE = PURE - {Opcode.PHI, Opcode.FREEZE, Opcode.PIN} | {Opcode.OPAQUE}


def with_traps_lowered(original: Function) -> Function:
    if not original.has(Opcode.TRAP):
        return original
    function = original.copy()
    _read_block_size(entry := function.blocks[0])
    # Storage has to stay in the entry block, which a trap may end.
    entry.operations.sort(key=lambda op: op.opcode is not Opcode.LOCAL or not isinstance(op.detail, int))
    always = Operation(Opcode.TRAP, VOID, [Constant(FLAG, 1)], payload=LlvmSpelling("call void @llvm.trap()"))
    failure = Block("failed", [always, Operation(Opcode.EXIT, VOID)])
    blocks = []
    for block in function.blocks:
        rests = []
        while trap := next((op for op in reversed(block.operations) if op.opcode is Opcode.TRAP), None):
            rests.append(_split(block, trap, failure))
        blocks += [block, *reversed(rests)]
    function.blocks = [*blocks, failure]
    return function


def _asks_block_size(operation: Operation) -> bool:
    """Whether a pass has added this, to read the real size."""
    return isinstance(query := operation.detail, ThreadQuery) and query.wants_size and not operation.payload


def _split(block: Block, trap: Operation, failure: Block) -> Block:
    # As early as it can be, so that the block's arithmetic stays together.
    position = block.operations.index(trap)
    del block.operations[position]
    while position and not _must_precede(block.operations[position - 1], trap):
        position -= 1
    rest = Block("checked", block.operations[position:])
    del block.operations[position:]
    for successor in rest.successors:
        replace_incoming_block(successor, block, rest)
    _repeat_floats(block, rest)
    builder = Builder(block.operations, trap.location)
    builder.branch(builder.freeze(trap.operands[0]), failure, rest)
    return rest


def _must_precede(operation: Operation, trap: Operation) -> bool:
    return operation in trap.operands or operation.opcode in _STAYING


def _repeat_floats(first: Block, rest: Block) -> None:
    """LLVM fuses a multiply and an add only within a block, so the rest repeats the arithmetic it needs."""
    if not any(Trait.FUSABLE_PRODUCT in operation.traits for operation in first.operations):
        return
    needed = {operand for operation in rest.operations for operand in operation.operands}
    copies: dict[Value, Operation] = {}
    for operation in reversed(first.operations):
        if operation in needed and _is_arithmetic(operation):
            copies[operation] = operation.clone()
            needed.update(operation.operands)
    for operation in (*copies.values(), *rest.operations):
        operation.operands = [copies.get(operand, operand) for operand in operation.operands]
    for copy in copies.values():
        rest.operations.insert(0, copy)
        if Trait.FUSABLE_PRODUCT in copy.traits:  # or LLVM would merge it with the first again
            type = spell_type(copy.type)
            pin = _spelled(copy.type, f'call {type} asm "", "=v,0"({type} {{0}})', copy.operands[0])
            rest.operations.insert(0, pin)
            copy.operands[0] = pin


def _is_arithmetic(operation: Operation) -> bool:
    has_effects = operation.traits & (Trait.UNKNOWN | Trait.UNIQUE)
    return operation.opcode in _REPEATABLE and not has_effects and operation.type.kind is not TypeKind.POINTER


def _read_block_size(entry: Block) -> None:
    """The packet's address is hidden, or LLVM would fold each load to the size that the kernel requires."""
    if not (queries := list(filter(_asks_block_size, entry.operations))):
        return
    packet = _spelled(_CONSTANT_POINTER, f"call ptr addrspace(4) @{DISPATCH_PACKET.name}()")
    packet.detail = DISPATCH_PACKET
    address = _spelled(integer(64), "ptrtoint ptr addrspace(4) {0} to i64", packet)
    hidden = _spelled(integer(64), 'call i64 asm "", "=s,0"(i64 {0})', address)
    start = _spelled(_CONSTANT_POINTER, "inttoptr i64 {0} to ptr addrspace(4)", hidden)
    added = [packet, address, hidden, start]
    for query in queries:
        assert isinstance(query.detail, ThreadQuery)
        offset = _SIZES_IN_PACKET + 2 * query.detail.axis
        field = _spelled(_CONSTANT_POINTER, f"getelementptr i8, ptr addrspace(4) {{0}}, i64 {offset}", start)
        size = _spelled(integer(16), f"load i16, ptr addrspace(4) {{0}}, align {4 - offset % 4}", field)
        added += field, size
        query.opcode, query.detail, query.operands = Opcode.ZEXT, None, [size]
    position = entry.operations.index(queries[0])
    entry.operations[position:position] = added


def _spelled(type: Type, template: str, *operands: Value) -> Operation:
    return Operation(Opcode.OPAQUE, type, list(operands), payload=LlvmSpelling(template))
