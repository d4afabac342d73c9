"""Turns fast-math flags into traits: which float operations a back end may contract or reassociate.

LLVM fuses and regroups by its flags. After it, ptxas fuses any multiply and add that name no rounding
mode, inline assembly's too, and the multiply that ends an approximate division.
"""

import re
from collections.abc import Collection

from regfuse.ssa.opcodes import Trait

_LATE_PRODUCT = Trait.FUSABLE_PRODUCT | Trait.FUSES_LATE
_FUSABLE = {"fmul": Trait.FUSABLE_PRODUCT, "fadd": Trait.FUSABLE_SUM, "fsub": Trait.FUSABLE_SUM}
# With one of these, the result may depend on what stands beside the operation, or on its being a constant.
_LICENCES = frozenset({"fast", "reassoc", "arcp", "afn", "nsz"})
_BY_RECIPROCAL = frozenset({"fast", "arcp", "afn"})
RELAYS = frozenset(
    {
        *("fneg", "fpext", "bitcast", "freeze"),
        *("extractelement", "insertelement", "shufflevector", "extractvalue", "insertvalue"),
    }
)

_UNROUNDED = r"(?:\.ftz|\.sat)*\.b?f(?:16|32|64)"
_PTX_TRAITS = {
    re.compile(rf"\b(?:mul|div\.approx|div\.full){_UNROUNDED}"): _LATE_PRODUCT,
    re.compile(rf"\b(?:add|sub){_UNROUNDED}"): Trait.FUSABLE_SUM | Trait.FUSES_LATE,
    re.compile(r"\.approx\b"): Trait.APPROXIMATE,
}
# The math libraries are built on approximations too.
_APPROXIMATION = re.compile(
    r"llvm\.(?:.*\.approx|exp|log|pow|sin|cos|tan|amdgcn\.(?:rcp|rsq|sqrt|exp|log|sin|cos))|__nv_|__ocml_"
)
_PTX_MOVES = re.compile(r"(?:[\s{}]*+(?:\.reg|mov\.|neg\.)[^;]*+;)*+[\s{}]*")


def arithmetic_traits(mnemonic: str, flags: Collection[str]) -> Trait:
    traits = Trait.NONE if _LICENCES.isdisjoint(flags) else Trait.RELAXED
    contracts = "contract" in flags or "fast" in flags
    if mnemonic == "fdiv" and not _BY_RECIPROCAL.isdisjoint(flags):
        return traits | _LATE_PRODUCT
    if mnemonic == "fdiv" and contracts:  # it is a product once its divisor is a constant power of two
        return Trait.RELAXED
    return traits | _FUSABLE.get(mnemonic, Trait.NONE) if contracts else traits


def call_traits(callee: str, flags: Collection[str]) -> Trait:
    traits = Trait.APPROXIMATE if _APPROXIMATION.match(callee) else Trait.NONE
    if not callee.startswith("llvm."):
        return traits
    traits |= arithmetic_traits("call", flags)
    return traits | _LATE_PRODUCT if re.search(r"\.nvvm\.div\.(?:approx|full)", callee) else traits


def ptx_traits(code: str) -> Trait:
    """The float traits of inline PTX."""
    traits = Trait.RELAYS if _PTX_MOVES.fullmatch(code) else Trait.NONE
    for instruction, implied in _PTX_TRAITS.items():
        if instruction.search(code):
            traits |= implied
    return traits
