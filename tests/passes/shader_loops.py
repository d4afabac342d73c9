"""Writes structured loops as front ends do, and checks a rewrite for results and for convergence."""

import itertools
from collections import defaultdict
from contextlib import contextmanager

from regfuse.formats.spirv.program import SpirvProgram
from regfuse.formats.spirv.tools.validator import validate
from tests.formats.spirv.interpreter import Interpreter
from tests.formats.spirv.modules import shader

COMPARISONS = {"<": "ULessThan", "<=": "ULessThanEqual", "s<": "SLessThan", "==": "IEqual", "!=": "INotEqual"}
ARITHMETIC = {"+": "IAdd", "-": "ISub", "*": "IMul", "&": "BitwiseAnd", "^": "BitwiseXor", "%": "UMod"}
INPUTS = list(itertools.product((0, 1, 2, 3, 6), (0, 1, 5)))


class Code:
    """An expression is a number, an id, a variable, or (left, operator, right). `sum` is the output."""

    def __init__(self):
        self.lines, self.variables, self.loops, self.count = [], {}, [], 0
        self.set(sum=1)

    def fresh(self):
        self.count += 1
        return f"%n{self.count}"

    def emit(self, *lines):
        self.lines += lines

    def compute(self, text):
        self.emit(f"{(result := self.fresh())} = {text}")
        return result

    def value(self, expression):
        if isinstance(expression, int):
            return f"%u{expression % 2**32}"
        if isinstance(expression, str):
            return expression if expression[0] == "%" else self.compute(f"OpLoad %uint %v_{expression}")
        left, operator, right = expression
        name = (
            f"{COMPARISONS[operator]} %bool" if operator in COMPARISONS else f"{ARITHMETIC[operator]} %uint"
        )
        return self.compute(f"Op{name} {self.value(left)} {self.value(right)}")

    def select(self, *three):
        return self.compute("OpSelect %uint " + " ".join(map(self.value, three)))

    def set(self, **values):
        for name, expression in values.items():
            self.variables[name] = f"%v_{name} = OpVariable %local_uint Function"
            self.emit(f"OpStore %v_{name} {self.value(expression)}")

    def add(self, expression):
        self.set(sum=(("sum", "*", 31), "+", expression))

    def vote(self):
        """A subgroup operation, for which it matters who else is there."""
        self.add(self.compute("OpGroupNonUniformIAdd %uint %u3 Reduce %u1"))

    def go(self, target, then=None):
        self.emit(f"OpBranch {target}", f"{then or self.fresh()} = OpLabel")

    def leave(self):
        self.go(self.loops[-1][0])

    def skip(self):
        self.go(self.loops[-1][1])

    def finish(self):
        self.store_sum()
        self.emit("OpReturn", f"{self.fresh()} = OpLabel")

    def store_sum(self):
        place = self.compute("OpAccessChain %word_in %data %u0 %u2")
        self.emit(f"OpStore {place} {self.value('sum')}")

    def when(self, test, then, otherwise=lambda: None):
        flag, first, second, merge = self.value(test), self.fresh(), self.fresh(), self.fresh()
        self.emit(f"OpSelectionMerge {merge} None", f"OpBranchConditional {flag} {first} {second}")
        self.emit(f"{first} = OpLabel")
        then()
        self.go(merge, second)
        otherwise()
        self.go(merge, merge)

    def switch(self, selector, default, *cases):
        """A case that returns True falls through."""
        selector, merge, labels = (
            self.value(selector),
            self.fresh(),
            [self.fresh() for _ in (default, *cases)],
        )
        table = " ".join(f"{number} {label}" for number, label in enumerate(labels[1:]))
        self.emit(f"OpSelectionMerge {merge} None", f"OpSwitch {selector} {labels[0]} {table}")
        self.emit(f"{labels[0]} = OpLabel")
        for case, following in zip((default, *cases), (*labels[1:], merge), strict=True):
            self.go(following if case() is True else merge, following)

    @contextmanager
    def loop(self, name, while_=None, step=None, until=None, control="None"):
        header, merge, resume = f"%loop_{name}", self.fresh(), self.fresh()
        self.go(header, header)
        self.emit(f"OpLoopMerge {merge} {resume} {control}")
        self.go(first := self.fresh(), first)
        if while_:
            flag, body = self.value(while_), self.fresh()
            self.emit(f"OpBranchConditional {flag} {body} {merge}", f"{body} = OpLabel")
        self.loops.append((merge, resume))
        yield
        self.loops.pop()
        self.go(resume, resume)
        self.set(**step or {})
        back = f"OpBranchConditional {self.value(until)} {merge} {header}" if until else f"OpBranch {header}"
        self.emit(back, f"{merge} = OpLabel")

    def glsl_for(self, name, start, end, body, less="<", control="None"):
        self.set(**{name: start, f"{name}_end": end})
        with self.loop(name, (name, less, f"{name}_end"), {name: (name, "+", 1)}, control=control):
            body()

    def do_while(self, name, start, end, body):
        self.set(**{name: start, f"{name}_end": end})
        with self.loop(name, step={name: (name, "+", 1)}, until=(f"{name}_end", "<=", name)):
            body()

    def rust_for(self, name, start, end, body, less="<", style="branches", control="None"):
        """The iterator yields an Option, and a flag takes the verdict to the latch. `body` may clear that."""
        at, stop, tag, again, done = (f"{name}_{part}" for part in ("at", "end", "tag", "again", "done"))
        self.set(**{at: start, stop: end, done: 0})

        def none():
            self.set(**{tag: 0, name: "%undefined"})

        def some(**changes):
            self.set(**{tag: 1, name: at})
            self.set(**changes)

        def inclusive():
            self.when((at, "<", stop), lambda: some(**{at: (at, "+", 1)}), lambda: some(**{done: 1}))

        def run():
            self.set(**{again: 1})
            body()

        with self.loop(name, until=(again, "==", 0), control=control):
            if style == "selects":
                more = self.value((at, less, stop))
                self.set(**{tag: self.select(more, 1, 0), name: self.select(more, at, "%undefined")})
                self.set(**{at: self.select(more, (at, "+", 1), at)})
            elif style == "inclusive":
                self.when((done, "!=", 0), none, lambda: self.when((at, "<=", stop), inclusive, none))
            elif style == "step_by":  # `end` trips, three apart
                self.when((0, "<", stop), lambda: some(**{at: (at, "+", 3), stop: (stop, "-", 1)}), none)
            else:
                self.when((at, less, stop), lambda: some(**{at: (at, "+", 1)}), none)
            self.switch(tag, lambda: self.set(**{again: "%undefined"}), lambda: self.set(**{again: 0}), run)

    def assemble(self, version="1.3", uniform=False):
        """Unless `uniform`, each thread may read inputs of its own."""
        self.store_sum()
        votes = any("GroupNonUniform" in line for line in self.lines)
        return shader(
            "\n".join(self.lines),
            preamble="OpCapability GroupNonUniformArithmetic" * votes
            + 'OpExtension "SPV_KHR_storage_buffer_storage_class"' * (version < "1.3"),
            decorations="" if uniform else "OpDecorate %data Coherent",
            declarations="%undefined = OpUndef %uint\n%local_float = OpTypePointer Function %float",
            variables="\n".join(self.variables.values()),
            version=version,
        )


class Lanes(Interpreter):
    """Notes where in the constructs each subgroup operation ran. Under maximal reconvergence, threads run
    one together exactly if they took the same way in each open construct, on the same trip of each loop.
    """

    def __init__(self, data):
        super().__init__(data)
        pairs = itertools.pairwise(self.code)
        self.merges = {id(branch[2]): merge for merge, branch in pairs if merge[1].endswith("Merge")}

    def observe(self, inputs):
        results, together = [], defaultdict(list)
        for lane, (a, b) in enumerate(inputs):
            self.open, self.votes = [], []
            results.append(self.run([a, b, 0])[0][2])
            for number, place in enumerate(self.votes):
                together[place].append((lane, number))
        return results, sorted(together.values())

    def _taken(self, name, rest):
        target = super()._taken(name, rest)
        if merge := self.merges.get(id(rest)):
            _, kind, (end, resume, *_) = merge
            if kind == "OpSelectionMerge":
                self.open.append((end, None, target))
            else:
                trip = self.open.pop()[2] + 1 if self.open and self.open[-1][0] == end else 0
                self.open.append((end, resume, trip))
        for depth, (end, resume, _) in enumerate(self.open):
            if target in (end, resume):
                del self.open[depth + (target == resume) :]
        return target

    def _compute(self, result, name, type, *rest):
        if name != "OpGroupNonUniformIAdd":
            return super()._compute(result, name, type, *rest)
        self.votes.append((result, *self.open))
        return 1


def rewritten(data, rewrite, inputs=INPUTS):
    """The module after `rewrite(function)`, shown to be valid and to do the same, and its result."""
    program = SpirvProgram(data)
    function = program.functions["main"].copy()
    pass_result = rewrite(function)
    written = program.write({"main": function})
    validate(written)
    assert Lanes(written).observe(inputs) == Lanes(data).observe(inputs)
    return written, pass_result
