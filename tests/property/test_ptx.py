"""The small campaign of `test_same_results`, on PTX."""

from random import Random

import pytest

from bench.campaign.cases import Case
from bench.campaign.differential import run_case
from bench.campaign.forms import FORMS, expected_of
from bench.campaign.kernels.arithmetic import binary, literal, resize
from bench.campaign.kernels.expressions import NOISE
from bench.campaign.kernels.instructions import instruction
from bench.campaign.kernels.scalars import HASH
from bench.campaign.kernels.tree import Assign, Function, Input, Return, everything
from bench.campaign.steps import NAMES, Reselect, random_step, rewritten


def changes(workers, case, steps=None):
    """Also, the emulator agrees with the kernel's LLVM form, and its roundings can be read off."""
    trial = run_case(workers, case, steps=steps)
    assert not trial.finding, f"{case}: {trial.rewrite}"
    return trial.is_equal and bool(trial.changed)


@pytest.mark.parametrize(
    ("forms", "numbers"),
    [
        pytest.param(["ptx-direct"], range(400, 440), id="direct"),
        pytest.param(["ptx-loose"], range(503, 508), id="floats"),
        pytest.param(["ptx-llc", "ptx-llc-O3"], range(600, 606), id="llc"),
    ],
)
def test_random_rewrites_keep_every_byte(workers, forms, numbers):
    assert 2 * sum(changes(workers, Case.of(number, forms)) for number in numbers) > len(numbers)


def test_random_rewrites_of_nvccs_own_output_keep_every_byte(workers):
    cases = [Case(number, "ptx-nvcc-fast") for number in range(700, 706)]
    FORMS["ptx-nvcc-fast"].compile([case.generate().kernel for case in cases])
    assert 2 * sum(changes(workers, case) for case in cases) > len(cases)


@pytest.mark.parametrize("name", ["bitfields", "selects", "cells", "shared", "narrow", "offsets"])
def test_each_pass_that_needs_arrays_or_pointers_finds_them(workers, name):
    (kind,) = (kind for kind in NAMES if NAMES[kind] == name)
    assert any(
        changes(workers, Case(n, "ptx-direct"), [random_step(Random(n), kind)]) for n in range(800, 840)
    )


def in_a_row(count):
    """A kernel that hashes this many instructions' results. Their operands are small, large and negative."""
    random = Random(count)

    def operand(bits):
        mixed = binary("mul", resize(NOISE, 64), random.getrandbits(63) | 1)
        shifted = binary(random.choice(("lshr", "ashr")), mixed, random.choice((0, 0, 20, 57, 61)))
        return binary("or", resize(shifted, bits), random.choice((0, 1)))

    results = (resize(instruction(random, operand), 64) for _ in range(count))
    body = [Assign(HASH, binary("add", binary("mul", HASH, 1000003), result)) for result in results]
    start = [Assign(NOISE, Input(32, everything(32), "seed")), Assign(HASH, literal(64, 0))]
    return Function("kernel", (), [*start, *body, Return(HASH)], count)


def test_each_instruction_is_read_as_what_it_means(workers):
    form, kernel = FORMS["ptx-direct"], in_a_row(200)
    program = form.read(form.make(workers, kernel))
    functions, _ = rewritten(program, [Reselect()], form.machine)
    assert form.run(workers, program.write(functions)) == expected_of(workers, kernel)
