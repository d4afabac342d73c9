"""Random statements on floats whose products are inexact, so that fusing one with a sum shows in the result.

A product reaches the sum at once, through a variable, or through an array.
"""

from bench.campaign.kernels import tree
from bench.campaign.kernels.arithmetic import binary, literal
from bench.campaign.kernels.arrays import Arrays
from bench.campaign.kernels.expressions import NOISE
from bench.campaign.kernels.scope import Scope
from bench.campaign.kernels.tree import Apply, Assign, Expression, Statement, Variable, everything

_ANY = 32, everything(32)
SUM, _PRODUCT = (Variable(*_ANY, name, is_float=True) for name in ("sum", "product"))
_PRODUCTS = tree.Array("products", (4,), (32,))


def _cell(index: Expression) -> tree.Through:
    return tree.Through(*_ANY, tree.Address(64, everything(64), _PRODUCTS, (index,)), is_float=True)


class Floats(Arrays):
    has_sum = _has_array = False

    def new_sum(self, scope: Scope) -> list[Statement]:
        self.has_sum, self._has_array = True, self.chance(0.4)
        start: list[Statement] = [Assign(SUM, self._factor(scope)), Assign(_PRODUCT, self._product(scope))]
        if self._has_array:
            start.append(tree.Declare(_PRODUCTS))
            start += (Assign(_cell(literal(32, n)), self._product(scope)) for n in range(*_PRODUCTS.shape))
        return start

    def add_product(self, scope: Scope) -> list[Statement]:
        def place() -> Variable | tree.Through:
            is_cell = self._has_array and self.chance(0.7)
            return _cell(self.below(scope, 32, _PRODUCTS.shape[0], 0)) if is_cell else _PRODUCT

        term = self._product(scope) if self.chance(0.25) else place()
        both = [
            Assign(SUM, Apply(*_ANY, "fadd", (SUM, term), ("contract",))),
            Assign(place(), self._product(scope)),
        ]
        return [*self.random.sample(both, self.random.choice((1, 2, 2)))]

    def _product(self, scope: Scope) -> Expression:
        return Apply(*_ANY, "fmul", (self._factor(scope), self._factor(scope)), ("contract",))

    def _factor(self, scope: Scope) -> Expression:
        """A whole number that a float holds exactly."""
        mixed = binary("xor", binary("mul", NOISE, self.random.getrandbits(31) | 1), self.any(scope, 32, 0))
        return Apply(*_ANY, "sitofp", (binary("ashr", mixed, 8),))
