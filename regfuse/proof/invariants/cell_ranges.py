"""Proves the lemmas on what the cells of a local array hold.

Where stores add to cells, a range is not inductive. Then each value is a seed plus the steps of a chain of
stores, each of which ran at a different time, and trip counts say how often each store can run.
"""

from functools import partial
from math import prod

from regfuse.proof import lemmas
from regfuse.proof.claims import ClaimedRange
from regfuse.proof.invariants.trip_counts import GhostCounter, tested_phis
from regfuse.proof.memory_accesses import HiddenAccessError, array_in, symbolic_address
from regfuse.proof.obligations import NotProvedError, ProofAttempt, refuted, undecided
from regfuse.proof.original import CellArray, OriginalFunction
from regfuse.proof.smt.encoding import SmtEncoding
from regfuse.proof.smt.formulas import (
    FALSE,
    SmtTerm,
    among,
    between,
    described,
    either,
    every,
    implies,
    is_empty,
    lies_in,
    negation,
    number,
    resized,
    shortest_span,
)
from regfuse.proof.smt.slicing import BARE, BRANCHING, COUNTING, DEEPEST, QUICK_SLICES, SHALLOW
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.types import all_ones, as_signed
from regfuse.ssa.values import Block, Constant, Operation

_USUAL_OFFSET_BITS = 64


def array_of(original: OriginalFunction, storage: Operation) -> CellArray:
    """The storage as an array of its claimed cells. Refutes the proof if it is none."""
    if storage not in original.arrays:
        cells = original.ranges.cells(storage)
        assert cells
        try:
            original.arrays[storage] = array_in(original, storage, cells)
        except HiddenAccessError as reason:
            raise refuted(f"{original.name_of(storage)} is not a plain array: {reason}") from None
    return original.arrays[storage]


def offset_of(smt: SmtEncoding, access: Operation) -> SmtTerm:
    """The access's offset in bytes from the start of its storage.

    The sum is exact: a reader spells out any that may wrap.
    """
    _, constant, indices = symbolic_address(smt.original, smt.original[access].operands[0])
    terms = [(smt.operand(user, position), stride) for user, position, stride in indices]
    farthest = abs(constant) + sum(abs(stride) << index.bits for index, stride in terms)
    bits = max(_USUAL_OFFSET_BITS, farthest.bit_length() + 1)
    total = number(constant, bits)
    for index, stride in terms:
        wide = resized(index.value, index.bits, bits, signed=True)
        total = f"(bvadd {total} (bvmul {wide} {number(stride, bits)}))"
    return SmtTerm(smt.script.vector(bits, total), either(*(index.poison for index, _ in terms)), bits)


def load_from_cells(smt: SmtEncoding, load: Operation, result: SmtTerm) -> None:
    """Constrains the result of a load by the lemmas on its array's cells.

    A load from outside its storage, as one that an optimizer has hoisted may be, counts as poison.
    """
    original = smt.original
    if load.opcode is not Opcode.LOAD or not result.bits or not smt.slice_bound.lemmas:
        return
    storage = symbolic_address(original, original[load].operands[0]).base
    if not isinstance(storage, Operation) or not (cells := original.ranges.cells(storage)):
        return
    if not smt.about_poison:
        smt.use_lemma(lemmas.CellsInRange(storage), lies_in(result, cells.values))
    elif isinstance(storage.detail, int) and not load.bounds:
        offset = offset_of(smt, load)
        is_inside = either(offset.poison, between(offset.value, offset.bits, 0, storage.detail - 1))
        smt.use_lemma(lemmas.CellsDefined(storage), implies(is_inside, negation(result.poison)))


def establish_cells(lemma: lemmas.CellsInRange | lemmas.CellsDefined, attempt: ProofAttempt) -> None:
    original, storage = attempt.original, lemma.storage
    array, name = array_of(original, storage), original.name_of(storage)
    if not array.resets and storage not in original.promoted:
        raise refuted(f"a cell of {name} may be read before it is written")
    if isinstance(lemma, lemmas.CellsDefined):
        for store in array.stores:
            if original[store].operands[1] in original.maybe_undefined:
                raise refuted(f"a cell of {name} is made from an undefined value")
            attempt.prove(f"no cell of {name} is poison", original.before(store), partial(_is_defined, store))
        return

    cells = original.ranges.cells(storage)
    assert cells
    claim, constants = f"each cell of {name} is within {described(cells.values)}", _constants(original, array)
    fit = every(*(among(number(constant, array.bits), cells.values) for constant in sorted(constants)))
    attempt.prove(f"{claim} to begin with", original.start, lambda _: fit, [BARE])

    def fits(span: tuple[int, int] | None, store: Operation, smt: SmtEncoding) -> str:
        stored = smt.watch("the value stored", smt.operand(store, 1))
        if span:
            smt.script.assume(either(stored.poison, between(stored.value, array.bits, *span)))
        return lies_in(stored, cells.values)

    span = None
    for store in array.stores:
        try:
            attempt.prove(claim, original.before(store), partial(fits, span, store), QUICK_SLICES)
        except NotProvedError:
            if span or not (span := _counted_span(attempt, array, constants, cells.values)):
                raise
            attempt.prove(claim, original.before(store), partial(fits, span, store))


def _is_defined(store: Operation, smt: SmtEncoding) -> str:
    smt.about_poison = True
    return negation(smt.operand(store, 1).poison)


def _constants(original: OriginalFunction, array: CellArray) -> set[int]:
    """The constants that cells start with.

    An unwritten cell may be taken to hold what its field starts as, since the original allows anything.
    """
    found = {value for cells in array.presets.values() for value in cells.values()}
    if not array.resets:
        claim = original.promoted[array.storage]
        words = [word.value for word in claim.words.values() if isinstance(word, Constant)]
        for cell in range(array.count):
            contents = words[cell // claim.per_word] >> cell % claim.per_word * claim.stride
            found.add(claim.base + (contents & all_ones(claim.bits)) * claim.scale & all_ones(array.bits))
    return found


def _counted_span(
    attempt: ProofAttempt, array: CellArray, constants: set[int], values: ClaimedRange
) -> tuple[int, int] | None:
    """An interval, modulo the width, that holds every cell. None if no store is claimed to add to one."""
    original, is_signed = attempt.original, shortest_span(values)[0] < 0
    steps = {store: step for store in array.stores if (step := original.ranges.step(store))}
    if len(steps) < len(array.stores) or all(is_empty(step.relative) for step in steps.values()):
        return None
    seeds, least, most = [as_signed(value, array.bits) if is_signed else value for value in constants], 0, 0
    for store, (relative, absolute) in steps.items():
        attempt.prove(
            f"a store to {original.name_of(array.storage)} adds {described(relative)} to one of its cells",
            original.before(store),
            partial(_takes_a_step, array, store),
            (SHALLOW, BRANCHING, COUNTING, DEEPEST),
        )
        if not is_empty(absolute):
            seeds += (absolute.smin, absolute.smax) if is_signed else (absolute.umin, absolute.umax)
        if not is_empty(relative) and (relative.smin or relative.smax):
            runs = _most_runs(attempt, array, store)
            least, most = least + runs * min(relative.smin, 0), most + runs * max(relative.smax, 0)
    return (min(seeds) + least, max(seeds) + most) if seeds else None


def _takes_a_step(array: CellArray, store: Operation, smt: SmtEncoding) -> str:
    step, stored = smt.original.ranges.step(store), smt.watch("the value stored", smt.operand(store, 1))
    assert step
    smt.complete()
    ways = [lies_in(stored, step.absolute)]
    for load in (load for load in array.loads if load in smt.terms):
        earlier, ran = smt.terms[load], smt.ran(smt.original.position[load][0])
        moved = among(f"(bvsub {stored.value} {earlier.value})", step.relative)
        ways.append(every(ran, negation(earlier.poison), moved))
    return either(*ways)


def _most_runs(attempt: ProofAttempt, array: CellArray, store: Operation) -> int:
    """How often the store can run before every cell is set anew."""
    original, flow = attempt.original, attempt.original.flow
    block, counts = original.position[store][0], []
    if block in flow.irreducible:
        raise undecided(f"a store to {original.name_of(array.storage)} is in a cycle with several entries")
    is_reset_first = all(flow.precedes(reset, store) for reset in array.resets if reset is not store)
    for loop in flow.loops_around(block):
        homes = [original.position[reset][0] for reset in array.resets]
        if is_reset_first and homes and store not in array.resets and all(home in loop for home in homes):
            break
        if (most := original.ranges.most_back_edges(loop.header)) is None:
            raise refuted(f"nothing bounds how often {loop} adds to {original.name_of(array.storage)}")
        attempt.use_lemma(lemmas.BoundedTrips(loop.header))
        try:
            attempt.prove("", original.before(store), partial(_is_early, loop.header, most), [COUNTING])
        except NotProvedError:
            if not tested_phis(original, loop.header):
                raise undecided(f"no counter with a constant step shows how often {loop} runs") from None
            most += 1  # the last trip gets as far as the store
        counts.append(most)
    return prod(counts)


def _is_early(header: Block, most: int, smt: SmtEncoding) -> str:
    trip = GhostCounter(smt, header)
    return between(trip.count, trip.bits, 0, most - 1) if most else FALSE
