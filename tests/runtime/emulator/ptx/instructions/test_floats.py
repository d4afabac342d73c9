"""Float intrinsics and conversions, against exact rational arithmetic that is rounded by hand."""

import math
import operator
import random
from fractions import Fraction

import numpy as np
import pytest

from regfuse.formats.llvm.tools.llvm_tools import link_libdevice
from regfuse.targets.nvidia.toolkit import find_libdevice
from tests.runtime.emulator.kernels import call, mapping_kernel, run_mapping

FORMATS = {"half": (5, 10), "bfloat": (8, 7), "float": (8, 23), "double": (11, 52)}  # exponent, fraction
ROUNDINGS = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}
PTX_NAMES = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}
NAN, SIGN = 0x7FFFFFFF, 0x80000000


def value_of(bits, type_):
    exponent_bits, fraction_bits = FORMATS[type_]
    sign, rest = divmod(bits, 2 ** (exponent_bits + fraction_bits))
    exponent, fraction = divmod(rest, 2**fraction_bits)
    scale = Fraction(2) ** (max(exponent, 1) - 2 ** (exponent_bits - 1) + 1 - fraction_bits)
    return (-1) ** sign * (fraction + (exponent > 0) * 2**fraction_bits) * scale


def bits_of(exact, type_, mode):
    exponent_bits, fraction_bits = FORMATS[type_]
    least, size = 2 - 2 ** (exponent_bits - 1), abs(Fraction(exact))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent = max(exponent - (size < Fraction(2) ** exponent), least) if size else least
    steps = abs(ROUNDINGS[mode](exact / Fraction(2) ** (exponent - fraction_bits)))
    infinity = 2**exponent_bits - 1 << fraction_bits
    stays_finite = mode in ("rz", "rp" if exact < 0 else "rm")
    magnitude = min((exponent - least << fraction_bits) + steps, infinity - stays_finite)
    return (exact < 0) << exponent_bits + fraction_bits | magnitude


def finite_numbers(rng, type_, count):
    """Not zero. Half are near 1, and a few lie in every other range, the subnormal one included."""
    exponent_bits, fraction_bits = FORMATS[type_]
    middle = 2 ** (exponent_bits - 1)
    for _ in range(count):
        exponent = rng.choice([middle + rng.randrange(-9, 9)] * 3 + [0, rng.randrange(2 * middle - 1)])
        fraction = rng.getrandbits(fraction_bits) & -1 << rng.choice([0, rng.randrange(fraction_bits)])
        yield (rng.getrandbits(1) << exponent_bits | exponent) << fraction_bits | (fraction or 1)


def fma(a, b, c):
    return a * b + c


ARITHMETIC = {
    "add": (2, operator.add),
    "mul": (2, operator.mul),
    "div": (2, operator.truediv),
    "fma": (3, fma),
    "rcp": (1, lambda a: 1 / a),
}


def check_arithmetic(workers, operation, name, type_, mode):
    (count, model), rng = ARITHMETIC[name], random.Random(operation)
    rows = [list(finite_numbers(rng, type_, count)) for _ in range(150)]
    exact = [(row, model(*(value_of(bits, type_) for bits in row))) for row in rows]
    rows, expected = zip(*((row, bits_of(value, type_, mode)) for row, value in exact if value), strict=True)
    assert call(workers, operation, type_, [type_] * count, rows) == list(expected)


@pytest.mark.parametrize("mode", ROUNDINGS)
@pytest.mark.parametrize("type_", ["float", "double"])
@pytest.mark.parametrize("name", ARITHMETIC)
def test_arithmetic_in_each_rounding_mode(workers, name, type_, mode):
    check_arithmetic(workers, f"{name}.{mode}.{type_[0]}", name, type_, mode)


@pytest.mark.parametrize("type_", ["half", "bfloat"])
@pytest.mark.parametrize(("name", "operands"), [("add", "$1, $2"), ("mul", "$1, $2"), ("fma", "$1, $2, $3")])
def test_arithmetic_on_16_bits(workers, name, operands, type_):
    check_arithmetic(workers, f"{name}.rn.{PTX_NAMES[type_]} $0, {operands};", name, type_, "rn")


def test_a_tiny_addend_breaks_a_bfloat_tie(workers):
    rows = [(0x3F88, 0x3F88, 0x0001), (0x3F88, 0x3F88, 0x8001), (0x3F80, 0x3F80, 0xBF80)]
    assert call(workers, "fma.rn.bf16", "bfloat", ["bfloat"] * 3, rows) == [0x3F91, 0x3F90, 0]


@pytest.mark.parametrize("mode", ROUNDINGS)
@pytest.mark.parametrize(
    ("source", "target"),
    [("double", "float"), ("double", "half"), ("float", "half"), ("float", "bfloat"), ("half", "double")],
)
def test_conversions_between_floats(workers, source, target, mode):
    numbers = list(finite_numbers(random.Random(0), source, 300))
    assembly = f"cvt.{mode}.{PTX_NAMES[target]}.{PTX_NAMES[source]} $0, $1;"
    found = call(workers, assembly, target, [source], [[bits] for bits in numbers])
    assert found == [bits_of(value_of(bits, source), target, mode) for bits in numbers]


@pytest.mark.parametrize("mode", ROUNDINGS)
@pytest.mark.parametrize("real", ["float", "double"])
@pytest.mark.parametrize(
    ("name", "bits", "least"), [("i", 32, -(2**31)), ("ui", 32, 0), ("ll", 64, -(2**63)), ("ull", 64, 0)]
)
def test_conversions_to_and_from_integers(workers, name, bits, least, real, mode):
    rng, most = random.Random(0), least + 2**bits - 1
    integers = [0, least, most, 2 ** (bits - 2) + 2 ** (bits - 26) + 1]
    integers += [rng.randint(least, most) >> rng.randrange(20) for _ in range(100)]
    found = call(workers, f"{name}2{real[0]}.{mode}", real, [f"i{bits}"], [[n % 2**bits] for n in integers])
    assert found == [bits_of(n, real, mode) for n in integers]

    numbers = list(finite_numbers(rng, real, 150))
    found = call(workers, f"{real[0]}2{name}.{mode}", f"i{bits}", [real], [[each] for each in numbers])
    assert found == [
        min(max(ROUNDINGS[mode](value_of(each, real)), least), most) % 2**bits for each in numbers
    ]


def word(number):
    return number if isinstance(number, int) else int(np.float32(number).view("u4"))


# An integer stands for its bits.
@pytest.mark.parametrize(
    ("operation", "cases"),
    [
        ("add.rn.ftz.f", {(1, 0x00800000): 0x00800000, (0x00800000, SIGN | 0x00800001): SIGN}),
        ("add.rm.f", {(1.0, -1.0): -0.0, (math.inf, -math.inf): NAN}),
        ("add.rn.sat.f", {(1.0, 1.0): 1.0, (-1.0, 0.5): 0.0, (NAN, 1.0): 0.0, (0.25, 0.25): 0.5}),
        ("sqrt.rp.f", {(2.0,): 0x3FB504F4, (4.0,): 2.0, (-1.0,): NAN}),
        ("sqrt.rz.f", {(2.0,): 0x3FB504F3}),
        ("fmin.f", {(0.0, -0.0): -0.0, (NAN, 1.0): 1.0, (2.0, 1.0): 1.0}),
        ("fmax.nan.f", {(NAN, 1.0): NAN, (2.0, 1.0): 2.0}),
        ("fabs.ftz.f32", {(SIGN | 1,): 0, (-2.0,): 2.0}),
        ("floor.f", {(SIGN | 1,): -1.0, (2.5,): 2.0}),
        ("floor.ftz.f", {(SIGN | 1,): -0.0}),
        ("round.f", {(2.5,): 2.0, (3.5,): 4.0}),
        ("saturate.f", {(1.5,): 1.0, (NAN,): 0.0}),
        ("ex2.approx.ftz.f32", {(3.0,): 8.0, (-140.0,): 0.0}),
        ("lg2.approx.f", {(8.0,): 3.0, (0.0,): -math.inf}),
        ("rsqrt.approx.f", {(0.25,): 2.0}),
        ("sin.approx.f", {(1.0,): math.sin(1)}),
        ("cos.approx.f", {(1.0,): math.cos(1)}),
        ("div.full", {(1.0, 4.0): 0.25}),
        ("neg.f32 $0, $1; copysign.f32 $0, $0, $2;", {(1.0, 3.0): -3.0, (-1.0, -3.0): 3.0}),
        ("mul.f32 $0, $1, 0f40000000; sub.f32 $0, $0, 0.5;", {(3.0,): 5.5}),
        ("cvt.rzi.s32.f32 $0, $1;", {(NAN,): 0, (math.inf,): 2**31 - 1}),
        ("cvt.rn.relu.f16x2.f32 $0, $1, $2;", {(1.0, 2.0): 0x3C00_4000, (-1.0, NAN): 0x0000_7FFF}),
        ("add.f16x2 $0, $1, $2;", {(0x3C00_4000, 0x3C00_4000): 0x4000_4400}),
        ("set.gt.u32.f16x2 $0, $1, $2;", {(0x3C00_4000, 0x4000_3C00): 0x0000_FFFF}),
        ("set.ltu.f32.f32 $0, $1, $2;", {(NAN, 1.0): 1.0, (1.0, 1.0): 0.0}),
        (
            "{ .reg .pred p; setp.ne.f32 p, $1, $2; selp.f32 $0, 1.0, 2.0, p; }",
            {(NAN, 1.0): 2.0, (0.0, 1.0): 1.0},
        ),
    ],
)
def test_special_values(workers, operation, cases):
    rows = [list(map(word, operands)) for operands in cases]
    assert call(workers, operation, "float", ["float"] * len(rows[0]), rows) == list(
        map(word, cases.values())
    )


@pytest.mark.parametrize("type_", ["float", "double"])
@pytest.mark.parametrize(
    ("name", "reference", "ranges"),
    [
        ("sin", np.sin, [(-3, 30)]),  # large enough for the slow argument reduction
        ("exp", np.exp, [(-3, 1.9)]),
        ("log", np.log, [(-30, 30)]),
        ("sqrt", np.sqrt, [(-30, 30)]),
        ("tanh", np.tanh, [(-3, 1)]),
        ("pow", np.power, [(-3, 3), (-1, 1)]),
    ],
)
def test_libdevice_is_as_accurate_here_as_on_a_gpu(workers, name, reference, ranges, type_):
    real, integer, suffix = ("f4", "u4", "f") if type_ == "float" else ("f8", "u8", "")
    rng, types = np.random.default_rng(0), [type_] * len(ranges)
    inputs = [(10 ** rng.uniform(*exponents, 200)).astype(real) for exponents in ranges]
    function = f"{type_} @__nv_{name}{suffix}({', '.join(f'{type_} %{x}' for x in 'ab'[: len(ranges)])})"
    ir = mapping_kernel(f"%r = call {function}", type_, types, f"declare {function}")
    ir = link_libdevice(workers, ir, find_libdevice, "sm_90")
    rows = list(zip(*(column.view(integer) for column in inputs), strict=True))
    found = np.array(run_mapping(workers, ir, type_, types, rows), integer).view(real)
    np.testing.assert_array_max_ulp(found, reference(*(x.astype("f8") for x in inputs)).astype(real), 4)
