"""Reads one entry of a launch file's `arguments`, for the parameter that it is passed to.

What it returns has the parameter's exact size, and keeps the promises of its attributes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from regfuse.runtime.element_types import ELEMENT_TYPES
from regfuse.runtime.invocation import POINTER_BYTES, PointerField
from regfuse.runtime.launch.buffers import BUFFER_KEYS, HOW_TO_PASS_POINTER, read_buffer
from regfuse.runtime.launch.model import TypedBuffer
from regfuse.runtime.launch.structs import HOW_TO_PASS_STRUCT, read_struct
from regfuse.runtime.launch.values import check_keys, encode_numbers, hexadecimal, show, whole_number
from regfuse.runtime.signature.model import DeviceSymbol, KernelParameter, ScalarField
from regfuse.support.errors import InputError

_VALUE_KEYS = ("value", "bytes", "struct", *ELEMENT_TYPES)
_HOW_TO_PASS = {
    "pointer": HOW_TO_PASS_POINTER,
    "integer": "Give a whole number.",
    "float": "Give a number.",
    "aggregate": HOW_TO_PASS_STRUCT,
}


class PassedArgument(NamedTuple):
    """What one argument passes: its bytes or its buffer, and the buffers that a struct points to."""

    value: bytes | TypedBuffer
    pointees: Sequence[tuple[PointerField, TypedBuffer]] = ()  # of a struct, whose pointers are still null


def read_argument(
    entry: object, position: int, builds: Sequence[KernelParameter], folder: Path
) -> PassedArgument:
    """Reads one argument, and checks it against its parameter.

    `builds` holds the same parameter of each module; only their attributes can differ.
    """
    table: Mapping[str, Any] = entry if isinstance(entry, dict) else {"value": entry}
    check_keys(table, (*BUFFER_KEYS, "offset", *_VALUE_KEYS))
    declared = next((build for build in builds if not build.untyped), None)
    builds = [_as_given(build, table) if build.untyped else build for build in builds]
    parameter = builds[0]
    if table.keys() & BUFFER_KEYS:
        if parameter.kind != "pointer":
            raise _mismatch("a buffer", parameter)
        if "offset" in table:  # as if it were a struct's only field
            return PassedArgument(*read_struct([table], position, folder, None))
        check_keys(table, BUFFER_KEYS)
        return PassedArgument(read_buffer(table, position, folder))
    check_keys(table, _VALUE_KEYS)
    if len(table) != 1:
        raise InputError(f"it gives {len(table)} values instead of one", _HOW_TO_PASS[parameter.kind])
    ((form, value),) = table.items()
    if form != "value" and parameter.kind == "pointer":
        raise _mismatch(form, parameter)
    if form == "struct":
        data, pointees = read_struct(value, position, folder, declared)
    else:
        data, pointees = _untyped(value, parameter) if form == "value" else _typed(form, value, parameter), []
    _check_layout(data, [field for field, _ in pointees], parameter)
    for build in builds:
        _check_attributes(data, build)
    return PassedArgument(data, pointees)


def read_variable(entry: object, symbol: DeviceSymbol, seed: int, folder: Path) -> TypedBuffer:
    """Reads what is copied to the start of a module variable. A buffer with no size of its own fills it."""
    if not isinstance(entry, dict):
        remedy = 'Give its type, as in { f32 = 0.5 } or { buffer = "f32", random = [0, 1] }.'
        raise InputError(f"{show(entry)} has no type", remedy)
    if entry.keys() & BUFFER_KEYS:
        check_keys(entry, BUFFER_KEYS)
        element = ELEMENT_TYPES.get(str(entry.get("buffer")))
        is_unsized = entry.keys().isdisjoint(("count", "values", "file"))
        size = {"count": max(symbol.size // element.size, 1)} if element and is_unsized else {}
        contents = read_buffer(entry | size, seed, folder)
    else:
        data, pointees = read_struct([entry], 0, folder, None)
        if pointees or not data:
            raise InputError("it can't hold a buffer's address" if pointees else "it gives no bytes")
        contents = TypedBuffer(ELEMENT_TYPES["u8"], len(data), data)
    if contents.size > symbol.size:
        raise InputError(f"it gives {contents.size} bytes, and the variable has {symbol.size}")
    return contents


def _as_given(parameter: KernelParameter, table: Mapping[str, Any]) -> KernelParameter:
    """A parameter of PTX is what the entry takes it for, if the size fits. Inference only settles doubts."""
    size, value = parameter.size, table.get("value")
    whole = next((field for field in parameter.fields if field.size == size), None)
    inferred_float = whole.type if whole and whole.kind == "float" else None
    type_: str | None = f"i{8 * size}"
    if table.keys() & BUFFER_KEYS or value == "null":
        type_ = "ptr" if size == POINTER_BYTES else None
    elif "value" not in table and not parameter.range:
        return replace(parameter, kind="aggregate", fields=()) if _is_sized(table, size) else parameter
    elif isinstance(value, float):  # a compiler declares only integers and pointers as signed or unsigned
        may_be_float = str(parameter.untyped).startswith("b") and f"f{8 * size}" in ELEMENT_TYPES
        type_ = inferred_float or (f"f{8 * size}" if may_be_float else None)
    elif type(value) is int and inferred_float:
        type_ = inferred_float
    if type_ is None or size not in (1, 2, 4, 8, 16):
        return parameter
    field = ScalarField(0, size, type_)
    return replace(parameter, kind=field.kind, fields=(field,))


def _is_sized(table: Mapping[str, Any], size: int) -> bool:
    """Whether the entry is bytes, a struct, or a typed scalar of this size."""
    return all(form not in ELEMENT_TYPES or ELEMENT_TYPES[form].size == size for form in table)


def _untyped(value: object, parameter: KernelParameter) -> bytes:
    if parameter.kind == "pointer" and value == "null":
        return bytes(parameter.size)
    if parameter.kind == "integer" and isinstance(value, int):
        bits = parameter.fields[0].bits  # LLVM's integers have no sign, so either reading may be meant
        number = whole_number(int(value), f"an i{bits}", -(1 << bits - 1) if bits > 1 else 0, (1 << bits) - 1)
        return (number % (1 << bits)).to_bytes(parameter.size, "little")
    if parameter.kind == "float" and type(value) in (int, float):
        return encode_numbers([value], ELEMENT_TYPES[parameter.fields[0].type])
    raise _mismatch(show(value), parameter)


def _typed(form: str, value: object, parameter: KernelParameter) -> bytes:
    if form == "bytes":
        return hexadecimal(value)
    element = ELEMENT_TYPES[form]
    is_float = element.is_float or parameter.kind == "float"
    if parameter.kind != "aggregate" and is_float and form != parameter.fields[0].type:
        raise _mismatch(form, parameter)
    return encode_numbers([value], element)


def _check_layout(data: bytes, pointers: Sequence[PointerField], parameter: KernelParameter) -> None:
    remedy = (
        "Check its fields and padding." if parameter.kind == "aggregate" else _HOW_TO_PASS[parameter.kind]
    )
    if len(data) != parameter.size:
        raise InputError(f"it has {len(data)} bytes, and the kernel takes {parameter} here", remedy)
    # A front end may describe a struct as mere bytes, and then nothing says where its pointers are.
    declared = [field.offset for field in parameter.fields if field.kind == "pointer"]
    for pointer in pointers:
        if declared and pointer.at not in declared:
            places = ", ".join(map(str, declared))
            raise InputError(
                f"it has a buffer at byte {pointer.at}, and the struct's pointers are at {places}", remedy
            )


def _check_attributes(data: bytes, parameter: KernelParameter) -> None:
    if parameter.kind == "pointer" and parameter.nonnull:
        raise InputError("the kernel declares that this pointer is never null", "Give a buffer.")
    if parameter.kind == "aggregate" and (broken := parameter.broken_range(data)):
        cause = f"its field at byte {broken[0]} is outside the range that the kernel declares for it"
        raise InputError(cause, f"Give a value from {broken[1]}.")
    if parameter.kind != "integer":
        return
    value, bits = int.from_bytes(data, "little"), parameter.fields[0].bits
    if value >> bits:
        raise InputError(f"{value} doesn't fit in {parameter}")
    if parameter.range and value not in parameter.range:
        shown = int.from_bytes(data, "little", signed=True)
        cause = f"{shown} is outside the range that the kernel declares for this parameter"
        raise InputError(cause, f"Give a value from {parameter.range}.")


def _mismatch(given: str, parameter: KernelParameter) -> InputError:
    return InputError(f"the kernel takes {parameter} here, not {given}", _HOW_TO_PASS[parameter.kind])
