"""Propagates preconditions backward, to find which field must hold which value at each store.

A read requires its field to hold the value. That requirement is followed backward, through every store to the
word and along every edge, to where the value was put there. `packed_values` then proves each step.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from regfuse.proof.claims import FieldClaim, WordClaims
from regfuse.proof.original import Point
from regfuse.proof.packing.undemanded_bits import UndemandedBits
from regfuse.proof.rewritten import RewrittenFunction
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Block, Operation, Undefined, Value, produced_by


class FieldRequirement(NamedTuple):
    """That a field holds the `exact_bits` low bits of a value."""

    field: FieldClaim
    value: Value
    exact_bits: int


class WordVersion(NamedTuple):
    """A word's contents after a store, or on entering a block."""

    variable: Value
    source: Operation | Block


@dataclass(eq=False)
class NewCode:
    """New code that makes one value: an operand, a word to store, or a word for an edge."""

    variable: Value
    result: Value
    point: Point
    inside: list[Operation]
    words: dict[Value, WordVersion] = field(default_factory=dict)
    originals: list[Value] = field(default_factory=list)
    premises: dict[tuple[WordVersion, FieldRequirement], None] = field(
        default_factory=dict
    )  # what its proof may assume
    needs: dict[FieldRequirement, None] = field(default_factory=dict)  # what a word that it makes must meet

    @property
    def taken(self) -> list[Value]:
        """The original's values that it starts from, in fields or not."""
        return [*self.originals, *(need.value for _, need in self.premises)]


class Preconditions:
    """The new code of each read and each write, with what it may assume and what it must establish."""

    def __init__(self, rewritten: RewrittenFunction, claims: WordClaims, undemanded: UndemandedBits) -> None:
        self._rewritten, self._original = rewritten, rewritten.original
        self._claims, self._undemanded = claims, undemanded
        self.reads: dict[tuple[Operation, int], NewCode] = {}  # by user and position
        self.writes: dict[tuple[Operation, Block | None], NewCode] = {}  # by store, and for a phi, by edge
        self.flaws: list[tuple[Value | None, str]] = []  # each spoils one word, or all
        self._stores: defaultdict[tuple[Block, Value], list[Operation]] = defaultdict(list)
        self._stored: dict[Value, WordVersion] = {}
        self._pending: list[tuple[WordVersion, FieldRequirement]] = []

        stores = [operation for operation in rewritten.points if operation.opcode is Opcode.STORE]
        for store in stores:
            variable, word = store.operands
            self._stores[rewritten.position[store][0], variable].append(store)
            if word in rewritten.points and not rewritten.variable_of(word):
                self._stored.setdefault(word, WordVersion(variable, store))
        for store in stores:
            self._add_writes(store)
        for user in filter(undemanded.live.__contains__, self._original.position):
            self._add_reads(user)
        seen: set[tuple[WordVersion, FieldRequirement]] = set()
        while self._pending:
            if (premise := self._pending.pop()) not in seen:
                seen.add(premise)
                self._trace(*premise)

    def _add_writes(self, store: Operation) -> None:
        original, points, (variable, word) = self._original, self._rewritten.points, store.operands
        here, phi = points[store], produced_by(word, Opcode.PHI)
        if not phi or phi not in points:
            self.writes[store, None] = self._code(variable, word, here, store)
            return
        sources = original.flow.predecessors[here.block]
        is_first = self._stores[here.block, variable][0] is store and here == original.after_phis(here.block)
        if not is_first or points[phi].block is not here.block or {*sources} - {*phi.targets}:
            self.flaws.append((variable, f"the word's phi in %{here.block.name} is misplaced"))
            return
        for source in sources:
            edge = original.edge(source, here.block)
            self.writes[store, source] = self._code(variable, phi.incoming_value(source), edge)

    def _add_reads(self, user: Operation) -> None:
        for position, (new, old) in enumerate(zip(user.operands, self._original[user].operands, strict=True)):
            if new != old and (home := self._claims.fields.get(old)):
                point = self._original.where_used(user, position)
                self.reads[user, position] = self._code(home.variable, new, point)
            elif new != old:
                self.flaws.append((None, f"an operand of {self._original.describe(user)} was changed"))

    def _code(self, variable: Value, result: Value, point: Point, store: Operation | None = None) -> NewCode:
        rewritten = self._rewritten

        def is_other_word(value: Value) -> bool:
            return value in self._stored and self._stored[value].source is not store

        inside, leaves = rewritten.cone(result, is_other_word)
        code = NewCode(variable, result, point, inside)
        for leaf in leaves:
            if isinstance(leaf, Operation) and (loaded := rewritten.variable_of(leaf)):
                code.words[leaf] = self._version(loaded, *rewritten.position[leaf])
            elif is_other_word(leaf) and self._is_stored_by(leaf, point):
                code.words[leaf] = self._stored[leaf]
            elif rewritten.is_available(leaf, point) and self._undemanded.is_known(leaf):
                code.originals.append(leaf)
            else:
                self.flaws.append((variable, "new code uses a value that is not at hand"))
        made = [value for value in (*inside, *code.words) if isinstance(value, Operation)]
        if any(rewritten.points[operation].block is not point.block for operation in made):
            self.flaws.append((variable, "new code uses a word from another block"))
        # What a stored word relied on is its own store's business, unless that word is itself the field.
        for operation in inside or (made if store is None and point.target is None else ()):
            if relied := self._claims.relies.get(operation):
                self._add_premise(code, relied, rewritten.cone(operation, is_other_word)[1])
        return code

    def _is_stored_by(self, word: Value, point: Point) -> bool:
        """A later store's proof may rest on an assumption that has not been passed yet."""
        store = self._stored[word].source
        return isinstance(store, Operation) and self._original.has_passed(
            self._rewritten.points[store], point
        )

    def _add_premise(self, code: NewCode, value: Value, leaves: Iterable[Value]) -> None:
        """The code's proof may assume that the latest of these words holds the value, so that is needed."""
        home, position = self._claims.fields.get(value), self._rewritten.position
        versions = [code.words[leaf] for leaf in leaves if leaf in code.words]
        versions = [version for version in versions if home and version.variable is home.variable]
        if home and versions and self._rewritten.is_available(value, code.point):
            latest = max(
                versions, key=lambda v: position[v.source][1] if isinstance(v.source, Operation) else -1
            )
            premise = latest, FieldRequirement(home, value, self._undemanded.exact_bits(value))
            code.premises[premise] = None
            self._pending.append(premise)

    def _version(self, variable: Value, block: Block, index: int) -> WordVersion:
        stores = self._stores.get((block, variable), [])
        before = bisect_left(stores, index, key=lambda store: self._rewritten.position[store][1])
        return WordVersion(variable, stores[before - 1] if before else block)

    def _trace(self, version: WordVersion, need: FieldRequirement) -> None:
        original, (variable, source) = self._original, version
        is_block = isinstance(source, Block)
        here = original.after_phis(source) if isinstance(source, Block) else self._rewritten.points[source]
        is_not_yet_defined = isinstance(need.value, Operation) and not self._rewritten.is_available(
            need.value, here
        )
        if is_not_yet_defined or (is_block and here.block is original.flow.entry):
            self.flaws.append((variable, f"{original.name_of(need.value)} is read, but is not in its field"))
        elif isinstance(source, Operation) and (code := self.writes.get((source, None))):
            self._demand(code, need, is_put=self._claims.puts.get(source) is need.value)
        else:
            for before in original.flow.predecessors[here.block]:
                self._trace_edge(version, need, before, here.block)

    def _trace_edge(self, version: WordVersion, need: FieldRequirement, before: Block, block: Block) -> None:
        if (phi := produced_by(need.value, Opcode.PHI)) and self._original.position[phi][0] is block:
            need = need._replace(value=self._original[phi].incoming_value(before))
        if isinstance(need.value, Undefined):
            return  # the original may be taken to have whatever the field holds
        if isinstance(version.source, Block):
            last = self._version(version.variable, before, len(self._rewritten.blocks[before]))
            self._pending.append((last, need))
        elif code := self.writes.get((version.source, before)):
            self._demand(code, need, is_put=False)

    def _demand(self, code: NewCode, need: FieldRequirement, is_put: bool) -> None:
        code.needs[need] = None
        home = self._claims.fields.get(need.value)
        if not is_put and home and home[:2] == need.field[:2]:
            self._add_premise(code, need.value, code.words)
