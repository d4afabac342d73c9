from dataclasses import replace

import pytest

from regfuse.analysis.manager import Analyses
from regfuse.analysis.registers.pressure import Pressure, RegisterClass
from regfuse.ssa.machine import NVIDIA
from tests.analysis.annotated import by_name, read_function

KERNEL = """
define ptx_kernel void @k(ptr %p, i32 %n) {
entry:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %wide = zext i32 %tid to i64
  %odd = trunc i32 %tid to i1
  %unused = add i32 %tid, 1
  br label %loop
loop:
  %i = phi i32 [ %tid, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %after
after:
  %small = icmp ult i32 %i, 100
  call void @llvm.assume(i1 %small)
  %chosen = select i1 %odd, i64 %wide, i64 0
  store i64 %chosen, ptr %p
  ret void
}"""


@pytest.fixture(scope="module")
def analyses(workers):
    return Analyses(read_function(workers, KERNEL))


def live_before(analyses, operation):
    liveness = analyses.liveness
    return {
        value.name for value in list(liveness.uses) if liveness.point[operation] in liveness.points(value)
    }


def test_a_value_needed_after_a_loop_is_live_all_round_it(analyses):
    named = by_name(analyses.function)
    assert live_before(analyses, named["next"]) == {"p", "n", "wide", "odd", "i"}
    assert live_before(analyses, named["loop"].terminator) == {"p", "n", "wide", "odd", "next", "more"}


def test_a_phi_needs_its_operand_only_on_that_edge(analyses):
    named = by_name(analyses.function)
    assert "tid" in live_before(analyses, named["entry"].terminator)
    assert live_before(analyses, named["chosen"]) == {"p", "wide", "odd"}


def test_what_never_becomes_code_keeps_nothing_alive(analyses):
    named = by_name(analyses.function)
    assert analyses.liveness.real.isdisjoint([named["unused"], named["small"]])
    assert [use.user for use in analyses.liveness.uses[named["i"]]] == [named["next"]]


def pressure_at_the_latch(analyses, machine):
    point = analyses.liveness.end(by_name(analyses.function)["loop"])
    pressure = Pressure(analyses.liveness, analyses.uniformity, machine)
    assert pressure.total.max() == pressure.total[point]
    return [pressure.overflow[kind][point] for kind in RegisterClass], pressure.total[point]


def test_flags_and_uniform_values_cost_nothing_while_their_own_registers_last(analyses):
    assert pressure_at_the_latch(analyses, NVIDIA) == ([3, 0, 0], 3)


def test_they_overflow_into_per_lane_registers(analyses):
    cramped = replace(NVIDIA, flag_registers=1, uniform_registers=1)
    assert pressure_at_the_latch(analyses, cramped) == ([3, 2, 1], 6)
