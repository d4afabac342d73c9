"""Checks of single keys and values in a launch file. Each failure is an `InputError`, without a place yet."""

import difflib
import math
import reprlib
from collections.abc import Iterable, Sequence
from typing import Any

from regfuse.runtime.element_types import ElementType, Number
from regfuse.support.errors import InputError

_BRIEF = reprlib.Repr()  # never recurses deeply
_BRIEF.maxstring = _BRIEF.maxother = 60


def check_keys(keys: Iterable[str], known: Sequence[str], what: str = "key") -> None:
    for key in keys:
        if key not in known:
            close = difflib.get_close_matches(key, known, n=1)
            remedy = f"Did you mean '{close[0]}'?" if close else f"Use one of: {', '.join(known)}."
            raise InputError(f"unknown {what} {key!r}", remedy)


def whole_number(value: object, what: str, lowest: int, highest: float) -> int:
    if type(value) is not int or not lowest <= value <= highest:
        limits = f"from {lowest} to {highest}" if highest < math.inf else f"of {lowest} or more"
        remedy = "Leave out the quotes." if isinstance(value, str) and value.isdigit() else ""
        raise InputError(f"{what} must be a whole number {limits}, not {show(value)}", remedy)
    return value


def encode_numbers(numbers: Sequence[Any], element: ElementType) -> bytes:
    for number in numbers:
        if not isinstance(number, Number) or not element.holds(number):
            limits = "Give a whole number from {} to {}.".format(*element.integer_limits)
            raise InputError(
                f"{show(number)} doesn't fit in {element.name}", "" if element.is_float else limits
            )
    return element.encode(numbers)


def hexadecimal(text: Any) -> bytes:
    try:
        return bytes.fromhex(text)
    except (TypeError, ValueError):
        remedy = 'Write pairs of hexadecimal digits in memory order, such as "2a000000".'
        raise InputError(f"{show(text)} is not a string of bytes", remedy) from None


def show(value: object) -> str:
    text = str(value).lower() if isinstance(value, bool) else _BRIEF.repr(value)
    return text if len(text) <= 40 else text[:37] + "..."
