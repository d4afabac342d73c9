from random import Random

import numpy as np
import pytest

from regfuse.formats.ptx.program import PtxProgram
from regfuse.passes.range_folding import fold_ranges
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.invocation import Buffer, Invocation
from tests.formats.ptx.modules import HEADER

NAMES = ("div.u", "rem.u", "div.s", "rem.s")


def dividing(bits, divisors):
    """Each thread has a row, with its dividend first and then room for every result."""
    size, steps = bits // 8, [(name, divisor) for divisor in divisors for name in NAMES]
    body = "".join(
        f"mov.u{bits} %d, {divisor}; {name}{bits} %q, %n, %d; st.global.u{bits} [%p+{size * at}], %q;\n"
        for at, (name, divisor) in enumerate(steps, 1)
    )
    return f"""{HEADER}.visible .entry k(.param .u64 rows) {{
.reg .b{bits} %n, %d, %q; .reg .b32 %t; .reg .b64 %p;
ld.param.u64 %p, [rows]; mov.u32 %t, %tid.x; mad.wide.u32 %p, %t, {size * (len(steps) + 1)}, %p;
ld.global.u{bits} %n, [%p];
{body}ret; }}"""


def rewritten(text):
    program = PtxProgram(text)
    function = program.functions["k"].copy()
    fold_ranges(function)
    return program.write({"k": function}).decode()


@pytest.mark.parametrize("bits", [16, 32, 64])
def test_a_divisor_that_became_constant_gives_the_same_results_without_a_division(workers, bits):
    random, top = Random(bits), 2**bits
    divisors = [1, 2, 3, 7, 14, 64, 255, 641, top // 2 - 1, top // 2, top // 2 + 1, top - 2, top - 7, top - 8]
    divisors += (random.randrange(2, 2 ** random.randint(3, bits - 1)) for _ in range(6))
    # A multiplier that is slightly off shows first beside the last multiples before each wrap.
    near = {sign * (end // d * d) for d in divisors for end in (0, d, top // 2, top - 1) for sign in (1, -1)}
    dividends = sorted({(each + step) % top for each in (*near, top // 2) for step in (-1, 0, 1)})
    rows = np.zeros((len(dividends), 1 + len(NAMES) * len(divisors)), f"u{bits // 8}")
    rows[:, 0] = dividends
    launches = [Invocation("k", (1, 1, 1), (len(rows), 1, 1), 0, (Buffer(rows.tobytes()),))]
    new = rewritten(text := dividing(bits, divisors))
    assert "div." not in new
    assert "rem." not in new
    assert run_on_cpu(workers, new, launches, 20) == run_on_cpu(workers, text, launches, 20)


def test_a_division_by_zero_stays():
    assert rewritten(dividing(32, [0])).count("div.") == 2
