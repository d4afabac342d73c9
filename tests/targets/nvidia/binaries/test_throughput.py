"""The estimate reads machine code by itself, so each case goes through the real ptxas."""

import pytest

from bench.sass import count_instructions
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas

ARCHITECTURES = ["sm_80", "sm_90"]  # they encode a branch's target differently
LOGIC = "shf.l.wrap.b32 a, a, a, 7; xor.b32 a, a, n;" * 40
MIXED = "shf.l.wrap.b32 a, a, a, 7; mad.lo.u32 a, a, n, n;" * 40


def loop(body, name="i"):
    return f"""mov.u32 {name}, 0; L{name}: .pragma "nounroll"; {body}
        add.u32 {name}, {name}, 1; setp.lt.u32 p, {name}, n; @p bra L{name};"""


def build(body, arch="sm_90"):
    ptx = f""".version 7.8\n.target sm_80\n.address_size 64
        .visible .entry k(.param .u64 out, .param .u32 count) {{
        .reg .b32 a, n, i, j; .reg .b64 q; .reg .pred p;
        ld.param.u64 q, [out]; ld.param.u32 n, [count]; mov.u32 a, %tid.x;
        {body}
        st.global.u32 [q], a; ret; }}"""
    return Ptxas().compile(ptx, arch)


def used(body, arch="sm_90"):
    return build(body, arch).kernels["k"]


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_each_loop_around_an_instruction_counts_it_eight_times(arch):
    for depth, body in enumerate([MIXED, loop(MIXED), loop(loop(MIXED, "j"))]):
        figures = used(body, arch)
        assert figures.loops == depth
        assert 80 <= figures.issued / 8**depth < 100


def test_code_after_a_loop_counts_once():
    assert used(loop(MIXED) + MIXED).issued - used(loop(MIXED)).issued == pytest.approx(80, abs=8)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_one_pipe_takes_twice_as_long_as_two(arch):
    logic, mixed = used(loop(LOGIC), arch), used(loop(MIXED), arch)
    assert logic.cycles / logic.issued > 1.9 and logic.pipe_stalls > 0.4 * logic.cycles
    assert mixed.cycles / mixed.issued < 1.1 and mixed.pipe_stalls < 0.05 * mixed.cycles


def test_a_detour_for_divergent_lanes_is_neither_work_nor_a_loop():
    shuffles = "shfl.sync.bfly.b32 j, a, 1, 31, -1; add.u32 a, a, j;" * 20
    built = build(f"setp.lt.u32 p, a, n; @p bra Done; {shuffles} Done:")
    assert count_instructions(built.cubin, "BRA.DIV")
    figures = built.kernels["k"]
    assert figures.loops == 0
    assert 40 < figures.issued < figures.instructions - 40


def test_an_architecture_with_other_pipes_gets_no_estimate():
    assert used(LOGIC, "sm_120").cycles is None
