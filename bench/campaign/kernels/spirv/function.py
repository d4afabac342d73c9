"""Prints a function's statements, but for those that leave or repeat: compilers differ on these.

A structured branch leaves one loop at most, so a variable says where a thread is heading.
"""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from math import prod

from bench.campaign.kernels import tree
from bench.campaign.kernels.expressions import THREAD
from bench.campaign.kernels.spirv.expressions import Expressions, type_of
from bench.campaign.kernels.spirv.module import UINT, Module, Place, Value, integer

RESULT = integer(64)
_WORKGROUP, _ACQUIRE_RELEASE_SHARED = 2, 0x108
_TAG = 0x52460000

Arm = Callable[[], None]  # prints a branch's statements


class Function(Expressions):
    def __init__(self, module: Module, function: tree.Function, is_kernel: bool = False) -> None:
        super().__init__(module)
        self.is_kernel, self._codes = is_kernel, dict[object, int]()
        self.heading = self.local("heading", UINT)  # 0, or the code of the statement that is being obeyed
        types = [self.parameter_type(type_of(parameter)) for parameter in function.parameters]
        parameters = [Value(module.new_id("p"), type) for type in types]
        self.store(self.heading, self.word(0))
        self.inputs[THREAD.name] = thread = self.let("Load", UINT, "%thread")
        self.inputs["seed"] = self.load(self.buffer_word("%seeds", thread))
        self.inputs["count"] = self.load(self.buffer_word("%counts", self.workgroup()))
        for variable, parameter in zip(function.parameters, parameters, strict=True):
            self.store(self.place(variable), self.receive(variable, parameter))
        self.body(function.body)
        returned = "%void" if is_kernel else RESULT
        signature = module.declare(f"OpTypeFunction {returned} {' '.join(types)}")
        module.names.append((f"%{function.name}", function.name))
        head = [f"%{function.name} = OpFunction {returned} None {signature}"]
        head += [f"{parameter.id} = OpFunctionParameter {parameter.type}" for parameter in parameters]
        head.append(f"{module.new_id('entry')} = OpLabel")
        module.functions[function] = "\n".join([*head, *self.variables, *self.lines, "OpFunctionEnd"])

    @abstractmethod
    def parameter_type(self, type: str) -> str: ...

    @abstractmethod
    def receive(self, variable: tree.Variable, parameter: Value) -> Value: ...

    @abstractmethod
    def body(self, statements: list[tree.Statement]) -> None: ...

    @abstractmethod
    def loop(self, loop: tree.Loop) -> None: ...

    @abstractmethod
    def leave(self, statement: tree.Exit) -> None: ...

    @abstractmethod
    def copy(self, target: Place, source: Place) -> None: ...

    def define(self, function: tree.Function) -> None:
        type(self)(self.module, function)

    def code(self, way: type[tree.Exit], loop: str = "") -> Value:
        return self.word(self._codes.setdefault((way, loop), len(self._codes) + 1))

    def is_heading(self, code: Value) -> Value:
        return self.binary("eq", 32, self.load(self.heading), code)

    def labels(self, *stems: str) -> list[str]:
        return [self.module.new_id(stem) for stem in stems]

    def enter(self, label: str) -> None:
        self.lines.append(f"{label} = OpLabel")

    def jump(self, label: str) -> None:
        """Does nothing in a block that has ended."""
        if not self.lines[-1].startswith(("OpBranch", "OpReturn")):
            self.lines.append(f"OpBranch {label}")

    def open_loop(self, loop: tree.Loop) -> tuple[str, str, str]:
        """Starts the header's successor, and returns the labels of the header, continue and merge blocks."""
        header, first, latch, after = self.labels("header", "first", "latch", "after")
        self.module.names.append((header, loop.name))
        self.jump(header)
        self.enter(header)
        self.lines.append(f"OpLoopMerge {after} {latch} {'DontUnroll' if loop.is_rolled else 'None'}")
        self.jump(first)
        self.enter(first)
        return header, latch, after

    def branch(self, flag: Value, then: Arm, otherwise: Arm | None = None) -> None:
        first, second, after = self.labels("then", "else", "join")
        self.lines.append(f"OpSelectionMerge {after} None")
        self.lines.append(f"OpBranchConditional {flag.id} {first} {second if otherwise else after}")
        self._arms({first: then, second: otherwise}, after)

    def switch(
        self, selector: Value, cases: Sequence[tuple[Sequence[int], Arm]], default: Arm | None
    ) -> None:
        arms, table = {}, []
        for values, arm in cases:
            arms[label := self.module.new_id("case")] = arm
            table += [f"{value} {label}" for value in values]
        other, after = self.labels("default", "join")
        self.lines.append(f"OpSelectionMerge {after} None")
        self.lines.append(f"OpSwitch {selector.id} {other if default else after} {' '.join(table)}")
        self._arms({**arms, other: default}, after)

    def _arms(self, arms: Mapping[str, Arm | None], after: str) -> None:
        for label, arm in arms.items():
            if arm:
                self.enter(label)
                arm()
                self.jump(after)
        self.enter(after)

    def finish(self, result: Value) -> None:
        if not self.is_kernel:
            self.lines.append(f"OpReturnValue {self.cast(result, RESULT).id}")
            return
        first = self.binary("mul", 32, self.workgroup(), self.word(tree.THREADS))
        slot = self.binary("shl", 32, self.binary("add", 32, first, self.inputs[THREAD.name]), self.word(1))
        for half in (0, 1):
            shifted = self.binary("lshr", 64, result, self.module.constant(RESULT, 32 * half))
            word = self.buffer_word("%out", self.binary("add", 32, slot, self.word(half)))
            self.store(word, self.let("UConvert", UINT, shifted))
        self.lines.append("OpReturn")

    def run(self, statements: list[tree.Statement]) -> None:
        for statement in statements:
            self.emit(statement)

    def emit(self, statement: tree.Statement) -> None:
        def arm(body: list[tree.Statement]) -> Arm:
            return lambda: self.run(body)

        match statement:
            case tree.Assign(target, value):
                self.assign(target, value)
            case tree.Increment(cell, operator, value, claims):
                place, amount = self.place(cell), self.value(value)
                self.store(place, self.binary(operator, cell.bits, self.load(place), amount, claims))
            case tree.Fill(array, indices, byte):
                filling = byte.span[0] if isinstance(byte, tree.Literal) else self.value(byte)
                cells = [filling] * prod(array.shape[len(indices) :]) * len(array.fields)
                self.store(self.part(array, indices), self.composite(array, len(indices), cells))
            case tree.Copy(target, (), source, ()) if source.home == "constant":
                self.store(self.part(target, ()), self.composite(source, 0, source.contents))
            case tree.Copy(target, to, source, origin):
                self.copy(self.part(target, to), self.part(source, origin))
            case tree.Tag(value, bits, group) if value.bits == 32:  # as regfuse.glsl does it
                tagged, mark = self.value(value), _TAG | ord(group) << 8 | bits
                field = self.module.constant(tagged.type, mark), tagged, self.word(0), self.word(32)
                self.store(self.place(value), self.let("BitFieldInsert", tagged.type, *field))
            case tree.Barrier():
                operands = map(self.word, (_WORKGROUP, _WORKGROUP, _ACQUIRE_RELEASE_SHARED))
                self.lines.append(f"OpControlBarrier {' '.join(operand.id for operand in operands)}")
            case tree.If(flag, then, otherwise):
                self.branch(self.value(flag), arm(then), arm(otherwise) if otherwise else None)
            case tree.Switch(selector, cases, default):
                signed = self.cast(self.value(selector), integer(selector.bits, signed=True))
                arms = [(values, arm(body)) for values, body in cases]
                self.switch(signed, arms, arm(default) if default else None)
            case tree.Loop():
                self.loop(statement)
            case tree.Break() | tree.Continue() | tree.Return():
                self.leave(statement)
            case _:
                assert isinstance(statement, tree.Declare | tree.Tag | tree.Assume)  # none has a form here


def ways_out(statement: tree.Statement) -> list[tree.Exit]:
    """The statements inside one that pass control to outside of it."""
    inside = list(tree.nested([statement]))
    own = {each.name for each in inside if isinstance(each, tree.Loop)}
    return [
        each
        for each in inside
        if isinstance(each, tree.Return)
        or (isinstance(each, tree.Break | tree.Continue) and each.loop not in own)
    ]
