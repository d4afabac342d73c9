"""`python -m bench.compare_builds`: `compare` on two builds of a part of ggml's CUDA library.

Each is built from a copy of the source in its own folder, and the new one with a planted `-maxrregcount`.
The right answer comes from the logs of `ptxas -v`, which are read here and which `compare` is not given.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from bench import command
from bench.corpus import nvcc
from bench.corpus.packages import Store
from bench.corpus.sources import ggml
from bench.corpus.tools import HOST_COMPILER
from regfuse.support.errors import CannotRunError
from regfuse.targets.backend import Resources
from regfuse.targets.nvidia.architectures import architecture
from regfuse.targets.nvidia.occupancy import occupancy

# These give the most kernels for their compile time.
FILES = (
    *("mmvf", "binbcast", "convert", "getrows", "unary", "norm", "rope"),
    *("cpy", "set-rows", "topk-moe", "softmax", "ssm-conv", "wkv"),
)
PLANTED = "-maxrregcount=32"
LEAST_KERNELS, MOST_SECONDS = 1000, 10
LIBRARY = "libggml-cuda.so"
_RUNS = 3
_REPORT = re.compile(
    r"entry function '(\S+)'.*\n.*\n *(\d+) bytes stack frame, (\d+) bytes spill stores.*\n"
    r".*Used (\d+) registers(?:.*?(\d+) bytes smem)?"
)


class Reported(NamedTuple):
    stack_bytes: int
    spill_bytes: int
    registers: int
    shared_bytes: int


def _build(store: Store, folder: Path, flags: Sequence[str]) -> None:
    """Leaves objects and a library in `folder`/build, and the log beside that."""
    source, build = folder / "source", folder / "build"
    shutil.copytree(store.unpacked(ggml.PACKAGE), source, dirs_exist_ok=True)
    build.mkdir(exist_ok=True)
    start = [*nvcc.command(store, [source / each for each in ggml.INCLUDE]), *ggml.FLAGS, *flags]

    def compiled(name: str) -> str:
        unit = source / "src/ggml-cuda" / f"{name}.cu"
        words = [*start, "-Xptxas=-v", "-Xcompiler=-fPIC", "-c", str(unit), "-o", f"{name}.cu.o"]
        done = subprocess.run(words, cwd=build, capture_output=True, text=True)
        if done.returncode:
            raise CannotRunError(f"nvcc failed on {unit}: {done.stderr.strip()}")
        return done.stderr

    command.progress(f"building {folder.name}")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        log = "".join(pool.map(compiled, FILES))
    HOST_COMPILER.run("-shared", *(f"{name}.cu.o" for name in FILES), "-o", LIBRARY, cwd=build)
    (folder / "ptxas.log").write_text(log, encoding="utf-8")


def reported(log: str) -> dict[str, Reported]:
    return {name: Reported(*(int(each or 0) for each in figures)) for name, *figures in _REPORT.findall(log)}


def _has_regressed(old: Reported, new: Reported, threads: int) -> bool:
    def warps(each: Reported) -> int:
        used = Resources(registers=each.registers, shared_bytes=each.shared_bytes)
        return occupancy(architecture(nvcc.ARCH), used, threads).warps

    return new.stack_bytes > old.stack_bytes or new.spill_bytes > old.spill_bytes or warps(new) < warps(old)


def _compare(old: Path, new: Path) -> tuple[float, list[dict[str, Any]]]:
    started = time.perf_counter()
    words = [sys.executable, "-m", "regfuse", "compare", str(old), str(new), "--json"]
    done = subprocess.run(words, capture_output=True, text=True)
    seconds = time.perf_counter() - started
    if done.returncode > 1:
        raise CannotRunError(f"compare failed on {new}: {done.stderr.strip()}")
    return seconds, [kernel for file in json.loads(done.stdout)["files"] for kernel in file["kernels"]]


def _row(old: Path, new: Path, part: str) -> dict[str, Any]:
    before, after = (reported((each / "ptxas.log").read_text(encoding="utf-8")) for each in (old, new))
    runs = [_compare(old / part, new / part) for _ in range(_RUNS)]
    paired = [kernel for kernel in runs[0][1] if kernel["before"] and kernel["after"]]
    logged = {k["name"]: (before[k["old"]["name"]], after[k["name"]]) for k in paired}
    shown = {k["name"] for k in paired if _has_regressed(*logged[k["name"]], k["block_threads"])}
    found = {kernel["name"] for kernel in runs[0][1] if kernel["change"] == "regressed"}
    read = {
        k["name"]: tuple(Reported(*map(k[when].get, Reported._fields)) for when in ("before", "after"))
        for k in paired
    }
    # A cubin has no count of spills, and the bytes that it stores need not be ptxas's own count.
    beside = [list(zip(read[name], logged[name], strict=True)) for name in logged]
    return {
        "input": part,
        "kernels": len(after),
        "paired": min(len(logged), len({kernel["old"]["name"] for kernel in paired})),
        "regressed in the logs": len(shown),
        "missed": len(shown - found),
        "false alarms": len(found - shown),
        "other spills": sum(any(a.spill_bytes != b.spill_bytes for a, b in each) for each in beside),
        "other figures": sum(
            any(a._replace(spill_bytes=b.spill_bytes) != b for a, b in each) for each in beside
        ),
        "seconds": round(statistics.median(seconds for seconds, _ in runs), 1),
    }


def _misses(row: dict[str, Any]) -> list[str]:
    checks = {
        f"fewer than {LEAST_KERNELS} kernels": row["kernels"] >= LEAST_KERNELS,
        "not every kernel is paired": row["paired"] == row["kernels"],
        "the planted flag did no harm": row["regressed in the logs"] > 0,
        "not the regressions of the logs": not (row["missed"] or row["false alarms"]),
        "not the figures of the logs": not row["other figures"],
        f"{MOST_SECONDS} s or more": row["seconds"] < MOST_SECONDS,
    }
    return [f"{row['input']}: {miss}" for miss, is_met in checks.items() if not is_met]


def _findings(options: argparse.Namespace) -> command.Findings:
    options.cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.cache) as scratch:
        store = Store(options.cache.absolute() / "packages", Path(scratch))
        old, new = ((options.builds or Path(scratch)).absolute() / name for name in ("old", "new"))
        for folder, flags in (old, []), (new, [PLANTED]):
            if not (folder / "ptxas.log").exists():
                _build(store, folder, flags)
        rows = list(map(partial(_row, old, new), (f"build/{LIBRARY}", "build")))
    return command.Findings(
        table=[list(rows[0]), *([str(value) for value in row.values()] for row in rows)],
        notes=[f"The new build has {PLANTED}. Times are medians of {_RUNS} runs of the whole command."],
        misses=[miss for row in rows for miss in _misses(row)],
        figures={"rows": rows},
    )


def main(arguments: Sequence[str] | None = None) -> int:
    parser = command.new_parser("bench.compare_builds", "Check compare on two builds of ggml, and time it.")
    command.add_cache_option(parser)
    parser.add_argument("--builds", type=Path, metavar="FOLDER", help="keep the builds there, or reuse them")
    return command.run(parser, _findings, arguments)


if __name__ == "__main__":
    sys.exit(main())
