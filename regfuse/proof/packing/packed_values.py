"""The proof obligations of packing values into the fields of words.

Each operand that now comes from a field must be what it was. Each store must leave a word that isn't poison,
and that meets every requirement which reaches it.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial

from regfuse.proof.claims import WordClaims
from regfuse.proof.obligations import Obligation, ProofAttempt, refuted
from regfuse.proof.packing.bitfields import holds
from regfuse.proof.packing.preconditions import FieldRequirement, NewCode, Preconditions
from regfuse.proof.packing.undemanded_bits import UndemandedBits
from regfuse.proof.rewritten import RewrittenFunction, evaluate
from regfuse.proof.smt.encoding import SmtEncoding
from regfuse.proof.smt.formulas import FALSE, SmtTerm, every, negation, refines
from regfuse.ssa.values import Operation


def word_obligations(rewritten: RewrittenFunction, claims: WordClaims) -> dict[Hashable, list[Obligation]]:
    """What has to be proved of each word."""
    obligations: dict[Hashable, list[Obligation]] = {field.variable: [] for field in claims.fields.values()}
    if rewritten.flaw:
        return {variable: [partial(_fail, rewritten.flaw)] for variable in obligations}
    undemanded = UndemandedBits(rewritten.original, claims)
    needs, checks = (
        Preconditions(rewritten, claims, undemanded),
        _WordObligations(rewritten, claims, undemanded),
    )
    for spoiled, reason in needs.flaws:
        for variable in [spoiled] if spoiled else obligations:
            obligations[variable].append(partial(_fail, reason))
    for (store, _), code in needs.writes.items():
        obligations[code.variable].append(partial(checks.write, store, code))
    for (user, position), code in needs.reads.items():
        obligations[code.variable].append(partial(checks.read, user, position, code))
    for variable, obligation in undemanded.obligations():
        obligations[variable].append(obligation)
    return obligations


def _fail(reason: str, _: ProofAttempt) -> None:
    raise refuted(reason)


@dataclass(frozen=True)
class _WordObligations:
    rewritten: RewrittenFunction
    claims: WordClaims
    undemanded: UndemandedBits

    def read(self, user: Operation, position: int, code: NewCode, attempt: ProofAttempt) -> None:
        original = attempt.original
        old = original[user].operands[position]

        def goal(smt: SmtEncoding) -> str:
            smt.resolve_undefined(code.taken)
            expected = smt.operand(user, position)
            read = smt.watch("what is read", self._result(smt, code))
            return refines(read, expected, self.undemanded.exact_bits(old))

        claim = f"{original.describe(user)} reads back what was put in the field of {original.name_of(old)}"
        attempt.prove(claim, code.point, goal)

    def write(self, store: Operation, code: NewCode, attempt: ProofAttempt) -> None:
        original, fields, (source, _, target) = attempt.original, self.claims.fields, code.point
        arriving = [phi for phi in (original.phis(target) if target else ()) if phi in fields]
        put = self.claims.puts.get(store)
        put = put if put and self.rewritten.is_available(put, code.point) else None
        name = original.name_of(put) if put else "a value"
        when = f"on the way to %{target.name}" if target else f"once {name} is stored"
        if self.rewritten.may_be_undefined(code.inside, code.result):
            raise refuted(f"{when}, an undefined value reaches the word without a freeze")

        def goal(smt: SmtEncoding) -> str:
            smt.resolve_undefined(code.taken)
            smt.about_poison = True
            # An addition to the word spares the other fields only because of what is known of its sum.
            for phi in (phi for phi in arriving if fields[phi].variable is code.variable):
                smt.operand(phi, original[phi].targets.index(source))
            if put:
                smt.term(put)
            word = smt.watch("the new word", self._result(smt, code))
            return every(negation(word.poison), *(_is_met(smt, word, need) for need in code.needs))

        attempt.prove(f"{when}, the word is not poison and each field holds its value", code.point, goal)

    def _result(self, smt: SmtEncoding, code: NewCode) -> SmtTerm:
        bits, versions = self.claims.word_bits, dict.fromkeys(code.words.values())
        words = {version: SmtTerm(smt.script.vector(bits), FALSE, bits) for version in versions}
        for version, need in code.premises:
            smt.script.assume(_is_met(smt, words[version], need))
            smt.watched["the word"] = words[version]
        known = {leaf: words[version] for leaf, version in code.words.items()}
        known |= {leaf: self.undemanded.havocked(smt, leaf, smt.term(leaf)) for leaf in code.originals}
        for operation in code.inside:
            evaluate(smt, operation, known)
        return known.get(code.result) or smt.bare(code.result)


def _is_met(smt: SmtEncoding, word: SmtTerm, need: FieldRequirement) -> str:
    return holds(word, need.field, smt.bare(need.value), need.exact_bits)
