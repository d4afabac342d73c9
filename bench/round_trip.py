"""`python -m bench.round_trip`: each corpus kernel through the PTX reader and writer, with no pass between.

Nothing is pinned either, so whatever differs in the machine code is the reader's or the writer's doing.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import command
from bench.builds import ARCH
from regfuse.formats.ptx.program import PtxProgram
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas
from regfuse.targets.nvidia.binaries.cubin import machine_code

LEAST_SHARE_THE_SAME = 0.9
MOST_REGISTERS_APART = 2
MOST_SHARE_OF_INSTRUCTIONS_APART = 0.01


@dataclass(frozen=True, kw_only=True)
class Row:
    """Each pair is the original's figure, then that of the text that was written back."""

    kernel: str
    problem: str | None = None
    is_same: bool = False  # in every byte of its machine code
    registers: tuple[int, int] = (0, 0)
    instructions: tuple[int, int] = (0, 0)


def measure(case: tuple[str, Path]) -> Row:
    kernel, source = case
    try:
        text = source.read_text(encoding="utf-8")
        module = PtxProgram(text)
        written = module.write(dict(module.functions)).decode()
        if module.unreadable or written == text:
            return Row(kernel=kernel, problem=f"its text was passed through: {dict(module.unreadable)}")
        old, new = (Ptxas().compile(each, ARCH) for each in (text, written))
    except Exception as error:
        return Row(kernel=kernel, problem=command.failure(error))
    (before,), (after,) = old.kernels.values(), new.kernels.values()
    assert old.cubin and new.cubin
    return Row(
        kernel=kernel,
        is_same=machine_code(old.cubin) == machine_code(new.cubin),
        registers=(before.registers, after.registers),
        instructions=(before.instructions, after.instructions),
    )


def misses(rows: Sequence[Row]) -> Iterator[str]:
    if (same := sum(row.is_same for row in rows)) < LEAST_SHARE_THE_SAME * len(rows):
        yield f"{same} of {len(rows)} give the same machine code, under {LEAST_SHARE_THE_SAME:.0%}"
    for row in rows:
        if row.problem:
            yield f"{row.kernel}: {row.problem}"
        if abs(row.registers[1] - row.registers[0]) > MOST_REGISTERS_APART:
            yield f"{row.kernel}: {command.change(*row.registers)} registers"
        before, after = row.instructions
        if abs(after - before) > MOST_SHARE_OF_INSTRUCTIONS_APART * before:
            yield f"{row.kernel}: {before} -> {after} instructions"


def _findings(options: argparse.Namespace) -> command.Findings:
    rows = []
    for row in command.in_processes(measure, list(command.chosen_kernels(options).items()), options.jobs):
        command.progress(f"{row.kernel}: {row.problem or ('the same' if row.is_same else 'differs')}")
        rows.append(row)
    same, tools = sum(row.is_same for row in rows), Ptxas().description
    differing = [
        [row.kernel, command.change(*row.registers), command.change(*row.instructions)]
        for row in rows
        if not row.is_same and not row.problem
    ]
    return command.Findings(
        table=[["with other machine code", "registers", "instructions"], *differing] if differing else [],
        notes=[
            f"{same} of {len(rows)} ({same / len(rows):.1%}) give the same machine code for {ARCH}: {tools}."
        ],
        misses=list(misses(rows)),
        figures={"tools": tools, "arch": ARCH, "kernels": rows},
    )


def main(arguments: Sequence[str] | None = None) -> int:
    parser = command.new_parser("bench.round_trip", "Read and write the corpus, and compare machine code.")
    command.add_corpus_options(parser)
    parser.add_argument("--jobs", type=int, help="kernels at a time (default: one a core)")
    return command.run(parser, _findings, arguments)


if __name__ == "__main__":
    sys.exit(main())
