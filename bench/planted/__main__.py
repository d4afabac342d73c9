"""Plants bugs in a copy of regfuse, one at a time. A test must catch each, and --prove those in packing."""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import command
from bench.planted.catalogue import ROOT, Bug, all_bugs
from bench.planted.proving import ProofCheck, flaws
from bench.planted.scratch import Failure, Scratch
from regfuse.support.errors import CannotRunError, InputError


@dataclass
class Row:
    name: str
    what: str
    caught_by: Failure | None = None
    sound: ProofCheck | None = None
    planted: ProofCheck | None = None


def main(arguments: Sequence[str] | None = None) -> int:
    parser = command.new_parser("bench.planted", __doc__)
    add = parser.add_argument
    add("only", nargs="*", metavar="TEXT", help="only the bugs with this in their names")
    add("--likely", action="store_true", help="a bug that its likely folders of tests miss has survived")
    add("--by", choices=("tests", "proofs"), help="only ask these")
    return command.run(parser, _measure, arguments)


def _measure(options: argparse.Namespace) -> command.Findings:
    bugs = [bug for bug in all_bugs() if any(text in bug.name for text in options.only or [""])]
    bugs = [bug for bug in bugs if bug.kernel or options.by != "proofs"]
    if not bugs:
        raise InputError(f"no such bug has {' or '.join(options.only)} in its name")
    tested = [] if options.by == "proofs" else bugs
    packing = [] if options.by == "tests" else [bug for bug in bugs if bug.kernel]
    rows = {bug.name: Row(bug.name, bug.what) for bug in bugs}
    with tempfile.TemporaryDirectory() as folder:
        scratch = Scratch(ROOT, Path(folder))
        for bug in bugs:
            bug.edited(scratch.root)  # a stale edit is reported at once, and not after a long wait
        for bug, sound in zip(packing, _proof_checks(scratch, packing), strict=True):
            with scratch.planted(bug):
                (planted,) = _proof_checks(scratch, [bug])
            rows[bug.name].sound, rows[bug.name].planted = sound, planted
            command.progress(f"{bug.name}: {'; '.join(flaws(bug, sound, planted)) or planted.verdict}")
        for bug in tested:
            stages = bug.stages(scratch.root)[: 2 if options.likely else None]
            rows[bug.name].caught_by = next(filter(None, (scratch.catch(bug, s) for s in stages)), None)
            command.progress(f"{bug.name}: {_catcher(rows[bug.name])}")
    return _findings(rows, tested, packing)


def _proof_checks(scratch: Scratch, bugs: Sequence[Bug]) -> list[ProofCheck]:
    if not bugs:
        return []
    ran = scratch.run("bench.planted.proving", *(bug.name for bug in bugs))
    if ran.returncode:
        raise CannotRunError(f"a kernel could not be tried: {ran.stderr.strip()[-500:]}")
    return [ProofCheck(**check) for check in json.loads(ran.stdout)]


def _findings(rows: dict[str, Row], tested: list[Bug], packing: list[Bug]) -> command.Findings:
    survivors = [f"no test catches {bug.name}: {bug.what}" for bug in tested if not rows[bug.name].caught_by]
    unproved = {bug.name: list(_flaws(bug, rows[bug.name])) for bug in packing}
    notes = [f"tests catch {len(tested) - len(survivors)} of {len(tested)} bugs"] if tested else []
    if packing:
        refuted = sum(not found for found in unproved.values())
        notes.append(f"--prove refutes and leaves out {refuted} of {len(packing)} that touch packing")
    table = [["bug", "--prove, without -> with it", "caught by" if tested else ""]]
    for row in rows.values():
        verdicts = f"{row.sound.verdict} -> {row.planted.verdict}" if row.sound and row.planted else ""
        table.append([row.name, verdicts, _catcher(row) if tested else ""])
    misses = [*survivors, *(f"{name}: {flaw}" for name, found in unproved.items() for flaw in found)]
    return command.Findings(table=table, notes=notes, misses=misses, figures={"bugs": list(rows.values())})


def _flaws(bug: Bug, row: Row) -> Iterator[str]:
    assert row.sound and row.planted
    return flaws(bug, row.sound, row.planted)


def _catcher(row: Row) -> str:
    return row.caught_by.test.removeprefix("tests/").partition("[")[0] if row.caught_by else "SURVIVED"


if __name__ == "__main__":
    sys.exit(main())
