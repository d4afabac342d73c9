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

from regfuse.proof.cells import array_duties
from regfuse.proof.claims import ArrayClaim, Proof, RangeClaims, WordClaims
from regfuse.proof.induction import establish
from regfuse.proof.ledger import Duty, Ledger
from regfuse.proof.original import Original
from regfuse.proof.rewritten import Rewritten
from regfuse.proof.solver import Solver
from regfuse.proof.words import word_duties
from regfuse.ssa.function import Function
from regfuse.support.workers import Workers


class Prover:
    """Remembers its answers, since the candidates of one search ask much the same."""

    def __init__(self, workers: Workers) -> None:
        self._solver = Solver(workers)

    def examine(self, function: Function, ranges: RangeClaims) -> "_Examination":
        return _Examination(Original(function, ranges), self._solver)


@dataclass(frozen=True)
class _Examination:
    original: Original
    solver: Solver

    def of_words(self, claims: WordClaims) -> Mapping[Hashable, Proof]:
        variables = {field.variable for field in claims.fields.values()}
        duties = word_duties(Rewritten(self.original, variables), claims)
        return Ledger(self.original, self.solver, establish).settle(duties)

    def of_arrays(self, claims: Sequence[ArrayClaim]) -> Mapping[Hashable, Proof]:
        self.original.promoted = {claim.storage: claim for claim in claims}
        rewritten = Rewritten(self.original, {variable for claim in claims for variable in claim.words})
        duties: dict[Hashable, list[Duty]] = {each.storage: array_duties(rewritten, each) for each in claims}
        return Ledger(self.original, self.solver, establish).settle(duties)
