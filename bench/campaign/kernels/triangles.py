"""A random triangular loop nest over a local array that only the loops' counters index."""

from collections.abc import Callable
from random import Random

from bench.campaign.kernels import tree
from bench.campaign.kernels.arithmetic import binary, literal, resize
from bench.campaign.kernels.expressions import NOISE
from bench.campaign.kernels.tree import Array, Assign, Expression, Statement, Variable, everything


def triangle(random: Random, hashed: Callable[[Expression], Statement]) -> list[Statement]:
    """Statements that write each cell, and then hash and change those before it."""
    cells, bits = random.randint(2, 5), random.choice((8, 16, 32, 32, 64))
    array = Array("triangle", (cells,), (bits,))
    row, column = (Variable(32, (0, cells), f"triangle.{name}") for name in ("row", "column"))

    def cell(index: Expression) -> tree.Cell:
        return tree.Cell(bits, everything(bits), array, (index,), 0)

    def repeated(counter: Variable, trips: Expression | int, body: list[Statement]) -> list[Statement]:
        goes_on, step = binary("slt", counter, trips), Assign(counter, binary("add", counter, 1))
        return [Assign(counter, literal(32, 0)), tree.Loop(f"{counter.name}s", goes_on, body, step)]

    other = cell(random.choice((column, binary("sub", row, column))))
    inner = [hashed(other), Assign(other, binary("xor", cell(row), resize(column, bits)))]
    if random.random() < 0.4:  # threads leave on different trips
        leaves = binary("eq", binary("and", NOISE, 3), column)
        inner.insert(random.randint(0, 2), tree.If(leaves, [tree.Break(f"{column.name}s")]))
    first = Assign(cell(row), resize(binary("lshr", NOISE, row), bits))
    return [tree.Declare(array), *repeated(row, cells, [first, *repeated(column, row, inner)])]
