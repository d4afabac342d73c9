"""Control flow as glslang emits it: a test block and a continue block, and real breaks and returns."""

from functools import partial

from bench.campaign.kernels import tree
from bench.campaign.kernels.spirv.expressions import type_of
from bench.campaign.kernels.spirv.function import RESULT, Function, ways_out
from bench.campaign.kernels.spirv.module import Place, Value


class GlslangFunction(Function):
    def parameter_type(self, type: str) -> str:
        return self.module.pointer(type)

    def receive(self, variable: tree.Variable, parameter: Value) -> Value:
        return self.load(Place(parameter.id, type_of(variable)))

    def call(self, function: tree.Function, arguments: list[Value]) -> Value:
        places = [self.local("param", type_of(parameter)) for parameter in function.parameters]
        for place, argument in zip(places, arguments, strict=True):
            self.store(place, argument)
        return self.let("FunctionCall", RESULT, f"%{function.name}", *places)

    def constant_table(self, array: tree.Array, contents: Value) -> Place:
        place = self.local("indexable", contents.type)
        self.store(place, contents)
        return place

    def copy(self, target: Place, source: Place) -> None:
        self.store(target, self.load(source))

    def body(self, statements: list[tree.Statement]) -> None:
        # From the outermost: each one's name, and where a break and a continue go.
        self._loops: list[tuple[str, dict[type[tree.Exit], str]]] = []
        self.run(statements)

    def loop(self, loop: tree.Loop) -> None:
        header, latch, after = self.open_loop(loop)
        if loop.tests_at_top:
            (body,) = self.labels("body")
            self.lines.append(f"OpBranchConditional {self.value(loop.goes_on).id} {body} {after}")
            self.enter(body)
        self._loops.append((loop.name, {tree.Break: after, tree.Continue: latch}))
        self.run(loop.body)
        self._loops.pop()
        self.jump(latch)
        self.enter(latch)
        self.emit(loop.step)
        if loop.tests_at_top:
            self.jump(header)
        else:
            self.lines.append(f"OpBranchConditional {self.value(loop.goes_on).id} {header} {after}")
        self.enter(after)
        pending = [(type(way), way.loop) for way in ways_out(loop) if not isinstance(way, tree.Return)]
        for way, name in dict.fromkeys(pending):
            self.branch(self.is_heading(self.code(way, name)), partial(self._pass_on, way, name))

    def leave(self, statement: tree.Exit) -> None:
        if isinstance(statement, tree.Return):
            self.finish(self.value(statement.value))
            return
        if statement.loop != self._loops[-1][0]:
            self.store(self.heading, self.code(type(statement), statement.loop))
        self._go_towards(type(statement), statement.loop)

    def _pass_on(self, way: type[tree.Exit], name: str) -> None:
        if name == self._loops[-1][0]:
            self.store(self.heading, self.word(0))
        self._go_towards(way, name)

    def _go_towards(self, way: type[tree.Exit], name: str) -> None:
        innermost, targets = self._loops[-1]
        self.jump(targets[way if name == innermost else tree.Break])
