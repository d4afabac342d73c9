"""Finds the instructions that ptxas might fold after a rewrite, whatever their rounding mode.

ptxas would                                       so the pinned text has
fold an approximation of a constant, or           fma.rn x, 1, -0 before the approximation
  rcp(rcp(x)), to other bits than the GPU gives
scale a division's last multiply by a later       the later multiply as fma.rn with an addend of -0
  power of two
fuse mul.rn.f32x2 with add.rn.f32x2 (13.0)        two mul.rn.f32
"""

import math
from functools import cached_property

from regfuse.targets.nvidia.rounding.ptx.body import PtxBody
from regfuse.targets.nvidia.rounding.ptx.constant_propagation import ConstantPropagation
from regfuse.targets.nvidia.rounding.ptx.float_ops import SCALES


class FoldingHazards:
    def __init__(self, body: PtxBody) -> None:
        self.body, self.values = body, ConstantPropagation(body)

    @cached_property
    def foldable(self) -> set[int]:
        """Approximations whose operand may become a constant, and reciprocals of what may become one.

        The assembler folds both, to other bits than the GPU gives.
        """
        body, values, found = self.body, self.values, set()
        approximations = {at: op.name for at, op in body.floats.items() if op.is_approximate}
        reciprocals = values.copies_of(filter(self._may_be_reciprocal, approximations))
        for position, name in approximations.items():
            operand, divides = body.instructions[position].operands[-1], name in ("rcp", "div")
            if (divides and body.symbol(position, operand) in reciprocals) or (
                not all(_is_exact(name, each) for each in values.constants(position, operand))
                and not values.is_constant(position, operand)
            ):
                found.add(position)
        return found

    @cached_property
    def scalings(self) -> set[int]:
        """Multiplies by what may become a power of two, which would join the one that ends a division."""
        body, found = self.body, set()
        quotients = [at for at, op in body.floats.items() if op.is_product and op.is_approximate]
        copies = self.values.copies_of(quotients)
        for position, op in body.floats.items() if copies else ():
            operands = body.instructions[position].operands
            for side in (
                op.multiplied_sides if op.type == "f32" and op.rounding not in ("rz", "rm", "rp") else ()
            ):
                is_quotient = body.symbol(position, operands[side]) in copies
                if is_quotient and self.values.constants(position, operands[3 - side]) & {
                    None,
                    *SCALES.values(),
                }:
                    found.add(position)
        return found - self.foldable

    @cached_property
    def packed_products(self) -> set[int]:
        """Multiplies of two floats at once that may reach a sum, which `.rn` doesn't keep them from."""
        body = self.body
        packed = [at for at, op in body.floats.items() if op.is_product and op.type == "f32x2"]
        terms = {
            body.symbol(position, operand)
            for position, op in body.floats.items()
            if packed and op.name in ("add", "sub")
            for operand in body.instructions[position].operands[1:]
        }
        return {position for position in packed if self.values.copies_of([position]) & terms}

    def _may_be_reciprocal(self, position: int) -> bool:
        name, operands = self.body.floats[position].name, self.body.instructions[position].operands
        return name == "rcp" or (
            name == "div" and bool(self.values.constants(position, operands[1]) & {None, 1, -1})
        )


def _is_exact(function: str, operand: float | None) -> bool:
    """Whether an approximation's result for it is exact, and so the same when it is folded."""
    if operand is None:
        return False
    fraction, exponent = math.frexp(abs(operand))
    if function in ("rcp", "div") and fraction == 0.5 and abs(exponent) < 100:
        return True
    return not operand or not abs(operand) < (256 if function == "ex2" else math.inf)
