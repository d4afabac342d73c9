"""Values that are stored without their high bits, and those computed from them, which may then differ there.

Each must still agree with the original in the bits that are claimed to matter, and be poison no oftener.
"""

from collections.abc import Iterator
from functools import partial

from regfuse.proof.claims import WordClaims
from regfuse.proof.obligations import Obligation, ProofAttempt, refuted
from regfuse.proof.original import OriginalFunction
from regfuse.proof.smt.encoding import SmtEncoding
from regfuse.proof.smt.formulas import SmtTerm, extract, refines
from regfuse.proof.smt.semantics import is_modelled, result_of
from regfuse.ssa.opcodes import PURE, Opcode
from regfuse.ssa.values import Operation, Value

_COPIES = (Opcode.PHI, Opcode.FREEZE, Opcode.PIN)


class UndemandedBits:
    def __init__(self, original: OriginalFunction, claims: WordClaims) -> None:
        self._original, self._demanded = original, claims.demanded
        self.live = _live_operations(original)
        self._blamed: dict[Value, Value] = {}  # each loose value, and a word that it is loose because of
        pending = [(value, claims.fields[value].variable) for value in claims.shortened]
        for value, variable in pending:
            may_be_loose = value.type.is_integer and claims.demanded[value] < value.type.bits
            if may_be_loose and value not in self._blamed:
                self._blamed[value] = variable
                pending += ((user, variable) for user in self._users(value) if user.opcode in PURE)

    def is_known(self, value: Value) -> bool:
        """Nothing is proved of dead code, so new code must not use it."""
        return not isinstance(value, Operation) or value in self.live

    def exact_bits(self, value: Value) -> int:
        return self._demanded[value] if value in self._blamed else value.type.bits

    def blurred(self, scene: SmtEncoding, value: Value, term: SmtTerm) -> SmtTerm:
        """The most that can be said of the value in the rewritten function, given the original's."""
        if (exact := self.exact_bits(value)) == term.bits:
            return term
        junk = scene.script.vector(term.bits - exact)
        return term._replace(value=f"(concat {junk} {extract(term.value, 0, exact)})" if exact else junk)

    def duties(self) -> Iterator[tuple[Value, Obligation]]:
        users = {user: variable for value, variable in self._blamed.items() for user in self._users(value)}
        return ((variable, partial(self._still_agrees, user)) for user, variable in users.items())

    def _users(self, value: Value) -> Iterator[Operation]:
        return (user for user in self._original.users.get(value, ()) if user in self.live)

    def _still_agrees(self, user: Operation, attempt: ProofAttempt) -> None:
        original, old = self._original, self._original[user]
        claim = f"{original.describe(user)} needs none of the bits that are not stored"

        def goal(scene: SmtEncoding) -> str:
            operands = [scene.term(operand) for operand in old.operands]
            blurred = [self.blurred(scene, *pair) for pair in zip(old.operands, operands, strict=True)]
            before = scene.watch("its result", result_of(scene.script, old, old.traits, operands))
            after = scene.watch("its new result", result_of(scene.script, old, user.traits, blurred))
            return refines(after, before, self.exact_bits(user))

        if user.opcode in _COPIES and user.type.is_integer:
            if any(self.exact_bits(operand) < self.exact_bits(user) for operand in old.operands):
                raise refuted(f"it does not follow that {claim}")
        elif is_modelled(old) and not old.bounds:
            attempt.show(claim, original.before(user), goal)
        else:
            raise refuted(f"it does not follow that {claim}")


def _live_operations(original: OriginalFunction) -> set[Operation]:
    found = [op for op in original.position if op.opcode not in PURE and op.opcode is not Opcode.DEBUG]
    live = set(found)
    for operation in found:
        for operand in original[operation].operands:
            if isinstance(operand, Operation) and operand not in live and operand in original.position:
                live.add(operand)
                found.append(operand)
    return live
