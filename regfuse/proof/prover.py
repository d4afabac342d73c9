"""The checker's entry: proves each packing, independently of the code that made it. These are its rules.

1. It believes nothing that an analysis or a pass says, and imports neither. Each claim that a proof uses
   becomes a lemma, which is proved in turn.
2. A lemma is about one point of the original function, and may assume only what held earlier in the same
   run. So the lemmas together are an invariant, by induction over time.
3. Every integer carries a poison flag, by LLVM's rules, which `smt/semantics` states.
4. The original is taken to have no undefined behaviour, and its assumptions to be true. Proofs list those.
5. A word is never poison, and a read of a field gives what the original has there, unless that is poison.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from regfuse.proof.claims import ArrayClaim, Proof, RangeClaims, WordClaims
from regfuse.proof.invariants.induction import establish
from regfuse.proof.obligations import Obligation, ProofState
from regfuse.proof.original import OriginalFunction
from regfuse.proof.packing.packed_arrays import array_obligations
from regfuse.proof.packing.packed_values import word_obligations
from regfuse.proof.rewritten import RewrittenFunction
from regfuse.proof.smt.solver import SmtSolver
from regfuse.ssa.function import Function
from regfuse.support.workers import Workers


class Prover:
    """The `Checker` that uses Z3. It remembers its answers, since a search's candidates ask much the same."""

    def __init__(self, workers: Workers) -> None:
        self._solver = SmtSolver(workers)

    def begin_check(self, function: Function, ranges: RangeClaims) -> "_PackingCheck":
        return _PackingCheck(OriginalFunction(function, ranges), self._solver)


@dataclass(frozen=True)
class _PackingCheck:
    original: OriginalFunction
    solver: SmtSolver

    def of_words(self, claims: WordClaims) -> Mapping[Hashable, Proof]:
        variables = {field.variable for field in claims.fields.values()}
        obligations = word_obligations(RewrittenFunction(self.original, variables), claims)
        return ProofState(self.original, self.solver, establish).discharge(obligations)

    def of_arrays(self, claims: Sequence[ArrayClaim]) -> Mapping[Hashable, Proof]:
        self.original.promoted = {claim.storage: claim for claim in claims}
        rewritten = RewrittenFunction(
            self.original, {variable for claim in claims for variable in claim.words}
        )
        obligations: dict[Hashable, list[Obligation]] = {
            each.storage: array_obligations(rewritten, each) for each in claims
        }
        return ProofState(self.original, self.solver, establish).discharge(obligations)
