"""Random functions on six-bit integers, so narrow that counters wrap, overflow and meet all the time.

They are nests of counted loops and branches, plus stray jumps that make extra exits, extra latches,
unreachable blocks and irreducible cycles. Variables are left in memory, for `promote` to remove.
"""

import random

from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import BINARY, Opcode, Predicate, Scaling, Trait
from regfuse.ssa.transforms.mem2reg import Variable, promote
from regfuse.ssa.types import FLAG, VOID, Type, TypeKind, integer
from regfuse.ssa.values import Argument, Block, Constant, Operation
from tests.analysis.concrete import NSW, NUW

BITS = 6
WORD, NARROW, POINTER = integer(BITS), integer(4), Type(TypeKind.POINTER, 64)
CELLS = 2
_CLAIMS = dict.fromkeys([Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.SHL, Opcode.TRUNC], (NUW, NSW, NUW | NSW))
_CLAIMS |= {Opcode.OR: (Trait.DISJOINT,), Opcode.COMPARE: (Trait.SAME_SIGN,), Opcode.LSHR: (Trait.EXACT,)}


class Program:
    """The arguments are two that all threads share, and the thread's own number."""

    def __init__(self, seed):
        self._rng = random.Random(seed)
        traits = {"a": Trait.NONE, "b": Trait.NONE, "thread": Trait.DIVERGENT}
        arguments = [Argument(WORD, name, trait | Trait.WELL_DEFINED) for name, trait in traits.items()]
        self.function = Function(f"seed_{seed}", arguments, [Block("entry")])
        self._block, self._strays = self.function.blocks[0], []
        # A jump into a loop would skip values that it needs, so each block notes the loops around it.
        self._open_loops, self._loops_around = [], {}
        self._variables = [Variable(f"v{number}") for number in range(3)]
        self.initial = {variable: self._constant() for variable in self._variables}
        self._array = self._emit(
            Opcode.LOCAL, POINTER, detail=CELLS, traits=traits["thread"] | Trait.WELL_DEFINED
        )
        if self._rng.random() < 0.7:
            self._clear_array()
        if seed % 6 == 0:  # a tangle of jumps
            for _ in range(4):
                self._rng.choice([self._accumulate, self._assign, self._update_cell])(0, self._variables)
                self._stray(0, self._variables)
        if seed % 6 < 3:
            self._statements(3, self._variables)
        else:  # a lone loop, whose runs are short and often come near its bound
            self._loop(0, [])
        self._emit(Opcode.EXIT, VOID, *map(self._load, self._variables))
        for branch, loops in self._strays:
            allowed = [block for block, around in self._loops_around.items() if around <= loops]
            branch.targets[0] = self._rng.choice(allowed)

    def promoted(self):
        promote(self.function, self.initial)
        return self.function

    def _statements(self, depth, readable):
        simple = [self._assign, self._accumulate, self._accumulate, self._saturate, self._update_cell]
        nested = [self._loop, self._loop, self._loop, self._loop, self._branch, self._switch, self._stray]
        for _ in range(self._rng.randint(1, 2)):
            self._rng.choice(nested if self._rng.random() < depth / 3.5 else simple)(depth - 1, readable)

    def _assign(self, _, readable):
        value = self._apply(self._rng.choice(sorted(BINARY)), self._value(readable), self._value(readable))
        self._store(self._rng.choice(self._variables), value)

    def _accumulate(self, _, readable):
        variable = self._rng.choice(self._variables)
        self._store(variable, self._bumped(self._load(variable), readable))

    def _saturate(self, _, readable):
        variable = self._rng.choice(self._variables)
        old = self._load(variable)
        flag = self._condition(old, self._value(readable), readable)
        if self._rng.random() < 0.5:
            step = self._emit(self._rng.choice([Opcode.ZEXT, Opcode.SEXT]), WORD, flag)
            self._store(variable, self._apply(Opcode.ADD, old, step))
        else:
            arms = [self._bumped(old, readable), self._rng.choice([old, self._constant()])]
            self._store(variable, self._emit(Opcode.SELECT, WORD, flag, *self._rng.sample(arms, 2)))

    def _update_cell(self, _, readable):
        if self._rng.random() < 0.2:
            self._clear_array()
        value = self._bumped(self._load(self._cell(readable)), readable)
        self._store(self._cell(readable), value)
        if self._rng.random() < 0.3:
            self._store(self._rng.choice(self._variables), value)

    def _branch(self, depth, readable):
        flag = self._condition(self._value(readable), self._value(readable), readable)
        self._arms(Operation(Opcode.BRANCH, VOID, [flag]), 2, depth, readable)

    def _switch(self, depth, readable):
        cases = tuple(number % 2**BITS for number in self._rng.sample(range(-2, 5), 3))
        self._arms(Operation(Opcode.SWITCH, VOID, [self._value(readable)], detail=cases), 4, depth, readable)

    def _arms(self, branch, count, depth, readable):
        first, second, after = Block(), Block(), Block()
        branch.targets = self._rng.choices([first, second, after], k=count)
        self._block.operations.append(branch)
        for arm in first, second:
            self._start(arm)
            self._statements(depth, readable)
            self._jump(after)
        self._start(after)

    def _stray(self, _, readable):
        after = Block()
        self._fork(self._condition(self._value(readable), self._value(readable), readable), after, after)
        self._strays.append((self._block.terminator, set(self._open_loops)))
        self._start(after)

    def _loop(self, depth, readable):
        rng, counter, header, after = self._rng, Variable("i"), Block(), Block()
        self.initial[counter] = self._constant()
        start, bound = self._value(readable), self._value(readable)
        if rng.random() < 0.25:
            bound = self._apply(Opcode.ADD, start, bound)
        self._store(counter, start)
        if rng.random() < 0.5:
            self._fork(self._condition(start, bound, readable), header, after)
        else:
            self._jump(header)
        self._open_loops.append(header)
        self._start(header)
        old, tests_first, is_cut = self._load(counter), rng.random() < 0.25, rng.random() < 0.1
        if is_cut:
            bound = self._constant(NARROW)

        def test(value, staying):
            value = self._apply(Opcode.TRUNC, value, type=NARROW) if is_cut else value
            self._fork(self._condition(value, bound, readable), staying, after)

        if tests_first:
            test(old, body := Block())
            self._start(body)
        self._statements(depth, [*readable, counter])
        for _ in range(rng.choice([0, 0, 0, 0, 1, 2])):
            self._stray(depth, [*readable, counter])
            self._accumulate(depth, readable)
        new = self._stepped(old, readable)
        self._store(counter, new)
        self._jump(header) if tests_first else test(rng.choice([old, new, new]), header)
        self._open_loops.pop()
        self._start(after)

    def _stepped(self, old, readable):
        rng = self._rng
        if (kind := rng.random()) < 0.7:
            return self._apply(
                Opcode.ADD, old, Constant(WORD, rng.choice([1, 1, 1, -1, -1, 2, -2, 3, 4, -5, 32]))
            )
        if kind < 0.78:
            return self._bumped(old, readable)
        if kind < 0.82:
            return self._apply(Opcode.AND, self._apply(Opcode.ADD, old, Constant(WORD, -1)), old)
        opcode = rng.choice([Opcode.SHL, Opcode.LSHR, Opcode.ASHR, Opcode.MUL, Opcode.UDIV, Opcode.SDIV])
        return self._apply(opcode, old, Constant(WORD, rng.randint(1, 3)))

    def _bumped(self, old, readable):
        step = self._rng.choice(
            [Constant(WORD, 1), self._apply(Opcode.AND, self._value(readable), Constant(WORD, 1))]
        )
        return self._apply(self._rng.choice([Opcode.ADD, Opcode.ADD, Opcode.SUB, Opcode.OR]), old, step)

    def _condition(self, left, right, readable):
        rng = self._rng
        predicate = rng.choice([*Predicate, Predicate.NE, Predicate.NE, Predicate.ULT, Predicate.SLT])
        operands = (left, right) if rng.random() < 0.8 else (right, left)
        flag = self._apply(Opcode.COMPARE, *operands, type=FLAG, detail=predicate)
        if rng.random() < 0.8:
            return flag
        other = self._condition(self._value(readable), self._value(readable), readable)
        if rng.random() < 0.5:
            return self._emit(Opcode.SELECT, FLAG, flag, *rng.sample([other, self._constant(FLAG)], 2))
        opcode = rng.choice([Opcode.AND, Opcode.OR, Opcode.XOR, Opcode.FREEZE])
        second = {Opcode.XOR: [Constant(FLAG, 1)], Opcode.FREEZE: []}.get(opcode, [other])
        return self._emit(opcode, FLAG, flag, *second)

    def _value(self, readable):
        rng = self._rng
        if rng.random() < 0.3:
            return self._constant()
        source = rng.choice([*readable, *self.function.arguments])
        value = source if isinstance(source, Argument) else self._load(source)
        while (kind := rng.random()) < 0.5:
            if kind < 0.25:
                value = self._apply(Opcode.AND, value, Constant(WORD, rng.choice([3, 4, 6, 7, 12, 15])))
            elif kind < 0.33:
                narrow = self._apply(Opcode.TRUNC, value, type=NARROW)
                value = self._emit(rng.choice([Opcode.ZEXT, Opcode.SEXT]), WORD, narrow)
            elif kind < 0.36:
                value = self._emit(Opcode.FREEZE, WORD, value)
            else:
                value = self._apply(
                    rng.choice([Opcode.ADD, Opcode.UMIN, Opcode.SMIN]), value, self._constant()
                )
        return value

    def _constant(self, type=WORD):
        return Constant(
            type, self._rng.choice([0, 0, 1, 2, 3, 4, 7, -1, -3, 31, 32, self._rng.randrange(64)])
        )

    def _cell(self, readable):
        index = self._emit(Opcode.AND, WORD, self._value(readable), Constant(WORD, CELLS - 1))
        return self._emit(Opcode.OFFSET, POINTER, self._array, index, detail=Scaling(0, (1,)))

    def _clear_array(self):
        self._emit(Opcode.FILL, VOID, self._array, Constant(integer(8), 0), Constant(WORD, CELLS))

    def _apply(self, opcode, *operands, type=WORD, detail=None):
        chance = 0.1 if opcode is Opcode.COMPARE else 0.35
        has_claims = opcode in _CLAIMS and self._rng.random() < chance
        claims = self._rng.choice(_CLAIMS[opcode]) if has_claims else Trait.NONE
        return self._emit(opcode, type, *operands, detail=detail, traits=claims)

    def _emit(self, opcode, type, *operands, **fields):
        self._block.operations.append(Operation(opcode, type, list(operands), **fields))
        return self._block.terminator

    def _load(self, address):
        return self._emit(Opcode.LOAD, WORD, address)

    def _store(self, address, value):
        self._emit(Opcode.STORE, VOID, address, value)

    def _jump(self, target):
        self._emit(Opcode.JUMP, VOID, targets=[target])

    def _fork(self, flag, first, second):
        self._emit(Opcode.BRANCH, VOID, flag, targets=[first, second][:: self._rng.choice([1, 1, -1])])

    def _start(self, block):
        block.name, self._block = f"b{len(self.function.blocks)}", block
        self.function.blocks.append(block)
        self._loops_around[block] = set(self._open_loops)


def inputs(seed, count):
    rng = random.Random(seed)
    return [[rng.choice([rng.randrange(2**BITS), rng.randrange(8)]) for _ in range(3)] for _ in range(count)]
