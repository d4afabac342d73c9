"""Reads a launch file's description of one buffer: its element type, its size and its contents."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from regfuse.runtime.element_types import ELEMENT_TYPES, ElementType, Number
from regfuse.runtime.launch.model import ArrayFile, Choices, Random, TypedBuffer
from regfuse.runtime.launch.values import check_keys, encode_numbers, show, whole_number
from regfuse.support import limits
from regfuse.support.errors import InputError

BUFFER_KEYS = ("buffer", "count", "fill", "random", "choices", "seed", "values", "file")
HOW_TO_PASS_POINTER = 'Give a buffer, such as { buffer = "f32", count = 1024 }, or "null".'


def read_buffer(table: Mapping[str, Any], default_seed: int, folder: Path) -> TypedBuffer:
    sources = [key for key in ("fill", "random", "choices", "values", "file") if key in table]
    if len(sources) > 1:
        raise InputError(f"{sources[0]} and {sources[1]} both give the buffer's contents", "Keep one.")
    if "seed" in table and sources not in (["random"], ["choices"]):
        raise InputError("seed has no effect without random", "Add `random = [LOW, HIGH]`, or remove it.")
    element = _element(table["buffer"]) if "buffer" in table else None
    if "file" in table:
        return _counted(_array_file(table["file"], element, folder), table)
    if element is None:
        raise InputError("the buffer has no element type", 'Add one, such as `buffer = "f32"`.')
    if "values" in table:
        encoded = _encoded_list(table, "values", element)
        return _counted(TypedBuffer(element, len(table["values"]), encoded), table)
    if "count" not in table:
        raise InputError("the buffer has no size", "Add the number of elements, such as `count = 1024`.")
    count = whole_number(table["count"], "count", 1, limits.BUFFER_BYTES // element.size)
    seed = whole_number(table.get("seed", default_seed), "seed", 0, 2**63 - 1)
    if "choices" in table:
        _encoded_list(table, "choices", element)
        return TypedBuffer(element, count, Choices(tuple(table["choices"]), seed))
    if "random" in table:
        return TypedBuffer(element, count, Random(*_bounds(table["random"], element), seed))
    return TypedBuffer(element, count, encode_numbers([table.get("fill", 0)], element))


def _encoded_list(table: Mapping[str, Any], key: str, element: ElementType) -> bytes:
    if not isinstance(table[key], list) or not table[key]:
        raise InputError(f"{key} must be a list of one or more numbers")
    return encode_numbers(table[key], element)


def _counted(buffer: TypedBuffer, table: Mapping[str, Any]) -> TypedBuffer:
    if table.get("count", buffer.count) != buffer.count:
        cause = f"count is {show(table['count'])}, and the contents have {buffer.count} elements"
        raise InputError(cause, "Correct it, or leave it out.")
    return buffer


def _element(name: object) -> ElementType:
    if not isinstance(name, str):
        raise InputError(f"buffer must be an element type, not {show(name)}", HOW_TO_PASS_POINTER)
    check_keys([name], list(ELEMENT_TYPES), "element type")
    return ELEMENT_TYPES[name]


def _bounds(bounds: object, element: ElementType) -> tuple[Number, Number]:
    if bounds is True:
        return (0.0, 1.0) if element.is_float else element.integer_limits
    if not isinstance(bounds, list) or len(bounds) != 2:
        raise InputError(
            f"random can't be {show(bounds)}", "Write `random = [LOW, HIGH]` or `random = true`."
        )
    encode_numbers(bounds, element)
    low, high = bounds
    if not -math.inf < low <= high < math.inf:
        raise InputError(f"random can't run from {low} to {high}", "Give finite bounds, the lower one first.")
    return low, high


def _array_file(name: object, element: ElementType | None, folder: Path) -> TypedBuffer:
    if not isinstance(name, str):
        raise InputError("file must be a path in quotes")
    remedy = "Save a numeric array with numpy.save."
    try:
        # Mapping the file never unpickles, and checks the header's shape before any memory is taken.
        array = np.lib.format.open_memmap(folder / name, mode="r")
    except OSError as error:
        remedy = "Give a path relative to the launch file."
        raise InputError(f"can't read {folder / name}: {error.strerror}", remedy) from None
    except Exception as error:  # NumPy's header parser lets many kinds through
        raise InputError(f"{folder / name} is not a usable .npy file: {error}", remedy) from None
    if not 0 < array.nbytes <= limits.BUFFER_BYTES:
        remedy = f"A buffer holds from 1 byte to {limits.in_units(limits.BUFFER_BYTES)}."
        raise InputError(f"{name} holds {array.nbytes} bytes", remedy)
    own = ELEMENT_TYPES.get("u8" if array.dtype.kind == "b" else f"{array.dtype.kind}{8 * array.itemsize}")
    element = element or own
    if element is None:
        raise InputError(f"{name} holds {array.dtype}", 'Say how to read its bytes, such as `buffer = "u8"`.')
    if own not in (None, element) and (array.dtype.kind == "f" or array.itemsize != element.size):
        cause = f"{name} holds {array.dtype}, not {element.name}"
        raise InputError(cause, "Convert the array before saving it, or leave `buffer` out.")
    if array.nbytes % element.size:
        raise InputError(f"the {array.nbytes} bytes of {name} are not a whole number of {element.name}")
    return TypedBuffer(element, array.nbytes // element.size, ArrayFile(array))
