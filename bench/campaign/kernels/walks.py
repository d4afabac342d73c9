"""A random loop in which two pointers walk over a local array of floats, with a 64-bit counter."""

from collections.abc import Callable
from random import Random

from bench.campaign.kernels import tree
from bench.campaign.kernels.arithmetic import binary, literal, resize
from bench.campaign.kernels.expressions import NOISE
from bench.campaign.kernels.tree import Apply, Array, Assign, Pointer, Through, Variable, everything

_ANY = 32, everything(32)
_ADDRESS = 64, everything(64)


def walk(
    random: Random, name: str, hashed: Callable[[tree.Expression], tree.Statement]
) -> list[tree.Statement]:
    """Statements that fill the array, exchange cells as the pointers pass, and hash all of it."""
    cells = random.choice((6, 9, 16, 30))
    array = Array(name, (cells,), (32,))
    counter = Variable(64, (0, cells), f"{name}.k")

    def repeated(stem: str, trips: tree.Expression | int, body: list[tree.Statement]) -> list[tree.Statement]:
        goes_on, step = binary("slt", counter, trips), Assign(counter, binary("add", counter, 1, True))
        loop = tree.Loop(f"{name}.{stem}", goes_on, body, step, is_rolled=random.random() < 0.6)
        return [Assign(counter, literal(64, 0)), loop]

    def address(index: tree.Expression) -> tree.Expression:
        return tree.Address(*_ADDRESS, array, (index,))

    def noise_below(limit: int, shift: int) -> tree.Expression:
        return resize(binary("urem", binary("lshr", NOISE, shift), limit), 64)

    # Each pointer starts within two cells of its end of the array, and stays inside.
    steps = [random.choice((1, 1, 2, -1, -2)) for _ in range(2)]
    one, other = pointers = [Pointer(*_ADDRESS, f"{name}.{letter}") for letter in "pq"]
    starts = [binary("add", noise_below(2, 9), 0 if step > 0 else cells - 2) for step in steps]
    trips = noise_below((cells - 2) // max(map(abs, steps)) + 1, 12)
    spare = Variable(*_ANY, f"{name}.spare", is_float=True)
    exchange: list[tree.Statement] = [
        Assign(spare, Through(*_ANY, one, is_float=True)),
        Assign(Through(*_ANY, one), Through(*_ANY, other)),
        Assign(Through(*_ANY, other, is_float=True), spare),
        *(
            Assign(pointer, Apply(*_ADDRESS, "advance", (pointer, literal(64, 4 * step))))
            for pointer, step in zip(pointers, steps, strict=True)
        ),
    ]
    real = Apply(*_ANY, "sitofp", (binary("xor", NOISE, resize(binary("shl", counter, 12), 32)),))
    return [
        tree.Declare(array),
        *repeated("fill", cells, [Assign(Through(*_ANY, address(counter), is_float=True), real)]),
        *(Assign(pointer, address(start)) for pointer, start in zip(pointers, starts, strict=True)),
        *repeated("exchange", trips, exchange),
        *repeated("read", cells, [hashed(Through(*_ANY, address(counter)))]),
    ]
