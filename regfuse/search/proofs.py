"""`--prove` in a search: makes the checker, and turns its answers into a report's proofs and remarks."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from regfuse.proof.claims import Checker, Proof
from regfuse.search.options import Options
from regfuse.support.remarks import Level, Remark, warning
from regfuse.support.wording import counted, listed
from regfuse.support.workers import Workers


def checker_for(workers: Workers, options: Options) -> Checker | None:
    if not options.prove:
        return None
    from regfuse.proof.prover import Prover

    return Prover(workers)


def reported(kept: Iterable[Proof], tried: Iterable[Proof], options: Options) -> tuple[Proof, ...]:
    """The proofs to report: of the packings in the output, and of any that a candidate had to go without."""
    fixed = tuple(f"constant {name} is {value}" for name, value in options.specialization.items())
    proved = [replace(proof, assumed=proof.assumed + fixed) for proof in kept if proof.verdict == "proved"]
    refused = {(proof.packing, proof.reason): proof for proof in tried if proof.verdict != "proved"}
    return *proved, *refused.values()


def remarks_on(proofs: Sequence[Proof]) -> list[Remark]:
    proved = [proof for proof in proofs if proof.verdict == "proved"]
    assumed = list(dict.fromkeys(promise for proof in proved for promise in proof.assumed))
    premises = f", assuming that {listed(assumed, most=8)}" if assumed else ", assuming no promise"
    remarks = [Remark(f"proved {counted(len(proved), 'packing')}{premises}", Level.RESULT)] if proved else []
    for proof in proofs:
        if proof.verdict == "unknown":
            text = f"{proof.packing} is not packed, since its proof is unknown: {proof.reason}"
            remarks.append(Remark(text, Level.RESULT))
        elif proof.verdict == "refuted":
            values = ", ".join(f"{name} = {value}" for name, value in proof.counterexample.items())
            example = f" (counterexample: {values})" if values else ""
            remarks.append(
                warning(f"{proof.packing} is not packed, since it is refuted: {proof.reason}{example}")
            )
    return remarks or [Remark("nothing is packed, so there was nothing to prove", Level.RESULT)]
