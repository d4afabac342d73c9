"""Derives launches from a kernel's signature, for when there is no launch file.

There are five, with other shapes and values, and each keeps every bound and range that the modules state.
The rest is guessed. Where OLD faults, a launch is tried again with larger buffers, then with smaller
numbers in them, and last with one warp.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from regfuse.runtime.element_types import ELEMENT_TYPES
from regfuse.runtime.invocation import Dimensions, PointerField
from regfuse.runtime.launch.model import (
    DERIVED_TIMEOUT_SECONDS,
    MAX_BLOCK_THREADS,
    Launch,
    Random,
    TypedBuffer,
    describe_shape,
)
from regfuse.runtime.signature.model import IntegerRange, KernelParameter, KernelSignature, ScalarField, Usage
from regfuse.support.errors import CannotRunError

_BOLD_SECONDS = 1.5  # for an attempt that has a gentler one to fall back on
_USUAL_THREADS = 256
_WARP = 32
_UNUSED_BUFFER_BYTES = 256
_ALL_BUFFERS_BYTES = 128 << 20


@dataclass(frozen=True, kw_only=True)
class _Preset:
    threads: int  # in a block, where the kernel leaves a choice
    blocks: int
    integers: tuple[int, ...]  # dealt out to the integer arguments in turn
    largest_integer: int | None = None  # in buffers; None for their full width
    floats: tuple[float, float] = (-1.0, 1.0)
    buffer_bytes: int = 1 << 20
    shared_bytes: int = 32 << 10
    timeout: float = _BOLD_SECONDS
    fills_structs: bool = True  # otherwise the pointers in them are null


# Equal integers suit sizes and strides that must agree; unequal ones tell arguments apart.
_PRESETS = (
    _Preset(threads=64, blocks=2, integers=(6, 3, 5, 2, 7, 4)),
    _Preset(threads=96, blocks=3, integers=(37,)),
    _Preset(threads=256, blocks=2, integers=(32,), largest_integer=15, floats=(0.0, 1.0)),
    _Preset(threads=1024, blocks=2, integers=(1,), floats=(-100.0, 100.0)),
    _Preset(threads=64, blocks=2, integers=(0,), largest_integer=255),
)


def derive_launches(*builds: KernelSignature) -> list[list[Launch]]:
    """A few launches that suit all the builds, each as a list of attempts, boldest first."""
    return [
        list(dict.fromkeys(_launch(attempt, builds, seed) for attempt in _attempts(preset, builds[0])))
        for seed, preset in enumerate(_PRESETS)
    ]


def _attempts(preset: _Preset, kernel: KernelSignature) -> list[_Preset]:
    if kernel.static_shared or kernel.dynamic_shared:
        # Such a kernel is written for one block size. A smaller one reads cells that no thread wrote.
        preset = replace(preset, threads=kernel.max_threads or _USUAL_THREADS)
    # A kernel with no bounds may have too many registers for the largest blocks.
    usual = replace(preset, threads=min(preset.threads, kernel.max_threads or _USUAL_THREADS))
    tame = replace(usual, largest_integer=15, floats=(0.0, 1.0))  # for a kernel that loads its indices
    narrow = replace(_roomy(tame), threads=min(tame.threads, 2 * _WARP), shared_bytes=48 << 10)
    least = replace(narrow, threads=_WARP, blocks=1, largest_integer=1, shared_bytes=16 << 10)
    least = replace(least, timeout=DERIVED_TIMEOUT_SECONDS)
    # Two pointers in a struct may be the ends of one range, which separate buffers are not.
    hollow = replace(least, fills_structs=False)
    return [preset, usual, _roomy(usual), tame, _roomy(tame), narrow, least, hollow]


def _roomy(preset: _Preset) -> _Preset:
    return replace(preset, buffer_bytes=32 << 20, shared_bytes=96 << 10)


def _launch(preset: _Preset, builds: Sequence[KernelSignature], seed: int) -> Launch:
    kernel = builds[0]
    grid, block = _grid(preset, builds), _block(preset, builds)
    shared_bytes = preset.shared_bytes if kernel.dynamic_shared else 0
    inner = _inner_pointers(kernel) if preset.fills_structs else {}
    buffers = sum(each.kind == "pointer" and each.usage.used for each in kernel.parameters) + len(inner)
    buffer_bytes = min(preset.buffer_bytes, _ALL_BUFFERS_BYTES >> max(buffers - 1, 0).bit_length())
    scalars = _Scalars(preset)
    arguments: list[bytes | TypedBuffer] = []
    for position, parameter in enumerate(kernel.parameters):
        if parameter.kind == "pointer":
            arguments.append(_buffer(parameter.usage, buffer_bytes, preset, seed + len(_PRESETS) * position))
        else:
            ranges = [each for build in builds for each in build.parameters[position].ranges]
            arguments.append(scalars.fill(parameter, ranges))
    pointees = tuple(
        (pointer, _buffer(usage, buffer_bytes, preset, seed + len(_PRESETS) * number))
        for number, (pointer, usage) in enumerate(inner.items(), len(arguments))
    )
    launch = Launch(
        kernel=kernel.name,
        grid=grid,
        block=block,
        shared_bytes=shared_bytes,
        arguments=tuple(arguments),
        pointees=pointees,
        timeout=preset.timeout,
    )
    return described(launch, kernel)


def described(launch: Launch, kernel: KernelSignature) -> Launch:
    """The launch with its summary filled in."""

    def shown(argument: bytes | TypedBuffer, parameter: KernelParameter) -> str:
        if isinstance(argument, TypedBuffer):
            return f"{argument.element.name}[{argument.count}]"
        if parameter.kind in ("aggregate", "pointer"):
            return "struct" if parameter.kind == "aggregate" else "null"
        return str(parameter.fields[0].value_in(argument))

    parts = [f"grid {describe_shape(launch.grid)}", f"block {describe_shape(launch.block)}"]
    parts += [f"{launch.shared_bytes} shared bytes"] if launch.shared_bytes else []
    whole = {
        f.argument: each for f, each in launch.pointees if kernel.parameters[f.argument].kind == "pointer"
    }
    arguments = [whole.get(position, each) for position, each in enumerate(launch.arguments)]
    parts.append(f"arguments ({', '.join(map(shown, arguments, kernel.parameters))})")
    parts += [f"{field} advanced by {field.offset} bytes" for field, _ in launch.pointees if field.offset]
    parts += [f"{name} filled" for name, _ in launch.variables]
    return replace(launch, summary=", ".join(parts))


def buffer_for(usage: Usage, seed: int) -> TypedBuffer:
    """A buffer for a pointer of this usage, as the first launch would make it."""
    return _buffer(replace(usage, used=True), _PRESETS[0].buffer_bytes, _PRESETS[0], seed)


def _inner_pointers(kernel: KernelSignature) -> dict[PointerField, Usage]:
    """The pointers inside structs that the kernel is known to follow."""
    return {
        PointerField(position, field.offset): field.usage
        for position, parameter in enumerate(kernel.parameters)
        for field in parameter.fields
        if parameter.kind == "aggregate"
        and field.kind == "pointer"
        and field.usage.loaded | field.usage.stored
    }


def _reads(builds: Sequence[KernelSignature], register: str) -> bool:
    return any(register in build.special_registers for build in builds)


def _grid(preset: _Preset, builds: Sequence[KernelSignature]) -> Dimensions:
    """Blocks along an axis that the kernel never asks about would only race with each other."""

    def along(axis: int, blocks: int) -> int:
        cluster = math.lcm(*(build.cluster[axis] for build in builds))
        return cluster * (blocks if _reads(builds, f"ctaid.{'xyz'[axis]}") else 1)

    return along(0, preset.blocks), along(1, min(preset.blocks, 2)), along(2, min(preset.blocks, 2))


def _block(preset: _Preset, builds: Sequence[KernelSignature]) -> Dimensions:
    most = min(build.max_threads or MAX_BLOCK_THREADS for build in builds)
    if required := {build.required_block for build in builds if build.required_block}:
        block = required.pop()
        if required or math.prod(block) > most:
            raise CannotRunError("no block size meets the launch bounds of both OLD and NEW")
        return block
    threads = min(preset.threads, most)
    if not _reads(builds, "tid.y") and not _reads(builds, "tid.z"):
        return threads, 1, 1
    x = min(threads, _WARP) if _reads(builds, "tid.x") else 1
    rest = threads // x
    if not _reads(builds, "tid.y"):
        return x, 1, min(rest, 64)
    z = 2 if _reads(builds, "tid.z") and rest % 2 == 0 else 1
    return x, rest // z, z


def _buffer(usage: Usage, size: int, preset: _Preset, seed: int) -> TypedBuffer:
    """Outputs start out random too, so that a store that goes missing shows."""
    seen = [ELEMENT_TYPES[name] for name in sorted(usage.loaded or usage.stored or {"u32"})]
    floats, integers = [each for each in seen if each.is_float], [each for each in seen if not each.is_float]
    if floats and not (integers and preset.largest_integer is not None):
        element = min(floats, key=lambda each: each.size)  # narrow finite floats make finite wide ones
        contents = Random(*preset.floats, seed)
    else:
        element = max(integers, key=lambda each: each.size)  # and wide small integers small narrow ones
        contents = Random(0, preset.largest_integer or element.integer_limits[1], seed)
    return TypedBuffer(element, (size if usage.used else _UNUSED_BUFFER_BYTES) // element.size, contents)


class _Scalars:
    """Deals out values to the arguments that are passed by value, field by field."""

    def __init__(self, preset: _Preset) -> None:
        self._integers = preset.integers
        self._dealt = 0

    def fill(self, parameter: KernelParameter, ranges: Sequence[tuple[int, IntegerRange]]) -> bytes:
        data = bytearray(parameter.size)
        for field in parameter.fields:
            if field.kind == "pointer":
                continue  # null, unless it is given a buffer
            wanted = self._integers[self._dealt % len(self._integers)]
            self._dealt += 1
            if field.kind == "float":
                encoded = ELEMENT_TYPES[field.type].encode([0.75 + wanted / 8])
            else:
                allowed = [each for offset, each in ranges if offset == field.offset]
                value = _integer(max(wanted, parameter.usage.divisor, field.usage.divisor), field, allowed)
                encoded = (value % (1 << field.bits)).to_bytes(field.size, "little")
            data[field.offset : field.offset + field.size] = encoded
        return bytes(data)


def _integer(wanted: int, field: ScalarField, ranges: Sequence[IntegerRange]) -> int:
    """`wanted` if it is allowed. Otherwise a value that far into a range, or that range's last."""
    candidates = [wanted % (1 << field.bits)]
    candidates += [each.first + min(wanted, each.count - 1) for each in ranges]
    candidates += [each.first for each in ranges]  # ranges that overlap at all hold one of these
    for candidate in candidates:
        if all(candidate in each for each in ranges):
            return candidate
    raise CannotRunError("no value of an argument lies in the ranges that both OLD and NEW declare for it")
