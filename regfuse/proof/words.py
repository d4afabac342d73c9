"""What packing values into words owes: each operand that now comes from a field must be what it was.

A read needs its field to hold the value. That need is followed backward, through every store to the word and
along every edge, to where the value was put there. Each store on the way must leave a word that isn't
poison, and that meets all the needs that reach it.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from regfuse.claims import Field, WordClaims
from regfuse.proof.fields import holds
from regfuse.proof.formulas import FALSE, Term, every, negation, refines
from regfuse.proof.ledger import Attempt, Duty, refuted
from regfuse.proof.loose_bits import LooseBits
from regfuse.proof.original import Point
from regfuse.proof.rewritten import Rewritten
from regfuse.proof.scene import Scene
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Block, Operation, Undefined, Value


class _Need(NamedTuple):
    field: Field
    value: Value
    exact_bits: int


class _Version(NamedTuple):
    """A word's contents after a store, or on entering a block."""

    variable: Value
    source: Operation | Block


@dataclass(eq=False)
class _Code:
    """New code that makes one value: an operand, a word to store, or a word for an edge."""

    result: Value
    point: Point
    inside: list[Operation]
    words: dict[Value, _Version]
    originals: list[Value]
    premises: dict[tuple[_Version, _Need], None] = field(default_factory=dict)
    needs: dict[_Need, None] = field(default_factory=dict)


def word_duties(rewritten: Rewritten, claims: WordClaims) -> dict[Hashable, list[Duty]]:
    return _Tracer(rewritten, claims).duties


class _Tracer:
    def __init__(self, rewritten: Rewritten, claims: WordClaims) -> None:
        self._rewritten, self._original, self._claims = rewritten, rewritten.original, claims
        self._loose = LooseBits(self._original, claims)
        self.duties: dict[Hashable, list[Duty]] = {each.variable: [] for each in claims.fields.values()}
        self._stores: defaultdict[tuple[Block, Value], list[Operation]] = defaultdict(list)
        self._stored: dict[Value, _Version] = {}
        stores = [op for op in rewritten.points if op.opcode is Opcode.STORE]
        for store in stores:
            variable, word = store.operands
            self._stores[rewritten.position[store][0], variable].append(store)
            if word in rewritten.points:
                self._stored.setdefault(word, _Version(variable, store))
        self._writes: dict[tuple[Operation, Block | None], _Code] = {}
        self._pending: list[tuple[_Version, _Need]] = []
        if rewritten.flaw:
            self._fail(None, rewritten.flaw)
            return
        for store in stores:
            self._add_writes(store)
        for user in filter(self._loose.live.__contains__, self._original.position):
            for position, (new, old) in enumerate(
                zip(user.operands, self._original[user].operands, strict=True)
            ):
                if new != old:
                    self._add_read(user, position)
        seen: set[tuple[_Version, _Need]] = set()
        while self._pending:
            if (premise := self._pending.pop()) not in seen:
                seen.add(premise)
                self._trace(*premise)
        for variable, duty in self._loose.duties():
            self.duties[variable].append(duty)

    def _add_writes(self, store: Operation) -> None:
        variable, word = store.operands
        here, arrivals = self._rewritten.points[store], dict[Block | None, tuple[Value, Point]]()
        if isinstance(word, Operation) and word.opcode is Opcode.PHI and word in self._rewritten.points:
            sources = self._original.flow.predecessors[here.block]
            is_first = self._stores[here.block, variable][0] is store and here.index == len(
                self._original.phis(here.block)
            )
            if (
                not is_first
                or self._rewritten.points[word].block is not here.block
                or {*sources} - {*word.targets}
            ):
                return self._fail(variable, f"the word's phi in %{here.block.name} is misplaced")
            arrivals = {s: (word.arriving_from(s), self._original.edge(s, here.block)) for s in sources}
        for source, (value, point) in (arrivals or {None: (word, here)}).items():
            code = self._writes[store, source] = self._code(
                variable, value, point, store if source is None else None
            )
            self.duties[variable].append(partial(self._check_write, store, code))

    def _add_read(self, user: Operation, position: int) -> None:
        old = self._original[user].operands[position]
        if old not in self._claims.fields:
            return self._fail(None, f"an operand of {self._original.describe(user)} was changed")
        variable = self._claims.fields[old].variable
        code = self._code(variable, user.operands[position], self._original.where_used(user, position), None)
        self.duties[variable].append(partial(self._check_read, user, position, code))

    def _code(self, variable: Value, result: Value, point: Point, store: Operation | None) -> _Code:
        rewritten, stops = self._rewritten, self._stored
        is_own = store is not None and result in stops and stops[result].source is store
        roots = (
            result.operands
            if is_own and isinstance(result, Operation) and not rewritten.variable_of(result)
            else [result]
        )
        inside, leaves = rewritten.cone(roots, stops)
        if roots != [result] and isinstance(result, Operation):
            inside.append(result)
        code = _Code(result, point, inside, {}, [])
        for leaf in leaves:
            if isinstance(leaf, Operation) and (loaded := rewritten.variable_of(leaf)):
                code.words[leaf] = self._version(loaded, *rewritten.position[leaf])
            elif leaf in stops:
                code.words[leaf] = stops[leaf]
            elif rewritten.is_at_hand(leaf, point) and (
                not isinstance(leaf, Operation) or leaf in self._loose.live
            ):
                code.originals.append(leaf)
            else:
                self._fail(variable, "new code uses a value that is not at hand")
        if any(
            rewritten.points[op].block is not point.block
            for op in (*inside, *code.words)
            if isinstance(op, Operation)
        ):
            self._fail(variable, "new code uses a word from another block")
        for relied in filter(None, map(self._claims.relies.get, (*inside, *code.words))):
            self._presume(code, relied)
        return code

    def _presume(self, code: _Code, value: Value) -> None:
        """Lets the code's proof assume that the value is in its field, and sets out to prove that."""
        if (home := self._claims.fields.get(value)) and self._rewritten.is_at_hand(value, code.point):
            need = _Need(home, value, self._loose.exact_bits(value))
            for version in (version for version in code.words.values() if version.variable is home.variable):
                code.premises[version, need] = None
                self._pending.append((version, need))

    def _version(self, variable: Value, block: Block, index: int) -> _Version:
        stores = self._stores.get((block, variable), [])
        before = bisect_left(stores, index, key=lambda store: self._rewritten.position[store][1])
        return _Version(variable, stores[before - 1] if before else block)

    def _trace(self, version: _Version, need: _Need) -> None:
        original, (variable, source) = self._original, version
        here = (
            Point(source, len(original.phis(source)))
            if isinstance(source, Block)
            else self._rewritten.points[source]
        )
        if isinstance(need.value, Operation) and not self._rewritten.is_at_hand(need.value, here):
            return self._fail(
                variable, f"{original.name_of(need.value)} is read, but was never put in its field"
            )
        if isinstance(source, Operation) and (code := self._writes.get((source, None))):
            return self._demand(code, need, is_put=self._claims.puts.get(source) is need.value)
        if here.block is original.flow.entry:
            return self._fail(
                variable, f"{original.name_of(need.value)} is read, but was never put in its field"
            )
        for before in original.flow.predecessors[here.block]:
            arriving = need
            if (
                isinstance(phi := need.value, Operation)
                and phi.opcode is Opcode.PHI
                and original.position[phi][0] is here.block
            ):
                arriving = need._replace(value=original[phi].arriving_from(before))
            if isinstance(arriving.value, Undefined):
                continue  # the original may be taken to have whatever the field holds
            if isinstance(source, Block):
                self._pending.append(
                    (self._version(variable, before, len(self._rewritten.blocks[before])), arriving)
                )
            elif code := self._writes.get((source, before)):
                self._demand(code, arriving, is_put=False)

    def _demand(self, code: _Code, need: _Need, is_put: bool) -> None:
        code.needs[need] = None
        home = self._claims.fields.get(need.value)
        if not is_put and home and home.variable is need.field.variable and home.offset == need.field.offset:
            self._presume(code, need.value)

    def _fail(self, variable: Value | None, reason: str) -> None:
        def fail(_: Attempt) -> None:
            raise refuted(reason)

        for each in [variable] if variable else self.duties:
            self.duties[each].insert(0, fail)

    def _check_read(self, user: Operation, position: int, code: _Code, attempt: Attempt) -> None:
        original = self._original
        old = original[user].operands[position]

        def goal(scene: Scene) -> str:
            expected = self._begin(scene).operand(user, position)
            read = scene.watch("what is read", self._evaluate(scene, code)(code.result))
            return refines(read, expected, self._loose.exact_bits(old))

        claim = f"{original.describe(user)} reads back what was put in the field of {original.name_of(old)}"
        attempt.show(claim, code.point, goal)

    def _check_write(self, store: Operation, code: _Code, attempt: Attempt) -> None:
        original, (source, _, target) = self._original, code.point
        phis = [phi for phi in (original.phis(target) if target else ()) if phi in self._claims.fields]
        phis = [phi for phi in phis if self._claims.fields[phi].variable is store.operands[0]]
        put = self._claims.puts.get(store)
        put = put if put and self._rewritten.is_at_hand(put, code.point) else None
        where = (
            f"on the way to %{target.name}"
            if target
            else f"after {original.name_of(put) if put else 'a store'}"
        )
        if self._rewritten.wavers(code.inside, code.result):
            raise refuted(f"{where}, an undefined value reaches the word without a freeze")

        def goal(scene: Scene) -> str:
            self._begin(scene).about_poison = True
            for phi in phis:
                scene.operand(phi, original[phi].targets.index(source))
            if put:
                scene.term(put)
            word = scene.watch("the new word", self._evaluate(scene, code)(code.result))
            return every(negation(word.poison), *(self._is_met(scene, word, need) for need in code.needs))

        attempt.show(f"{where}, the word is not poison and each field holds its value", code.point, goal)

    def _begin(self, scene: Scene) -> Scene:
        scene.settles_undefined = True
        return scene

    def _evaluate(self, scene: Scene, code: _Code) -> Callable[[Value], Term]:
        bits = self._claims.word_bits
        words = {
            version: Term(scene.script.vector(bits), FALSE, bits)
            for version in dict.fromkeys(code.words.values())
        }
        scene.watched |= {"the word": word for word in words.values()}
        known = {leaf: words[version] for leaf, version in code.words.items()}
        known |= {leaf: self._loose.blurred(scene, leaf, scene.term(leaf)) for leaf in code.originals}
        for version, need in code.premises:
            scene.script.assume(self._is_met(scene, words[version], need))
        return self._rewritten.evaluate(scene, code.inside, known)

    def _is_met(self, scene: Scene, word: Term, need: _Need) -> str:
        return holds(word, need.field, scene.bare(need.value), need.exact_bits)
