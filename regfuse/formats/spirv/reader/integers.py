"""Reads instructions on scalar integers and bools as the neutral opcodes.

Where SPIR-V leaves a result undefined, the translation may choose one, but it never yields poison.
"""

from regfuse.formats.spirv.binary.encoding import SpirvInstruction
from regfuse.formats.spirv.binary.grammar import GLSL
from regfuse.formats.spirv.reader.traits import LARGEST_SUBGROUP
from regfuse.ssa.builder import Builder
from regfuse.ssa.evaluate import SHIFTS
from regfuse.ssa.opcodes import Opcode, Predicate, Trait
from regfuse.ssa.types import FLAG, Type, all_ones
from regfuse.ssa.values import Bounds, Constant, Operation, Value

# OpSMod is absent on purpose: its result takes the sign of the divisor. Only a power of two makes it a mask.
BINARY = {
    "OpIAdd": Opcode.ADD,
    "OpISub": Opcode.SUB,
    "OpIMul": Opcode.MUL,
    "OpUDiv": Opcode.UDIV,
    "OpSDiv": Opcode.SDIV,
    "OpUMod": Opcode.UREM,
    "OpSRem": Opcode.SREM,
    "OpShiftLeftLogical": Opcode.SHL,
    "OpShiftRightLogical": Opcode.LSHR,
    "OpShiftRightArithmetic": Opcode.ASHR,
    "OpBitwiseAnd": Opcode.AND,
    "OpBitwiseOr": Opcode.OR,
    "OpBitwiseXor": Opcode.XOR,
}
EXTREMES = {"UMin": Opcode.UMIN, "UMax": Opcode.UMAX, "SMin": Opcode.SMIN, "SMax": Opcode.SMAX}
COMPARISONS = {
    "OpIEqual": Predicate.EQ,
    "OpINotEqual": Predicate.NE,
    "OpULessThan": Predicate.ULT,
    "OpULessThanEqual": Predicate.ULE,
    "OpUGreaterThan": Predicate.UGT,
    "OpUGreaterThanEqual": Predicate.UGE,
    "OpSLessThan": Predicate.SLT,
    "OpSLessThanEqual": Predicate.SLE,
    "OpSGreaterThan": Predicate.SGT,
    "OpSGreaterThanEqual": Predicate.SGE,
}
WRAP_DECORATIONS = {"NoSignedWrap": Trait.NO_SIGNED_WRAP, "NoUnsignedWrap": Trait.NO_UNSIGNED_WRAP}
CAN_WRAP = frozenset({Opcode.ADD, Opcode.SUB, Opcode.MUL, Opcode.SHL})

_OPCODES = {**BINARY, **EXTREMES, "OpLogicalAnd": Opcode.AND, "OpLogicalOr": Opcode.OR}
_PREDICATES = {**COMPARISONS, "OpLogicalEqual": Predicate.EQ, "OpLogicalNotEqual": Predicate.NE}
_UNARY = frozenset({"OpNot", "OpLogicalNot", "OpSNegate", "SAbs", "OpUConvert", "OpSConvert"})
_CLAMPS = {"UClamp": (Opcode.UMAX, Opcode.UMIN), "SClamp": (Opcode.SMAX, Opcode.SMIN)}


def is_lanewise(instruction: SpirvInstruction) -> bool:
    """Whether `read_integer` takes each lane of this instruction on vectors."""
    name = instruction.name
    if not name.startswith("Op") and instruction.family != GLSL:
        return False
    return name in _OPCODES or name in _PREDICATES or name in _CLAMPS or name in _UNARY


def read_integer(
    instruction: SpirvInstruction, type: Type, operands: list[Value], builder: Builder
) -> Operation | None:
    """The instruction's last step, left for the caller to append. The builder gets any before it."""
    name = instruction.name
    if not type.is_integer or not operands or not all(operand.type.is_integer for operand in operands):
        return None
    if not name.startswith("Op") and instruction.family != GLSL:
        return None
    first, *others = operands
    if name in _PREDICATES and type == FLAG and [other.type for other in others] == [first.type]:
        return Operation(Opcode.COMPARE, type, operands, detail=_PREDICATES[name])
    if name in ("OpUConvert", "OpSConvert") and type != first.type:
        widen = Opcode.SEXT if name == "OpSConvert" else Opcode.ZEXT
        return Operation(widen if type.bits > first.type.bits else Opcode.TRUNC, type, operands)
    if first.type != type:
        return None
    if _OPCODES.get(name) in SHIFTS and len(others) == 1:
        return Operation(_OPCODES[name], type, [first, builder.resize(others[0], type)])
    if name in ("OpBitFieldUExtract", "OpBitFieldSExtract"):
        return _bit_field(operands, name == "OpBitFieldSExtract", builder)
    if name == "OpBitFieldInsert":
        return _with_bit_field(operands, builder)
    if any(other.type != type for other in others):
        return None
    match others:
        case [] if name in ("OpNot", "OpLogicalNot"):
            return Operation(Opcode.XOR, type, [first, Constant(type, -1)])
        case [] if name == "OpSNegate":
            return Operation(Opcode.SUB, type, [Constant(type, 0), first])
        case [] if name == "SAbs":
            is_negative = builder.compare(Predicate.SLT, first, 0)
            return Operation(Opcode.SELECT, type, [is_negative, builder.sub(Constant(type, 0), first), first])
        case [Constant(signed=divisor)] if name == "OpSMod" and divisor > 0 and divisor.bit_count() == 1:
            return Operation(Opcode.AND, type, [first, Constant(type, divisor - 1)])
        case [_] if name in _OPCODES:
            return Operation(_OPCODES[name], type, operands)
        case [low, high] if name in _CLAMPS:
            raise_to, lower_to = _CLAMPS[name]
            return Operation(lower_to, type, [builder.binary(raise_to, first, low), high])
    return None


def bounds_of(instruction: SpirvInstruction, type: Type, operands: list[Value]) -> Bounds | None:
    """The bounds of an integer result that has no neutral opcode."""
    name, last = instruction.name, operands[-1] if operands else None
    if not type.is_integer or last is None or not (name.startswith("Op") or instruction.family == GLSL):
        return None
    if name == "OpBitCount":
        return 0, last.type.bits
    if name in ("FindILsb", "FindUMsb", "FindSMsb"):
        return -1, last.type.bits - 1
    if name == "SSign":
        return -1, 1
    if name == "OpGroupNonUniformBallotBitCount" and all_ones(type.bits) >= LARGEST_SUBGROUP:
        return 0, LARGEST_SUBGROUP
    match last:
        case Constant(signed=divisor) if name == "OpSMod" and divisor > 0:
            return 0, divisor - 1  # until `bound_remainders` has seen the dividend
        case Constant(value=count) if name == "OpBitFieldUExtract" and count < type.bits:
            return 0, all_ones(count)
        case Constant(value=count) if name == "OpBitFieldSExtract" and 0 < count < type.bits:
            return -(1 << count - 1), all_ones(count - 1)
    return None


def _with_bit_field(operands: list[Value], builder: Builder) -> Operation | None:
    match operands:
        case [base, field, Constant(value=offset), Constant(value=count)] if field.type == base.type:
            if 0 < count <= base.type.bits - offset and count < base.type.bits:  # all of it may be a tag
                placed = builder.shl(builder.and_(field, all_ones(count)), offset)
                return Operation(
                    Opcode.OR, base.type, [builder.and_(base, ~(all_ones(count) << offset)), placed]
                )
    return None


def _bit_field(operands: list[Value], signed: bool, builder: Builder) -> Operation | None:
    match operands:
        case [base, Constant(value=offset), Constant(value=count)] if 0 < count <= base.type.bits - offset:
            type = base.type
            if signed:
                at_the_top = builder.shl(base, type.bits - offset - count)
                return Operation(Opcode.ASHR, type, [at_the_top, Constant(type, type.bits - count)])
            return Operation(Opcode.AND, type, [builder.lshr(base, offset), Constant(type, all_ones(count))])
    return None
