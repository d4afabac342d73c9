"""Writes a synthetic module as LLVM IR, in the form that an optimizer leaves."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count

from bench.scaling.writer import ARRAY_CELLS, Operand

_OPCODES = {"+": "add", "*": "mul", "&": "and", "^": "xor", ">>": "lshr"}


class LlvmWriter:
    def __init__(self) -> None:
        self._lines = ['target triple = "nvptx64-nvidia-cuda"']
        self._numbers = count()
        self._storage: list[str] = []
        self._values: dict[str, str] = {}
        self._floats: set[str] = set()
        self._overwritten: list[dict[str, str]] = []  # in each open branch: what variables held before it
        self._loops: list[tuple[str, dict[str, list[str]]]] = []  # each one's end, and what arrives there
        self._block = ""

    @contextmanager
    def kernel(self, name: str) -> Iterator[str]:
        with self._definition(f"ptx_kernel void @{name}(ptr noundef %data)"):
            yield self._emit("call i32 @llvm.nvvm.read.ptx.sreg.tid.x()")
            self._lines.append("  ret void")

    @contextmanager
    def function(self, name: str) -> Iterator[str]:
        with self._definition(f"internal i32 @{name}(ptr noundef %data, i32 noundef %argument) noinline"):
            yield "%argument"

    def give_back(self, value: str) -> None:
        self._lines.append(f"  ret i32 {value}")

    def call(self, name: str, argument: str) -> str:
        return self._emit(f"call i32 @{name}(ptr %data, i32 {argument})")

    def compute(self, left: Operand, operator: str, right: Operand) -> str:
        return self._emit(f"{_OPCODES[operator]} i32 {left}, {right}")

    def address(self, index: str, plus: int) -> str:
        wide = self._emit(f"add nuw nsw i64 {self._emit(f'zext i32 {index} to i64')}, {plus}")
        return self._emit(f"getelementptr inbounds i32, ptr %data, i64 {wide}")

    def array(self) -> str:
        name = self._name()
        self._storage.append(f"  {name} = alloca [{ARRAY_CELLS} x i32], align 4")
        self._lines.append(f"  call void @llvm.memset.p0.i64(ptr {name}, i8 0, i64 {4 * ARRAY_CELLS}, i1 0)")
        return name

    def cell(self, array: str, index: str) -> str:
        wide = self._emit(f"zext i32 {index} to i64")
        return self._emit(f"getelementptr inbounds i32, ptr {array}, i64 {wide}")

    def load(self, address: str) -> str:
        return self._emit(f"load i32, ptr {address}, align 4")

    def store(self, address: str, value: str) -> None:
        self._lines.append(f"  store i32 {value}, ptr {address}, align 4")

    def variable(self, value: Operand) -> str:
        name = self._name()
        self._values[name] = str(value)
        return name

    def get(self, variable: str) -> str:
        return self._values[variable]

    def set(self, variable: str, value: str) -> None:
        if self._overwritten:
            self._overwritten[-1].setdefault(variable, self._values[variable])
        self._values[variable] = value

    def float_sum(self) -> str:
        self._floats.add(total := self.variable("0.0"))
        return total

    def accumulate(self, total: str, value: str) -> None:
        product = self._emit(f"fmul contract float {self._emit(f'uitofp i32 {value} to float')}, 0.75")
        self.set(total, self._emit(f"fadd contract float {self.get(total)}, {product}"))

    def rounded(self, total: str) -> str:
        return self._emit(f"fptoui float {self.get(total)} to i32")

    @contextmanager
    def when_below(self, value: str, limit: Operand) -> Iterator[None]:
        before, taken, join = self._block, self._name(), self._name()
        flag = self._emit(f"icmp ult i32 {value}, {limit}")
        self._lines.append(f"  br i1 {flag}, label {taken}, label {join}")
        self._start(taken)
        self._overwritten.append({})
        yield
        end = self._jump(join)
        for variable, old in self._overwritten.pop().items():
            new, self._values[variable] = self._values[variable], old
            self._merge(variable, [f"[{old}, {before}]", f"[{new}, {end}]"])

    @contextmanager
    def loop(self, trips: Operand, changing: Sequence[str]) -> Iterator[str]:
        header, after, counter = self._name(), self._name(), self.variable(0)
        before, open_phis = self._jump(header), {}
        for variable in counter, *changing:
            open_phis[variable] = len(self._lines)
            self._merge(variable, [f"[{self.get(variable)}, {before}]"])
        self._loops.append((after, {variable: [] for variable in changing}))
        yield self.get(counter)
        self.set(counter, self.compute(self.get(counter), "+", 1))
        flag = self._emit(f"icmp ult i32 {self.get(counter)}, {trips}")
        self._lines.append(f"  br i1 {flag}, label {header}, label {after}")
        for variable, line in open_phis.items():
            self._lines[line] += f", [{self.get(variable)}, {self._block}]"
        self._note_exit()
        self._start(after)
        for variable, arrivals in self._loops.pop()[1].items():
            if len(arrivals) > 1:
                self._merge(variable, arrivals)

    def break_if_below(self, value: str, limit: Operand) -> None:
        flag, rest = self._emit(f"icmp ult i32 {value}, {limit}"), self._name()
        self._lines.append(f"  br i1 {flag}, label {self._loops[-1][0]}, label {rest}")
        self._note_exit()
        self._start(rest)

    def instructions(self) -> int:
        return sum(line.startswith(" ") for line in self._lines)

    def module(self) -> bytes:
        declarations = [
            "declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()",
            "declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)",
        ]
        return "\n".join([*self._lines, *declarations, ""]).encode()

    @contextmanager
    def _definition(self, header: str) -> Iterator[None]:
        self._lines.append(f"define {header} {{")
        self._start(self._name())
        top, self._storage = len(self._lines), []
        yield
        self._lines[top:top] = self._storage
        self._lines.append("}")

    def _merge(self, variable: str, arrivals: list[str]) -> None:
        type = "float" if variable in self._floats else "i32"
        self.set(variable, self._emit(f"phi {type} {', '.join(arrivals)}"))

    def _note_exit(self) -> None:
        for variable, arrivals in self._loops[-1][1].items():
            arrivals.append(f"[{self.get(variable)}, {self._block}]")

    def _name(self) -> str:
        return f"%v{next(self._numbers)}"

    def _emit(self, instruction: str) -> str:
        name = self._name()
        self._lines.append(f"  {name} = {instruction}")
        return name

    def _start(self, block: str) -> None:
        self._lines.append(f"{block[1:]}:")
        self._block = block

    def _jump(self, block: str) -> str:
        """Returns the block that this ends."""
        source = self._block
        self._lines.append(f"  br label {block}")
        self._start(block)
        return source
