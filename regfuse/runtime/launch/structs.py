"""Lays out a launch file's struct: at the kernel's own offsets if its type is known, and else as C would."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from regfuse.runtime.element_types import ELEMENT_TYPES
from regfuse.runtime.invocation import POINTER_BYTES, PointerField
from regfuse.runtime.launch.buffers import BUFFER_KEYS, read_buffer
from regfuse.runtime.launch.model import TypedBuffer
from regfuse.runtime.launch.values import check_keys, encode_numbers, hexadecimal, show, whole_number
from regfuse.runtime.signature.model import KernelParameter
from regfuse.support.alignment import round_up
from regfuse.support.errors import InputError

HOW_TO_PASS_STRUCT = 'Give { struct = [{ u32 = 1 }, { f32 = 0.5 }] } or { bytes = "01000000 0000003f" }.'
_ALIGNMENTS = tuple(1 << power for power in range(9))


class _Scalar(NamedTuple):
    offset: int
    data: bytes
    buffer: Mapping[str, Any] | None = None  # the entry, if it points to one
    is_raw: bool = False  # given as `bytes`, which may be padding


class _Layout(NamedTuple):
    scalars: list[_Scalar]
    size: int
    alignment: int


def read_struct(
    fields: object, position: int, folder: Path, declared: KernelParameter | None
) -> tuple[bytes, list[tuple[PointerField, TypedBuffer]]]:
    """Reads a struct: its bytes, in which pointers are still null, and the buffers that they point to."""
    scalars, size, _ = _struct(fields, 1)
    if declared and (moved := _at_declared_offsets(scalars, declared)):
        scalars, size = moved, declared.size
    data = bytearray(size)
    for scalar in scalars:
        data[scalar.offset : scalar.offset + len(scalar.data)] = scalar.data
    pointees = [_pointee(each.buffer, position, each.offset, folder) for each in scalars if each.buffer]
    return bytes(data), pointees


def _struct(fields: object, alignment: int) -> _Layout:
    """Each field lies at a multiple of its alignment, and the whole is padded to the largest of those."""
    if not isinstance(fields, list):
        raise _malformed()
    scalars, size = [], 0
    for field in map(_field, fields):
        size += -size % field.alignment
        scalars += [each._replace(offset=size + each.offset) for each in field.scalars]
        size += field.size
        alignment = max(alignment, field.alignment)
    return _Layout(scalars, round_up(size, alignment), alignment)


def _field(field: object) -> _Layout:
    if field == "null" or (isinstance(field, dict) and field.keys() & BUFFER_KEYS):
        pointer = _Scalar(0, bytes(POINTER_BYTES), field if isinstance(field, dict) else None)
        return _Layout([pointer], POINTER_BYTES, POINTER_BYTES)
    if isinstance(field, dict) and "struct" in field:
        check_keys(field, ("struct", "align"))
        if type(alignment := field.get("align", 1)) is not int or alignment not in _ALIGNMENTS:
            raise InputError(f"align must be a power of two up to {_ALIGNMENTS[-1]}, not {show(alignment)}")
        return _struct(field["struct"], alignment)
    if not isinstance(field, dict) or len(field) != 1:
        raise _malformed()
    ((form, value),) = field.items()
    check_keys([form], ("bytes", "struct", *ELEMENT_TYPES), "field type")
    if form == "bytes":
        return _Layout([_Scalar(0, data := hexadecimal(value), is_raw=True)], len(data), 1)
    size = ELEMENT_TYPES[form].size
    data = encode_numbers(value if isinstance(value, list) else [value], ELEMENT_TYPES[form])
    return _Layout([_Scalar(at, data[at : at + size]) for at in range(0, len(data), size)], len(data), size)


def _at_declared_offsets(scalars: Sequence[_Scalar], declared: KernelParameter) -> list[_Scalar] | None:
    """None unless they are the type's scalars, one for one. A front end may declare its padding as bytes."""
    fields, moved = iter(declared.fields), []
    for scalar in scalars:
        field = next((each for each in fields if each.size > 1 or len(scalar.data) == 1), None)
        if scalar.is_raw or not field or field.size != len(scalar.data):
            return None
        moved.append(scalar._replace(offset=field.offset))
    # What is left over must be padding too: fewer bytes than would hold another of the widest scalars.
    rest, widest = [*fields], max((each.size for each in declared.fields), default=0)
    return moved if len(rest) < widest and all(each.size == 1 for each in rest) else None


def _pointee(
    table: Mapping[str, Any], position: int, at: int, folder: Path
) -> tuple[PointerField, TypedBuffer]:
    check_keys(table, (*BUFFER_KEYS, "offset"))
    buffer = read_buffer(table, position + (at << 16), folder)  # a default seed that no other buffer has
    offset = whole_number(table.get("offset", 0), "offset", 0, buffer.count)
    return PointerField(position, at, offset * buffer.element.size), buffer


def _malformed() -> InputError:
    return InputError("a struct is a list of fields with one type each", HOW_TO_PASS_STRUCT)
