"""`python -m bench.cost`: regfuse's own time and memory on the largest kernels, against what ptxas takes.

Its own work is all that the calling process does: reading into ssa, pinning, analyses, passes, the search and
writing, over every candidate. Start-up, ptxas and nvdisasm are left out. Times are the processor's.
"""

import argparse
import resource
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import regfuse
from bench import command
from bench.builds import ARCH, plain_build
from regfuse.formats.ptx.outline import Outline
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas

MOST_TIMES_A_COMPILE = 3
MOST_MEGABYTES = 500


@dataclass(frozen=True, kw_only=True)
class Row:
    kernel: str
    statements: int
    compile_seconds: float
    own_seconds: dict[str, float]  # by mode
    peak_megabytes: float

    def ratio(self, mode: str) -> float:
        return self.own_seconds[mode] / self.compile_seconds


def statements_in(source: Path) -> int:
    outline = Outline(source.read_text(encoding="utf-8"))
    return sum(outline.source(name).count(";") for name in outline.definitions)


def measure(case: tuple[str, Path]) -> Row:
    """Meant for a fresh process, whose peak memory it reports and whose only child so far is ptxas."""
    kernel, source = case
    plain_build(source, ARCH)
    ptxas, own_seconds = resource.getrusage(resource.RUSAGE_CHILDREN), {}
    for mode in ("force", "optimize"):
        started = time.process_time()
        regfuse.optimize(source, arch=ARCH, force=mode == "force", backend=Ptxas())  # which has no cache
        own_seconds[mode] = time.process_time() - started
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return Row(
        kernel=kernel,
        statements=statements_in(source),
        compile_seconds=ptxas.ru_utime + ptxas.ru_stime,
        own_seconds=own_seconds,
        peak_megabytes=peak_bytes / 1e6,
    )


def misses(row: Row) -> Iterator[str]:
    for mode in row.own_seconds:
        if row.ratio(mode) >= MOST_TIMES_A_COMPILE:
            yield f"{mode} takes {row.ratio(mode):.1f}x a plain compile, not under {MOST_TIMES_A_COMPILE}x"
    if row.peak_megabytes >= MOST_MEGABYTES:
        yield f"it takes {row.peak_megabytes:.0f} MB, not under {MOST_MEGABYTES}"


def _cells(row: Row) -> list[str]:
    own = (f"{seconds:.2f} ({row.ratio(mode):.1f}x)" for mode, seconds in row.own_seconds.items())
    return [row.kernel, str(row.statements), f"{row.compile_seconds:.2f}", *own, f"{row.peak_megabytes:.0f}"]


def _findings(options: argparse.Namespace) -> command.Findings:
    by_size = sorted(command.chosen_kernels(options).items(), key=lambda case: -statements_in(case[1]))
    rows = []
    for row in command.in_processes(measure, by_size[: options.largest], at_once=1):
        command.progress(row.kernel)
        rows.append(row)
    tools = Ptxas().description
    return command.Findings(
        table=[
            ["kernel", "statements", "ptxas", "--force", "optimize", "peak MB"],
            *map(_cells, rows),
        ],
        notes=[f"Times are processor seconds, for {ARCH}: {tools}."],
        misses=[f"{row.kernel}: {miss}" for row in rows for miss in misses(row)],
        figures={"tools": tools, "arch": ARCH, "kernels": rows},
    )


def main(arguments: Sequence[str] | None = None) -> int:
    parser = command.new_parser("bench.cost", "Measure regfuse's own time and memory on large kernels.")
    command.add_corpus_options(parser)
    parser.add_argument("--largest", type=int, default=6, metavar="N", help="how many kernels (default: 6)")
    return command.run(parser, _findings, arguments)


if __name__ == "__main__":
    sys.exit(main())
