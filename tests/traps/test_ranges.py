"""Ranges that look narrower than they are."""

import pytest

from regfuse.analysis.ranges.domain import Range
from tests.helpers.kernels.snippets import PAUSE, kernel, named, rewrite
from tests.traps.kernels import ARRAYS, PACK, array, beside_a_neighbour, loop


@pytest.mark.parametrize("result", ["%i", "%next"])
def test_a_counter_is_one_past_its_last_value_at_the_exit(workers, range_of, result):
    before, after = "%neighbour = and i32 %t, 3", f"{PAUSE} %r = mul i32 {result}, %neighbour"
    body = loop("store volatile i32 %i, ptr %slot", before=before, after=after)
    assert range_of("i", body).unsigned == (0, 3)
    assert range_of("next", body).unsigned == (1, 4)
    assert "%i (0..3" in rewrite(workers, kernel(body), PACK).done


def test_a_top_tested_counter_keeps_its_exit_value(workers):
    body = """%neighbour = and i32 %t, 3
  br label %head
head:
  %i = phi i32 [0, %entry], [%next, %body]
  %more = icmp ult i32 %i, 4
  br i1 %more, label %body, label %done
body:
  %next = add i32 %i, 1
  br label %head
done:
  %r = mul i32 %i, %neighbour"""
    assert "%i (0..3" in rewrite(workers, kernel(body), PACK).done


def test_a_guard_on_this_trips_value_says_nothing_of_the_last_trips(range_of):
    carried = "%last = phi i32 [0, %entry], [%now, %latch]"
    guarded = """%now = lshr i32 %x, %i
  %fits = icmp ult i32 %now, 4
  br i1 %fits, label %inside, label %latch
inside:
  %this = add i32 %now, 0
  %that = add i32 %last, 0"""
    assert range_of("this", loop(guarded, carried=carried)).unsigned == (0, 3)
    assert range_of("that", loop(guarded, carried=carried)) == Range.full(32)


@pytest.mark.parametrize(("restart", "most"), [("0", 3), ("%total", 12)])
def test_an_accumulator_is_sized_by_the_whole_nest(range_of, restart, most):
    inner = f"""br label %inner
inner:
  %j = phi i32 [0, %loop], [%j.next, %inner]
  %part = phi i32 [{restart}, %loop], [%sum, %inner]
  %sum = add i32 %part, 1
  %j.next = add i32 %j, 1
  %again = icmp ult i32 %j.next, 3
  br i1 %again, label %inner, label %out.of.it
out.of.it:"""
    assert range_of("sum", loop(inner, carried="%total = phi i32 [0, %entry], [%sum, %latch]")).umax == most


def test_a_cell_is_sized_by_the_whole_nest(workers):
    inner = """br label %inner
inner:
  %j = phi i32 [0, %loop], [%j.next, %inner]
  %old = load i32, ptr %q
  %new = add i32 %old, 1
  store i32 %new, ptr %q
  %j.next = add i32 %j, 1
  %again = icmp ult i32 %j.next, 3
  br i1 %again, label %inner, label %out.of.it
out.of.it:"""
    assert "holding 0..15" in rewrite(workers, array(loop(inner, after="")), ARRAYS).done


@pytest.mark.parametrize(("addend", "is_bounded"), [("1", True), ("%other", False)])
def test_cells_that_add_to_each_other_outgrow_the_trip_count(workers, addend, is_bounded):
    adding = f"""
  %old = load i32, ptr %q
  %other = load i32, ptr %p
  %new = add i32 %old, {addend}
  store i32 %new, ptr %q"""
    assert rewrite(workers, array(loop(adding, "20", after="")), ARRAYS).has_stack != is_bounded


@pytest.mark.parametrize(
    ("flag", "assumption"), [("%fits", ""), ("%odd", "call void @llvm.assume(i1 %fits)")]
)
def test_a_condition_or_assumption_holds_only_where_it_dominates(range_of, flag, assumption):
    body = f"""%fits = icmp ult i32 %x, 4
  %odd = trunc i32 %t to i1
  br i1 {flag}, label %sure, label %join
sure:
  {assumption}
  %inside = add i32 %x, 0
  br label %join
join:
  %r = add i32 %x, 0"""
    assert range_of("inside", body).unsigned == (0, 3)
    assert range_of("r", body) == Range.full(32)


@pytest.mark.parametrize(
    ("register", "attributes", "most"),
    [
        ("ntid.x", "", 1024),
        ("ctaid.x", "", 2**31 - 2),
        ("tid.y", '"nvvm.maxntid"="128,2,1"', 255),
        ("tid.y", '"nvvm.reqntid"="128,2,1"', 1),
    ],
)
def test_blocks_and_grids_can_be_large_along_any_axis(range_of, register, attributes, most):
    body = f"%r = call i32 @llvm.nvvm.read.ptx.sreg.{register}()"
    assert range_of("r", body, attributes=attributes).umax == most


def test_a_table_that_the_host_may_overwrite_has_no_known_contents(range_of):
    body = """
  %i = and i32 %t, 1
  %p = getelementptr i32, ptr addrspace(4) @table, i32 %i
  %r = load i32, ptr addrspace(4) %p"""
    table = "@table = addrspace(4) {} constant [2 x i32] [i32 1, i32 2]"
    assert range_of("r", body, outside=table.format("")).unsigned == (1, 2)
    assert range_of("r", body, outside=table.format("externally_initialized")) == Range.full(32)


def test_bounds_on_a_wide_value_do_not_hold_for_its_low_half(range_of):
    body = """
  %low = and i32 %x, 7
  %wide = zext i32 %low to i64
  %sum = add i64 %wide, {}
  %r = trunc i64 %sum to i32"""
    assert range_of("r", body.format(8)).unsigned == (8, 15)
    assert range_of("r", body.format(2**32 - 4)).signed == (-4, 3)


@pytest.mark.parametrize(("operator", "inner_result"), [("or", 15), ("and", 0), ("xor", 15)])
def test_the_endpoints_do_not_bound_a_bitwise_result(range_of, operator, inner_result):
    body = f"""
  %some = urem i32 %x, 5
  %a = add i32 %some, 5
  %other = urem i32 %t, 5
  %b = add i32 %other, 5
  %r = {operator} i32 %a, %b"""
    values = range_of("r", body)
    assert values.holds(inner_result)  # from 7 and 8, which no pair of 5 and 9 gives
    assert values.umax <= 15


def test_a_full_range_that_wraps_is_not_empty(range_of):
    body = """
  %low = and i32 %x, {}
  %byte = trunc i32 %low to i8
  %sum = add i8 %byte, 1
  %r = zext i8 %sum to i32"""
    assert range_of("r", body.format(127)).unsigned == (1, 128)
    assert range_of("r", body.format(255)).unsigned == (0, 255)


@pytest.mark.parametrize(("shift", "largest"), [("ashr", 0), ("lshr", 2**31 - 1)])
def test_a_negated_small_value_is_huge_to_an_unsigned_opcode(workers, range_of, shift, largest):
    definition = "%low = and i32 %x, 3\n %a = sub i32 0, %low"
    use = f"%half = {shift} i32 %a, 1\n %r = add i32 %half, %neighbour"
    assert range_of("half", f"%neighbour = and i32 %t, 3\n {definition}\n {use}").smax == largest
    assert rewrite(workers, beside_a_neighbour(definition, use), PACK).field_widths == [2, 2]


def test_a_shift_of_packed_values_is_not_narrowed_to_their_width(workers):
    definition = "%some = lshr i32 %x, 26\n %a = zext i32 %some to i64"
    use = "%wide = zext i32 %neighbour to i64\n %gone = lshr i64 %wide, %a\n %r = trunc i64 %gone to i32"
    packed = rewrite(workers, beside_a_neighbour(definition, use), PACK)
    assert packed.field_widths == [2, 6]
    assert named(packed.function, "gone").type.bits == 64
