"""Expands approximate divisions and reciprocals as ptxas does, up to their last multiply."""

import re
from collections.abc import Sequence

from regfuse.targets.nvidia.rounding.ptx.body import PtxBody
from regfuse.targets.nvidia.rounding.ptx.builder import Code, ExpansionBuilder
from regfuse.targets.nvidia.rounding.ptx.float_ops import TOO_LARGE, TOO_SMALL, FloatOp, f32_text

RangeTest = tuple[str, float, float]

_FROM_INTEGER = re.compile(r"cvt\.r.\.f32\.[su]\d+")


def usual_tests(op: FloatOp) -> list[RangeTest]:
    """The range tests that ptxas makes of a divisor that it knows nothing of.

    A divisor that meets one is scaled, with the dividend, so that its reciprocal is a normal number.
    """
    return [TOO_LARGE] * (op.rounding == "full" or op.name == "rcp") + [TOO_SMALL] * (not op.ftz)


def needed_tests(body: PtxBody, position: int) -> list[RangeTest]:
    """The usual tests, without those that this divisor can't meet, or whose scaling changes nothing."""
    op, (_, *dividend, divisor) = body.floats[position], body.instructions[position].operands
    if op.name == "rcp":
        return usual_tests(op)
    if constant := body.constant(position, divisor, "f32"):
        return [] if TOO_SMALL[1] <= abs(constant) <= TOO_LARGE[1] else usual_tests(op)
    if (source := body.origin(position, divisor)[0]) is None:
        return usual_tests(op)
    if _FROM_INTEGER.fullmatch(body.instructions[source].opcode):
        # Unscaled, a dividend of 1 would turn a fused multiply-add into an add, unlike the original's.
        return usual_tests(op) if body.constant(position, dividend[0], "f32") in (1, -1) else []
    return [test for test in usual_tests(op) if test != TOO_SMALL or not _is_one_plus_power(body, source)]


def factors(code: ExpansionBuilder, op: FloatOp, operands: Sequence[str], tests: Sequence[RangeTest]) -> Code:
    """Emits the expansion, and returns the two operands of its last multiply."""
    *dividend, divisor = (code.computed("mov.f32", each) for each in operands)
    size, setp = code.computed("abs.f32", divisor), f"setp.{{}}{'.ftz' * op.ftz}.f32"
    scalings = [
        (code.computed(setp.format(comparison), size, f32_text(limit), type_="pred"), f32_text(scale))
        for comparison, limit, scale in tests
    ]
    if op.name == "rcp":
        chosen = f32_text(1)
        for guard, scale in reversed(scalings):
            chosen = code.computed("selp.f32", scale, chosen, guard)
        return chosen, code.computed("rcp.approx.ftz.f32", code.computed("mul.rn.f32", divisor, chosen))
    for guard, scale in scalings:
        for each in (divisor, *dividend):
            code.emit_under(guard, op.spelled("mul"), each, each, scale)
    return *dividend, code.computed("rcp.approx.ftz.f32", divisor)


def _is_one_plus_power(body: PtxBody, position: int) -> bool:
    """Whether the instruction is `ex2(x) + 1`, as in a sigmoid."""
    opcode, operands = body.instructions[position][1:3]
    if opcode not in ("add.f32", "add.rn.f32") or body.constant(position, operands[2], "f32") != 1:
        return False
    power = body.origin(position, operands[1])[0]
    return power is not None and body.instructions[power].opcode.startswith("ex2.")
