"""The opcodes, traits and value ranges of calls, from their attributes and their intrinsics' names."""

import re

from regfuse.formats.llvm.syntax import split_typed
from regfuse.ssa import formulas
from regfuse.ssa.opcodes import Opcode, ThreadQuery, Trait
from regfuse.ssa.types import Type
from regfuse.ssa.values import Bounds, Leaf, Pattern

# Each with the number of leading arguments that become its operands.
NEUTRAL_INTRINSICS = {
    "umin": (Opcode.UMIN, 2),
    "umax": (Opcode.UMAX, 2),
    "smin": (Opcode.SMIN, 2),
    "smax": (Opcode.SMAX, 2),
    "assume": (Opcode.ASSUME, 1),
    "lifetime": (Opcode.LIFETIME, 1),
    "memset": (Opcode.FILL, 3),
    "memcpy": (Opcode.COPY, 3),
    "memmove": (Opcode.COPY, 3),
}

WITH_OVERFLOW = re.compile(r"llvm\.[us](add|sub|mul)\.with\.overflow\.i\d+")
_WITH_FORMULA = re.compile(r"llvm\.(?P<name>abs|fsh(?P<side>[lr])|(?P<sign>[us])(?P<sum>add|sub)\.sat)\.i\d+")
_SPECIAL_REGISTER = "llvm.nvvm.read.ptx.sreg."
# Fixed for the launch and the same in all threads of a block.
_BLOCK_WIDE = re.compile(
    r"(ntid|n?ctaid|n?clusterid|cluster\.n?cta\w+)(\.[xyz])?|warpsize|gridid|\w+_smem_size"
)
# The limits of every device from sm_75 on, from the PTX ISA.
_SPECIAL_BOUNDS = {
    "laneid": (0, 31),
    "warpsize": (32, 32),
    "ctaid.x": (0, 2**31 - 2),
    "ctaid.y": (0, 65534),
    "ctaid.z": (0, 65534),
    "nctaid.x": (1, 2**31 - 1),
    "nctaid.y": (1, 65535),
    "nctaid.z": (1, 65535),
}
# A warp runs these together, and each lane gets its own part of the result, but LLVM marks only some.
_MATRIX = re.compile(r"\.nvvm\.(?:w?mma|wgmma|(?:ld|st|mov)matrix|tcgen05)\.")


def call_traits(callee: str, attributes: str, is_defined_here: bool) -> Trait:
    """What a call may do: anything, except where LLVM's attributes rule it out."""
    words = set(re.findall(r'"[^"]*"|\w+\([^)]*\)|\w+', attributes))
    traits = Trait.UNKNOWN
    if "memory(none)" in words:
        traits &= ~(Trait.READS | Trait.WRITES)
    if callee.startswith("llvm.") and "convergent" not in words:
        traits &= ~Trait.CONVERGENT
        if callee.startswith(_SPECIAL_REGISTER):
            if _BLOCK_WIDE.fullmatch(callee.removeprefix(_SPECIAL_REGISTER)):
                traits &= ~Trait.DIVERGENT
        elif "memory(none)" in words and not callee.startswith(("llvm.amdgcn.", "llvm.r600.")):
            traits &= ~Trait.DIVERGENT
    elif is_defined_here and "convergent" not in words:
        traits &= ~Trait.CONVERGENT
    if callee.startswith("llvm.") and _MATRIX.search(callee):
        traits |= Trait.CONVERGENT | Trait.DIVERGENT
    if "speculatable" in words:
        traits |= Trait.SPECULATABLE
    if "noduplicate" in words or callee.startswith("llvm.experimental.convergence."):
        traits |= Trait.UNIQUE
    return traits


def thread_query(callee: str) -> ThreadQuery | None:
    found = re.fullmatch(re.escape(_SPECIAL_REGISTER) + r"(n?)tid\.([xyz])", callee)
    return ThreadQuery("xyz".index(found[2]), wants_size=bool(found[1])) if found else None


def intrinsic_bounds(callee: str, result: Type) -> Bounds | None:
    if callee.startswith(("llvm.ctpop.", "llvm.ctlz.", "llvm.cttz.")):
        return 0, result.bits
    if callee.startswith(("llvm.ucmp.", "llvm.scmp.")):
        return -1, 1
    return _SPECIAL_BOUNDS.get(callee.removeprefix(_SPECIAL_REGISTER)) if callee.startswith("llvm.") else None


def formula_of(callee: str, bits: int, arguments: list[str]) -> Pattern | None:
    """What an intrinsic on integers computes. The call's operands are those arguments that are values."""
    if not (found := _WITH_FORMULA.fullmatch(callee)):
        return None
    operands: list[formulas.Expression] = []
    for argument in arguments[: 1 if found["name"] == "abs" else None]:
        text = split_typed(argument)[1]
        if text.startswith("%"):
            operands.append(Leaf(sum(isinstance(each, Leaf) for each in operands), bits))
        elif re.fullmatch(r"-?\d+", text):
            operands.append(formulas.number(bits, int(text)))
        else:
            return None
    formula: formulas.Expression
    if found["name"] == "abs":
        formula = formulas.absolute(*operands)
    elif found["side"]:
        high, low, amount = operands
        by = formulas.apply(Opcode.UREM, amount, bits)
        formula = formulas.funnel_shift(high, low, by, is_left=found["side"] == "l")
    else:
        (left, right), signed = operands, found["sign"] == "s"
        formula = formulas.saturated(
            formulas.unbounded(Opcode(found["sum"]), left, right, signed), bits, signed
        )
    return formula if isinstance(formula, Pattern) else None


def declared_bounds(attributes: list[str]) -> Bounds | None:
    """The bounds that a `range(...)` attribute gives."""
    for attribute in attributes:
        if found := re.fullmatch(r"range\(i\d+ (-?\d+), (-?\d+)\)", attribute):
            return int(found[1]), int(found[2]) - 1
    return None
