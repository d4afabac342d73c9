"""What packing values into words owes.

Each operand that now comes from a field must be what it was. Each store must leave a word that isn't poison,
and that meets every need which reaches it.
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
    duties: dict[Hashable, list[Obligation]] = {field.variable: [] for field in claims.fields.values()}
    if rewritten.flaw:
        return {variable: [partial(_fail, rewritten.flaw)] for variable in duties}
    loose = UndemandedBits(rewritten.original, claims)
    needs, checks = Preconditions(rewritten, claims, loose), _Checks(rewritten, claims, loose)
    for spoiled, reason in needs.flaws:
        for variable in [spoiled] if spoiled else duties:
            duties[variable].append(partial(_fail, reason))
    for (store, _), code in needs.writes.items():
        duties[code.variable].append(partial(checks.write, store, code))
    for (user, position), code in needs.reads.items():
        duties[code.variable].append(partial(checks.read, user, position, code))
    for variable, duty in loose.duties():
        duties[variable].append(duty)
    return duties


def _fail(reason: str, _: ProofAttempt) -> None:
    raise refuted(reason)


@dataclass(frozen=True)
class _Checks:
    rewritten: RewrittenFunction
    claims: WordClaims
    loose: UndemandedBits

    def read(self, user: Operation, position: int, code: NewCode, attempt: ProofAttempt) -> None:
        original = attempt.original
        old = original[user].operands[position]

        def goal(scene: SmtEncoding) -> str:
            scene.settle_undefined(code.taken)
            expected = scene.operand(user, position)
            read = scene.watch("what is read", self._result(scene, code))
            return refines(read, expected, self.loose.exact_bits(old))

        claim = f"{original.describe(user)} reads back what was put in the field of {original.name_of(old)}"
        attempt.show(claim, code.point, goal)

    def write(self, store: Operation, code: NewCode, attempt: ProofAttempt) -> None:
        original, fields, (source, _, target) = attempt.original, self.claims.fields, code.point
        arriving = [phi for phi in (original.phis(target) if target else ()) if phi in fields]
        put = self.claims.puts.get(store)
        put = put if put and self.rewritten.is_at_hand(put, code.point) else None
        name = original.name_of(put) if put else "a value"
        when = f"on the way to %{target.name}" if target else f"once {name} is stored"
        if self.rewritten.wavers(code.inside, code.result):
            raise refuted(f"{when}, an undefined value reaches the word without a freeze")

        def goal(scene: SmtEncoding) -> str:
            scene.settle_undefined(code.taken)
            scene.about_poison = True
            # An addition to the word spares the other fields only because of what is known of its sum.
            for phi in (phi for phi in arriving if fields[phi].variable is code.variable):
                scene.operand(phi, original[phi].targets.index(source))
            if put:
                scene.term(put)
            word = scene.watch("the new word", self._result(scene, code))
            return every(negation(word.poison), *(_is_met(scene, word, need) for need in code.needs))

        attempt.show(f"{when}, the word is not poison and each field holds its value", code.point, goal)

    def _result(self, scene: SmtEncoding, code: NewCode) -> SmtTerm:
        bits, versions = self.claims.word_bits, dict.fromkeys(code.words.values())
        words = {version: SmtTerm(scene.script.vector(bits), FALSE, bits) for version in versions}
        for version, need in code.premises:
            scene.script.assume(_is_met(scene, words[version], need))
            scene.watched["the word"] = words[version]
        known = {leaf: words[version] for leaf, version in code.words.items()}
        known |= {leaf: self.loose.blurred(scene, leaf, scene.term(leaf)) for leaf in code.originals}
        for operation in code.inside:
            evaluate(scene, operation, known)
        return known.get(code.result) or scene.bare(code.result)


def _is_met(scene: SmtEncoding, word: SmtTerm, need: FieldRequirement) -> str:
    return holds(word, need.field, scene.bare(need.value), need.exact_bits)
