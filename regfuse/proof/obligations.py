"""Discharges proof obligations, and then every lemma that their proofs use.

A lemma that fails is withdrawn, and whatever used it is tried again without it. So a claim that is wrong, or
too hard, costs only the packings that need it.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from regfuse.proof import lemmas
from regfuse.proof.claims import Proof
from regfuse.proof.invariants.trip_counts import describe_loop_phi
from regfuse.proof.lemmas import Lemma
from regfuse.proof.original import OriginalFunction, Point
from regfuse.proof.smt.encoding import SmtEncoding
from regfuse.proof.smt.formulas import TRUE, SmtTerm
from regfuse.proof.smt.slicing import ALL_SLICES, SliceBound
from regfuse.proof.smt.solver import SmtAnswer, SmtSolver
from regfuse.ssa.types import as_signed

_MOST_STEPS = 100_000_000  # for one rewrite: half a minute or so
_MOST_VALUES_SHOWN = 8


class NotProvedError(Exception):
    """A goal was refuted or left undecided. `missed` has the rejected lemmas that it had to do without."""

    def __init__(self, proof: Proof, missed: Iterable[Lemma] = ()) -> None:
        self.proof, self.missed = proof, list(missed)


def refuted(reason: str) -> NotProvedError:
    return NotProvedError(Proof(verdict="refuted", reason=reason))


def undecided(reason: str) -> NotProvedError:
    return NotProvedError(Proof(verdict="unknown", reason=reason))


@dataclass
class ProofAttempt:
    """One attempt at a lemma or an obligation. It holds if nothing raises and all its lemmas are proved."""

    state: "ProofState"
    used: dict[Lemma, None] = field(default_factory=dict)
    assumptions: dict[str, None] = field(default_factory=dict)

    @property
    def original(self) -> OriginalFunction:
        return self.state.original

    def use_lemma(self, lemma: Lemma) -> None:
        if lemma in self.state.rejected:
            raise NotProvedError(self.state.rejected[lemma])
        self.used[lemma] = None

    def prove(
        self,
        claim: str,
        point: Point,
        goal: Callable[[SmtEncoding], str],
        slices: Sequence[SliceBound] = ALL_SLICES,
    ) -> None:
        """Proves the goal at this point from ever larger slices of the function, or raises."""
        state, is_hard = self.state, False
        for slice_bound in slices:
            smt = SmtEncoding(self.original, point, slice_bound, state.rejected, describe_loop_phi)
            statement = goal(smt)
            smt.complete()
            if state.steps > _MOST_STEPS:
                raise undecided(f"the solver's allowance ran out before it came to whether {claim}")
            if statement == TRUE or (answer := state.ask(smt.script.denying(statement))).status == "unsat":
                self.used |= smt.used
                self.assumptions |= smt.assumptions
                return
            if answer.status == "unknown" and is_hard:
                break
            is_hard |= answer.status == "unknown"
        if answer.status == "unknown" or not smt.is_exact:
            raise NotProvedError(undecided(f"the solver could not decide whether {claim}").proof, smt.missed)
        values = _counterexample(smt, answer.model)
        proof = Proof(verdict="refuted", reason=f"it does not follow that {claim}", counterexample=values)
        raise NotProvedError(proof, smt.missed)


Obligation = Callable[[ProofAttempt], None]


class ProofState:
    """The goals of one rewrite that are proved or rejected so far, and which depends on which."""

    def __init__(
        self, original: OriginalFunction, solver: SmtSolver, establish: Callable[[Lemma, ProofAttempt], None]
    ) -> None:
        self.original, self._solver, self._establish = original, solver, establish
        self.rejected: dict[Lemma | Obligation, Proof] = {}
        self.steps = 0
        self._asked: set[str] = set()
        self._proved: dict[Lemma | Obligation, ProofAttempt] = {}
        self._dependents: defaultdict[Lemma | Obligation, dict[Lemma | Obligation, None]] = defaultdict(dict)

    def discharge(self, obligations: Mapping[Hashable, Sequence[Obligation]]) -> dict[Hashable, Proof]:
        """A verdict on each packing, from its obligations."""
        return {packing: self._discharge(goal) for packing, goal in obligations.items()}

    def ask(self, script: str) -> SmtAnswer:
        """A question costs its steps even if the solver remembers it, so that no verdict depends on that."""
        answer = self._solver.solve(script)
        if script not in self._asked:
            self._asked.add(script)
            self.steps += answer.steps
        return answer

    def _discharge(self, obligations: Sequence[Obligation]) -> Proof:
        unknown = None
        for obligation in obligations:
            self._work_through(obligation)
            if proof := self.rejected.get(obligation):
                if proof.verdict == "refuted":
                    return proof
                unknown = unknown or proof
        return unknown or Proof(verdict="proved", assumed=self._assumptions_behind(obligations))

    def _work_through(self, obligation: Obligation) -> None:
        pending: list[Lemma | Obligation] = [obligation]
        while pending:
            goal = pending.pop()
            if goal in self._proved or goal in self.rejected:
                continue
            attempt = ProofAttempt(self)
            try:
                (goal if callable(goal) else partial(self._establish, goal))(attempt)
            except NotProvedError as failure:
                self.rejected[goal] = self._root_cause(failure)
                for dependent in self._dependents.pop(goal, ()):
                    if dependent in self._proved and goal in self._proved[dependent].used:
                        del self._proved[dependent]
                        pending.append(dependent)
                continue
            self._proved[goal] = attempt
            for lemma in attempt.used:
                self._dependents[lemma][goal] = None
                pending.append(lemma)

    def _root_cause(self, failure: NotProvedError) -> Proof:
        """A counterexample that had to do without a lemma may only show that the lemma was needed."""
        causes = [
            self.rejected[lemma] for lemma in failure.missed if not isinstance(lemma, lemmas.NotPastBound)
        ]
        return next((cause for cause in causes if cause.verdict == "refuted"), [*causes, failure.proof][0])

    def _assumptions_behind(self, obligations: Sequence[Obligation]) -> tuple[str, ...]:
        reached: list[Lemma | Obligation] = [*obligations]
        seen = set(reached)
        for goal in reached:
            reached += (new := [lemma for lemma in self._proved[goal].used if lemma not in seen])
            seen.update(new)
        return tuple({assumption: None for goal in reached for assumption in self._proved[goal].assumptions})


def _counterexample(smt: SmtEncoding, model: Mapping[str, int]) -> dict[str, str]:
    def shown(term: SmtTerm) -> str:
        value = model.get(term.value, 0)
        return (
            "poison"
            if term.poison == TRUE or model.get(term.poison)
            else str(as_signed(value, term.bits) if term.bits > 1 else value)
        )

    named = [(smt.original.name_of(value), term) for value, term in smt.terms.items() if term.bits]
    return {name: shown(term) for name, term in [*named[:_MOST_VALUES_SHOWN], *smt.watched.items()]}
