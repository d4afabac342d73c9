"""Changes the defaults of a module's specialization constants, or fixes them for good.

A constant that is not fixed stays unknown, and so does all that is computed from it.
"""

import struct
from collections.abc import Mapping
from dataclasses import replace

from regfuse.formats.spirv.binary.encoding import SpirvInstruction, Words, encode, encode_number, instruction
from regfuse.formats.spirv.module import SpirvModule, decoration_name
from regfuse.formats.spirv.signatures import workgroup_size_operands
from regfuse.formats.spirv.tools.validator import find_fault
from regfuse.formats.spirv.transforms.constant_folding import fold_specialization
from regfuse.support.errors import InputError
from regfuse.support.wording import listed

Number = int | float | bool

_FLOAT_FORMATS = {"f16": "<e", "f32": "<f", "f64": "<d"}


def with_defaults(binary: bytes, values: Mapping[int, Number]) -> bytes:
    """The module with these as its specialization constants' defaults."""
    module = SpirvModule(binary)
    changed = _with_values(module, values, "OpSpecConstant")
    return encode(module.header, (changed.get(item.result, item) for item in module.instructions))


def fix_constants(binary: bytes, values: Mapping[int, Number]) -> bytes:
    """The module with these made ordinary constants, and so whatever depends on them alone."""
    if not values:
        return binary
    module = SpirvModule(binary)
    fixed = _with_values(module, values, "OpConstant")
    kept = [fixed.get(item.result, item) for item in module.instructions if _specialized(item) not in fixed]
    result = fold_specialization(module, kept)
    given = listed(f"{number}={value}" for number, value in values.items())
    if fault := find_fault(result):
        cause = f"the module is invalid with the specialization constants {given}: {fault.cause}"
        raise InputError(cause, "Give the values that the application uses.")
    folded = SpirvModule(result)
    sizes = (size.value for body in folded.bodies for size in workgroup_size_operands(folded, body.id))
    if any(size is not None and not 0 < size < 1 << 31 for size in sizes):
        raise InputError(f"the specialization constants {given} leave the workgroup with no threads")
    return result


def _specialized(item: SpirvInstruction) -> int | None:
    """The target of a SpecId decoration."""
    return item.words[0] if item.name == "OpDecorate" and decoration_name(item) == "SpecId" else None


def _spec_ids(module: SpirvModule) -> dict[int, int]:
    """By the constant's result id."""
    return {item.words[0]: item.words[2] for item in module.globals if _specialized(item)}


def _type_name(module: SpirvModule, constant: int) -> str:
    type = module.definitions[module.type_of(constant)]
    if type.name == "OpTypeInt":
        return f"{'i' if type.words[1] else 'u'}{type.words[0]}"
    if type.name == "OpTypeFloat":
        # A second word names an encoding other than IEEE 754's. Such a value is given by its bits.
        return f"{'f' if len(type.words) == 1 else 'u'}{type.words[0]}"
    return "bool"


def _with_values(
    module: SpirvModule, values: Mapping[int, Number], opcode: str
) -> dict[int, SpirvInstruction]:
    numbers, changed = _spec_ids(module), {}
    for number in sorted(values.keys() - numbers.values()):
        known = listed(map(str, sorted(set(numbers.values()))), most=32)
        remedy = f"The module's ids are {known}." if numbers else "The module has none."
        raise InputError(f"there is no specialization constant {number}", remedy)
    for result, number in numbers.items():
        if number in values:
            type, value = _type_name(module, result), values[number]
            if (words := _encoded(value, type)) is None:
                cause = f"specialization constant {number} has the type {type}, which can't hold {value}"
                raise InputError(cause, "Give a value of that type.")
            made = instruction(f"{opcode}{bool(value)}") if type == "bool" else instruction(opcode, *words)
            changed[result] = replace(made, type=module.type_of(result), result=result)
    return changed


def _encoded(value: Number, type: str) -> Words | None:
    if type == "bool":
        return () if isinstance(value, int) and value in (0, 1) else None
    bits = int(type[1:])
    if type in _FLOAT_FORMATS:
        try:
            return encode_number(int.from_bytes(struct.pack(_FLOAT_FORMATS[type], value), "little"), bits)
        except (OverflowError, struct.error):
            return None
    lowest = -(1 << bits - 1) if type[0] == "i" else 0
    fits = isinstance(value, int) and lowest <= value < lowest + (1 << bits)
    return encode_number(int(value), bits) if fits else None
