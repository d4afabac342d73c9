"""The element types of scalars and buffers: numbers to little-endian bytes and back.

Random contents depend only on PCG64's raw stream and IEEE arithmetic, so they are the same everywhere.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Number = int | float
_CHUNK = 1 << 16  # elements drawn at a time: the temporaries stay in the cache, whatever the buffer's size


@dataclass(frozen=True)
class ElementType:
    """A number type such as `f32` or `u8`, with its encoding and its random values."""

    name: str
    kind: Literal["i", "u", "f"]
    size: int

    @property
    def is_float(self) -> bool:
        return self.kind == "f"

    @property
    def integer_limits(self) -> tuple[int, int]:
        lowest = -(1 << 8 * self.size - 1) if self.kind == "i" else 0
        return lowest, lowest + (1 << 8 * self.size) - 1

    @property
    def storage(self) -> np.dtype[Any]:
        """NumPy has no bfloat16, so that one is stored as its bits."""
        return np.dtype("<u2" if self.name == "bf16" else f"<{self.kind}{self.size}")

    def holds(self, number: Number) -> bool:
        """Floats may round, but not overflow."""
        if not self.is_float:
            lowest, highest = self.integer_limits
            return isinstance(number, int) and lowest <= number <= highest
        try:
            return not math.isfinite(number) or math.isfinite(self.decode(self.encode([number]))[0])
        except OverflowError:
            return False

    def encode(self, numbers: Sequence[Number]) -> bytes:
        if self.is_float:
            return self._rounded(np.array(numbers, np.float64)).tobytes()
        return np.array(numbers, self.storage).tobytes()

    def decode(self, data: bytes | memoryview) -> NDArray[Any]:
        stored = np.frombuffer(data, self.storage)
        return (stored.astype(np.uint32) << 16).view(np.float32) if self.name == "bf16" else stored

    def random(self, count: int, low: Number, high: Number, seed: int) -> bytes:
        """Uniform from `low` to `high`, both included. Element n is made from word n of the stream."""
        stream = np.random.PCG64(seed)
        contents = np.empty(count, self.storage)
        for start in range(0, count, _CHUNK):
            words = stream.random_raw(min(_CHUNK, count - start))
            if self.is_float:
                drawn = self._rounded(_floats_between(words, float(low), float(high)))
            else:
                drawn = _integers_between(words, int(low), int(high))
            contents[start : start + _CHUNK] = drawn
        return contents.tobytes()

    def chosen(self, count: int, values: Sequence[Number], seed: int) -> bytes:
        """Element n is `values[w % len(values)]`, for word n of the stream."""
        table = np.frombuffer(self.encode(values), self.storage)
        return bytes(table[np.random.PCG64(seed).random_raw(count) % np.uint64(len(values))])

    def _rounded(self, doubles: NDArray[np.float64]) -> NDArray[Any]:
        with np.errstate(over="ignore"):
            if self.name != "bf16":
                return doubles.astype(self.storage)
            bits = doubles.astype(np.float32).view(np.uint32)
        return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(self.storage)  # to nearest, ties to even


def _floats_between(words: NDArray[np.uint64], low: float, high: float) -> NDArray[np.float64]:
    fraction = (words >> np.uint64(11)) * 2.0**-53
    blend: NDArray[np.float64] = low * (1 - fraction) + high * fraction  # `high - low` could overflow
    return blend.clip(low, high)


def _integers_between(words: NDArray[np.uint64], low: int, high: int) -> NDArray[np.uint64]:
    span = high - low + 1
    offsets = words % np.uint64(span) if span < 1 << 64 else words
    return offsets + np.uint64(low % (1 << 64))  # wraps, as two's complement does


ELEMENT_TYPES = {
    element.name: element
    for element in (
        *(ElementType(f"i{8 * size}", "i", size) for size in (1, 2, 4, 8)),
        *(ElementType(f"u{8 * size}", "u", size) for size in (1, 2, 4, 8)),
        *(ElementType(f"f{8 * size}", "f", size) for size in (2, 4, 8)),
        ElementType("bf16", "f", 2),
    )
}
