"""The proof obligations of turning an array into words, which must mirror its cells and never be poison.

A load must give what its cell's field holds. A write must leave its value there, and every other field alone.
Even an index that is out of range must make no poison, and one that just misses must write nothing.
"""

from collections.abc import Sequence
from functools import partial

from regfuse.proof.claims import ArrayClaim
from regfuse.proof.invariants.cell_ranges import array_of, offset_of
from regfuse.proof.lemmas import CellsInRange
from regfuse.proof.memory_accesses import symbolic_address
from regfuse.proof.obligations import Obligation, ProofAttempt, refuted
from regfuse.proof.original import CellArray, OriginalFunction
from regfuse.proof.packing.bitfields import decoded
from regfuse.proof.rewritten import RewrittenFunction, evaluate
from regfuse.proof.smt.encoding import SmtEncoding
from regfuse.proof.smt.formulas import (
    FALSE,
    TRUE,
    SmtTerm,
    between,
    choice,
    either,
    equal,
    every,
    extract,
    implies,
    lies_in,
    negation,
    number,
    refines,
    resized,
)
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Constant, Operation, Value, produced_by

# With indices this small, no 32-bit arithmetic on the way to a cell can wrap around into the array.
_NEAR_MISS = 1 << 10


def array_obligations(rewritten: RewrittenFunction, claim: ArrayClaim) -> list[Obligation]:
    return [partial(_check_array, rewritten, claim)]


def _check_array(rewritten: RewrittenFunction, claim: ArrayClaim, attempt: ProofAttempt) -> None:
    if rewritten.flaw:
        raise refuted(rewritten.flaw)
    original = rewritten.original
    array, name = array_of(original, claim.storage), original.name_of(claim.storage)
    word_bits = {word.type.bits if isinstance(word, Constant) else 0 for word in claim.words.values()}
    top = (min(claim.per_word, array.count) - 1) * claim.stride + claim.bits
    if claim.bits > claim.stride or top > min(word_bits) or array.count > claim.per_word * len(claim.words):
        raise refuted(f"the cells of {name} overlap, or don't fit their words")
    if not all(load in claim.results for load in array.loads):
        raise refuted(f"a load from {name} is not replaced")
    if not all(_is_promoted_load(original, value) for value in claim.results) or any(
        operation.operands != original[operation].operands for operation in original.position
    ):
        raise refuted("something other than a load from an array is replaced")

    code: dict[Operation, list[Operation]] = {
        access: [] for access in (*array.loads, *array.stores, *array.presets)
    }
    for operation, (block, index, _) in rewritten.points.items():
        if (following := original.blocks[block][index]) in code:
            code[following].append(operation)
        elif rewritten.variable_of(operation) in claim.words:
            raise refuted(f"the words of {name} are touched away from its accesses")
    for access, operations in code.items():
        checker = _AccessObligation(rewritten, claim, array, access, operations)
        checker.check_form()
        is_load = access.opcode is Opcode.LOAD
        effect = (
            f"reads its cell of {name}" if is_load else f"changes only its own cells of {name}, and rightly"
        )
        attempt.prove(f"{original.describe(access)} {effect}", original.before(access), checker.goal)


def _is_promoted_load(original: OriginalFunction, value: Value) -> bool:
    load = produced_by(value, Opcode.LOAD)
    return (
        load is not None and symbolic_address(original, original[load].operands[0]).base in original.promoted
    )


class _AccessObligation:
    def __init__(
        self,
        rewritten: RewrittenFunction,
        claim: ArrayClaim,
        array: CellArray,
        access: Operation,
        code: Sequence[Operation],
    ) -> None:
        self._rewritten, self._claim, self._array = rewritten, claim, array
        self._access, self._code = access, code
        self._word_bits = next(iter(claim.words.values())).type.bits
        own = {*code, *claim.words}
        results = [claim.results[access]] if access.opcode is Opcode.LOAD else []
        operands = [*(operand for operation in code for operand in operation.operands), *results]
        self._leaves = [v for v in dict.fromkeys(operands) if v not in own and not isinstance(v, Constant)]

    def check_form(self) -> None:
        rewritten, point = self._rewritten, self._rewritten.original.before(self._access)
        if not all(rewritten.is_available(leaf, point) for leaf in self._leaves):
            raise refuted("new code uses a value that is not at hand")
        # An access through an undefined index is undefined behaviour, so each index has one value.
        indices = {
            rewritten.original[user].operands[position] for user, position, _ in self._indices(self._access)
        }
        for store in (operation for operation in self._code if operation.opcode is Opcode.STORE):
            if rewritten.may_be_undefined(self._code, store.operands[1], fixed=indices):
                raise refuted("an undefined value reaches a word without a freeze")

    def goal(self, smt: SmtEncoding) -> str:
        smt.resolve_undefined(self._leaves)
        smt.about_poison = True
        script, access, array = smt.script, self._access, self._array
        before = {
            variable: SmtTerm(script.vector(self._word_bits), FALSE, self._word_bits)
            for variable in self._claim.words
        }
        known, after = {leaf: smt.term(leaf) for leaf in self._leaves}, dict(before)

        def term(value: Value) -> SmtTerm:
            return smt.bare(value) if isinstance(value, Constant) else known[value]

        for operation in self._code:
            if operation.opcode is Opcode.LOAD:
                known[operation] = after[operation.operands[0]]
            elif operation.opcode is Opcode.STORE:
                after[operation.operands[0]] = term(operation.operands[1])
            else:
                evaluate(smt, operation, known)
        old, new = self._fields(before), self._fields(after)
        is_clean = every(*(negation(word.poison) for word in after.values()))
        if (preset := array.presets.get(access)) is not None:
            return every(
                is_clean,
                *(
                    equal(self._value(now).value, number(preset[cell], array.bits))
                    if cell in preset
                    else equal(now, then)
                    for cell, (then, now) in enumerate(zip(old, new, strict=True))
                ),
            )

        offset, is_inside = self._offset(smt, access)
        script.assume(negation(offset.poison))
        smt.watch("the offset in bytes", offset)
        if access.opcode is Opcode.LOAD:
            read = smt.watch("what is read", term(self._claim.results[access]))
            is_right = implies(is_inside, equal(read.value, self._value(self._at(offset, old)).value))
            return every(TRUE if after == before else FALSE, negation(read.poison), is_right)

        stored = smt.operand(access, 1)
        if smt.slice_bound.lemmas and (cells := smt.original.ranges.cells(array.storage)):
            smt.use_lemma(CellsInRange(array.storage), lies_in(stored, cells.values))
            smt.complete()
            self._recall_loads(smt, old)
        is_near = every(
            *(
                between(index.value, index.bits, -_NEAR_MISS, _NEAR_MISS)
                for index in (smt.operand(user, position) for user, position, _ in self._indices(access))
            )
        )
        is_own = [equal(offset.value, number(cell * array.pitch, offset.bits)) for cell in range(array.count)]
        others_stay = every(
            *(either(own, equal(now, then)) for own, then, now in zip(is_own, old, new, strict=True))
        )
        written = smt.watch("what its field then holds", self._value(self._at(offset, new)))
        is_right = implies(is_inside, refines(written, stored, array.bits))
        return every(is_clean, is_right, implies(either(is_inside, is_near), others_stay))

    def _recall_loads(self, smt: SmtEncoding, fields: Sequence[str]) -> None:
        """Loads earlier in the block, with no write since, gave what their fields still hold."""
        original, array = smt.original, self._array
        block, index = original.position[self._access]
        loads, writes = set(array.loads), {*array.stores, *array.presets}
        for earlier in reversed(original.blocks[block][:index]):
            if earlier in writes:
                return
            if earlier in loads and earlier in smt.terms:
                offset, is_inside = self._offset(smt, earlier)
                held = refines(self._value(self._at(offset, fields)), smt.terms[earlier], array.bits)
                smt.script.assume(implies(every(negation(offset.poison), is_inside), held))

    def _offset(self, smt: SmtEncoding, access: Operation) -> tuple[SmtTerm, str]:
        """The access falls on a cell, if anywhere in the storage, as `array_of` has checked."""
        offset, array = offset_of(smt, access), self._array
        if isinstance(access.detail, int) and access.detail > 1 and self._indices(access):
            low_bits = access.detail.bit_length() - 1
            is_aligned = equal(extract(offset.value, 0, low_bits), number(0, low_bits))
            smt.script.assume(either(offset.poison, is_aligned))
        return offset, between(offset.value, offset.bits, 0, array.count * array.pitch - 1)

    def _indices(self, access: Operation) -> Sequence[tuple[Operation, int, int]]:
        return symbolic_address(
            self._rewritten.original, self._rewritten.original[access].operands[0]
        ).indices

    def _fields(self, words: dict[Value, SmtTerm]) -> list[str]:
        claim, terms = self._claim, list(words.values())
        places = (divmod(cell, claim.per_word) for cell in range(self._array.count))
        return [extract(terms[word].value, slot * claim.stride, claim.bits) for word, slot in places]

    def _at(self, offset: SmtTerm, fields: Sequence[str]) -> str:
        """The field at an offset that is inside the array, by a tree of choices."""
        bits = (len(fields) * self._array.pitch).bit_length()
        short, level = resized(offset.value, offset.bits, bits), list(enumerate(fields))
        while level[1:]:
            pairs = zip(level[::2], level[1::2], strict=False)
            joined = [
                (n, choice(f"(bvult {short} {number(m * self._array.pitch, bits)})", a, b))
                for (n, a), (m, b) in pairs
            ]
            level = joined + level[2 * len(joined) :]
        return level[0][1]

    def _value(self, contents: str) -> SmtTerm:
        claim = self._claim
        return decoded(contents, claim.bits, claim.base, claim.scale, self._array.bits)
