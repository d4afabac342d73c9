"""What the checks of stated facts cost: each kernel as `optimize` gives it, against the same with `trust`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import regfuse
from bench import command
from bench.builds import ARCH
from bench.timing import Speed, read_launch, speeds
from regfuse.support.workers import Workers
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas

_BENCH = Path(__file__).resolve().parent
_LEAST_SPEED = 1 / 1.03


@dataclass(frozen=True)
class Case:
    name: str
    source: Path
    options: Mapping[str, Any] = field(default_factory=dict)
    define: Mapping[str, int] = field(default_factory=dict)
    has_target: bool = True


def _with_width(kernel: str, *counters: str) -> Case:
    options = {"pack": dict.fromkeys(counters, (8, "g"))}
    return Case(f"{kernel}, {' and '.join(counters)} in 8 bits", _example(kernel), options)


def _with_range(kernel: str, argument: str) -> Case:
    options = {"assume": {argument: (0, 255)}, "force": True}
    return Case(f"{kernel}, forced, {argument}=0..255", _example(kernel), options)


def _example(kernel: str) -> Path:
    return _BENCH.parent / "ir" / f"{kernel}.cu"


CASES = (
    _with_width("lane_state", "k", "j"),
    _with_width("byte_offsets", "k"),
    _with_width("shuffle_deck", "k"),
    _with_width("k_loop", "tile"),
    _with_range("lane_state", "n"),
    _with_range("byte_offsets", "n"),
    _with_range("shuffle_deck", "n"),
    Case("tallies, from memory", _BENCH / "tallies.cu", define={"STRIDE": 1 << 19}),
    Case("tallies, from L1", _BENCH / "tallies.cu", define={"STRIDE": 32}, has_target=False),
)


@dataclass(frozen=True, kw_only=True)
class Row:
    """Each pair is the figure with `trust`, then with the checks."""

    name: str
    registers: tuple[int, int]
    instructions: tuple[int, int]
    traps: tuple[int, int]
    speed: Speed | None = None


def findings(workers: Workers, gpu: str | None) -> command.Findings:
    pairs = [(case, trust) for case in CASES for trust in (True, False)]
    built = iter(list(command.in_processes(partial(_build, gpu or ARCH), pairs)))
    rows = [_measure(workers, case, next(built), next(built), gpu) for case in CASES]
    heading = [
        "checks",
        "registers",
        "instructions",
        *(["same bytes", "trusted, us", "speed"] if gpu else []),
    ]
    return command.Findings(
        table=[heading, *map(_cells, rows)],
        misses=[f"{c.name}: {miss}" for c, row in zip(CASES, rows, strict=True) for miss in _misses(c, row)],
        figures={"checks": rows},
    )


def _build(arch: str, pair: tuple[Case, bool]) -> regfuse.Build:
    case, trust = pair
    source = regfuse.CudaSource(case.source, define=case.define)
    return Ptxas().compile(str(regfuse.optimize(source, arch=arch, trust=trust, **case.options).ptx), arch)


def _measure(workers: Workers, case: Case, old: regfuse.Build, new: regfuse.Build, gpu: str | None) -> Row:
    (before,), (after,) = old.kernels.values(), new.kernels.values()
    assert old.ptx and new.ptx and old.cubin and new.cubin
    row = Row(
        name=case.name,
        registers=(before.registers, after.registers),
        instructions=(before.instructions, after.instructions),
        traps=(old.ptx.count("trap;"), new.ptx.count("trap;")),
    )
    if gpu is None:
        return row
    launch = read_launch(workers, old.ptx, case.source.with_suffix(".toml"))
    return replace(row, speed=speeds(workers, launch, old.cubin, [new.cubin])[0])


def _misses(case: Case, row: Row) -> Iterator[str]:
    if row.traps[0] or not row.traps[1]:
        yield f"{row.traps[0]} traps with trust, and {row.traps[1]} without"
    if row.speed and not row.speed.same_bytes:
        yield "the checks change the output"
    if row.speed and case.has_target and row.speed.ratio < _LEAST_SPEED:
        yield f"the checks cost {1 / row.speed.ratio - 1:.1%}, over 3%"


def _cells(row: Row) -> list[str]:
    cells = [row.name, command.change(*row.registers), command.change(*row.instructions)]
    if speed := row.speed:
        cells += ["yes" if speed.same_bytes else "NO", f"{speed.plain_seconds * 1e6:.0f}", str(speed)]
    return cells
