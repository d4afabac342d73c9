"""Packs the kernel that triggers a bug, with and without `--prove`, and runs what comes out.

As a program, it does so with the regfuse that it finds, for each bug named, and prints JSON.
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from bench.planted.catalogue import Bug, all_bugs
from regfuse.search.inputs import read_input
from regfuse.search.options import checked_options
from regfuse.search.results import Optimized
from regfuse.search.session import Session
from regfuse.search.toolchains.job import Job
from regfuse.search.verification import verify_sources
from regfuse.support.workers import Workers

_LAUNCH = Path(__file__).with_name("frame.toml")
_WORST_FIRST = ("refuted", "unknown", "proved")


@dataclass(frozen=True, kw_only=True)
class ProofCheck:
    """What `--prove` and `verify` say of a bug's kernel."""

    verdict: str  # the worst of the checker's answers
    reason: str | None
    left_out: int = 0  # packed words that are in the output only without `--prove`
    run_unchecked: str = "not run"  # what `verify` says of the output without `--prove`
    run_checked: str = "not run"


def try_kernel(workers: Workers, bug: Bug) -> ProofCheck:
    source = bug.trigger()

    def optimized(prove: bool) -> Optimized:
        options = checked_options(arch="sm_90", passes=bug.passes, force=True, prove=prove)
        given = read_input(workers, source, options.arch)
        return Session(Job(workers=workers, given=given, options=options)).optimize()

    def run(output: Optimized) -> str:
        return verify_sources(workers, source, output.ir, _LAUNCH, None, "cpu", None).kernels[0].verdict

    unchecked, checked = optimized(prove=False), optimized(prove=True)
    proofs = checked.kernels[0].proofs or ()
    worst = min(proofs, key=lambda proof: _WORST_FIRST.index(proof.verdict), default=None)
    run_unchecked = run(unchecked)
    return ProofCheck(
        verdict=worst.verdict if worst else "nothing packed",
        reason=worst.reason if worst else None,
        left_out=len(unchecked.kernels[0].log.words) - len(checked.kernels[0].log.words),
        run_unchecked=run_unchecked,
        run_checked=run_unchecked if checked.ir == unchecked.ir else run(checked),
    )


def flaws(bug: Bug, sound: ProofCheck, planted: ProofCheck) -> Iterator[str]:
    if sound.verdict != "proved" or sound.left_out:
        yield f"without the bug, its kernel is not proved: {sound.reason or sound.verdict}"
    if bug.shows_in_a_run and planted.run_unchecked != "different":
        yield f"a run of its kernel doesn't show the bug: {planted.run_unchecked}"
    if planted.verdict != "refuted":
        yield f"--prove does not refute it: {planted.reason or planted.verdict}"
    elif planted.left_out < 1:
        yield "--prove refutes a packing, and applies it all the same"
    if runs := {sound.run_unchecked, sound.run_checked, planted.run_checked} - {"equal"}:
        yield f"an output that should be right is not: {min(runs)}"


def _proof_checks(names: list[str]) -> Iterator[ProofCheck]:
    bugs = {bug.name: bug for bug in all_bugs()}
    with Workers() as workers:
        for name in names:
            try:
                yield try_kernel(workers, bugs[name])
            except Exception as error:  # with a bug planted, regfuse may raise anything
                yield ProofCheck(verdict="failed", reason=repr(error))


if __name__ == "__main__":
    print(json.dumps([asdict(check) for check in _proof_checks(sys.argv[1:])]))
