"""Control flow as rust-gpu emits it: a loop is left only at its bottom, and a function only at its end.

A loop that tests at its top is a `for` over a range: a struct, an Option, and a switch on the Option's tag.
"""

from functools import partial

from bench.campaign.kernels import tree
from bench.campaign.kernels.spirv.expressions import type_of
from bench.campaign.kernels.spirv.function import RESULT, Arm, Function, ways_out
from bench.campaign.kernels.spirv.module import BOOL, UINT, Place, Value, integer


class RustFunction(Function):
    def parameter_type(self, type: str) -> str:
        return type

    def receive(self, variable: tree.Variable, parameter: Value) -> Value:
        return parameter

    def call(self, function: tree.Function, arguments: list[Value]) -> Value:
        values = map(self.cast, arguments, map(type_of, function.parameters))
        return self.let("FunctionCall", RESULT, f"%{function.name}", *values)

    def constant_table(self, array: tree.Array, contents: Value) -> Place:
        return self.module.variable(f"%{array.name}", contents.type, "Private", contents.id)

    def copy(self, target: Place, source: Place) -> None:
        self.lines.append(f"OpCopyMemory {target.id} {source.id}")

    def body(self, statements: list[tree.Statement]) -> None:
        self._result = self.local("result", RESULT)
        self.run(statements)
        self.finish(self.load(self._result))

    def run(self, statements: list[tree.Statement]) -> None:
        """What follows a statement that may leave is skipped by the threads that did."""
        for number, statement in enumerate(statements, 1):
            self.emit(statement)
            if ways_out(statement) and (rest := statements[number:]):
                self.branch(self.is_heading(self.word(0)), partial(self.run, rest))
                return

    def leave(self, statement: tree.Exit) -> None:
        if isinstance(statement, tree.Return):
            self.store(self._result, self.value(statement.value))
        self.store(self.heading, self.code(type(statement), getattr(statement, "loop", "")))

    def loop(self, loop: tree.Loop) -> None:
        goes_on = self.local("goes_on", BOOL)
        (self._for if loop.tests_at_top else self._repeat)(loop, goes_on)

    def _repeat(self, loop: tree.Loop, goes_on: Place) -> None:
        def step_and_test() -> None:
            self.emit(loop.step)
            self.store(goes_on, self.value(loop.goes_on))

        labels = self.open_loop(loop)
        self._trip(loop, goes_on, step_and_test)
        self._close_loop(goes_on, *labels)

    def _for(self, loop: tree.Loop, goes_on: Place) -> None:
        counter, limit = loop.goes_on.operands
        type = type_of(counter)
        range_ = self.local("range", self.module.struct(type, type))
        option = self.local("option", self.module.struct(UINT, type))
        ends = self.value(counter), self.cast(self.value(limit), type)
        self.store(range_, self.let("CompositeConstruct", range_.type, *ends))
        # What comes after the loop reads these copies, so that the way out may leave the rest undefined.
        carried = {place: self.local("last", place.type) for place in map(self.place, tree.assigned([loop]))}

        def keep() -> None:
            for place, copy in carried.items():
                self.store(copy, self.load(place))

        def forget(flag: Value) -> None:
            for place in carried:
                self.store(place, self.module.undefined(place.type))
            self.store(goes_on, flag)

        def if_some() -> None:
            self.store(self.place(counter), self.let("CompositeExtract", type, self.load(option), 1))
            self._trip(loop, goes_on, lambda: self.store(goes_on, self.module.constant(BOOL, 1)), keep)

        labels = self.open_loop(loop)
        self._next(loop, range_, option)
        keep()
        tag = self.cast(self.let("CompositeExtract", UINT, self.load(option), 0), integer(32, signed=True))
        cases = [((0,), lambda: forget(self.module.constant(BOOL, 0))), ((1,), if_some)]
        self.switch(tag, cases, lambda: forget(self.module.undefined(BOOL)))
        self._close_loop(goes_on, *labels)
        for place, copy in carried.items():
            self.store(place, self.load(copy))

    def _next(self, loop: tree.Loop, range_: Place, option: Place) -> None:
        counter, whole = loop.step.target, self.load(range_)
        start, end = (self.let("CompositeExtract", type_of(counter), whole, n) for n in (0, 1))
        self.store(self.place(counter), start)

        def advance() -> None:
            stepped = self.cast(self.value(loop.step.value), start.type)
            self.store(range_, self.let("CompositeInsert", range_.type, stepped, whole, 0))
            self.store(option, self.let("CompositeConstruct", option.type, self.word(1), start))

        def exhausted() -> None:
            unset = self.module.undefined(option.type)
            self.store(option, self.let("CompositeInsert", option.type, self.word(0), unset, 0))

        self.branch(self.binary(loop.goes_on.operator, counter.bits, start, end), advance, exhausted)

    def _trip(self, loop: tree.Loop, goes_on: Place, if_finished: Arm, if_left: Arm = lambda: None) -> None:
        def stop() -> None:
            if_left()
            self.store(goes_on, self.module.constant(BOOL, 0))

        def arrive(way: type[tree.Break | tree.Continue]) -> None:
            if way(loop.name) in ways:
                has_arrived = self.is_heading(self.code(way, loop.name))
                self.branch(has_arrived, lambda: self.store(self.heading, self.word(0)))

        ways = [way for statement in loop.body for way in ways_out(statement)]
        self.run(loop.body)
        arrive(tree.Continue)
        if ways:
            self.branch(self.is_heading(self.word(0)), if_finished, stop)
        else:
            if_finished()
        arrive(tree.Break)

    def _close_loop(self, goes_on: Place, header: str, latch: str, after: str) -> None:
        self.jump(latch)
        self.enter(latch)
        self.lines.append(f"OpBranchConditional {self.load(goes_on).id} {header} {after}")
        self.enter(after)
