"""Times each kernel through regfuse's `jit` and through Numba's, and compares every output byte.

The two take turns on the same memory, so a ratio holds however the clocks drift.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import cuda

from bench import command
from bench.numba_jit.kernels import Case, cases
from regfuse.integrations.numba import decisions, jit
from regfuse.support.errors import CannotRunError

ROUNDS = 21
_LAUNCHES_A_ROUND = 4


@dataclass(frozen=True, kw_only=True)
class Row:
    kernel: str
    decision: str
    uses_regfuse: bool
    same_bytes: bool  # as Numba's build, which did write some
    speed: float
    seconds: tuple[float, float]  # Numba's, then regfuse's, as in the next two
    launch_seconds: tuple[float, float]  # on the host
    first_launch_seconds: tuple[float, float]


def time_case(case: Case) -> Row:
    inputs = [cuda.to_device(each) if isinstance(each, np.ndarray) else each for each in case.inputs]
    zeros = np.zeros_like(case.out)
    out, kernels = cuda.to_device(zeros), (cuda.jit(case.function), jit(case.function))
    launches = [kernel[case.grid, case.block] for kernel in kernels]
    outputs, compiling = [], []
    for launch in launches:
        out.copy_to_device(zeros)
        started = time.perf_counter()
        launch(out, *inputs)
        compiling.append(time.perf_counter() - started)
        outputs.append(out.copy_to_host().view(np.uint8))

    samples: tuple[list[tuple[float, float]], ...] = [], []
    for number in range(ROUNDS):
        for side in (1, 0) if number % 2 else (0, 1):
            samples[side].append(_timed(launches[side], out, *inputs))
    (theirs, their_host), (ours, our_host) = (map(statistics.median, zip(*s, strict=True)) for s in samples)
    decision = decisions(kernels[1])[-1]
    return Row(
        kernel=case.function.__name__,
        decision=str(decision),
        uses_regfuse=decision.uses_regfuse,
        same_bytes=bool(outputs[0].any()) and np.array_equal(*outputs),
        speed=theirs / ours,
        seconds=(theirs, ours),
        launch_seconds=(their_host, our_host),
        first_launch_seconds=(compiling[0], compiling[1]),
    )


def _timed(launch: Any, *arguments: Any) -> tuple[float, float]:
    """One launch's seconds on the GPU, and on the host."""
    start, end = cuda.event(), cuda.event()
    launch(*arguments)  # keeps the GPU busy until the timed ones are queued
    start.record()
    started = time.perf_counter()
    for _ in range(_LAUNCHES_A_ROUND):
        launch(*arguments)
    on_host = time.perf_counter() - started
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1e3 / _LAUNCHES_A_ROUND, on_host / _LAUNCHES_A_ROUND


def measure(_: argparse.Namespace) -> command.Findings:
    if not cuda.is_available():
        raise CannotRunError("Numba finds no GPU", "Run this on a machine with an NVIDIA GPU.")
    rows, misses = list[Row](), list[str]()
    for case in cases():
        rows.append(row := time_case(case))
        command.progress(f"{row.kernel}: {row.speed:.3f}x, {row.decision}")
        if not row.same_bytes:
            misses.append(f"{row.kernel} doesn't give Numba's bytes")
        if row.speed < case.least_speed:
            misses.append(f"{row.kernel} runs at {row.speed:.3f}x, under {case.least_speed}x")
    heading = ("kernel", "build", "bytes", "speed", "ms", "host us a launch", "first launch, s")
    gpu = cuda.get_current_device().name
    gpu = gpu.decode() if isinstance(gpu, bytes) else gpu
    return command.Findings(
        table=[heading, *map(_cells, rows)],
        notes=[f"On {gpu}. Speed is the ratio of medians over {ROUNDS} interleaved rounds."],
        misses=misses,
        figures={"gpu": gpu, "kernels": rows},
    )


def _cells(row: Row) -> list[str]:
    return [
        row.kernel,
        "regfuse" if row.uses_regfuse else "Numba",
        "same" if row.same_bytes else "DIFFERENT",
        f"{row.speed:.3f}x",
        command.change(*(f"{seconds * 1e3:.3f}" for seconds in row.seconds)),
        command.change(*(f"{seconds * 1e6:.0f}" for seconds in row.launch_seconds)),
        command.change(*(f"{seconds:.1f}" for seconds in row.first_launch_seconds)),
    ]


def main(arguments: Sequence[str] | None = None) -> int:
    parser = command.new_parser("bench.numba_jit", "Time Numba kernels with and without regfuse, on a GPU.")
    return command.run(parser, measure, arguments)


if __name__ == "__main__":
    sys.exit(main())
