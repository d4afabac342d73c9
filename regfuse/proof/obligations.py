"""Keeps account of what each proof leans on, until every such lemma is proved too.

A lemma that fails is withdrawn, and whatever leaned on it is tried again without it. So a claim that is
wrong, or too hard, costs only the packings that need it.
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
    def __init__(self, proof: Proof, missed: Iterable[Lemma] = ()) -> None:
        self.proof, self.missed = proof, list(missed)


def refuted(reason: str) -> NotProvedError:
    return NotProvedError(Proof(verdict="refuted", reason=reason))


def undecided(reason: str) -> NotProvedError:
    return NotProvedError(Proof(verdict="unknown", reason=reason))


@dataclass
class ProofAttempt:
    """One attempt at a lemma or a duty. It stands if nothing raises and all that it used is proved."""

    ledger: "ProofState"
    used: dict[Lemma, None] = field(default_factory=dict)
    promises: dict[str, None] = field(default_factory=dict)

    @property
    def original(self) -> OriginalFunction:
        return self.ledger.original

    def lean_on(self, lemma: Lemma) -> None:
        if lemma in self.ledger.rejected:
            raise NotProvedError(self.ledger.rejected[lemma])
        self.used[lemma] = None

    def show(
        self,
        claim: str,
        point: Point,
        goal: Callable[[SmtEncoding], str],
        reaches: Sequence[SliceBound] = ALL_SLICES,
    ) -> None:
        ledger, is_hard = self.ledger, False
        for reach in reaches:
            scene = SmtEncoding(self.original, point, reach, ledger.rejected, describe_loop_phi)
            statement = goal(scene)
            scene.complete()
            if ledger.steps > _MOST_STEPS:
                raise undecided(f"the solver's allowance ran out before it came to whether {claim}")
            if statement == TRUE or (answer := ledger.ask(scene.script.denying(statement))).status == "unsat":
                self.used |= scene.used
                self.promises |= scene.promises
                return
            if answer.status == "unknown" and is_hard:
                break
            is_hard |= answer.status == "unknown"
        if answer.status == "unknown" or not scene.is_whole:
            raise NotProvedError(
                undecided(f"the solver could not decide whether {claim}").proof, scene.missed
            )
        values = _counterexample(scene, answer.model)
        proof = Proof(verdict="refuted", reason=f"it does not follow that {claim}", counterexample=values)
        raise NotProvedError(proof, scene.missed)


Obligation = Callable[[ProofAttempt], None]


class ProofState:
    def __init__(
        self, original: OriginalFunction, solver: SmtSolver, establish: Callable[[Lemma, ProofAttempt], None]
    ) -> None:
        self.original, self._solver, self._establish = original, solver, establish
        self.rejected: dict[Lemma | Obligation, Proof] = {}
        self.steps = 0
        self._asked: set[str] = set()
        self._standing: dict[Lemma | Obligation, ProofAttempt] = {}
        self._leaning: defaultdict[Lemma | Obligation, dict[Lemma | Obligation, None]] = defaultdict(dict)

    def settle(self, duties: Mapping[Hashable, Sequence[Obligation]]) -> dict[Hashable, Proof]:
        return {packing: self._settle(owed) for packing, owed in duties.items()}

    def ask(self, script: str) -> SmtAnswer:
        """A question costs its steps even if the solver remembers it, so that no verdict depends on that."""
        answer = self._solver.solve(script)
        if script not in self._asked:
            self._asked.add(script)
            self.steps += answer.steps
        return answer

    def _settle(self, duties: Sequence[Obligation]) -> Proof:
        unknown = None
        for duty in duties:
            self._work_off(duty)
            if proof := self.rejected.get(duty):
                if proof.verdict == "refuted":
                    return proof
                unknown = unknown or proof
        return unknown or Proof(verdict="proved", assumed=self._promises_behind(duties))

    def _work_off(self, duty: Obligation) -> None:
        pending: list[Lemma | Obligation] = [duty]
        while pending:
            owed = pending.pop()
            if owed in self._standing or owed in self.rejected:
                continue
            attempt = ProofAttempt(self)
            try:
                (owed if callable(owed) else partial(self._establish, owed))(attempt)
            except NotProvedError as failure:
                self.rejected[owed] = self._root_cause(failure)
                for leaner in self._leaning.pop(owed, ()):
                    if leaner in self._standing and owed in self._standing[leaner].used:
                        del self._standing[leaner]
                        pending.append(leaner)
                continue
            self._standing[owed] = attempt
            for lemma in attempt.used:
                self._leaning[lemma][owed] = None
                pending.append(lemma)

    def _root_cause(self, failure: NotProvedError) -> Proof:
        """A counterexample that had to do without a lemma may only show that the lemma was needed."""
        causes = [
            self.rejected[lemma] for lemma in failure.missed if not isinstance(lemma, lemmas.NotPastBound)
        ]
        return next((cause for cause in causes if cause.verdict == "refuted"), [*causes, failure.proof][0])

    def _promises_behind(self, duties: Sequence[Obligation]) -> tuple[str, ...]:
        reached: list[Lemma | Obligation] = [*duties]
        seen = set(reached)
        for owed in reached:
            reached += (new := [lemma for lemma in self._standing[owed].used if lemma not in seen])
            seen.update(new)
        return tuple({promise: None for owed in reached for promise in self._standing[owed].promises})


def _counterexample(scene: SmtEncoding, model: Mapping[str, int]) -> dict[str, str]:
    def shown(term: SmtTerm) -> str:
        value = model.get(term.value, 0)
        return (
            "poison"
            if term.poison == TRUE or model.get(term.poison)
            else str(as_signed(value, term.bits) if term.bits > 1 else value)
        )

    named = [(scene.original.name_of(value), term) for value, term in scene.terms.items() if term.bits]
    return {name: shown(term) for name, term in [*named[:_MOST_VALUES_SHOWN], *scene.watched.items()]}
