"""Mutates a kernel's derived launch for the coverage search: its arguments, shape and module variables."""

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from regfuse.runtime.element_types import ELEMENT_TYPES, Number
from regfuse.runtime.invocation import PointerField
from regfuse.runtime.launch.model import (
    MAX_BLOCK,
    MAX_BLOCK_THREADS,
    MISALIGNMENT,
    AnyLaunch,
    Launch,
    Random,
    TypedBuffer,
)
from regfuse.runtime.signature.model import DeviceSymbol, KernelSignature
from regfuse.runtime.verify.coverage.inputs import LaunchInputs, Memory, Scalar, whole_part
from regfuse.runtime.verify.kernels.derived_launches import buffer_for, described
from regfuse.support.alignment import round_up

_MOST_BLOCKS = 48
_MOST_THREADS = 1 << 15  # in a grid of more blocks than that
_SMALL_VARIABLE_BYTES = 8


class KernelInputs(LaunchInputs):
    def __init__(self, builds: Sequence[KernelSignature], launch: AnyLaunch[Any], rng: random.Random) -> None:
        self._builds = builds
        self._kernel = builds[0]
        assert isinstance(launch, Launch)
        self._launch = launch
        self._values = [each if isinstance(each, bytes) else bytes(8) for each in launch.arguments]
        memory: dict[Memory, TypedBuffer] = {
            **{at: each for at, each in enumerate(launch.arguments) if isinstance(each, TypedBuffer)},
            **dict[Memory, TypedBuffer](launch.pointees),
            **dict[Memory, TypedBuffer](launch.variables),
        }
        parameters = self._kernel.parameters
        fields = [(at, field) for at, each in enumerate(parameters) for field in each.fields]
        super().__init__(fields, memory, rng)

    def launch(self) -> Launch:
        memory = self.memory
        changed = replace(
            self._launch,
            arguments=tuple(memory.get(at, value) for at, value in enumerate(self._values)),
            pointees=tuple((key, each) for key, each in memory.items() if isinstance(key, PointerField)),
            variables=tuple((key, each) for key, each in memory.items() if isinstance(key, str)),
        )
        return described(changed, self._kernel)

    def set(self, scalar: Scalar, value: Number) -> None:
        """A pointer becomes null for 0, and otherwise gets a buffer."""
        position, field = scalar
        if field.kind == "pointer":
            if value:
                self.buffer(scalar)
            elif not any(build.parameters[position].nonnull for build in self._builds):
                self.memory.pop(self._key(scalar), None)
            return
        if field.kind == "float":
            encoded = ELEMENT_TYPES[field.type].encode([value])
        else:
            whole = whole_part(value)
            ranges = [
                each for build in self._builds for each in build.parameters[position].ranges_at(field.offset)
            ]
            for allowed in ranges:
                if whole not in allowed:
                    whole = allowed.first + (0 if whole < allowed.first else allowed.count - 1)
            if any(whole not in each for each in ranges) or (not whole and self._divides(scalar)):
                return
            encoded = (whole % (1 << field.bits)).to_bytes(field.size, "little")
        data = self._values[position]
        self._values[position] = data[: field.offset] + encoded + data[field.offset + field.size :]

    def _divides(self, scalar: Scalar) -> bool:
        return scalar[1].usage.divisor or self._kernel.parameters[scalar[0]].usage.divisor

    def _key(self, scalar: Scalar) -> Memory:
        position, field = scalar
        is_whole = self._kernel.parameters[position].kind == "pointer"
        given = (
            key
            for key in self.memory
            if isinstance(key, PointerField) and key[:2] == (position, field.offset)
        )
        return next(given, position if is_whole else PointerField(position, field.offset))

    def misalign(self, pointer: Scalar) -> None:
        buffer = self.memory.pop(self.buffer(pointer))
        self.memory[PointerField(pointer[0], pointer[1].offset, MISALIGNMENT)] = buffer

    def buffer(self, pointer: Scalar) -> Memory:
        """The one that it points to, which is made if it was null."""
        key = self._key(pointer)
        if key not in self.memory:
            usage = self._kernel.parameters[key].usage if isinstance(key, int) else pointer[1].usage
            self.memory[key] = buffer_for(usage, self._seed())
        return key

    def variable(self, name: str) -> Memory | None:
        """It is filled if it wasn't. None if the host may not."""
        if name not in self.memory and (symbol := self._settable().get(name)):
            buffer = buffer_for(symbol.usage, self._seed())
            element = buffer.element if symbol.size % buffer.element.size == 0 else ELEMENT_TYPES["u8"]
            contents = buffer.contents if element is buffer.element else Random(0, 15, self._seed())
            self.memory[name] = TypedBuffer(element, symbol.size // element.size, contents)
        return name if name in self.memory else None

    def fill_variables(self, initialized: bool) -> list[Memory]:
        names = [name for name, each in self._settable().items() if initialized or not each.initializer]
        return [*filter(None, map(self.variable, names))]

    def _settable(self) -> dict[str, DeviceSymbol]:
        """An initialized array may be a `const` one, which a compiler is free to fold into its code."""
        settable = {}
        others = {each.name: each for each in self._builds[-1].symbols}
        for symbol in self._kernel.symbols:
            other = others.get(symbol.name, replace(symbol, initializer=""))
            uses = symbol.usage.used, other.usage.used
            is_used = all(uses) if symbol.initializer and symbol.size > _SMALL_VARIABLE_BYTES else any(uses)
            if is_used and (symbol.initializer, symbol.size) == (other.initializer, other.size):
                settable[symbol.name] = symbol
        return settable

    def set_size(self, register: str, size: int) -> None:
        axis, launch = "xyz".index(register[-1]), self._launch
        is_grid = "ctaid" in register
        sizes = [*(launch.grid if is_grid else launch.block)]
        cluster = math.lcm(*(build.cluster[axis] for build in self._builds)) if is_grid else 1
        if register.startswith("%tid") and size <= sizes[axis]:
            return  # that thread is there already, and few kernels work in a smaller block
        sizes[axis] = max(round_up(size, cluster), cluster)
        shape = sizes[0], sizes[1], sizes[2]
        if is_grid and math.prod(shape) <= max(_MOST_BLOCKS, _MOST_THREADS // math.prod(launch.block)):
            self._launch = replace(launch, grid=shape)
        most = min(build.max_threads or MAX_BLOCK_THREADS for build in self._builds)
        is_fixed = any(build.required_block for build in self._builds)
        if not is_grid and not is_fixed and math.prod(shape) <= most and size <= MAX_BLOCK[axis]:
            self._launch = replace(launch, block=shape)
