"""Reads a launch file's values for the members of a block, and for specialization constants.

Each number takes the type and the place that the module declares for it.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from regfuse.formats.spirv.reflection.buffer_layout import BufferField, BufferLayout, Scalar
from regfuse.formats.spirv.reflection.entry_points import EntryPoint
from regfuse.runtime.launch.values import check_keys, encode_numbers, hexadecimal, show
from regfuse.runtime.vulkan.launch.model import Patches, element_of, patched, scalar_count
from regfuse.support.errors import InputError
from regfuse.support.wording import counted, listed


def read_push_constants(given: object, block: BufferLayout | None) -> bytes:
    if block is None:
        if given is not None:
            raise InputError("the shader has no push constants", "Remove them.")
        return b""
    if isinstance(given, str):
        if len(data := hexadecimal(given)) < block.min_size:
            raise InputError(
                f"the push constants have {len(data)} bytes, and the shader takes {block.min_size}"
            )
        return data
    return patched(bytes(block.min_size), read_members({} if given is None else given, block, complete=True))


def read_members(given: object, block: BufferLayout, *, complete: bool) -> Patches:
    """Reads the values of a block's members, which `given` has by name, or lists all in order."""
    fields = {field.name: field for field in block.fields}
    if isinstance(given, list):
        if len(given) != len(fields):
            cause = f"the file gives {counted(len(given), 'member')}, and the block has {len(fields)}"
            raise InputError(cause, f"Give, in order: {_listed(block.fields)}.")
        values = dict(zip(fields, given, strict=True))
    elif isinstance(given, dict):
        values = _dotted(given)
    else:
        raise InputError(f"{show(given)} is neither a table of members nor a list of them")
    check_keys(values, list(fields), "member")
    if complete and (missing := [field for name, field in fields.items() if name not in values]):
        raise InputError(
            f"no value is given for {_listed(missing)}", "Give every member, by name or in order."
        )
    return tuple(patch for name, value in values.items() for patch in _member(value, fields[name]))


def read_specialization(given: object, entry: EntryPoint, fixed: Mapping[int, int]) -> dict[int, int]:
    """The bits of each constant, by its id. `fixed` has those that NEW leaves no choice of."""
    if not isinstance(given, dict):
        raise InputError(
            "specialization must be a table", "Write `specialization = { 0 = 64, NAME = true }`."
        )
    known = {key: each for each in entry.spec_constants for key in (str(each.id), each.name) if key}
    if given and not known:
        raise InputError("the shader has no specialization constants", "Remove them.")
    check_keys(given, list(known), "specialization constant")
    chosen: dict[int, int] = {}
    for key, value in given.items():
        constant = known[key]
        bits = int.from_bytes(_scalar(value, constant.scalar, f"constant {key}"), "little")
        if chosen.setdefault(constant.id, bits) != bits:
            raise InputError(f"constant {constant.id} is given two values", "Keep one.")
        if fixed.get(constant.id, bits) != bits:
            cause = f"constant {key} is {show(value)}, and NEW was built for another value"
            raise InputError(cause, "Leave it out, to run OLD with that value too.")
    return {**chosen, **fixed}


def _dotted(table: dict[str, Any]) -> dict[str, Any]:
    """TOML reads `light.colour = 1` as a table within a table."""
    flat, pending = {}, list(table.items())
    for name, value in pending:
        if isinstance(value, dict):
            pending += [(f"{name}.{key}", inner) for key, inner in value.items()]
        else:
            flat[name] = value
    return flat


def _member(value: object, field: BufferField) -> list[tuple[int, bytes]]:
    numbers, wanted = [value], scalar_count(field)
    while numbers and all(isinstance(each, list) for each in numbers):
        numbers = [number for each in numbers if isinstance(each, list) for number in each]
    if len(numbers) != wanted:
        raise InputError(f"member {field.name} takes {counted(wanted, 'number')}, not {len(numbers)}")
    encoded = (_scalar(number, field.scalar, f"member {field.name}") for number in numbers)
    return list(zip(field.offsets, encoded, strict=True))


def _scalar(value: object, scalar: Scalar, what: str) -> bytes:
    if scalar.kind == "bool" and value not in (False, True):
        raise InputError(f"{what} is true or false, not {show(value)}")
    try:
        return encode_numbers([value], element_of(scalar))
    except InputError as error:
        raise InputError(f"{what}: {error.cause}", error.remedy) from None


def _listed(fields: Sequence[BufferField]) -> str:
    return listed((f"{field.name} ({field.scalar})" for field in fields), most=32)
