"""`python -m bench.shader_speed`: the shaders in ir/shaders, timed through Vulkan before and after regfuse.

On a GPU the tunings run side by side. Every figure comes from a later timing, with the device to itself.
"""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bench import command
from bench.shader_examples import ARCH, EXAMPLES, Example
from bench.shader_speed.measuring import BUILDS, ROUNDS, Row, ShaderBenchmark, ShaderSettings, optimized
from regfuse.runtime.vulkan.runner import pick_device
from regfuse.support import writing
from regfuse.support.errors import InputError
from regfuse.support.workers import Workers
from regfuse.targets.vulkan.driver_selection import backend_for

_THREADS = {"gpu": 1 << 20, "cpu": 1 << 10}
_TUNE_SECONDS = {"gpu": 45.0, "cpu": 600.0}


def _cells(row: Row) -> list[str]:
    def speed(build: str) -> str:
        if not (time := row.times.get(build)):
            return "-"
        return "{:.2f}x ({:.2f}-{:.2f})".format(time.speed, *time.quartiles) + "=" * (not time.is_rewritten)

    def figures(name: str) -> str:
        return " / ".join(str(getattr(row.resources.get(build), name, "-")) for build in BUILDS)

    original = f"{row.times['original'].seconds * 1e6:.0f}" if "original" in row.times else "-"
    counts = figures("registers"), figures("stack_bytes")
    return [row.name, f"{row.threads:,}", original, speed("optimize"), speed("tune"), *counts]


def _prepare(folder: Path, examples: Sequence[Example]) -> command.Findings:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"can't make the folder: {error.strerror}", "Name another.", str(folder)) from None
    for example in examples:
        command.progress(example.name)
        writing.write_file(folder / example.module.name, optimized(example))
    return command.Findings(table=[], notes=[f"Saved {len(examples)} modules for {ARCH} in {folder}."])


def _findings(options: argparse.Namespace) -> command.Findings:
    examples = [example for example in EXAMPLES if any(text in example.name for text in options.only or [""])]
    if not examples:
        raise InputError(f"no shader has {' or '.join(options.only)} in its name")
    if options.prepare:
        return _prepare(options.prepare, examples)
    if options.folder and not options.folder.is_dir():
        raise InputError("there is no such folder", "Make it with --prepare.", str(options.folder))
    settings = ShaderSettings(
        device=options.device,
        threads=options.threads or _THREADS[options.device],
        tune_seconds=_TUNE_SECONDS[options.device] if options.tune_seconds is None else options.tune_seconds,
        prepared=options.folder,
    )
    with Workers() as workers, tempfile.TemporaryDirectory() as scratch:
        device = pick_device(workers, options.device)
        benchmarks = [ShaderBenchmark(workers, example, settings, Path(scratch)) for example in examples]
        driver = Row("the driver's figures", 0)
        with ThreadPoolExecutor(len(benchmarks) if device.is_gpu else 1) as threads:
            building = threads.map(ShaderBenchmark.build, benchmarks)
            counter = driver.attempt("finding a driver", partial(backend_for, workers, None))
            list(building)
        with ThreadPoolExecutor(1) as meanwhile:  # compiling leaves a GPU alone
            if counter:
                meanwhile.map(lambda benchmark: benchmark.count(*counter[:2]), benchmarks)
            for benchmark in benchmarks:
                benchmark.time()
                command.progress("  ".join(_cells(benchmark.row)))  # in case the run is cut short
    rows = [benchmark.row for benchmark in benchmarks]
    heading = ["shader", "threads", "original us", "optimize", "tune", "registers", "stack bytes"]
    return command.Findings(
        table=[heading, *map(_cells, rows)],
        notes=[
            f"Run on {device.name}, driver {device.driver_version}.",
            f"`optimize` chose for {ARCH}, and `tune` for this device, at low effort.",
            f"Speed is the ratio of medians over {ROUNDS} interleaved rounds, with the rounds' quartiles.",
            "A build has a speed only if it gave the original's bytes. = marks one that is the original.",
            f"Counts are for {' / '.join(BUILDS)}: {counter[0].description}."
            if counter
            else f"There are no counts: {driver.problems[0]}",
        ],
        misses=[f"{row.name}: {problem}" for row in rows for problem in row.problems],
        figures={"device": device.name, "driver": device.driver_version, "shaders": rows},
    )


def main(arguments: Sequence[str] | None = None) -> int:
    parser = command.new_parser("bench.shader_speed", "Time the shaders in ir/shaders through Vulkan.")
    parser.add_argument("folder", nargs="?", type=Path, help="what --prepare saved (default: optimize now)")
    parser.add_argument(
        "--prepare",
        type=Path,
        metavar="FOLDER",
        help="only save `optimize`'s outputs, for a machine without Mesa",
    )
    parser.add_argument("--device", choices=("gpu", "cpu"), default="gpu", help="cpu is lavapipe")
    parser.add_argument(
        "--only", action="append", metavar="TEXT", help="the shaders with this in their names"
    )
    parser.add_argument("--threads", type=int, help="at most (default: 1M on a GPU)")
    parser.add_argument(
        "--tune-seconds", type=float, help="for each (default: 45 on a GPU); 0 leaves `tune` out"
    )
    return command.run(parser, _findings, arguments)


if __name__ == "__main__":
    sys.exit(main())
