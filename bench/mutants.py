"""`python -m bench.mutants`: does `verify` with no launch file notice one changed instruction?

And does it still pass kernels that are unchanged, or that `optimize` rewrote? Half of the mutants are of
corpus kernels, and half of generated CUDA. A mutant's reference launch is the one written for its kernel.
"""

import argparse
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Literal

import regfuse
from bench import command, launches
from bench.builds import ARCH
from bench.campaign.forms import FORMS, NvccPtx
from bench.campaign.kernels.generator import generate
from bench.campaign.kernels.inputs import invocations
from bench.timing import read_launch
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.faults import KernelFaultError
from regfuse.runtime.invocation import Invocation
from regfuse.runtime.verify.kernels.modules import PtxUnderTest
from regfuse.support.errors import CannotRunError
from regfuse.support.workers import Workers

PARTS = ("corpus", "generated", "unchanged", "optimized", "examples")
_EXAMPLES = Path(__file__).resolve().parent.parent / "ir"
_TARGET = 0.8
_REFERENCE_SECONDS = 20.0
# A pattern within one instruction, and what takes its place.
_MUTATIONS = (
    *((rf"\b{a}(?=(\.rn)?(\.ftz)?\.[sf](32|64)\s)", b) for a, b in [("add", "sub"), ("sub", "add")]),
    *((rf"\b{a}(?=\.)", b) for a, b in [("min", "max"), ("max", "min"), ("neg", "abs")]),
    *(
        (rf"\b{a}(?=\.(b\d\d|pred)\s)", b)
        for a, b in [("and", "or"), ("or", "and"), ("xor", "or"), ("shl", "shr")]
    ),
    *(
        (rf"(?<=setp\.){a}", b)
        for pair in [("lt", "le"), ("gt", "ge"), ("eq", "ne")]
        for a, b in (pair, pair[::-1])
    ),
    (r"\bshr\.s", "shr.u"),
    (r"\bshr\.u", "shr.s"),
    (r"\bmul\.lo(?=\.s)|\bmul(?=(\.rn)?(\.ftz)?\.f(32|64)\s)", "add"),
    (r"(\bselp\.\w+\s+%\w+), ([^,]+), ([^,]+),", r"\1, \3, \2,"),
    (r"(\b(?:fma|mad\.lo)\.[\w.]+\s+%\w+, [^,]+), ([^,]+), ([^,]+);", r"\1, \3, \2;"),
    (r"(\b(?:add|mul|mad|shl|shr|and|xor|setp|mov)\.[\w.]*[bsu](?:32|64)\s.*, -?\d+);", r"\1+1;"),
    (r"(\b(?:ld|st)\.(?:global|shared)[\w.]*\s.*\[%\w+(?:\+-?\d+)?)\]", r"\1+16]"),
)


@dataclass(frozen=True, kw_only=True)
class Case:
    part: str
    name: str
    old: str | Path
    new: str | Path | None = None  # None for what `optimize` makes of `old`
    change: str = ""
    device: Literal["cpu", "gpu"] = "cpu"
    reference: Path | Sequence[Invocation] = ()


@dataclass(frozen=True, kw_only=True)
class Row:
    part: str
    name: str
    change: str  # the mutated instruction, or the passes applied
    verdict: str
    reason: str
    differs: bool | None  # on its reference launch, if it has one
    seconds: float


def mutated(ptx: str, chance: Random) -> tuple[str, str]:
    """The module with one instruction changed, and that instruction. Each is as likely as any other."""
    lines = ptx.split("\n")
    sites = [
        (number, changes)
        for number, line in enumerate(lines)
        if not line.lstrip().startswith(("//", "."))
        and (changes := sorted({re.sub(a, b, line, count=1) for a, b in _MUTATIONS} - {line}))
    ]
    number, changes = chance.choice(sites)
    lines[number] = chance.choice(changes)
    return "\n".join(lines), f"{number + 1}: {' '.join(lines[number].split())}"


def _differs(case: Case) -> bool | None:
    """By the emulator alone, so that no part of the answer comes from what is being measured."""
    with Workers() as workers:
        old, new = (PtxUnderTest(str(text)).emulated(workers, ARCH).text for text in (case.old, case.new))
        given = case.reference
        runs = [read_launch(workers, old, given).invocation()] if isinstance(given, Path) else given
        try:
            expected = run_on_cpu(workers, old, runs, _REFERENCE_SECONDS)
        except (KernelFaultError, CannotRunError):
            return None
        try:
            return run_on_cpu(workers, new, runs, _REFERENCE_SECONDS, check_promises=False) != expected
        except KernelFaultError:
            return True


def judge(case: Case) -> Row:
    if case.new is None:
        result = regfuse.optimize(case.old, arch=None if case.part == "examples" else ARCH)
        applied = "+".join(name for kernel in result.report.kernels for name in kernel.applied)
        return judge(replace(case, new=result.ir, change=applied))  # type: ignore[arg-type]
    started = time.monotonic()
    kernels = regfuse.verify(case.old, case.new, device=case.device).kernels
    worst = next((kernel for kernel in kernels if kernel.verdict != "equal"), kernels[0])
    return Row(
        part=case.part,
        name=case.name,
        change=case.change,
        verdict=worst.verdict,
        reason=worst.reason or "",
        seconds=round(time.monotonic() - started, 1),
        differs=_differs(case) if case.reference else None,
    )


def _cases(options: argparse.Namespace, part: str) -> Iterator[Case]:
    if part == "examples":
        for file in sorted(_EXAMPLES.rglob("*")):
            if file.suffix in (".ll", ".spv") or (file.suffix == ".cu" and file.parent == _EXAMPLES):
                name = str(file.relative_to(_EXAMPLES))
                yield from (Case(part=part, name=name, old=file, new=new) for new in (file, None))
        return
    for index, (name, ptx, reference) in enumerate(_kernels(options, part)):
        case = Case(part=part, name=name, old=ptx, new=ptx if part == "unchanged" else None)
        if part in ("corpus", "generated"):
            new, change = mutated(ptx, Random(f"{options.seed} {index} {name}"))
            case = replace(case, new=new, change=change, reference=reference)
        yield case


def _kernels(
    options: argparse.Namespace, part: str
) -> Iterator[tuple[str, str, Path | Sequence[Invocation]]]:
    if part == "generated":
        form = FORMS["ptx-nvcc"]
        assert isinstance(form, NvccPtx)
        numbers = range(options.seed * options.count, (options.seed + 1) * options.count)
        trees = [generate(number, "ptx", sums=form.sums).kernel for number in numbers]
        form.compile(trees)
        with Workers() as workers:
            yield from [
                (str(each.number), form.make(workers, each).decode(), invocations()) for each in trees
            ]
        return
    # The emulator has no matrix instructions.
    texts = {name: file.read_text(encoding="utf-8") for name, file in command.chosen_kernels(options).items()}
    names = [name for name, text in texts.items() if "mma" not in text and text.count(";") <= options.largest]
    launched = [name for name in names if name in launches.timed_kernels()]
    for name in (names + launched * options.count)[: options.count] if part == "corpus" else names:
        has_reference = part == "corpus" and name in launched
        yield (
            name,
            texts[name],
            launches.launch_file(name, options.cache, "small") if has_reference else (),
        )


def _misses(rows: Sequence[Row]) -> Iterator[str]:
    ran = [row for row in rows if row.verdict != "could_not_run"]
    for row in rows:
        is_mutant = row.part in ("corpus", "generated")
        is_wrong = row.differs and row.verdict == "equal" if is_mutant else row.verdict == "different"
        if is_wrong or (row.part == "examples" and row.verdict != "equal" and "Use a GPU" not in row.reason):
            yield f"{row.name} ({row.change}): {row.verdict} {row.reason}"
    for what, wanted, among in (
        ("mutants that differ", "different", [row for row in ran if row.differs]),
        ("unchanged kernels", "equal", [row for row in ran if row.part == "unchanged"]),
        ("optimized kernels", "equal", [row for row in ran if row.part == "optimized"]),
    ):
        if (count := sum(row.verdict == wanted for row in among)) < _TARGET * len(among):
            yield f"only {count} of {len(among)} {what} are called {wanted}"


def _findings(options: argparse.Namespace) -> command.Findings:
    cases = [
        replace(case, device=options.device)
        for part in options.part or PARTS
        for case in _cases(options, part)
    ]
    rows = []
    for row in command.in_processes(judge, cases, options.jobs):
        rows.append(row)
        command.progress(f"{len(rows)}/{len(cases)} {row}")
    groups = {part: [row for row in rows if row.part == part] for part in PARTS}
    groups |= {f"{part}, shown to differ": [row for row in groups[part] if row.differs] for part in PARTS[:2]}
    groups["optimized, rewritten"] = [row for row in groups["optimized"] if row.change]
    verdicts = ("equal", "different", "incomplete", "nondeterministic", "could_not_run")
    tallies = {name: Counter(row.verdict for row in among) for name, among in sorted(groups.items()) if among}
    table = [
        [name, str(tally.total()), *(str(tally[each]) for each in verdicts)]
        for name, tally in tallies.items()
    ]
    return command.Findings(
        table=[["", "kernels", *verdicts], *table], misses=[*_misses(rows)], figures={"kernels": rows}
    )


def main(arguments: Sequence[str] | None = None) -> int:
    parser = command.new_parser("bench.mutants", "Verify mutated, unchanged and optimized kernels.")
    command.add_corpus_options(parser)
    parser.add_argument("--part", choices=PARTS, action="append", help="only these (default: all)")
    parser.add_argument("--count", type=int, default=100, help="mutants of each kind (default: 100)")
    parser.add_argument("--largest", type=int, default=sys.maxsize, help="most statements in a corpus kernel")
    parser.add_argument("--seed", type=int, default=0, help="chooses the mutations and the generated kernels")
    parser.add_argument("--device", choices=("cpu", "gpu"), default="cpu", help="where verify runs")
    parser.add_argument("--jobs", type=int, help="kernels at a time (default: one a core)")
    return command.run(parser, _findings, arguments)


if __name__ == "__main__":
    sys.exit(main())
