"""`python -m bench.same_bytes`: on a GPU, the timed corpus kernels write the same bytes after `--force`."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import regfuse
from bench import command
from bench.builds import plain_build
from bench.launches import launch_file, timed_kernels
from bench.outputs import Output
from bench.timing import read_launch
from regfuse.runtime.cuda.driver import gpu_name
from regfuse.runtime.cuda.runner import run_on_gpu
from regfuse.support.errors import CannotRunError
from regfuse.support.workers import Workers
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas
from regfuse.targets.nvidia.binaries.cubin import machine_code
from regfuse.targets.nvidia.driver import local_arch


@dataclass(frozen=True)
class Case:
    kernel: str
    source: Path
    cache: Path
    arch: str


@dataclass(frozen=True, kw_only=True)
class Row:
    kernel: str
    verdict: str = "not run"  # `verify`'s, on the forced build
    problems: tuple[str, ...] = ()
    output: Output | None = None
    applied: tuple[str, ...] = ()
    new_machine_code: bool = False


def check(case: Case) -> Row:
    try:
        return _check(case)
    except Exception as error:
        return Row(kernel=case.kernel, problems=(command.failure(error),))


def _check(case: Case) -> Row:
    file = launch_file(case.kernel, case.cache)
    forced = regfuse.optimize(case.source, arch=case.arch, force=True)
    plain = plain_build(case.source, case.arch).cubin
    assert plain and forced.cubin
    with Workers() as workers:
        launch = read_launch(workers, case.source.read_text(encoding="utf-8"), file)
        output = Output.of(launch, run_on_gpu(workers, plain, [launch.invocation()])[0])
    (verified,) = regfuse.verify(case.source, forced.ir, launch=file, device="gpu", arch=case.arch).kernels
    return Row(
        kernel=case.kernel,
        verdict=verified.verdict,
        problems=(*filter(None, [verified.reason]), *output.flaws()),
        output=output,
        applied=forced.report.kernels[0].applied,
        new_machine_code=machine_code(forced.cubin) != machine_code(plain),
    )


def misses(row: Row) -> Iterator[str]:
    yield from row.problems
    if row.verdict != "equal" and not row.problems:
        yield f"the verdict is {row.verdict}"


def _cells(row: Row) -> list[str]:
    nonzero = f"{row.output.nonzero:.0%}" if row.output else ""
    return [row.kernel, row.verdict, nonzero, "+".join(row.applied) if row.new_machine_code else "-"]


def _findings(options: argparse.Namespace) -> command.Findings:
    kernels = command.chosen_kernels(options, timed_kernels())
    with Workers() as workers:
        if not (arch := local_arch(workers)):
            raise CannotRunError("no NVIDIA GPU was found", "`python -m bench.sweep` needs none.")
        tools, device = Ptxas().description, gpu_name(workers)
    cases = [Case(kernel, source, options.cache.absolute(), arch) for kernel, source in kernels.items()]
    rows = []
    for row in command.in_processes(check, cases, options.jobs):
        command.progress(" ".join([f"{row.kernel}: {row.verdict}", *row.problems]))
        rows.append(row)
    changed = sum(row.new_machine_code for row in rows)
    return command.Findings(
        table=[["kernel", "--force", "non-zero", "passes"], *map(_cells, rows)],
        notes=[
            f"--force changed the machine code of {changed} of {len(rows)}.",
            f"Run on {device}, built for {arch} by {tools}.",
        ],
        misses=[f"{row.kernel}: {miss}" for row in rows for miss in misses(row)],
        figures={"tools": tools, "gpu": device, "arch": arch, "kernels": rows},
    )


def main(arguments: Sequence[str] | None = None) -> int:
    parser = command.new_parser("bench.same_bytes", "Check forced rewrites of real kernels on a GPU.")
    command.add_corpus_options(parser)
    parser.add_argument(
        "--jobs", type=int, help="kernels at a time, at up to 4 GB each (default: one a core)"
    )
    return command.run(parser, _findings, arguments)


if __name__ == "__main__":
    sys.exit(main())
