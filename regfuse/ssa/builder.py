"""Emits operations at the end of a list, folding constants and identities on the way (LLVM's IRBuilder).

It sets no poison flag (no-wrap, exact), so new code never adds poison of its own.
"""

from collections.abc import Iterable
from functools import reduce

from regfuse.ssa.opcodes import Detail, Opcode, Predicate, Trait
from regfuse.ssa.simplify import simplified
from regfuse.ssa.types import FLAG, VOID, Type
from regfuse.ssa.values import Block, Constant, Location, Operation, Value


class Builder:
    def __init__(self, operations: list[Operation], location: Location | None = None) -> None:
        self.operations = operations
        self.location = location

    def emit(self, opcode: Opcode, type: Type, *operands: Value, detail: Detail = None) -> Value:
        operation = Operation(opcode, type, list(operands), detail=detail, location=self.location)
        if (simple := simplified(operation)) is not None:
            return simple
        self.operations.append(operation)
        return operation

    def binary(self, opcode: Opcode, left: Value, right: Value | int) -> Value:
        return self.emit(opcode, left.type, left, _like(left, right))

    def add(self, left: Value, right: Value | int) -> Value:
        return self.binary(Opcode.ADD, left, right)

    def sub(self, left: Value, right: Value | int) -> Value:
        return self.binary(Opcode.SUB, left, right)

    def mul(self, left: Value, right: Value | int) -> Value:
        return self.binary(Opcode.MUL, left, right)

    def and_(self, left: Value, right: Value | int) -> Value:
        return self.binary(Opcode.AND, left, right)

    def or_(self, left: Value, right: Value | int) -> Value:
        return self.binary(Opcode.OR, left, right)

    def xor(self, left: Value, right: Value | int) -> Value:
        return self.binary(Opcode.XOR, left, right)

    def shl(self, left: Value, right: Value | int) -> Value:
        return self.binary(Opcode.SHL, left, right)

    def lshr(self, left: Value, right: Value | int) -> Value:
        return self.binary(Opcode.LSHR, left, right)

    def compare(self, predicate: Predicate, left: Value, right: Value | int) -> Value:
        return self.emit(Opcode.COMPARE, FLAG, left, _like(left, right), detail=predicate)

    def select(self, flag: Value, if_true: Value, if_false: Value | int) -> Value:
        return self.emit(Opcode.SELECT, if_true.type, flag, if_true, _like(if_true, if_false))

    def resize(self, value: Value, type: Type, signed: bool = False) -> Value:
        """Extend or truncate an integer to this type."""
        if value.type.bits == type.bits:
            return value
        widen = Opcode.SEXT if signed else Opcode.ZEXT
        return self.emit(widen if value.type.bits < type.bits else Opcode.TRUNC, type, value)

    def freeze(self, value: Value) -> Value:
        return self.emit(Opcode.FREEZE, value.type, value)

    def pin(self, value: Value) -> Value:
        """The same value behind an optimization barrier, which in LLVM IR is an empty `asm`."""
        return self.emit(Opcode.PIN, value.type, value)

    def load(self, pointer: Value, type: Type) -> Value:
        return self.emit(Opcode.LOAD, type, pointer)

    def store(self, pointer: Value, value: Value) -> None:
        self.emit(Opcode.STORE, VOID, pointer, value)

    def any(self, flags: Iterable[Value]) -> Value:
        return reduce(self.or_, [Constant(FLAG, 0), *flags])

    def all(self, flags: Iterable[Value]) -> Value:
        return reduce(self.and_, [Constant(FLAG, 1), *flags])

    def trap(self, flag: Value) -> None:
        """End the launch with an error if the flag is set."""
        self.operations.append(
            Operation(Opcode.TRAP, VOID, [flag], traits=Trait.WRITES, location=self.location)
        )

    def jump(self, target: Block) -> None:
        self.operations.append(Operation(Opcode.JUMP, VOID, [], [target], location=self.location))

    def branch(self, flag: Value, if_true: Block, if_false: Block) -> None:
        targets = [if_true, if_false]
        self.operations.append(Operation(Opcode.BRANCH, VOID, [flag], targets, location=self.location))


def _like(model: Value, operand: Value | int) -> Value:
    return Constant(model.type, operand) if isinstance(operand, int) else operand
