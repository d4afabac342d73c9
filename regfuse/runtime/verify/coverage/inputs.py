"""A derived launch as a set of inputs that can be changed one at a time."""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from regfuse.runtime.element_types import ELEMENT_TYPES, ElementType, Number
from regfuse.runtime.invocation import PointerField
from regfuse.runtime.launch.model import AnyLaunch, Choices, Random, TypedBuffer
from regfuse.runtime.signature.model import ScalarField

Scalar = tuple[int, ScalarField]  # an argument's position, and a field of it
Memory = int | PointerField | str  # a buffer by what points to it, or a variable by its name

SIZES = (*range(6), 8, 9, 16, 17, 31, 32, 33, 64, 65, 100, 128, 256, 257, 512, 1000, 1024, 4096, 20_000)
_PACKED_VALUES = 32


class LaunchInputs(ABC):
    """A launch that is being mutated. A subclass knows the inputs of a kernel, or of a shader."""

    def __init__(self, fields: list[Scalar], memory: dict[Memory, TypedBuffer], rng: random.Random) -> None:
        self.fields = fields
        self.memory = memory
        self._rng = rng

    @abstractmethod
    def launch(self) -> AnyLaunch[Any]: ...

    @abstractmethod
    def set(self, scalar: Scalar, value: Number) -> None:
        """Gives a scalar this value, or the nearest that both builds allow."""

    @abstractmethod
    def set_size(self, register: str, size: int) -> None:
        """Resizes the block or the grid, along the axis of a register such as "%tid.y"."""

    def buffer(self, pointer: Scalar) -> Memory | None:
        """The one that it points to."""
        return None

    def misalign(self, pointer: Scalar) -> None:
        """Makes it point a little way into its buffer, so that only scalar accesses are aligned."""
        return

    def variable(self, name: str) -> Memory | None:
        return name if name in self.memory else None

    def fill_variables(self, initialized: bool) -> list[Memory]:
        """Those that were left as the module has them. With `initialized`, also where that is not zeros."""
        return []

    def fill(self, key: Memory, values: Sequence[Number], element: ElementType | None = None) -> None:
        """Fills a buffer with these values, at random."""
        element = self._element(key, element)
        if not element.is_float:
            low, high = element.integer_limits
            values = [(whole_part(value) - low) % (high - low + 1) + low for value in values]
        fitting = tuple(value for value in values if element.holds(value)) or (0,)
        self._refill(key, element, Choices(fitting, self._seed()))

    def spread(self, key: Memory, low: Number, high: Number, element: ElementType | None = None) -> None:
        """Fills a buffer with values between these two."""
        element = self._element(key, element)
        low, high = sorted(map(whole_part, (low, high)) if not element.is_float else (low, high))
        if low < 0 and element.kind == "u":
            element = ELEMENT_TYPES[f"i{8 * element.size}"]
        if all(math.isfinite(each) and element.holds(each) for each in (low, high)):
            self._refill(key, element, Random(low, high, self._seed()))

    def fill_with_packed_floats(self, key: Memory) -> None:
        """With bits that are floats of like size and either sign, be they read as 16, 32 or 64 bits.

        Random bits hold NaNs, and small integers read as floats are zeros, or add up exactly.
        """
        rng, least = self._rng, self._rng.choice([0x2C00, 0x3800, 0x3C00])
        values = [least + rng.randrange(0x400) + 0x8000 * (n % 2) for n in range(_PACKED_VALUES)]
        self.fill(key, values, ELEMENT_TYPES["u16"])

    def _element(self, key: Memory, wanted: ElementType | None) -> ElementType:
        return wanted if wanted and self.memory[key].size % wanted.size == 0 else self.memory[key].element

    def _refill(self, key: Memory, element: ElementType, contents: Random | Choices) -> None:
        self.memory[key] = TypedBuffer(element, self.memory[key].size // element.size, contents)

    def mutate(self) -> None:
        """Gives some of the inputs other values, with no aim."""
        rng = self._rng
        share = rng.choice([0.2, 0.5, 1.0])
        if rng.random() < 0.5:
            sizes = rng.choice([SIZES[:6], SIZES[1:12], SIZES[:20], SIZES, [rng.choice(SIZES)]])
            for scalar in self.fields:
                if scalar[1].kind != "pointer" and rng.random() < share:
                    is_float = scalar[1].kind == "float"
                    self.set(scalar, rng.choice([0, 1e-3, 0.3, 1, -1, 50] if is_float else sizes))
            return
        self.fill_variables(initialized=False)
        largest, style = rng.choice([1, 3, 15, 100, 1000]), rng.randrange(5)
        for key, buffer in list(self.memory.items()):
            if rng.random() >= share:
                continue
            if style == 0:
                self.fill(key, [0, 1, 2, 0.5, -1] if buffer.element.is_float else [0, 1, 2, largest])
            elif style == 4 and not buffer.element.is_float:
                self.fill_with_packed_floats(key)
            elif style == 1 and not buffer.element.is_float:
                self.spread(key, *buffer.element.integer_limits)
            else:
                self.spread(key, -largest if style == 2 else 0, largest)

    def _seed(self) -> int:
        return self._rng.randrange(1 << 16)


def whole_part(value: Number) -> int:
    return value if isinstance(value, int) else int(value) if abs(value) < 2**63 else 0
