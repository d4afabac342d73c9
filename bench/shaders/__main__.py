"""`python -m bench.shaders`: ggml's Vulkan shaders and our own through `optimize`, beside `spirv-opt -O`.

Every figure is static: it is what Mesa's compiler says, and nothing runs on an AMD GPU.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from bench import command
from bench.corpus import shaders
from bench.shader_examples import ARCH, EXAMPLES
from bench.shaders.rows import MODES, RIVAL, Row, measure
from regfuse.support.errors import CannotRunError, InputError
from regfuse.support.workers import Workers
from regfuse.targets.vulkan.driver_selection import backend_for

MOST_MEDIAN_SECONDS = 2.0


@dataclass(frozen=True, kw_only=True)
class Tally:
    gainers: int
    losers: int
    waves: int  # gained in all, whatever others lose

    @staticmethod
    def of(rows: Sequence[Row], by: str) -> "Tally":
        steps = [row.waves_gained(by) for row in rows]
        gains = [step for step in steps if step > 0]
        return Tally(gainers=len(gains), losers=sum(step < 0 for step in steps), waves=sum(gains))

    def __str__(self) -> str:
        return f"{self.gainers} gain waves, {self.waves} in all; {self.losers} lose some"


def corpus_misses(rows: Sequence[Row]) -> Iterator[str]:
    """The targets that are stated for all of the shaders together."""
    ours, theirs = Tally.of(rows, "plain"), Tally.of(rows, RIVAL)
    if ours.gainers <= theirs.gainers:
        yield f"{ours.gainers} shaders gain waves, and {theirs.gainers} do with {RIVAL}"
    if ours.waves <= theirs.waves:
        yield f"{ours.waves} waves are gained, and {theirs.waves} with {RIVAL}"
    if (seconds := _median_seconds(rows)) >= MOST_MEDIAN_SECONDS:
        yield f"the median shader takes {seconds:.2f} s, not under {MOST_MEDIAN_SECONDS:g}"


def _median_seconds(rows: Sequence[Row]) -> float:
    return median([row.seconds for row in rows if row.seconds] or [0])


def _cells(row: Row) -> list[str]:
    before, after = row.built["input"], row.built["plain"]
    names = "registers", "spill_bytes", "stack_bytes", "waves"
    changes = (command.change(getattr(before, name), getattr(after, name)) for name in names)
    return [row.name, "+".join(row.applied["plain"]), *changes, str(row.built[RIVAL].waves)]


def _notes(rows: Sequence[Row]) -> Iterator[str]:
    for mode in MODES:
        rewritten = sum(bool(row.applied.get(mode)) for row in rows)
        yield f"{mode}: {rewritten} of {len(rows)} rewritten; {Tally.of(rows, mode)}."
        if verdicts := Counter(row.verdicts[mode] for row in rows if mode in row.verdicts):
            counts = (f"{count} {verdict.replace('_', ' ')}" for verdict, count in verdicts.most_common())
            yield f"{mode}, on lavapipe with derived launches: {', '.join(counts)}."
    yield f"{RIVAL}: {Tally.of(rows, RIVAL)}."
    slowest = max(rows, key=lambda row: row.seconds or 0)
    yield (
        f"Plain optimize takes {_median_seconds(rows):.2f} s for the median shader, "
        f"and {slowest.seconds or 0:.2f} s for {slowest.name}."
    )


def _chosen(options: argparse.Namespace) -> dict[str, Path]:
    def is_wanted(name: str) -> bool:
        return any(text in name for text in options.only or [""])

    built = shaders.built(options.cache.absolute())
    wanted = [name for name in shaders.VARIANTS if is_wanted(f"ggml/{name}")]
    if set(wanted) - built.keys():
        remedy = "Run `python -m bench.corpus --shaders`."
        raise CannotRunError("the shaders are not built", remedy, str(options.cache))
    files = {f"ggml/{name}": built[name] for name in wanted}
    files |= {name: example.module for example in EXAMPLES if is_wanted(name := f"ours/{example.name}")}
    if not files:
        raise InputError(f"no shader has {' or '.join(options.only)} in its name")
    return files


def _findings(options: argparse.Namespace) -> command.Findings:
    files = _chosen(options)
    with Workers() as workers:
        tools = backend_for(workers, ARCH)[0].description
    rows: dict[str, Row] = {}
    # One at a time, since each is timed.
    for row in map(partial(measure, should_verify=options.verify), files, files.values()):
        rows[row.name] = row
        command.progress(f"{len(rows)}/{len(files)} {row.name}: {'; '.join(row.problems) or 'ok'}")
    for example in EXAMPLES:
        if (ours := rows.get(f"ours/{example.name}")) and "plain" in ours.built:
            ours.problems += example.misses(ours.built["plain"])
    real = [row for row in rows.values() if row.name.startswith("ggml/")]
    misses = [f"{row.name}: {problem}" for row in rows.values() for problem in row.problems]
    misses += corpus_misses(real) if len(real) == len(shaders.VARIANTS) else ()
    shown = [
        row
        for row in rows.values()
        if "plain" in row.applied and (row.applied["plain"] or row.waves_gained(RIVAL) or row not in real)
    ]
    heading = ["shader", "passes", "VGPRs", "spill bytes", "scratch bytes", "waves", f"waves, {RIVAL}"]
    return command.Findings(
        table=[heading, *map(_cells, shown)],
        notes=[*(_notes(real) if real else ()), f"Figures for {ARCH}: {tools}. Nothing ran on an AMD GPU."],
        misses=misses,
        figures={
            "tools": tools,
            "arch": ARCH,
            "static": True,
            "shaders": list(rows.values()),
            "waves": {by: Tally.of(real, by) for by in (*MODES, RIVAL)},
        },
    )


def main(arguments: Sequence[str] | None = None) -> int:
    parser = command.new_parser("bench.shaders", "Optimize real shaders and our own, and count their waves.")
    command.add_corpus_options(parser)
    parser.add_argument("--verify", action="store_true", help="also run each rewritten shader on lavapipe")
    return command.run(parser, _findings, arguments)


if __name__ == "__main__":
    sys.exit(main())
