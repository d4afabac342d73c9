"""Operations on 32 bits that SPIR-V has one instruction for, each with what it means in LLVM's terms."""

from random import Random

from bench.campaign.kernels.arithmetic import binary, literal, select
from bench.campaign.kernels.tree import Apply, Expression, Idiom, everything


def idiom(random: Random, value: Expression, other: Expression) -> Idiom:
    def counted(operator: str, operand: Expression = value) -> Expression:
        return Apply(32, (0, 32), operator, (operand,))

    offset = random.choice((0, 1, 3, 8, 24, 29))
    count = random.choice((1, 2, 3, 32 - offset))
    least, most = sorted(random.sample((0, 1, 3, 9, 200), 2))
    mask, natural = (1 << count) - 1, binary("lshr", value, 1)
    on_top, unsigned = (
        binary("shl", value, 32 - offset - count),
        binary("xor", value, binary("ashr", value, 31)),
    )
    differences = binary("and", binary("xor", value, binary("shl", other, offset)), mask << offset)
    choices: dict[str, tuple[tuple[Expression | int, ...], Expression]] = {
        "OpNot": ((value,), binary("xor", value, -1)),
        "OpSNegate": ((value,), binary("sub", literal(32, 0), value)),
        "OpSMod": ((natural, most), binary("urem", natural, most)),
        "OpBitCount": ((value,), counted("ctpop")),
        "OpBitFieldUExtract": ((value, offset, count), binary("and", binary("lshr", value, offset), mask)),
        "OpBitFieldSExtract": ((value, offset, count), binary("ashr", on_top, 32 - count)),
        "OpBitFieldInsert": ((value, other, offset, count), binary("xor", value, differences)),
        "SAbs": ((value,), Apply(32, everything(32), "abs", (value,))),
        "SClamp": ((value, -least, most), binary("smin", binary("smax", value, -least), most)),
        "UClamp": ((value, least, most), binary("umin", binary("umax", value, least), most)),
        "FindILsb": ((value,), select(binary("eq", value, 0), literal(32, -1), counted("cttz"))),
        "FindUMsb": ((value,), binary("sub", literal(32, 31), counted("ctlz"))),
        "FindSMsb": ((value,), binary("sub", literal(32, 31), counted("ctlz", unsigned))),
    }
    name, (operands, meaning) = random.choice(list(choices.items()))
    given = tuple(literal(32, each) if isinstance(each, int) else each for each in operands)
    return Idiom(32, meaning.span, name, given, meaning)
