"""Random ways for a loop to count its trips."""

from dataclasses import replace
from typing import NamedTuple

from bench.campaign.kernels.arithmetic import binary, literal, resize, within
from bench.campaign.kernels.expressions import WIDTHS
from bench.campaign.kernels.scalars import Scalars
from bench.campaign.kernels.scope import Scope
from bench.campaign.kernels.tree import Apply, Assign, Expression, Literal, Statement, Variable, everything

_MOST_SKIPPED = 5  # how far a start that varies may be from the usual one


class Counting(NamedTuple):
    setup: list[Statement]
    counter: Variable
    goes_on: Apply
    step: Assign


def counting(maker: Scalars, scope: Scope, actual: Expression, most: int, is_exact: bool) -> Counting:
    """Makes `actual` trips, which is at most `most`. Unless `is_exact`, a thread may make fewer."""
    pick, bits = maker.random.choice, maker.random.choice(WIDTHS)
    if most < 7 and maker.chance(0.1):
        counter = Variable(bits, (0, 1 << most), maker.name("halved"))
        start = binary("lshr", binary("shl", literal(bits, 1), resize(actual, bits)), 1)
        step = Assign(counter, binary("lshr", counter, 1))
        return Counting([Assign(counter, start)], counter, binary("ne", counter, 0), step)
    least, greatest = everything(bits)
    base, stride = pick((0, 0, 0, 0, 1, 100, -3, greatest - 2)), pick((1, 1, 1, 1, 2, 3, 4, -1, -2))
    sign, varies = 1 if stride > 0 else -1, maker.chance(0.3)
    furthest = base + most * stride + varies * sign * (_MOST_SKIPPED + abs(stride))
    span = min(base, furthest), max(base, furthest)
    wraps, predicates, claims = not within(span, (least, greatest)), ["ne"], list[str]()
    if not wraps:
        predicates += ["slt" if stride > 0 else "sgt"] * 2
        predicates += ["ult" if stride > 0 else "ugt"] * (span[0] >= 0)
        claims = ["nuw", "nsw"][span[0] < 0 or stride < 0 :] * maker.chance(0.6)
    counter, predicate = (
        Variable(bits, (least, greatest) if wraps else span, maker.name("i")),
        pick(predicates),
    )

    first: Expression = literal(bits, base)
    origin = first
    if varies:
        skipped = maker.resize(maker.below(scope, 32, pick((2, 4, _MOST_SKIPPED)), 0), bits)
        first = maker.binary("add" if stride > 0 else "sub", first, skipped)
        origin = counter if is_exact or predicate == "ne" or maker.chance(0.4) else origin
    setup: list[Statement] = [Assign(counter, first)]
    end: Expression = literal(bits, base + most * stride)
    if origin is counter or not isinstance(actual, Literal):
        end = replace(counter, name=maker.name("end"))
        setup.append(Assign(end, binary("add", binary("mul", resize(actual, bits), stride), origin)))
    stepped = Apply(bits, counter.span, "add", (counter, literal(bits, stride)), tuple(claims))
    return Counting(setup, counter, binary(predicate, counter, end), Assign(counter, stepped))
