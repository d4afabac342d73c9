"""Proves a lemma by induction: at each place where it could become false, from what held before."""

from functools import partial

from regfuse.proof import lemmas
from regfuse.proof.invariants.cell_ranges import establish_cells, load_from_cells
from regfuse.proof.invariants.trip_counts import GhostCounter, TripLemma, tested_phis
from regfuse.proof.lemmas import Lemma
from regfuse.proof.obligations import NotProvedError, ProofAttempt, refuted, undecided
from regfuse.proof.smt.encoding import SmtEncoding
from regfuse.proof.smt.formulas import FALSE, SmtTerm, described, lies_in, negation, resized
from regfuse.proof.smt.slicing import BARE, BRANCHING, COUNTING, DEEPEST, SliceBound
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Argument, Block, Operation

_WITH_TRIPS = (SliceBound(2, paths=True, trips=True), COUNTING, DEEPEST)


def establish(lemma: Lemma, attempt: ProofAttempt) -> None:
    """Proves a lemma of any kind, or raises NotProvedError."""
    if isinstance(lemma, lemmas.InRange | lemmas.Defined):
        _at_definition(lemma, attempt)
    elif isinstance(lemma, lemmas.InRangeAtUse):
        _at_use(lemma, attempt)
    elif isinstance(lemma, lemmas.CellsInRange | lemmas.CellsDefined):
        establish_cells(lemma, attempt)
    else:
        _on_back_edges(lemma, attempt)


def _at_definition(lemma: lemmas.InRange | lemmas.Defined, attempt: ProofAttempt) -> None:
    original, value = attempt.original, lemma.value
    name = original.name_of(value)
    values = original.ranges.of(value) if isinstance(lemma, lemmas.InRange) else None
    claim = f"{name} is within {described(values)}" if values else f"{name} is never poison"
    if not values and value in original.maybe_undefined:
        raise refuted(f"{name} is made from an undefined value")

    def goal(position: int | None, smt: SmtEncoding) -> str:
        smt.about_poison = not values or (isinstance(value, Operation) and value.opcode is Opcode.FREEZE)
        if not isinstance(value, Operation):
            assert isinstance(value, Argument)
            term = smt.as_declared(value, smt.bare(value))
        elif position is None:
            term = smt.computed(value)
            load_from_cells(smt, value, term)
        else:
            term = smt.operand(value, position)
            _use_next_trip(smt, value)
        if term.bits:
            smt.watch(name if position is None else f"the next {name}", term)
        return lies_in(term, values) if values else negation(term.poison)

    if not isinstance(value, Operation):
        attempt.prove(claim, original.start, partial(goal, None), [BARE])
    elif value.opcode is Opcode.PHI:
        for position, _ in original.arrivals(value):
            attempt.prove(claim, original.where_used(value, position), partial(goal, position))
    else:
        attempt.prove(claim, original.before(value), partial(goal, None))


def _use_next_trip(smt: SmtEncoding, phi: Operation) -> None:
    latch, _, header = smt.point
    assert header
    is_back_edge = smt.original.flow.dominates(header, latch)
    if is_back_edge and smt.slice_bound.trips and smt.original.ranges.most_back_edges(header) is not None:
        smt.term(phi)
        GhostCounter(smt, header, latch).use_lemmas(
            lambda lemma: not isinstance(lemma, lemmas.BoundedIncrement) or lemma.phi is phi
        )


def _at_use(lemma: lemmas.InRangeAtUse, attempt: ProofAttempt) -> None:
    original, user = attempt.original, lemma.user
    value, values = original[user].operands[lemma.position], original.ranges.at(user, lemma.position)
    attempt.prove(
        f"{original.name_of(value)} is within {described(values)} where {original.describe(user)} uses it",
        original.where_used(user, lemma.position),
        lambda smt: lies_in(smt.term(value), values),
        (SliceBound(1, paths=True), BRANCHING, COUNTING, DEEPEST),
    )


def _on_back_edges(lemma: TripLemma, attempt: ProofAttempt) -> None:
    original = attempt.original
    header = original.position[lemma.phi][0] if isinstance(lemma, lemmas.BoundedIncrement) else lemma.header
    loop = original.flow.loop_headed_by(header)
    if isinstance(lemma, lemmas.BoundedIncrement):
        claim = f"{original.name_of(lemma.phi)} moves no further in a trip than is claimed"
    else:
        claim = f"{loop} goes round at most {original.ranges.most_back_edges(header)} times"
    tested = tested_phis(original, header)

    def goal(latch: Block, smt: SmtEncoding) -> str:
        following = GhostCounter(smt, header, latch)
        if not isinstance(lemma, lemmas.BoundedIncrement):
            following.use_lemmas(
                lambda other: isinstance(other, lemmas.BoundedIncrement) and other.phi in tested
            )
        if isinstance(lemma, lemmas.BoundedTrips):
            following.use_lemmas(lambda other: isinstance(other, lemmas.NotPastBound))
        signed_bits = following.bits + 1
        smt.watch(
            "the next trip",
            SmtTerm(resized(following.count, following.bits, signed_bits), FALSE, signed_bits),
        )
        return following.statement(lemma)

    try:
        for latch in original.latches(header):
            attempt.prove(claim, original.edge(latch, header), partial(goal, latch), _WITH_TRIPS)
    except NotProvedError:
        if isinstance(lemma, lemmas.BoundedTrips) and not tested:
            raise undecided(f"no counter with a constant step shows that {claim}") from None
        raise
