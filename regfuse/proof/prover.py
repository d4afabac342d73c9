"""An independent proof of each packing, by an SMT solver. These are its rules.

1. It believes nothing that an analysis or a pass says, and imports neither. Each claim that a proof uses
   becomes a lemma, which is proved in turn.
2. A lemma is about one point of the original function, and may assume only what held earlier in the same
   run. So the lemmas together are an invariant, by induction over time.
3. Every integer carries a poison flag, by LLVM's rules, which `semantics` states.
4. The original is taken to have no undefined behaviour, and its promises to be true. Proofs list those.
5. A word is never poison, and a read of a field gives what the original has there, unless that is poison.

`scene` states what is known at a point, `induction` proves lemmas, `words` and `cells` state what the two
kinds of packing owe, and `ledger` sees that nothing is left owing.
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
    """Remembers its answers, since the candidates of one search ask much the same."""

    def __init__(self, workers: Workers) -> None:
        self._solver = SmtSolver(workers)

    def begin_check(self, function: Function, ranges: RangeClaims) -> "_Examination":
        return _Examination(OriginalFunction(function, ranges), self._solver)


@dataclass(frozen=True)
class _Examination:
    original: OriginalFunction
    solver: SmtSolver

    def of_words(self, claims: WordClaims) -> Mapping[Hashable, Proof]:
        variables = {field.variable for field in claims.fields.values()}
        duties = word_obligations(RewrittenFunction(self.original, variables), claims)
        return ProofState(self.original, self.solver, establish).settle(duties)

    def of_arrays(self, claims: Sequence[ArrayClaim]) -> Mapping[Hashable, Proof]:
        self.original.promoted = {claim.storage: claim for claim in claims}
        rewritten = RewrittenFunction(
            self.original, {variable for claim in claims for variable in claim.words}
        )
        duties: dict[Hashable, list[Obligation]] = {
            each.storage: array_obligations(rewritten, each) for each in claims
        }
        return ProofState(self.original, self.solver, establish).settle(duties)
