"""Emits the code for packed words: an insertion after each definition, an extraction before each use.

    x = ... ; use x    =>    w = w & ~mask | encode(x) << offset ; use decode(w >> offset)

An increment becomes an addition to the word. A value is frozen and masked on its way in, so poison in one
field never reaches another. Words are pinned where the back end would otherwise undo the packing.

A phi's field is set on each edge, in a value that only that edge passes on, so no edge is split and
the other edges never see the change. The old phis stay until nothing needs them, which lets a CHECK
go on seeing the value as it was before masking.
"""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

from regfuse.analysis.manager import Analyses
from regfuse.analysis.ranges.domain import Range
from regfuse.passes.encoding import addend_position, blend
from regfuse.passes.pack.allocation import Word
from regfuse.passes.pack.webs import NEAR, Web
from regfuse.proof.claims import FieldClaim, WordClaims
from regfuse.ssa.builder import Builder
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import PURE, Opcode, Trait
from regfuse.ssa.transforms.constant_folding import remove_trivial_phis
from regfuse.ssa.transforms.dead_code import remove_dead_values
from regfuse.ssa.transforms.mem2reg import Variable, promote
from regfuse.ssa.types import all_ones, integer
from regfuse.ssa.values import Block, Constant, Operation, Undefined, Value, produced_by


class _Recent(NamedTuple):
    value: Value
    point: int


class WordRewriter:
    """Rewrites a function in two steps, `emit` and `finish`. Between them the checker can prove `claims`."""

    def __init__(self, analyses: Analyses, machine: Machine, words: list[Word]) -> None:
        self._analyses = analyses
        self._liveness = analyses.liveness
        self._pins = machine.optimizer_undoes_packing
        self._zero = Constant(integer(machine.register_bits), 0)
        self.variables = {word: Variable("packed") for word in words}
        self._word_values: list[Value] = []  # phis aside
        self._loads: set[Value] = set()
        self._word_of = {web: word for word in words for web in word.offsets}
        self._web_of = {value: web for web in self._word_of for value in web.readable}
        self._original = {operation: operation.operands.copy() for operation in self._liveness.real}
        self._phis = {block: block.phis for block in analyses.flow.order}
        self._well_defined = analyses.ranges.is_well_defined
        self._well_defined(self._zero)  # the analysis must see the function before it changes
        shortened = [member for web in self._word_of if web.drops_bits for member in web.members]
        self._seeing_dropped_bits = self._users_of_dropped_bits(shortened)
        fields = {value: self._field(value, web) for value, web in self._web_of.items()}
        self.claims = WordClaims(self._zero.type.bits, fields, analyses.demanded, shortened)

        self._member_of = {member: web for web in self._word_of for member in web.members}
        self._points = cache(self._liveness.points)
        self._word_phis = {
            block: {
                self._word_of[self._web_of[phi]]: Operation(Opcode.PHI, self._zero.type, name="packed")
                for phi in phis
                if phi in self._web_of
            }
            for block, phis in self._phis.items()
        }
        # The state of the block being rewritten.
        self._builder = Builder([])
        self._start = 0
        self._overwritten: defaultdict[Word, int] = defaultdict(int)  # bits, since the block began
        self._stored: defaultdict[Word, dict[Web, Value]] = defaultdict(dict)  # and not overwritten since
        self._recent: dict[Value | Word, _Recent] = {}

    def emit(self) -> None:
        """Emit the insertions and extractions. The words are still variables, and no operation is removed."""
        for block in self._analyses.flow.order:
            self._rewrite_block(block)
        for operation in self._seeing_dropped_bits:
            operation.traits &= ~Trait.CLAIMS

    def finish(self) -> None:
        """Promote the words to SSA values, and remove what packing left dead."""
        function = self._analyses.function
        # A load that nothing came to need would give its word phis all the way back to the entry.
        unused = self._loads.difference(value for op in function.operations() for value in op.operands)
        function.erase([load for load in unused if isinstance(load, Operation)])
        promote(function, dict.fromkeys(self.variables.values(), self._zero))
        phis = (phi for block in function.blocks for phi in block.phis)
        for word in (*phis, *self._word_values):
            if isinstance(word, Operation) and word not in self._analyses.flow.position:  # so it is new
                word.traits |= Trait.PACKED
        remove_dead_values(function)
        remove_trivial_phis(function)

    def _field(self, value: Value, web: Web) -> FieldClaim:
        word, encoding = self._word_of[web], web.choices.get(value) or web.encoding
        place = self.variables[word], word.offsets[web]
        return FieldClaim(*place, encoding.bits, encoding.base, encoding.scale, always_fits=bool(web.choices))

    def _rewrite_block(self, block: Block) -> None:
        liveness, phis = self._liveness, self._phis[block]
        body, block.operations = block.operations[len(phis) :], [*phis, *self._word_phis[block].values()]
        builder = self._builder = Builder(block.operations, body[0].location)
        self._start, self._recent = liveness.start[block], {}
        self._overwritten.clear()
        self._stored.clear()
        for word, phi in self._word_phis[block].items():
            builder.store(self.variables[word], phi)
        if block is self._analyses.flow.entry:
            for argument in filter(self._web_of.__contains__, self._analyses.function.arguments):
                self._define(argument, 0)

        for operation in body:
            point = liveness.point[operation]
            if operation in liveness.real:
                builder.location = operation.location or builder.location
                operation.operands = [self._read(operand, point) for operand in operation.operands]
            if operation is body[-1]:
                for successor in dict.fromkeys(operation.targets):
                    self._cross_edge(block, successor, point)
            block.operations.append(operation)
            if operation in self._web_of:
                self._define(operation, point + 1)

    def _read(self, value: Value, point: int) -> Value:
        """The value as a use should see it: extracted from its word, if it is packed."""
        if not (web := self._web_of.get(value)):
            return value
        if not self._is_recent(value, point):
            word, builder = self._word_of[web], self._builder
            if not self._is_recent(word, point):
                # Each pin hides that this extraction equals the last, which would be kept in a register.
                self._recent[word] = _Recent(self._pinned(self._load(word)), point)
            shifted = builder.lshr(self._recent[word].value, word.offsets[web])
            encoding = web.choices.get(value) or web.encoding
            self._recent[value] = _Recent(encoding.decode(builder, shifted, value.type), point)
            self.claims.relies[self._recent[value].value] = value
        return self._recent[value].value

    def _define(self, value: Value, point: int) -> None:
        """Insert a value that has just been computed into its word."""
        web = self._web_of[value]
        word = self._word_of[web]
        is_shared = word.is_needed(point, besides=[web])
        updated = self._added_in_place(self._load(word), web, value, self._analyses.ranges.of(value))
        lost = word.masks[web] if updated or is_shared else -1
        stored = self._pinned(
            updated or self._inserted(self._load(word) if is_shared else self._zero, web, value, value)
        )
        self._builder.store(self.variables[word], stored)
        self.claims.puts[self._builder.operations[-1]] = value
        kept = {other: held for other, held in self._stored[word].items() if not word.masks[other] & lost}
        self._stored[word] = {**kept, web: value}
        self._overwritten[word] |= lost
        self._recent[word], self._recent[value] = _Recent(stored, point), _Recent(value, point)

    def _cross_edge(self, source: Block, target: Block, point: int) -> None:
        """Give the target's phis their operands for one edge."""
        arriving: defaultdict[Word, dict[Web, Operation]] = defaultdict(dict)
        for phi in filter(self._liveness.real.__contains__, self._phis[target]):
            if not (web := self._web_of.get(phi)):
                position = phi.incoming_index(source)
                phi.operands[position] = self._read(phi.operands[position], point)
        for phi in self._phis[target]:
            web = self._member_of.get(phi)
            if web and self._member_of.get(phi.incoming_value(source)) is not web:
                arriving[self._word_of[web]][web] = phi

        for word, word_phi in self._word_phis[target].items():
            start, changing = self._liveness.start[target], arriving[word]
            before = value = self._load(word)
            is_needed = word.is_needed(start, besides=changing)
            insertions = []
            for web, phi in changing.items():
                position = phi.incoming_index(source)
                incoming, values = phi.operands[position], self._analyses.ranges.at(phi, position)
                if updated := self._added_in_place(value, web, incoming, values):
                    value, is_needed = updated, True
                elif not isinstance(incoming, Undefined):
                    insertions.append((web, incoming))
            value = value if is_needed else self._zero
            for web, incoming in insertions:
                value = self._inserted(value, web, incoming, self._read(incoming, point))
            word_phi.operands.append(value if value is before else self._pinned(value))
            word_phi.targets.append(source)

    def _inserted(self, old: Value, web: Web, original: Value, value: Value) -> Value:
        word, builder = self._word_of[web], self._builder
        field = web.encoding.encode(builder, value, old.type, self._well_defined(original))
        return blend(builder, old, builder.shl(field, word.offsets[web]), Constant(old.type, word.masks[web]))

    def _added_in_place(self, old: Value, web: Web, value: Value, values: Range) -> Value | None:
        """The word after a store of `value`, if that is the field's own contents plus something."""
        word, encoding = self._word_of[web], web.encoding
        builder, demanded = self._builder, self._analyses.demanded
        total, width = value, encoding.bits + encoding.shift
        if masking := produced_by(value, Opcode.AND):
            total, mask = self._original[masking]
            if not isinstance(mask, Constant) or ~mask.value & all_ones(width):
                return None
        if web.choices or not isinstance(total, Operation):
            return None
        held = next((term for term in self._original[total] if self._holds(web, term)), None)
        if held is None or (position := addend_position(total, self._original[total], held)) is None:
            return None
        addend, subtracts = self._original[total][position], total.opcode is Opcode.SUB
        read = total.operands[position]  # the addend, extracted if it is packed too
        step = encoding.step(builder, read, subtracts, old.type, self._well_defined(addend))
        if step is None:
            return None
        bumped = builder.add(old, builder.shl(step, word.offsets[web]))
        self.claims.relies[bumped] = held
        stays_in_field = (
            total is value
            and width < value.type.bits
            and self._well_defined(value)
            and encoding.covers(values)
            and not web.drops_bits
            and all(isinstance(term, Constant) or demanded[term] == term.type.bits for term in (held, addend))
        )
        return bumped if stays_in_field else blend(builder, old, bumped, Constant(old.type, word.masks[web]))

    def _holds(self, web: Web, value: Value) -> bool:
        """Whether the value is in the web's field just now."""
        word = self._word_of[web]
        if self._overwritten[word] & word.masks[web]:
            return self._stored[word].get(web) is value
        return self._member_of.get(value) is web and self._start in self._points(value)

    def _users_of_dropped_bits(self, shortened: list[Value]) -> set[Operation]:
        """Operations that may now see other high bits than before, which could make their claims false."""
        pending = shortened.copy()
        found: set[Operation] = set()
        while pending:
            for user in (use.user for use in self._liveness.uses[pending.pop()]):
                if user not in found and user.opcode in PURE:
                    found.add(user)
                    if self._analyses.demanded[user] < user.type.bits:
                        pending.append(user)
        return found

    def _is_recent(self, key: Value | Word, point: int) -> bool:
        return key in self._recent and point - self._recent[key].point <= NEAR

    def _load(self, word: Word) -> Value:
        self._loads.add(load := self._builder.load(self.variables[word], self._zero.type))
        return load

    def _pinned(self, word: Value) -> Value:
        pinned = self._builder.pin(word) if self._pins and not isinstance(word, Constant) else word
        self._word_values.append(pinned)
        return pinned
