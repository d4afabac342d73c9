"""Turns one call of a Triton kernel into an invocation that another process can replay."""

import math
import re
import struct
from collections.abc import Sequence
from typing import Any

from regfuse.formats.ptx.outline import Outline
from regfuse.integrations.replay.device import UsersGpu
from regfuse.integrations.replay.errors import CannotTimeError
from regfuse.integrations.replay.snapshot import NULL, AliasingInvocation, Pointee, copied
from regfuse.integrations.triton.compiled import TritonKernel, TypedArgument
from regfuse.integrations.triton.write_only import write_only_arguments
from regfuse.runtime.invocation import Dimensions, Invocation

_FLOAT_FORMATS = {"fp16": "<e", "fp32": "<f", "f32": "<f", "fp64": "<d"}
_MAKES_POINTER = re.compile(r"= inttoptr i64 %\S+ to ptr addrspace\(1\)")


def take_snapshot(
    gpu: UsersGpu, compiled: TritonKernel, grid: Dimensions, arguments: Sequence[TypedArgument]
) -> AliasingInvocation:
    """Copy the launch and its memory. Whatever writes the arguments must have finished."""
    _check_is_plain(compiled, arguments)
    outputs = write_only_arguments(compiled.ir)
    pointees = {
        position: Pointee(_view(gpu, value), _storage(gpu, value), position in outputs)
        for position, (type, value) in enumerate(arguments)
        if type[0] == "*" and _address(value)
    }
    values = (*map(_encoded, arguments), NULL, NULL)  # Triton adds its scratch, and its profiler's
    launch = Invocation(compiled.name, grid, (compiled.threads, 1, 1), compiled.shared_bytes, values)
    scratch_bytes = compiled.metadata["global_scratch_size"] * math.prod(grid)
    return copied(gpu, launch, pointees, {len(arguments): scratch_bytes} if scratch_bytes else {})


def _check_is_plain(compiled: TritonKernel, arguments: Sequence[TypedArgument]) -> None:
    metadata = compiled.metadata
    obstacles = {
        "Triton kept no IR for it": not compiled.ir,
        "a cooperative launch can't be replayed": metadata["launch_cooperative_grid"],
        "a launch in clusters can't be replayed": metadata["num_ctas"] > 1,
        "its module has variables that the host may set": compiled.ptx and _exports_variables(compiled.ptx),
        "a tensor descriptor can't be copied": any("desc" in type.lower() for type, _ in arguments),
        "it follows pointers that are not its arguments": _MAKES_POINTER.search(compiled.ir),
    }
    if cause := next((cause for cause, applies in obstacles.items() if applies), None):
        raise CannotTimeError(cause)


def _exports_variables(ptx: str) -> bool:
    """Whether a host, such as NVSHMEM, can set its variables. In a tuned build they would hold zeros."""
    declared = (set(variable.attributes) for variable in Outline(ptx).variables.values())
    return any(
        each & {"visible", "weak", "common", "extern"} and each & {"global", "const"} for each in declared
    )


def _address(tensor: Any) -> int:
    return int(tensor.data_ptr() if hasattr(tensor, "data_ptr") else tensor or 0)


def _underlying(tensor: Any) -> Any:
    """The PyTorch tensor, also behind `triton.reinterpret`; None for any other kind of pointer."""
    candidates = (tensor, getattr(tensor, "base", None))
    return next((each for each in candidates if hasattr(each, "untyped_storage")), None)


def _storage(gpu: UsersGpu, tensor: Any) -> range:
    if (known := _underlying(tensor)) is None:
        return gpu.allocation_of(_address(tensor))
    storage = known.untyped_storage()
    return range(storage.data_ptr(), storage.data_ptr() + storage.nbytes())


def _view(gpu: UsersGpu, tensor: Any) -> range:
    """From its first byte to its last, gaps included."""
    start = _address(tensor)
    if (known := _underlying(tensor)) is None:
        return range(start, gpu.allocation_of(start).stop)
    last = sum((size - 1) * stride for size, stride in zip(known.shape, known.stride(), strict=True))
    return range(start, start + (last + 1) * known.element_size() if known.numel() else start)


def _encoded(argument: TypedArgument) -> bytes:
    """As Triton's launcher would pass it. A pointer gets its value later."""
    type, value = argument
    if type[0] == "*":
        return NULL
    if type == "bf16":
        return _encoded(TypedArgument("fp32", value))[2:]
    if type in _FLOAT_FORMATS:
        try:
            return struct.pack(_FLOAT_FORMATS[type], value)
        except OverflowError:
            return struct.pack(_FLOAT_FORMATS[type], math.copysign(math.inf, value))
    size = max(1, int(type[1:]) // 8)
    return (int(value) % (1 << 8 * size)).to_bytes(size, "little")
