"""A random loop over small state: counters that go up and down, and floats made of narrow values."""

from collections.abc import Callable
from random import Random

from bench.campaign.kernels import tree
from bench.campaign.kernels.arithmetic import binary, literal, resize, select
from bench.campaign.kernels.expressions import NOISE
from bench.campaign.kernels.tree import Apply, Assign, Expression, Statement, Variable, everything

_ANY = 32, everything(32)


def small_state(
    random: Random, hashed: Callable[[Expression], Statement], is_for_shader: bool
) -> list[Statement]:
    most = random.choice((3, 9, 200, 255, 40_000))
    counters = [Variable(32, (0, most), f"state.count{n}") for n in range(random.randint(2, 4))]
    held: list[Expression] = []
    start: list[Statement] = [Assign(each, literal(32, random.randint(0, most))) for each in counters]
    for number in range(random.randint(1, 3)):
        word = Variable(*_ANY, f"state.word{number}")
        start.append(Assign(word, binary("and", binary("mul", NOISE, 2 * number + 77), 0xBFFFBFFF)))  # no NaN
        for shift in random.choice(((0,), (16,), (0, 16), (3, 16))):
            value = _widened(random, resize(binary("lshr", word, shift), 16), is_for_shader)
            variable = Variable(*_ANY, f"state.wide{number}.{shift}", tree.is_float(value))
            start.append(Assign(variable, value))
            held.append(Apply(*_ANY, "bitcast", (variable,)) if variable.is_float else variable)
    body: list[Statement] = [Assign(NOISE, binary("add", binary("mul", NOISE, 1664525), 1013904223))]
    for each in counters:
        other = random.choice([*counters, binary("urem", binary("lshr", NOISE, 9), most + 1)])
        body.append(Assign(each, _moved(random, each, other)))
    body += map(hashed, random.sample([*held, *counters], 3))
    trip = Variable(32, (0, 6), "state.trip")
    step = Assign(trip, binary("add", trip, 1))
    loop = tree.Loop("state.loop", binary("slt", trip, 6), body, step, is_rolled=True)
    return [*start, Assign(trip, literal(32, 0)), loop, *map(hashed, [*held, *counters])]


def _widened(random: Random, half: Expression, is_for_shader: bool) -> Expression:
    if not is_for_shader and random.random() < 0.5:
        finite = binary("and", half, -0x4001)
        return tree.Idiom(*_ANY, "cvt.f32.bf16", (finite,), binary("shl", resize(finite, 32), 16))
    return Apply(*_ANY, "sitofp", (resize(half, 32, signed=random.random() < 0.5),))


def _moved(random: Random, count: Variable, other: Expression) -> Expression:
    """A new value within the same span."""
    sign, span = random.choice("su"), count.span
    down, up = binary("sub", count, other), binary("sub", other, count)
    is_greater = binary(sign + random.choice(("gt", "ge")), count, other)
    falls = random.choice(
        (
            select(is_greater, down, up),
            select(is_greater, down, literal(32, 0)),
            binary("sub", binary(f"{sign}max", count, other), other),
            binary("sub", count, binary(f"{sign}min", count, other)),
            tree.Idiom(*_ANY, "SAbs", (down,), Apply(*_ANY, "abs", (down,))),
        )
    )
    rises = binary(f"{sign}min", binary("add", count, 1 + span[1] // 3), span[1])
    return select(binary("ne", binary("and", NOISE, 1 << random.randint(20, 30)), 0), rises, falls, span)
