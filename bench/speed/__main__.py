"""The command line of `python -m bench.speed`: measure what is missing or read what is saved, then report.

`--json` is written anew as each kernel finishes, so a run that is killed loses only those under way.
"""

import argparse
import math
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from bench import command
from bench.speed import markdown, plot, schedule, summary
from bench.speed.records import VARIANTS, Record, read_records
from regfuse.support import reading, writing
from regfuse.support.cores import usable_cores
from regfuse.support.errors import CannotRunError, InputError


def _chosen(options: argparse.Namespace) -> list[str]:
    return [
        kernel
        for name, kernels in summary.SETS.items()
        if options.set in (None, name)
        for kernel in kernels()
        if not any(text in kernel for text in options.skip)
        if any(text in kernel for text in options.only or [""])
    ]


def _measure(options: argparse.Namespace, results: Path) -> list[Record]:
    started = time.monotonic()
    kernels = command.chosen_kernels(options, _chosen(options))
    cases = schedule.cases_for(
        kernels, results.absolute(), schedule.local_setup(), options.at_once, options.variant or VARIANTS
    )
    done = {case.blank.kernel: saved for case in cases if (saved := schedule.finished_result(case))}
    left = [case for case in cases if case.blank.kernel not in done]
    for record in schedule.run_all(left, options.at_once, started + options.time_limit):
        done[record.kernel] = record
        if options.json:
            command.write_json(options.json, {"kernels": list(done.values())})
        timed = [variant for variant in VARIANTS if variant in record.final]
        speeds = (f"{variant} {summary.speed_cell(record, variant)}" for variant in timed)
        outcome = "; ".join([*speeds, *record.problems])
        command.progress(
            f"{len(done)}/{len(cases)} {time.monotonic() - started:.0f} s {record.kernel}: {outcome}"
        )
    return [done[name] for name in kernels]


def _read(options: argparse.Namespace, results: Path) -> list[Record]:
    """Of two records of one kernel, the later file's counts."""
    files = options.report or sorted(results.glob("*/*.json"))
    saved = {record.kernel: record for file in files for record in read_records(file)}
    names = _chosen(options)
    if not (records := [saved[name] for name in names if name in saved]):
        raise CannotRunError("there are no saved results for these kernels", "Run without --report first.")
    return records


def _findings(options: argparse.Namespace) -> command.Findings:
    if options.at_once < 1:
        raise InputError(f"can't run {options.at_once} kernels at once", "Give 1 or more.")
    if options.plot and options.plot.suffix not in (".svg", ".png"):
        raise InputError(
            "can't tell which form to plot in", "End its name in .svg or .png.", str(options.plot)
        )
    for file in filter(None, (options.markdown, options.plot)):
        writing.check_destination(file)
    results = options.results or options.cache / "speed"
    records = _measure(options, results) if options.report is None else _read(options, results)
    if options.markdown:
        page = reading.read_file(options.markdown).decode()
        writing.write_file(options.markdown, markdown.updated(page, records).encode())
    if options.plot:
        writing.write_file(options.plot, plot.draw(records, options.plot.suffix[1:]))

    sets, notes = summary.by_set(records), []
    for name, members in sets.items():
        notes += [f"{summary.TITLES[name]}:", *command.aligned(summary.means_table(name, members)), ""]
    notes += [summary.LEGEND, *summary.conditions(records)]
    return command.Findings(
        table=summary.speeds_table([record for members in sets.values() for record in members]),
        notes=notes,
        misses=list(summary.misses(records)),
        figures={"kernels": records},
    )


def main(arguments: Sequence[str] | None = None) -> int:
    parser = command.new_parser(
        "bench.speed", "Time regfuse against nvcc and Triton, with and without flags."
    )
    command.add_corpus_options(parser)
    add = parser.add_argument
    add("--set", choices=summary.SETS, help="only this one (default: all)")
    add("--skip", action="append", default=[], metavar="TEXT", help="no kernel with this in its name")
    add("--variant", choices=VARIANTS, action="append", help="only these (default: all)")
    add("--results", type=Path, metavar="DIR", help="where each kernel's is saved (default: CACHE/speed)")
    add(
        "--at-once",
        type=int,
        default=usable_cores() * 3 // 2,  # at any time, some are waiting for the GPU
        metavar="N",
        help="kernels at a time; only 1 gives tune's true time (default: three for every two cores)",
    )
    add(
        "--time-limit",
        type=float,
        default=math.inf,
        metavar="SECONDS",
        help="stop after this long, and report",
    )
    add(
        "--report",
        type=Path,
        nargs="*",
        metavar="FILE",
        help="time nothing: report on these files from --json, or else on the saved results",
    )
    add("--markdown", type=Path, metavar="FILE", help="also update the tables in this page")
    add("--plot", type=Path, metavar="FILE", help="also draw the speeds there, as .svg or .png")
    return command.run(parser, _findings, arguments)


if __name__ == "__main__":
    sys.exit(main())
