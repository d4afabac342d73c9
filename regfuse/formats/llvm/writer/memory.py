"""Spells what passes add when they move an array: allocas, loads, stores, casts and the thread's index.

None of it carries alias information, so cells may be used as several types, and by several arrays in turn.
"""

import re

from regfuse.formats.llvm import types
from regfuse.ssa.opcodes import GridQuery, Opcode, ThreadQuery
from regfuse.ssa.types import Type
from regfuse.ssa.values import SHARED_POINTER, TABLE_POINTER, ConstantTable, Operation, SharedStorage

OPCODES = frozenset(
    {Opcode.LOCAL, Opcode.LOAD, Opcode.STORE, Opcode.BITCAST, Opcode.ADDRESS_CAST, Opcode.OPAQUE}
)
_ADDED_POINTERS = {SHARED_POINTER: "ptr addrspace(3)", TABLE_POINTER: "ptr addrspace(1)"}
_LOCAL_ALIGNMENT = 16


def spell_type(type: Type) -> str:
    return _ADDED_POINTERS.get(type) or types.spell_type(type)


def next_global_number(module: str) -> int:
    numbers = re.findall(r"^@regfuse_(?:shared|table)_(\d+) ", module, re.MULTILINE)
    return 1 + max(map(int, numbers), default=-1)


def global_name(storage: SharedStorage | ConstantTable, number: int) -> str:
    return f"@regfuse_{'shared' if isinstance(storage, SharedStorage) else 'table'}_{number}"


def global_definition(name: str, storage: SharedStorage | ConstantTable) -> str:
    if isinstance(storage, SharedStorage):
        contents = f"addrspace(3) global [{storage.size} x i8] undef"
    else:
        escaped = "".join(f"\\{byte:02X}" for byte in storage.data)
        contents = f'addrspace(1) constant [{len(storage.data)} x i8] c"{escaped}"'
    return f"{name} = internal {contents}, align {storage.alignment}"


def instruction(operation: Operation, operands: list[str], is_amdgcn: bool) -> str:
    """The text of one of `OPCODES`. `operands` are spelled with their types."""
    opcode, detail, type = operation.opcode, operation.detail, spell_type(operation.type)
    if opcode is Opcode.LOCAL:
        space = type.removeprefix("ptr")
        return f"alloca [{detail} x i8], align {_LOCAL_ALIGNMENT}{space and ','}{space}"
    if opcode is Opcode.LOAD:
        return f"load {type}, {operands[0]}, align {detail or 1}"
    if opcode is Opcode.STORE:
        return f"store {operands[1]}, {operands[0]}, align {detail or 1}"
    if opcode is Opcode.BITCAST:
        return f"bitcast {operands[0]} to {type}"
    if opcode is Opcode.ADDRESS_CAST:
        return f"{'ptrtoint' if operation.type.is_integer else 'inttoptr'} {operands[0]} to {type}"
    assert isinstance(detail, ThreadQuery | GridQuery), operation
    assert not (is_amdgcn and detail.wants_size), "AMDGPU has no intrinsic for a size"
    register = "n" * detail.wants_size + ("tid" if isinstance(detail, ThreadQuery) else "ctaid")
    index = "amdgcn.workitem.id" if is_amdgcn else f"nvvm.read.ptx.sreg.{register}"
    return f"call {type} @llvm.{index}.{'xyz'[detail.axis]}()"
