"""Integers that are really the bits of a float product, which a back end may yet fuse with a sum.

CUDA's half-precision operators are inline assembly on integers. Such a value must not be re-encoded.
"""

from regfuse.analysis.carriers import carrying
from regfuse.analysis.hops import as_bits
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import Trait
from regfuse.ssa.values import Value

HOLDS_PRODUCTS = "it holds float products, and moving it could change a rounding"


def integer_products(flow: ControlFlow) -> set[Value]:
    hands_on = Trait.FUSABLE_PRODUCT | Trait.RELAYS
    if not any(operation.type.is_integer and operation.traits & hands_on for operation in flow.position):
        return set()
    carriers = carrying(flow, Trait.FUSABLE_PRODUCT, as_bits(flow))
    return {carrier for carrier in carriers if carrier.type.is_integer}
