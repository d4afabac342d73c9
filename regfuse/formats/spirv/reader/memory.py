"""Reads function variables as LOCAL storage, access chains into them as OFFSETs, and plain accesses.

What doesn't fit is left to be read as opaque, and the passes take a variable used that way as escaped.
"""

from dataclasses import replace

from regfuse.formats.spirv.binary.encoding import SpirvInstruction
from regfuse.formats.spirv.module import SpirvModule
from regfuse.formats.spirv.payloads import Chain, Initializer
from regfuse.formats.spirv.reader.ids import IdTable
from regfuse.formats.spirv.reader.traits import ACCESS_CHAINS, load_traits, store_traits
from regfuse.formats.spirv.types import SpirvLayout
from regfuse.ssa.opcodes import Opcode, Scaling, Trait
from regfuse.ssa.types import VOID, Type, TypeKind, integer
from regfuse.ssa.values import Constant, Operation, Value, produced_by

# An array with more cells than this could not live in registers even at one bit each.
_MOST_CELLS = 8192


def read_memory(instruction: SpirvInstruction, scope: IdTable) -> list[Operation]:
    """The operations that stand for the instruction, if any do. The first has its result."""
    module, words = scope.module, instruction.words
    type = module.types[instruction.type]
    if instruction.name == "OpVariable" and (layout := _pointee_layout(module, instruction.type)):
        traits = Trait.DIVERGENT | Trait.WELL_DEFINED
        traits |= Trait.NONE if layout.length else Trait.MAY_BE_STRUCT
        local = Operation(Opcode.LOCAL, type, detail=layout.size, traits=traits, payload=instruction)
        if len(words) == 1:
            return [local]
        if module.type_of(words[1]) == _pointee(module, instruction.type):
            plain = Operation(Opcode.STORE, VOID, [local, scope[words[1]]], traits=Trait.WRITES)
            return [local, *(_store_constant(local, words[1], scope) or [plain])]
    elif instruction.name in ACCESS_CHAINS and _is_local(scope[words[0]]):
        return _offset(instruction, scope)
    elif instruction.name == "OpLoad" and len(instruction.ids) == 1:
        if instruction.type == _pointee(module, module.type_of(words[0])):
            traits = load_traits(module, instruction)
            opcode = Opcode.LOAD if traits & Trait.READS else Opcode.OPAQUE  # else it never changes
            return [Operation(opcode, type, [scope[words[0]]], traits=traits, payload=instruction)]
    elif instruction.name == "OpStore" and len(instruction.ids) == 2:
        return _store(instruction, scope)
    elif instruction.name == "OpCopyMemory" and len(words) == 2:
        return _copy(instruction, scope)
    return []


def _store(instruction: SpirvInstruction, scope: IdTable) -> list[Operation]:
    module = scope.module
    pointer_id, value_id = instruction.ids
    pointer, value = scope[pointer_id], scope[value_id]
    if module.type_of(value_id) != _pointee(module, module.type_of(pointer_id)):
        return []
    traits = store_traits(module, instruction)
    if _is_local(pointer) and traits == Trait.WRITES and (parts := _store_constant(pointer, value_id, scope)):
        return parts
    return [Operation(Opcode.STORE, VOID, [pointer, value], traits=traits, payload=instruction)]


def _copy(instruction: SpirvInstruction, scope: IdTable) -> list[Operation]:
    module, (target, source) = scope.module, instruction.words
    held = _pointee(module, module.type_of(source))
    if held != _pointee(module, module.type_of(target)) or held not in module.types.layouts:
        return []
    if not _is_local(scope[target]) and not _is_local(scope[source]):
        return []
    reads = load_traits(module, replace(instruction, words=(source,))) | Trait.READS
    load = Operation(Opcode.LOAD, module.types[held], [scope[source]], traits=reads)
    return [
        load,
        Operation(Opcode.STORE, VOID, [scope[target], load], traits=store_traits(module, instruction)),
    ]


def _offset(instruction: SpirvInstruction, scope: IdTable) -> list[Operation]:
    module, base = scope.module, instruction.words[0]
    pointee = _pointee(module, module.type_of(base))
    constant = 0
    strides: list[int] = []
    operands = [scope[base]]
    indices: list[int | None] = []
    for index in map(scope.__getitem__, instruction.words[1:]):
        layout = module.types.layouts[pointee]
        if isinstance(index, Constant) and 0 <= index.signed < (layout.length or len(layout.members)):
            offset, pointee = layout.part(index.value)
            constant += offset
            indices.append(index.value)
        elif layout.length and index.type.is_integer:
            stride, pointee = layout.part(1)
            strides.append(stride)
            operands.append(index)
            indices.append(None)
        else:
            return []
    if pointee != _pointee(module, instruction.type):
        return []
    scaling, chain = Scaling(constant, tuple(strides)), Chain(tuple(indices), pointee, instruction)
    return [Operation(Opcode.OFFSET, module.types[instruction.type], operands, detail=scaling, payload=chain)]


def _store_constant(pointer: Value, constant: int, scope: IdTable) -> list[Operation]:
    """A store of a constant aggregate, as a fill or cell by cell. Nothing for any other value."""
    types, whole = scope.module.types, scope.module.definitions[constant]
    layout = types.layouts.get(whole.type)
    if layout is None or not layout.is_aggregate or whole.family != "Constant-Creation":
        return []
    extent = [Constant(integer(8), 0), Constant(integer(64), layout.size)]
    fill = Operation(Opcode.FILL, VOID, [pointer, *extent], traits=Trait.WRITES)
    if whole.name == "OpConstantNull":
        return [fill]
    if layout.cell_count > _MOST_CELLS:
        return []
    offsets: list[int] = []
    cells: list[tuple[Chain, Value]] = []
    for path, offset, cell_type in types.cells(whole.type):
        if (value := scope.part(scope[constant], path, types[cell_type])) is None:
            return []
        offsets.append(offset)
        cells.append((Chain(path, cell_type), value))
    if all(isinstance(value, Constant) and value.value == 0 for _, value in cells):
        return [fill]
    initializer = Initializer(scope[constant], tuple(cells))
    operations = []
    for offset, (chain, value) in zip(offsets, cells, strict=True):
        type = Type(TypeKind.POINTER, pointer.type.bits)
        address = Operation(Opcode.OFFSET, type, [pointer], detail=Scaling(offset), payload=chain)
        store = Operation(Opcode.STORE, VOID, [address, value], traits=Trait.WRITES, payload=initializer)
        operations += [address, store]
    return operations


def _is_local(pointer: Value) -> bool:
    return produced_by(pointer, Opcode.LOCAL, Opcode.OFFSET) is not None


def _pointee(module: SpirvModule, pointer_type: int) -> int:
    pointer = module.types.pointers.get(pointer_type)
    return pointer.pointee if pointer else -1


def _pointee_layout(module: SpirvModule, pointer_type: int) -> SpirvLayout | None:
    return module.types.layouts.get(_pointee(module, pointer_type))
