"""Reads each kernel's resources from the report of `ptxas -v` and from the cubin.

Usually a kernel has its own copy of each function that it calls, listed after it. In relocatable and debug
code a function is compiled once and listed anywhere, and it counts for every kernel that reaches it.
"""

import re
from collections.abc import Mapping

from regfuse.support.errors import CannotRunError
from regfuse.targets.backend import Resources
from regfuse.targets.nvidia.binaries.cubin import callees, instruction_counts, machine_code, register_counts
from regfuse.targets.nvidia.binaries.throughput import throughput

_ENTRY = re.compile(r"Compiling entry function '(.+)' for '[a-z]+_(\d+)\w*'")
_FRAME = re.compile(r"Function properties for (\S+)\s.*?(\d+) bytes stack frame, (\d+) bytes spill stores")
_USAGE = re.compile(r"Used \d+ registers.*")


def read_resources(log: str, cubin: bytes | None) -> dict[str, Resources]:
    instructions, registers, calls = (
        (instruction_counts(cubin), register_counts(cubin), callees(cubin)) if cubin else ({}, {}, {})
    )
    code = machine_code(cubin) if cubin else {}
    frames = {name: (stack, spills) for name, stack, spills in _frames(log) if name in instructions}
    _, *pieces = _ENTRY.split(log)
    kernels = {}
    for name, capability, report in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        if not (usage := _USAGE.search(report)):
            raise CannotRunError(f"ptxas gave no register count for {name}", "Use CUDA 12.8 or later.")
        depths = stack_depths(name, calls, frames)
        own = [frame for frame in _frames(report) if frame[0] == name or frame[0] not in instructions]
        shared = [function for function in depths if function != name]
        # With recursion the total is unknown, and one frame of each function is the least that it can be.
        is_bounded = f"Stack size for entry function '{name}' cannot" not in log
        total = _figure(r"(\d+) bytes cumulative stack size", usage[0]) if is_bounded else 0
        kernels[name] = Resources(
            registers=max([_figure(r"(\d+) registers", usage[0]), *(registers.get(f, 0) for f in shared)]),
            spill_bytes=sum(spills for _, _, spills in own) + sum(frames[f][1] for f in shared),
            stack_bytes=total or sum(stack for _, stack, _ in own) + max(depths.values()),
            shared_bytes=_figure(r"(\d+) bytes smem", usage[0]),
            barriers=_figure(r"used (\d+) barriers", usage[0]),
            instructions=sum(instructions.get(function, 0) for function in depths),
            **throughput(b"".join(code.get(function, b"") for function in depths), int(capability))._asdict(),
        )
    return kernels


def _frames(report: str) -> list[tuple[str, int, int]]:
    """Each function, with the bytes of its stack frame and of its spill stores."""
    return [(name, int(stack), int(spills)) for name, stack, spills in _FRAME.findall(report)]


def stack_depths(
    kernel: str, calls: Mapping[str, set[str]], frames: Mapping[str, tuple[int, int]]
) -> dict[str, int]:
    """The compiled functions that a kernel reaches, and the most stack above its own that each ends at."""
    depths = {kernel: 0}

    def visit(path: tuple[str, ...]) -> None:
        for callee in calls.get(path[-1], set()).intersection(frames).difference(path):
            if (depth := depths[path[-1]] + frames[callee][0]) > depths.get(callee, -1):
                depths[callee] = depth
                visit((*path, callee))

    visit((kernel,))
    return depths


def _figure(pattern: str, usage: str) -> int:
    return int(found[1]) if (found := re.search(pattern, usage)) else 0
