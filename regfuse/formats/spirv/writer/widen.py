"""Moves arithmetic that the module can't express into a wider integer, and truncates the result.

    add i8 a, b    =>    trunc (add i32 (zext a), (zext b))

That is arithmetic on a width that it lacks the capability for, and what bools have no instruction for.
Afterwards such a width is left only where a load, a store or an opaque instruction had it already.
"""

from collections.abc import Set

from regfuse.ssa.builder import Builder
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import ARITHMETIC, CASTS, Opcode, Predicate, Trait
from regfuse.ssa.types import FLAG, Type, all_ones, integer
from regfuse.ssa.values import Constant, Operation, Undefined, Value, produced_by

_WIDENED = ARITHMETIC | {Opcode.SELECT, Opcode.SWITCH}
_BOOLS_HAVE = CASTS | {Opcode.AND, Opcode.OR, Opcode.XOR, Opcode.SELECT}
_SIGNED = frozenset({Opcode.SDIV, Opcode.SREM, Opcode.ASHR, Opcode.SMIN, Opcode.SMAX, Opcode.SEXT})


def widen(function: Function, widths: Set[int]) -> None:
    _Widener(widths).run(function)


class _Widener:
    def __init__(self, widths: Set[int]) -> None:
        self.widths = widths
        self.replacements: dict[Value, Value] = {}

    def run(self, function: Function) -> None:
        wide_phis = []
        for block in ControlFlow(function).order:
            phis = block.phis
            others = block.operations[len(phis) :]
            builder = Builder(phis.copy())
            for index, phi in enumerate(phis):
                if self._lacks(phi.type):
                    wide = builder.operations[index] = phi.clone()
                    wide.type, wide.payload = self._wider(phi.type), None
                    wide_phis.append(wide)
                    _become_truncation(phi, wide, builder)
            for operation in others:
                builder.location = operation.location
                if self._needs_widening(operation):
                    self._widen(operation, builder)
                else:
                    builder.operations.append(operation)
            block.operations = builder.operations
        for phi in wide_phis:
            for index, (value, source) in enumerate(list(phi.incoming())):
                builder = Builder([], source.terminator.location)
                phi.operands[index] = self._extended(value, False, builder)
                source.operations[-1:-1] = builder.operations
        function.replace_uses(self.replacements)

    def _lacks(self, type: Type) -> bool:
        return type.is_integer and type.bits not in self.widths

    def _wider(self, type: Type) -> Type:
        if type.bits > max(self.widths):
            raise ValueError(f"the module has no integers of {type.bits} bits")
        return integer(32 if type.bits <= 32 else 64)

    def _needs_widening(self, operation: Operation) -> bool:
        if operation.opcode not in _WIDENED:
            return False
        if any(self._lacks(value.type) for value in (operation, *operation.operands)):
            return True
        is_equality = operation.detail in (Predicate.EQ, Predicate.NE)
        return operation.operands[0].type == FLAG and operation.opcode not in _BOOLS_HAVE and not is_equality

    def _widen(self, operation: Operation, builder: Builder) -> None:
        opcode, detail, type = operation.opcode, operation.detail, operation.type
        signed = opcode in _SIGNED or (isinstance(detail, Predicate) and detail.is_signed)
        kept = operation.operands[:1] if opcode is Opcode.SELECT else []
        operands = [self._extended(value, signed, builder) for value in operation.operands[len(kept) :]]
        if opcode in (Opcode.COMPARE, Opcode.SWITCH):
            operation.operands = operands
            builder.operations.append(operation)
        elif opcode not in CASTS:
            wide = builder.emit(opcode, operands[0].type, *kept, *operands)
            _become_truncation(operation, wide, builder)
        elif self._lacks(type):
            _become_truncation(operation, builder.resize(operands[0], self._wider(type), signed), builder)
        else:
            self.replacements[operation] = builder.resize(operands[0], type, signed)

    def _extended(self, value: Value, signed: bool, builder: Builder) -> Value:
        if value.type != FLAG and not self._lacks(value.type):
            return value
        type, bits = self._wider(value.type), value.type.bits
        if isinstance(value, Undefined):
            return Constant(type, 0)  # an undefined wide value would not fit the narrow type
        if value.type == FLAG or not (truncation := produced_by(value, Opcode.TRUNC)):
            return builder.resize(value, type, signed)
        wide = truncation.operands[0]
        if signed:
            return builder.binary(Opcode.ASHR, builder.shl(wide, type.bits - bits), type.bits - bits)
        return builder.and_(wide, all_ones(bits))


def _become_truncation(operation: Operation, wide: Value, builder: Builder) -> None:
    operation.opcode, operation.operands, operation.targets = Opcode.TRUNC, [wide], []
    operation.traits = Trait.NONE
    builder.operations.append(operation)
