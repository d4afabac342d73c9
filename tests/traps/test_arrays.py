"""Local arrays that escape, are indexed out of range or are never written."""

import pytest

from bench.campaign.kernels.inputs import invocations
from regfuse.analysis.ranges.domain import Range
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.ssa.opcodes import Opcode
from tests.helpers.kernels.snippets import analyses_of, kernel, named, rewrite
from tests.traps.kernels import ARRAYS, array, loop

ESCAPES = {
    "a call": "call void @set(ptr %q)",
    "a stored pointer": """
  %box = alloca ptr
  store ptr %q, ptr %box
  %back = load ptr, ptr %box
  store i32 99, ptr %back""",
    "a compared pointer": """
  %same = icmp eq ptr %p, %q
  %flag = zext i1 %same to i32
  store i32 %flag, ptr %q""",
    "an integer": """
  %number = ptrtoint ptr %q to i64
  %back = inttoptr i64 %number to ptr
  store i32 99, ptr %back""",
    "a select with other memory": """
  %odd = trunc i32 %t to i1
  %either = select i1 %odd, ptr %q, ptr %slot
  store i32 99, ptr %either""",
    "a float": "%real = uitofp i32 %t to float\n store float %real, ptr %p",
    "a copy out": "call void @llvm.memcpy.p0.p0.i64(ptr %seed, ptr %p, i64 4, i1 false)",
    "a copy in": "call void @llvm.memcpy.p0.p0.i64(ptr %q, ptr %seed, i64 4, i1 false)",
    "a volatile access": "store volatile i32 1, ptr %p",
}


@pytest.mark.parametrize("way", [*ESCAPES, None])
def test_an_array_that_escapes_stays_in_memory(workers, way):
    assert rewrite(workers, array(ESCAPES.get(way, "")), ARRAYS).has_stack == bool(way)


def test_a_write_to_part_of_a_cell_is_not_lost(workers):
    body = "%second = getelementptr i8, ptr %p, i32 1\n store i8 7, ptr %second"
    assert not rewrite(workers, array(body), ARRAYS).has_stack


@pytest.mark.parametrize("count", [4, 40])
def test_an_index_that_may_be_out_of_range_never_shifts_by_the_words_width(workers, count):
    body = f"""%wild = lshr i32 %x, 26
  %there = getelementptr i32, ptr %a, i32 %wild
  %square = mul i32 %wild, %wild
  %fits = icmp ult i32 %square, {count * count}
  br i1 %fits, label %write, label %join
write:
  store i32 3, ptr %there
  br label %join
join:"""
    promoted = rewrite(workers, array(body, count), ARRAYS)
    assert not promoted.has_stack
    analyses = analyses_of(workers, promoted.ir)
    for shift in (op for op in analyses.function.operations() if op.opcode in (Opcode.SHL, Opcode.LSHR)):
        assert analyses.ranges.at(shift, 1).umax < shift.type.bits


def test_a_cell_that_was_never_written_holds_anything(workers):
    def loaded(zeroed):
        analyses = analyses_of(workers, array("", zeroed=zeroed))
        return analyses.ranges.of(named(analyses.function, "r"))

    assert loaded(zeroed=True).unsigned == (0, 3)
    assert loaded(zeroed=False) == Range.full(32)


def test_a_clamp_of_an_unwritten_cell_stays_within_the_clamp(workers):
    body = """%a = alloca [4 x i32]
  %b = alloca [4 x i32]
  %own = and i32 %t, 3
  %q = getelementptr i32, ptr %a, i32 %own
  %some = urem i32 %x, 3
  %positive = add i32 %some, 1
  store i32 %positive, ptr %a
  %any = load i32, ptr %q
  %low = and i32 %any, 3
  %sum = add i32 %low, 10
  %p = getelementptr i32, ptr %b, i32 %own
  store i32 %sum, ptr %p
  %back = load i32, ptr %p
  %offset = sub i32 %back, 10
  %r = lshr i32 %offset, 2"""
    assert not rewrite(workers, kernel(body), ARRAYS).has_stack


def test_cells_that_do_not_divide_a_word_survive_its_edge(workers):
    every_cell = """
  %cell = getelementptr i32, ptr %a, i32 %i
  %mixed = add i32 %x, %i
  %seven = and i32 %mixed, 127
  store i32 %seven, ptr %cell"""
    assert "take 7 bits each" in rewrite(workers, array(loop(every_cell, "27", after=""), 27), ARRAYS).done


@pytest.mark.parametrize("stray", [-1, 4])
def test_a_store_just_outside_an_array_in_registers_writes_no_cell(workers, stray):
    body = f"""%a = alloca [4 x i32]
  call void @llvm.memset.p0.i64(ptr %a, i8 0, i64 16, i1 false)
  %square = mul i32 %x, %x
  %zero = and i32 %square, 2
  %hidden = mul i32 %zero, %x
  %index = add i32 %hidden, {stray}
  %there = getelementptr i32, ptr %a, i32 %index
  store i32 255, ptr %there
  %own = and i32 %t, 3
  %cell = getelementptr i32, ptr %a, i32 %own
  %r = load i32, ptr %cell"""
    promoted = rewrite(workers, kernel(body), ARRAYS, run=False)
    assert not promoted.has_stack
    runs = (run_on_cpu(workers, ir, invocations()) for ir in (promoted.ir, kernel("%r = and i32 %t, 0")))
    assert next(runs) == next(runs)
