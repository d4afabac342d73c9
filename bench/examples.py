"""`python -m bench.examples`: what `regfuse.optimize` does for the kernels in ir/, against their targets.

Each is given as CUDA source and as nvcc's PTX. Registers, stack and machine code need no GPU. Speed and equal
output do, and are left out without one. `--checks` measures what the checks of stated facts cost instead.
"""

import argparse
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import regfuse
from bench import check_cost, command
from bench.builds import ARCH, nvcc_ptx
from bench.sass import count_instructions
from bench.timing import HOW_TIMED, Speed, read_launch, speeds
from regfuse.runtime.cuda.driver import gpu_name
from regfuse.support.workers import Workers
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas
from regfuse.targets.nvidia.driver import local_arch

FOLDER = Path(__file__).resolve().parent.parent / "ir"


@dataclass(frozen=True, kw_only=True)
class Example:
    """The fields from `most_registers` on are its targets."""

    name: str  # its file's stem, and after a comma, what sets it apart
    forms: tuple[str, ...] = (".cu", ".ptx")
    is_tagged: bool = False  # for regfuse, but not for the build that it is held against
    arch: str = ARCH
    options: Mapping[str, Any] = field(default_factory=dict)
    most_registers: int | None = None
    least_speed: float | None = None
    remark: str | None = None  # a pattern that exactly one remark matches
    instruction: str | None = None  # and the machine code holds `instruction_count` of them
    instruction_count: int | None = None

    @property
    def source(self) -> Path:
        return FOLDER / f"{self.name.partition(',')[0]}.cu"


EXAMPLES = (
    Example(name="shuffle_deck", least_speed=10),
    Example(name="histogram", least_speed=10),
    Example(name="lane_state", most_registers=64, least_speed=0.98),
    Example(name="byte_offsets", least_speed=0.98),
    Example(name="table_walk", least_speed=0.98),
    Example(name="table_walk, tagged", is_tagged=True, remark="^packed 5 values .* of one word"),
    Example(name="table_walk, forced", options={"force": True}, remark="^packed"),
    Example(
        name="k_loop, tagged rolled", is_tagged=True, arch="sm_89", instruction="IMMA", instruction_count=32
    ),
    Example(
        name="k_loop, --max-unroll 1",
        arch="sm_89",
        options={"max_unroll": 1},
        instruction="IMMA",
        instruction_count=32,
    ),
    Example(
        name="ring_buffer, factor 3",
        forms=(".cu",),  # nvcc's PTX has no such loop left
        options={"loops": {"ring_buffer.cu:9": 3}},
        instruction="BAR",  # one in each copy of the body: three, and the remainder's
        instruction_count=4,
    ),
)


@dataclass(frozen=True, kw_only=True)
class Row:
    """Each pair is nvcc's figure, then regfuse's."""

    name: str
    form: str
    arch: str
    registers: tuple[int, int]
    stack_bytes: tuple[int, int]
    instructions: tuple[int, int] | None  # of the kind that the example counts
    remarks: tuple[str, ...]
    speed: Speed | None = None


def measure(workers: Workers, example: Example, form: str, gpu: str | None) -> Row:
    plain, result = _builds(example, form, example.arch)
    (before,), (report,) = plain.kernels.values(), result.report.kernels
    assert report.after and plain.cubin and result.cubin
    counts = None
    if kind := example.instruction:
        counts = count_instructions(plain.cubin, kind), count_instructions(result.cubin, kind)
    row = Row(
        name=example.name,
        form=form,
        arch=example.arch,
        registers=(before.registers, report.after.registers),
        stack_bytes=(before.stack_bytes, report.after.stack_bytes),
        instructions=counts,
        remarks=report.remarks,
    )
    if gpu is None:
        return row
    if gpu != example.arch:
        plain, result = _builds(example, form, gpu)
    assert plain.cubin and result.cubin
    launch = read_launch(workers, str(plain.ptx), example.source.with_suffix(".toml"))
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
        yield "the output is not nvcc's"
    if row.speed and example.least_speed and row.speed.ratio < example.least_speed:
        yield f"{row.speed.ratio:.3f}x, under {example.least_speed}x"


def _builds(example: Example, form: str, arch: str) -> tuple[regfuse.Build, regfuse.Result]:
    define = {"TAGGED": 1} if example.is_tagged else {}
    given = (
        regfuse.CudaSource(example.source, define=define)
        if form == ".cu"
        else nvcc_ptx(example.source, arch, *(f"-D{name}" for name in define))
    )
    plain = Ptxas().compile(nvcc_ptx(example.source, arch), arch)
    return plain, regfuse.optimize(given, arch=arch, **example.options)


def _cells(example: Example, row: Row) -> list[str]:
    counted = f"{example.instruction} {command.change(*row.instructions)}" if row.instructions else ""
    cells = [
        row.name,
        row.form,
        row.arch,
        command.change(*row.registers),
        command.change(*row.stack_bytes),
        counted,
    ]
    if speed := row.speed:
        cells += ["yes" if speed.same_bytes else "NO", f"{speed.plain_seconds * 1e6:.0f}", str(speed)]
    return cells


def _findings(options: argparse.Namespace) -> command.Findings:
    with Workers() as workers:
        tools, gpu = Ptxas().description, local_arch(workers)
        device = gpu_name(workers) if gpu else None
        found = (check_cost.findings if options.checks else _on_examples)(workers, gpu)
    return replace(
        found,
        notes=[
            f"Figures: {tools}.",
            f"Run on {device}, built for {gpu}. {HOW_TIMED}"
            if gpu
            else "There is no GPU here, so speed and equal output were not measured.",
        ],
        figures={"tools": tools, "gpu": device, **found.figures},
    )


def _on_examples(workers: Workers, gpu: str | None) -> command.Findings:
    pairs: list[tuple[Example, Row]] = []
    for example in EXAMPLES:
        command.progress(example.name)
        pairs += ((example, measure(workers, example, form, gpu)) for form in example.forms)
    heading = ["kernel", "from", "arch", "registers", "stack bytes", "instructions"]
    return command.Findings(
        table=[heading + (["same bytes", "nvcc, us", "speed"] if gpu else []), *(_cells(*p) for p in pairs)],
        misses=[
            f"{row.name}, from {row.form}: {miss}" for example, row in pairs for miss in misses(example, row)
        ],
        figures={"examples": [row for _, row in pairs]},
    )


def main(arguments: Sequence[str] | None = None) -> int:
    parser = command.new_parser("bench.examples", "Optimize the kernels in ir/, and time them on a GPU.")
    parser.add_argument(
        "--checks", action="store_true", help="time the checks of stated facts against --trust"
    )
    return command.run(parser, _findings, arguments)


if __name__ == "__main__":
    sys.exit(main())
