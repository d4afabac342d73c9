"""`python -m bench.examples`: what `regfuse.optimize` does for the kernels in ir/, against their targets.

Registers, stack and machine code need no GPU. Speed and equal output do, and are left out without one.
"""

import argparse
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import Any

import regfuse
from bench import command
from bench.builds import ARCH, plain_build
from bench.metering import Meter, Seconds
from bench.sass import count_instructions
from bench.timing import HOW_TIMED, Speed, read_launch, speeds
from regfuse.execute.gpu.driver import gpu_name
from regfuse.jobs import optimize_source
from regfuse.search.llvm import runnable_ir
from regfuse.search.options import checked_options
from regfuse.targets.nvidia.backend import LlvmBackend
from regfuse.targets.nvidia.driver import local_arch
from regfuse.workers import Workers

FOLDER = Path(__file__).resolve().parent.parent / "ir"
_COMPILES_TIMED = 3


@dataclass(frozen=True, kw_only=True)
class Example:
    """The fields from `most_registers` on are its targets."""

    name: str
    source: str
    tagged_source: str | None = None  # what regfuse is given, if not `source`
    arch: str = ARCH
    options: Mapping[str, Any] = field(default_factory=dict)
    most_registers: int | None = None
    least_speed: float | None = None
    remark: str | None = None  # a pattern that exactly one remark matches
    instruction: str | None = None  # and the machine code holds `instruction_count` of them
    instruction_count: int | None = None

    @property
    def launch_file(self) -> Path:
        return FOLDER / f"{self.source.partition('.')[0]}.toml"


RING_BUFFER = Example(
    name="ring_buffer, factor 3",
    source="ring_buffer.O0.ll",
    options={"loops": {"ring_buffer.cu:9": 3}},
    instruction="BAR",  # one in each copy of the body: three, and the remainder's
    instruction_count=4,
)
EXAMPLES = (
    Example(name="shuffle_deck", source="shuffle_deck.ll", least_speed=10),
    Example(name="histogram", source="histogram.ll", least_speed=10),
    Example(name="lane_state", source="lane_state.ll", most_registers=56, least_speed=1.45),
    Example(name="byte_offsets", source="byte_offsets.ll", most_registers=40, least_speed=0.98),
    Example(
        name="table_walk", source="table_walk.ll", most_registers=27, least_speed=0.98, remark="stay apart"
    ),
    Example(
        name="table_walk, tagged",
        source="table_walk.ll",
        tagged_source="table_walk.tagged.ll",
        remark="^packed 5 values .* of one word",
    ),
    Example(name="table_walk, forced", source="table_walk.ll", options={"force": True}, remark="^packed"),
    Example(
        name="k_loop, tagged rolled",
        source="k_loop.ll",
        tagged_source="k_loop.rolled.ll",
        arch="sm_89",
        instruction="IMMA",
        instruction_count=32,
    ),
    RING_BUFFER,
)


@dataclass(frozen=True, kw_only=True)
class Row:
    """Each pair is the plain build's figure, then regfuse's."""

    name: str
    arch: str
    registers: tuple[int, int]
    stack_bytes: tuple[int, int]
    instructions: tuple[int, int] | None  # of the kind that the example counts
    remarks: tuple[str, ...]
    speed: Speed | None = None


def measure(workers: Workers, example: Example, gpu: str | None) -> Row:
    plain, result = _builds(workers, example, example.arch)
    (before,), (report,) = plain.kernels.values(), result.report.kernels
    assert report.after and plain.cubin and result.cubin
    counts = None
    if kind := example.instruction:
        counts = count_instructions(plain.cubin, kind), count_instructions(result.cubin, kind)
    row = Row(
        name=example.name,
        arch=example.arch,
        registers=(before.registers, report.after.registers),
        stack_bytes=(before.stack_bytes, report.after.stack_bytes),
        instructions=counts,
        remarks=report.remarks,
    )
    if gpu is None:
        return row
    if gpu != example.arch:
        plain, result = _builds(workers, example, gpu)
    assert plain.cubin and result.cubin
    launch = read_launch(workers, FOLDER / example.source, example.launch_file)
    return replace(row, speed=speeds(workers, launch, plain.cubin, [result.cubin])[0])


def misses(example: Example, row: Row) -> Iterator[str]:
    if row.stack_bytes[1]:
        yield f"{row.stack_bytes[1]} bytes of stack are left"
    if example.most_registers and row.registers[1] > example.most_registers:
        yield f"{row.registers[1]} registers, over {example.most_registers}"
    if example.remark and (found := sum(bool(re.search(example.remark, each)) for each in row.remarks)) != 1:
        yield f"{found} remarks match '{example.remark}', not one"
    if row.instructions and row.instructions[1] != example.instruction_count:
        yield f"{row.instructions[1]} {example.instruction}, not {example.instruction_count}"
    if row.speed and not row.speed.same_bytes:
        yield "the output is not the plain build's"
    if row.speed and example.least_speed and row.speed.ratio < example.least_speed:
        yield f"{row.speed.ratio:.3f}x, under {example.least_speed}x"


def compile_times(example: Example) -> tuple[Seconds, Seconds]:
    """From unoptimized IR to a cubin, without and with the example's loop policy."""
    data = (FOLDER / example.source).read_bytes()
    options = checked_options(arch=example.arch, passes=["loops"], **example.options)
    before, after = [], []
    with Meter() as meter:
        for _ in range(_COMPILES_TIMED):
            with meter.measuring() as plain:
                meter.backend.compile(runnable_ir(meter.workers, data, example.arch), example.arch)
            with meter.measuring() as whole:
                optimized, _ = optimize_source(meter.workers, data, None, options, meter.backend)
            with meter.measuring() as output:
                meter.backend.compile(str(optimized.ir), example.arch)
            before.append(replace(plain, regfuse=0))
            # For its report, regfuse also makes the plain build. That is no part of making the output.
            after.append(Seconds(whole.regfuse, whole.llvm - plain.llvm, output.llc, output.ptxas))
    return _medians(before), _medians(after)


def _medians(runs: Sequence[Seconds]) -> Seconds:
    return Seconds(*map(median, zip(*map(astuple, runs), strict=True)))


def _builds(workers: Workers, example: Example, arch: str) -> tuple[regfuse.Build, regfuse.Result]:
    given = FOLDER / (example.tagged_source or example.source)
    result = regfuse.optimize(given, arch=arch, **example.options)
    return plain_build(workers, FOLDER / example.source, arch), result


def _cells(example: Example, row: Row) -> list[str]:
    counted = f"{example.instruction} {command.change(*row.instructions)}" if row.instructions else ""
    cells = [row.name, row.arch, command.change(*row.registers), command.change(*row.stack_bytes), counted]
    if speed := row.speed:
        cells += ["yes" if speed.same_bytes else "NO", f"{speed.plain_seconds * 1e6:.0f}", str(speed)]
    return cells


def _on_compile_times(before: Seconds, after: Seconds) -> str:
    old, new = (each.llvm + each.llc + each.ptxas for each in (before, after))
    return (
        f"Compiling ring_buffer, in processor seconds: -O3 {before.llvm:.2f} -> {after.llvm:.2f}, "
        f"llc {before.llc:.2f} -> {after.llc:.2f}, ptxas {before.ptxas:.2f} -> {after.ptxas:.2f}. "
        f"That saves {old - new:.2f} of {old:.2f}; regfuse itself takes {after.regfuse:.2f}."
    )


def _findings(_: argparse.Namespace) -> command.Findings:
    with Workers() as workers:
        tools, gpu = LlvmBackend(workers).description, local_arch(workers)
        device = gpu_name(workers) if gpu else None
        rows = []
        for example in EXAMPLES:
            command.progress(example.name)
            rows.append(measure(workers, example, gpu))
    before, after = compile_times(RING_BUFFER)
    pairs = list(zip(EXAMPLES, rows, strict=True))
    heading = ["kernel", "arch", "registers", "stack bytes", "instructions"]
    return command.Findings(
        table=[heading + (["same bytes", "plain us", "speed"] if gpu else []), *(_cells(*p) for p in pairs)],
        notes=[
            f"Figures: {tools}.",
            f"Run on {device}, built for {gpu}. {HOW_TIMED}"
            if gpu
            else "There is no GPU here, so speed and equal output were not measured.",
            _on_compile_times(before, after),
        ],
        misses=[f"{row.name}: {miss}" for example, row in pairs for miss in misses(example, row)],
        figures={
            "tools": tools,
            "gpu": device,
            "examples": rows,
            "ring_buffer_compile_seconds": {"before": before, "after": after},
        },
    )


def main(arguments: Sequence[str] | None = None) -> int:
    parser = command.new_parser("bench.examples", "Optimize the kernels in ir/, and time them on a GPU.")
    return command.run(parser, _findings, arguments)


if __name__ == "__main__":
    sys.exit(main())
