"""The registers and labels of the PTX that is being translated, and what its addresses mean.

This much is enough for inline assembly, whose addresses are the host's own in every state space.
"""

from dataclasses import dataclass

from regfuse.runtime.emulator.execution.memory import CONSTANT_WINDOW, SHARED_WINDOW, junk
from regfuse.runtime.emulator.host.abi import MAX_THREADS, STACK_STEP
from regfuse.runtime.emulator.host.ir_builder import HostBuilder, HostValue, UntranslatableError, constant
from regfuse.runtime.emulator.ptx.syntax import ParsedDeclaration

CARRY = ParsedDeclaration("carry flag", "reg", "pred", 1, 1, False, frozenset(), "", 0)


@dataclass(frozen=True)
class HostRegister:
    """A PTX register, as a stack slot on the host."""

    bits: int
    slot: HostValue

    def read(self, code: HostBuilder) -> HostValue:
        return code.load(f"i{self.bits}", self.slot)

    def write(self, code: HostBuilder, value: HostValue, signed: bool = False) -> None:
        code.store(code.resize(value, self.bits, signed), self.slot)


class RegisterFrame:
    """The registers of inline assembly. A whole function's frame adds variables, state spaces and calls."""

    def __init__(self, code: HostBuilder) -> None:
        self.code = code
        self.registers: dict[ParsedDeclaration, HostRegister] = {}

    def register(self, declared: ParsedDeclaration) -> HostRegister:
        """It holds junk until it is written."""
        if not (register := self.registers.get(declared)):
            if declared.is_array or not declared.type:
                raise UntranslatableError(declared.name)
            with self.code.at_entry():
                slot = self.code.slot(constant(f"i{declared.bits}", junk(declared.bits)))
            register = self.registers[declared] = HostRegister(declared.bits, slot)
        return register

    def address_of(self, name: str, declared: ParsedDeclaration | None) -> HostValue:
        """Of a variable in its own state space, or of a function."""
        raise UntranslatableError(name)

    def place_in(self, variable: ParsedDeclaration, offset: int, size: int) -> HostValue | None:
        """The host's pointer for an access that needs no check at run time."""
        return None

    def locate(self, space: str, address: HostValue, size: int) -> HostValue:
        """The host's pointer for an access to `size` bytes."""
        return self.code.from_integer(self.code.resize(address, 64), "ptr")

    def generic_offset(self, space: str) -> int:
        """What `cvta` adds to an address in this state space."""
        return 0

    def window(self, space: str) -> tuple[HostValue | int, int]:
        """The first generic address of shared, constant or local memory, and how many there are."""
        if space == "local":
            return self.code.call("i64", "regfuse.stacks"), MAX_THREADS * STACK_STEP
        window = SHARED_WINDOW if space == "shared" else CONSTANT_WINDOW
        return window.start + self.generic_offset(space), len(window)

    def leave(self) -> None:
        raise UntranslatableError("ret")

    def call(
        self,
        callee: str | HostValue,
        results: list[ParsedDeclaration],
        arguments: list[ParsedDeclaration | int],
    ) -> None:
        """Of a function by its name, or through its address."""
        raise UntranslatableError("call")

    def allocate(self, size: HostValue) -> HostValue:
        """The local address of that many new bytes, which last until the function returns."""
        raise UntranslatableError("alloca")
