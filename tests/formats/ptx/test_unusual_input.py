"""Valid PTX that compilers seldom print, and that must still come out valid and with the same results."""

import re

import pytest

from bench.campaign.steps import Loops, rewritten
from regfuse.formats.ptx.outline import Outline
from regfuse.formats.ptx.program import PtxProgram
from regfuse.formats.ptx.writer.module import spliced
from regfuse.passes.addresses.offset_folding import FoldOffsets
from regfuse.passes.arrays.to_shared import ArraysToShared
from regfuse.ssa.values import Unroll
from tests.traps.test_ptx import FILLED, FORM, kernel

BY_VALUE = """.func (.param .b32 sum) add_two(.param .align 4 .b8 s[16])
{
.reg .b64 %a, %b, %c; .reg .b32 %v, %w;
mov.b64 %a, s; add.s64 %b, %a, 4; add.s64 %c, %a, 8; ld.local.u32 %v, [%b]; ld.local.u32 %w, [%c];
add.s32 %v, %v, %w; st.param.b32 [sum], %v; ret;
}"""


def written(ptx, *steps):
    program = PtxProgram(ptx.decode())
    functions, changed = rewritten(program, steps, FORM.machine)
    assert bool(changed) == bool(steps)
    output = program.write(functions)
    assert FORM.assembled(output, FORM.arch)
    return output


@pytest.mark.parametrize("policy", [2, Unroll.FULL])
def test_a_loop_that_a_jump_table_closes_is_unrolled(workers, policy):
    ptx = kernel(
        "mov.u32 %r, 0; mov.u32 %r2, 0; table: .branchtargets again, again;"
        "again: mad.lo.u32 %r, %r, 3, %x; add.u32 %r2, %r2, 1; setp.ge.u32 %p1, %r2, 4;"
        "and.b32 %r1, %r2, 1; @!%p1 brx.idx %r1, table;"
    )
    assert FORM.run(workers, written(ptx, Loops((policy,)))) == FORM.run(workers, ptx)


@pytest.mark.parametrize(
    ("body", "outside"),
    [
        pytest.param(
            "st.u32 [depot+4], %x; ld.local.u32 %r, [%SPL+4];", "", id="a generic access by a local's name"
        ),
        pytest.param(
            FILLED + "setp.eq.u32 %p1, %t, %t; @%p1 mov.u32 %r1, depot; ld.local.u32 %r, [%r1+4];",
            "",
            id="a narrow address under a guard",
        ),
        pytest.param(
            "st.v2.u16 [%slot], {%x, -3}; st.v2.u8 [%slot], {1, %x}; ld.u32 %r, [%slot];",
            "",
            id="an immediate beside a wide register",
        ),
        pytest.param(
            ".reg .b64 cell; mov.u64 cell, %SPL; st.local.u32 [cell], %x;"
            "{ .local .b32 cell; st.local.u32 [cell], %t; } ld.local.u32 %r, [%SPL];",
            "",
            id="a variable that hides a register",
        ),
        pytest.param(
            ".reg .b16 low; cvt.u16.u32 low, %x; cvt.u32.u16 %r1, low;"
            "ld.global.u32 %r, [%rs1]; add.u32 %r, %r, %r1;",
            ".global .u32 %rs1 = 5;",
            id="a variable that is named like a register",
        ),
    ],
)
def test_a_round_trip_keeps_the_results(workers, body, outside):
    ptx = kernel(body, outside)
    assert FORM.run(workers, written(ptx)) == FORM.run(workers, ptx)


def test_the_address_of_a_parameter_stays_in_a_register(workers):
    stores = "".join(f"st.param.b32 [s+{4 * n}], %{'xt'[n % 2]};" for n in range(4))
    call = "call (sum), add_two, (s); ld.param.b32 %r, [sum];"
    ptx = kernel(f"{{ .param .align 4 .b8 s[16]; .param .b32 sum; {stores} {call} }}", BY_VALUE)
    assert FORM.run(workers, written(ptx, FoldOffsets())) == FORM.run(workers, ptx)


def test_a_handle_gets_no_offset():
    body = """add.s64 %rd1, %slot, 8; add.s64 %rd2, %slot, 16; add.s64 %rd3, %slot, 24;
        ld.u32 %r1, [%rd2]; ld.u32 %r2, [%rd3]; txq.width.b32 %r, [%rd1];"""
    assert re.search(rb"txq.*\[%rd\d+\]", written(kernel(body), FoldOffsets()))


def test_a_conditional_expression_is_an_operand():
    assert b"(1 > 0) ? 3 : 4" in written(kernel("add.u32 %r, %x, (1 > 0) ? 3 : 4;"))


def test_shared_memory_is_added_beside_that_of_an_earlier_run(workers):
    earlier = "".join(f".shared .b32 __regfuse_shared{number};" for number in (0, 2))
    lookup = (
        "and.b32 %r1, %x, 7; mul.wide.u32 %rd1, %r1, 4; add.s64 %rd2, %SPL, %rd1; ld.local.u32 %r, [%rd2];"
    )
    ptx = kernel(earlier + FILLED + lookup)
    assert FORM.run(workers, written(ptx, ArraysToShared(most_bytes=1 << 14))) == FORM.run(workers, ptx)


def test_only_calls_are_renamed():
    helper = ".visible .func back()\n{\nret;\n}"
    outline = Outline(
        kernel("call back; ld.global.u32 %r, [callback];", f".global .u32 callback;\n{helper}").decode()
    )
    output = spliced(outline, {"back": helper}, ["kernel"])
    assert "call back$regfuse;" in output
    assert FORM.assembled(output.encode(), FORM.arch)
