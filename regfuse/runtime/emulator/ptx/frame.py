"""The registers and labels of the PTX that is being translated, and what its addresses mean.

This much is enough for inline assembly, whose addresses are the host's own in every state space.
"""

from dataclasses import dataclass

from regfuse.runtime.emulator.execution.memory import CONSTANT_WINDOW, SHARED_WINDOW, junk
from regfuse.runtime.emulator.host.abi import MAX_THREADS, STACK_STEP
from regfuse.runtime.emulator.host.ir_builder import Code, UnsupportedError, Value, constant
from regfuse.runtime.emulator.ptx.syntax import Declaration

CARRY = Declaration("carry flag", "reg", "pred", 1, 1, False, frozenset(), "", 0)


@dataclass(frozen=True)
class Register:
    bits: int
    slot: Value

    def read(self, code: Code) -> Value:
        return code.load(f"i{self.bits}", self.slot)

    def write(self, code: Code, value: Value, signed: bool = False) -> None:
        code.store(code.resize(value, self.bits, signed), self.slot)


class Frame:
    def __init__(self, code: Code) -> None:
        self.code = code
        self.registers: dict[Declaration, Register] = {}

    def register(self, declared: Declaration) -> Register:
        """It holds junk until it is written."""
        if not (register := self.registers.get(declared)):
            if declared.is_array or not declared.type:
                raise UnsupportedError(declared.name)
            with self.code.at_entry():
                slot = self.code.slot(constant(f"i{declared.bits}", junk(declared.bits)))
            register = self.registers[declared] = Register(declared.bits, slot)
        return register

    def address_of(self, name: str, declared: Declaration | None) -> Value:
        """Of a variable in its own state space, or of a function."""
        raise UnsupportedError(name)

    def place_in(self, variable: Declaration, offset: int, size: int) -> Value | None:
        """The host's pointer for an access that needs no check at run time."""
        return None

    def locate(self, space: str, address: Value, size: int) -> Value:
        """The host's pointer for an access to `size` bytes."""
        return self.code.from_integer(self.code.resize(address, 64), "ptr")

    def generic_offset(self, space: str) -> int:
        """What `cvta` adds to an address in this state space."""
        return 0

    def window(self, space: str) -> tuple[Value | int, int]:
        """The first generic address of shared, constant or local memory, and how many there are."""
        if space == "local":
            return self.code.call("i64", "regfuse.stacks"), MAX_THREADS * STACK_STEP
        window = SHARED_WINDOW if space == "shared" else CONSTANT_WINDOW
        return window.start + self.generic_offset(space), len(window)

    def leave(self) -> None:
        raise UnsupportedError("ret")

    def call(
        self, callee: str | Value, results: list[Declaration], arguments: list[Declaration | int]
    ) -> None:
        """Of a function by its name, or through its address."""
        raise UnsupportedError("call")

    def allocate(self, size: Value) -> Value:
        """The local address of that many new bytes, which last until the function returns."""
        raise UnsupportedError("alloca")
