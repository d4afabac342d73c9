"""Translates one function of a PTX module.

On the host it takes an array of pointers: to its results, and then to its parameters.
"""

from regfuse.runtime.emulator.execution.memory import (
    GENERIC_WINDOW,
    JUNK_BYTE,
    LOCAL_WINDOW,
    MOST_LOCAL_BYTES,
)
from regfuse.runtime.emulator.host.abi import LOCAL_RECORD_BYTES, FaultCode
from regfuse.runtime.emulator.host.ir_builder import HostBuilder, HostValue, UntranslatableError, constant
from regfuse.runtime.emulator.ptx.frame import HostRegister, RegisterFrame
from regfuse.runtime.emulator.ptx.instructions.dispatch import translate_statement
from regfuse.runtime.emulator.ptx.module import ParsedFunction
from regfuse.runtime.emulator.ptx.statement import U64, Statement
from regfuse.runtime.emulator.ptx.symbols import Symbols, function_address, function_symbol
from regfuse.runtime.emulator.ptx.syntax import ParsedDeclaration, ParsedInstruction, TagComment
from regfuse.runtime.pack_tags import Tag
from regfuse.support.errors import CannotRunError

_STATEMENTS_IN_A_BLOCK = 16  # LLVM's time grows faster than a block's length
_NOT_VOLATILE = constant("i1", 0)
_ON_THE_STACK = ("local", "param")  # a parameter whose address is taken behaves as a local variable


def translate_function(function: ParsedFunction, symbols: Symbols, tags: list[Tag] | None) -> str:
    """The host IR of one function.

    Its tags are added to `tags` and checked, unless that is None.
    """
    frame = _FunctionFrame(function, symbols)
    for number, statement in enumerate(function.statements):
        if number % _STATEMENTS_IN_A_BLOCK == 0:
            frame.code.begin(f"from{number}")
        try:
            if not isinstance(statement, TagComment):
                translate_statement(frame, statement)
            elif tags is not None:
                tags.append(statement.tag(len(tags)))
                frame.check(tags[-1], statement)
        except UntranslatableError:
            cause = f"{function.name} uses `{statement}`, which can't run on the CPU"
            raise CannotRunError(cause, "Use a GPU.") from None
    return frame.finish()


class _FunctionFrame(RegisterFrame):
    def __init__(self, function: ParsedFunction, symbols: Symbols) -> None:
        super().__init__(code := HostBuilder(("void", ("ptr",))))
        self._function = function
        self._symbols = symbols
        self._memory: dict[ParsedDeclaration, HostValue] = {}  # of the variables on the stack
        self._addresses: dict[ParsedDeclaration, HostValue] = {}  # of those among them whose address is taken
        with code.at_entry():
            if function.is_kernel:
                code.call("void", "regfuse.restore_locals", constant("i64", 0))
            self._callers_locals = code.call("i64", "regfuse.locals")
            for index, declared in enumerate([*function.results, *function.parameters]):
                passed = code.load("ptr", code.offset(code.parameters[0], 8 * index))
                if declared.space == "reg":
                    self.registers[declared] = HostRegister(declared.bits, passed)
                elif function.is_kernel or declared in function.results:
                    self._memory[declared] = passed
                else:  # it may write to its own copy
                    copy, size = self._memory_of(declared), constant("i64", declared.size)
                    code.call("void", "llvm.memcpy", copy, passed, size, _NOT_VOLATILE)

    def finish(self) -> str:
        self.code.begin("leave")
        self.code.call("void", "regfuse.restore_locals", self._callers_locals)
        linkage = "" if self._function.is_kernel else "internal"
        return self.code.finish(f"@{function_symbol(self._function)}", None, linkage)

    def check(self, tag: Tag, promise: TagComment) -> None:
        op = Statement(self, ParsedInstruction(None, "mov", [], promise.scope, promise.position))
        index, largest = constant("i64", tag.index), constant("i64", (1 << min(tag.bits, 64)) - 1)
        self.code.call("void", "regfuse.check_promise", index, op.evaluate(tag.operand, U64), largest)

    def address_of(self, name: str, declared: ParsedDeclaration | None) -> HostValue:
        if not declared:
            return constant("i64", function_address(self._symbols.function(name)))
        if declared.space not in _ON_THE_STACK:
            return HostValue("i64", self._symbols.address_of(declared))
        if declared not in self._addresses:
            memory = self._memory_of(declared)
            with self.code.at_entry():
                record, size = self.code.reserve(LOCAL_RECORD_BYTES), constant("i64", declared.size)
                self._addresses[declared] = self.code.call("i64", "regfuse.add_local", record, memory, size)
        return self._addresses[declared]

    def place_in(self, variable: ParsedDeclaration, offset: int, size: int) -> HostValue | None:
        is_plain = variable.space == "param" or (variable.space == "local" and offset % size == 0)
        if is_plain and 0 <= offset <= variable.size - size:
            return self.code.offset(self._memory_of(variable), offset)
        return None

    def locate(self, space: str, address: HostValue, size: int) -> HostValue:
        if self.generic_offset(space):
            address = self.code.resize(address, 32)
        locator = f"regfuse.locate.{'local' if space == 'param' else space}"
        return self.code.call("ptr", locator, self.code.resize(address, 64), constant("i64", size))

    def generic_offset(self, space: str) -> int:
        return 0 if space in ("global", "generic") else GENERIC_WINDOW

    def window(self, space: str) -> tuple[HostValue | int, int]:
        if space == "local":
            return GENERIC_WINDOW + LOCAL_WINDOW.start, len(LOCAL_WINDOW)
        return super().window(space)

    def leave(self) -> None:
        self.code.jump("leave")

    def allocate(self, size: HostValue) -> HostValue:
        code = self.code
        with code.only_if(code.compare("ugt", size, MOST_LOCAL_BYTES)):
            code.fault(FaultCode.STACK_OVERFLOW)
        record = code.emit("ptr", f"alloca i8, {code.binary('add', size, LOCAL_RECORD_BYTES)}, align 16")
        memory = code.offset(record, LOCAL_RECORD_BYTES)
        self._fill_with_junk(memory, size)
        return code.call("i64", "regfuse.add_local", record, memory, size)

    def call(
        self,
        callee: str | HostValue,
        results: list[ParsedDeclaration],
        arguments: list[ParsedDeclaration | int],
    ) -> None:
        code = self.code
        places = [*map(self._storage, results), *map(self._argument, arguments)]
        if isinstance(callee, str) and callee in self._symbols.module.externals:
            self._call_external(callee, places)
            return
        array = code.reserve(8 * len(places))
        for index, place in enumerate(places):
            code.store(place, code.offset(array, 8 * index))
        if isinstance(callee, str):
            if not _accepts(function := self._symbols.function(callee), results, arguments):
                raise UntranslatableError(callee)
            code.call("void", function_symbol(function), array)
            return
        called = constant("i1", 0)
        for function in (each for each in self._symbols.callable if _accepts(each, results, arguments)):
            is_this = code.compare("eq", callee, function_address(function))
            with code.only_if(is_this):
                code.call("void", function_symbol(function), array)
            called = code.binary("or", called, is_this)
        with code.only_if(code.invert(called)):
            code.fault(FaultCode.NO_SUCH_TARGET)

    def _call_external(self, name: str, places: list[HostValue]) -> None:
        code = self.code
        if name == "__assertfail" and len(places) >= 3:
            line = code.resize(code.load("i32", places[2]), 64)
            code.fault(FaultCode.ASSERTION, code.load("i64", places[0]), code.load("i64", places[1]), line)
        elif name != "vprintf":  # what a kernel prints is no part of its outcome
            raise UntranslatableError(name)

    def _storage(self, declared: ParsedDeclaration) -> HostValue:
        if declared.space not in ("reg", "param"):
            raise UntranslatableError(declared.name)
        return self.register(declared).slot if declared.space == "reg" else self._memory_of(declared)

    def _argument(self, given: ParsedDeclaration | int) -> HostValue:
        if isinstance(given, int):
            return self.code.slot(constant("i128", given))
        return (
            self.code.slot(self.register(given).read(self.code))
            if given.space == "reg"
            else self._storage(given)
        )

    def _memory_of(self, variable: ParsedDeclaration) -> HostValue:
        if variable not in self._memory:
            if variable.size > MOST_LOCAL_BYTES:
                raise CannotRunError(f"{variable.name} has {variable.size:,} bytes, which no thread can hold")
            with self.code.at_entry():
                self._memory[variable] = self.code.reserve(variable.size)
                self._fill_with_junk(self._memory[variable], constant("i64", variable.size))
        return self._memory[variable]

    def _fill_with_junk(self, memory: HostValue, size: HostValue) -> None:
        self.code.call("void", "llvm.memset", memory, constant("i8", JUNK_BYTE), size, _NOT_VOLATILE)


def _accepts(
    function: ParsedFunction, results: list[ParsedDeclaration], arguments: list[ParsedDeclaration | int]
) -> bool:
    if function.is_kernel or (len(results), len(arguments)) != (
        len(function.results),
        len(function.parameters),
    ):
        return False
    pairs = zip([*function.results, *function.parameters], [*results, *arguments], strict=True)
    return all(formal.size <= (8 if isinstance(given, int) else given.size) for formal, given in pairs)
