"""The proof obligations of storing a value without its high bits, which nothing is claimed to demand.

Such a value, and each that is computed from it, may differ from the original there. It must still agree in
the bits that are demanded, and be poison no oftener.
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
    """The values whose high bits may differ after the rewrite."""

    def __init__(self, original: OriginalFunction, claims: WordClaims) -> None:
        self._original, self._demanded = original, claims.demanded
        self.live = _live_operations(original)
        self._cause: dict[Value, Value] = {}  # each such value, and a word that makes it so
        pending = [(value, claims.fields[value].variable) for value in claims.shortened]
        for value, variable in pending:
            may_differ = value.type.is_integer and claims.demanded[value] < value.type.bits
            if may_differ and value not in self._cause:
                self._cause[value] = variable
                pending += ((user, variable) for user in self._users(value) if user.opcode in PURE)

    def is_known(self, value: Value) -> bool:
        """Whether new code may use the value. Nothing is proved of dead code."""
        return not isinstance(value, Operation) or value in self.live

    def exact_bits(self, value: Value) -> int:
        return self._demanded[value] if value in self._cause else value.type.bits

    def havocked(self, smt: SmtEncoding, value: Value, term: SmtTerm) -> SmtTerm:
        """The value as the rewritten function has it: the original's, with any bits above the exact ones."""
        if (exact := self.exact_bits(value)) == term.bits:
            return term
        junk = smt.script.vector(term.bits - exact)
        return term._replace(value=f"(concat {junk} {extract(term.value, 0, exact)})" if exact else junk)

    def obligations(self) -> Iterator[tuple[Value, Obligation]]:
        users = {user: variable for value, variable in self._cause.items() for user in self._users(value)}
        return ((variable, partial(self._still_agrees, user)) for user, variable in users.items())

    def _users(self, value: Value) -> Iterator[Operation]:
        return (user for user in self._original.users.get(value, ()) if user in self.live)

    def _still_agrees(self, user: Operation, attempt: ProofAttempt) -> None:
        original, old = self._original, self._original[user]
        claim = f"{original.describe(user)} needs none of the bits that are not stored"

        def goal(smt: SmtEncoding) -> str:
            operands = [smt.term(operand) for operand in old.operands]
            havocked = [self.havocked(smt, *pair) for pair in zip(old.operands, operands, strict=True)]
            before = smt.watch("its result", result_of(smt.script, old, old.traits, operands))
            after = smt.watch("its new result", result_of(smt.script, old, user.traits, havocked))
            return refines(after, before, self.exact_bits(user))

        if user.opcode in _COPIES and user.type.is_integer:
            if any(self.exact_bits(operand) < self.exact_bits(user) for operand in old.operands):
                raise refuted(f"it does not follow that {claim}")
        elif is_modelled(old) and not old.bounds:
            attempt.prove(claim, original.before(user), goal)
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
