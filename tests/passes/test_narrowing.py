"""Wide integers and carried pointers get narrower, and every result stays what it was."""

import itertools
import re

import pytest

from regfuse.passes.addresses.offset_folding import FoldOffsets
from regfuse.passes.narrowing import Narrow
from regfuse.ssa.machine import MESA_AMD
from tests.passes.single_pass import assert_same_bytes, kernel, resources, rewrite

SIGNED, UNSIGNED = (-(2**31), 2**31 - 1), (0, 2**32 - 1)


def bounded(name, low, high):
    return f"i64 range(i64 {low}, {high + 1}) %{name}"


def held(operations, left, right):
    """Computes `%r` from `%a` and `%b`, beside a value that is sure to be narrowed, and stores it later."""
    body = f"""
  %small = and i64 %a, 255
  {operations}
  br label %later
later:
  store i64 %r, ptr %out
  %second = getelementptr i64, ptr %out, i64 1
  store i64 %small, ptr %second"""
    return kernel(body, f"{bounded('a', *left)}, {bounded('b', *right)}")


def edges(low, high):
    return sorted({n for n in (low, low + 1, -1, 0, 1, 31, 2**31, high - 1, high) if low <= n <= high})


def counting(bound):
    """A grid-stride loop over rows and columns, as Numba writes it."""
    body = """
  %first = zext i32 %tid to i64
  %any = icmp slt i64 %first, %n
  br i1 %any, label %loop, label %done
loop:
  %i = phi i64 [ %first, %entry ], [ %next, %loop ]
  call void asm sideeffect ".pragma \\22nounroll\\22;", ""()
  %row = sdiv i64 %i, %width
  %column = srem i64 %i, %width
  %from = getelementptr i8, ptr %in, i64 %row
  %x = load i8, ptr %from
  %wide = sext i8 %x to i64
  %sum = add i64 %wide, %column
  %to = getelementptr i64, ptr %out, i64 %i
  store i64 %sum, ptr %to
  %next = add nsw i64 %i, 4
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %done
done:"""
    return kernel(body, f"{bounded('n', 0, bound)}, {bounded('width', 1, bound)}")


def test_a_bounded_counter_and_its_divisions_are_narrowed(workers):
    result = rewrite(workers, counting(2**30), Narrow())
    assert "phi i32" in result.after
    assert not re.search(r"(phi|div|rem|icmp \w+) i64", result.after)
    assert result.pass_result.done[-1] == "2 divisions narrowed to 32 bits"
    assert_same_bytes(workers, result, (0, 1), (1, 1), (100, 7), (999, 2**30))
    before, after = (resources(workers, ir) for ir in result[:2])
    assert after.registers < before.registers
    assert 2 * after.instructions < before.instructions


def test_an_unbounded_counter_is_named(workers):
    pass_result = rewrite(workers, counting(2**40), Narrow()).pass_result
    assert not pass_result.changed
    assert pass_result.declined == ["not known to fit in 32 bits: %i"]


def test_a_counter_that_overshoots_at_its_exit_test_stays_wide_there(workers):
    body = """
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %next = add i64 %i, 1073741824
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  store i64 %next, ptr %out"""
    result = rewrite(workers, kernel(body, bounded("n", *UNSIGNED)), Narrow())
    assert "phi i32" in result.after
    assert_same_bytes(workers, result, (0,), (2**31,), (2**32 - 1,))


@pytest.mark.parametrize(
    ("opcode", "left", "right", "narrow"),
    [
        ("add", SIGNED, SIGNED, None),
        ("add", (0, 2**31), (0, 2**31 - 1), "add nuw"),
        ("sub", (0, 2**31 - 1), (0, 2**31 - 1), "sub nsw"),
        ("sub", (0, 0x7FFF), (0, 2**32 - 1), None),
        ("mul", (-(2**15), 2**15), (0, 2**15), "mul nsw"),
        ("sdiv", UNSIGNED, (1, 2**32 - 1), "udiv"),
        ("sdiv", SIGNED, (1, 2**31 - 1), "sdiv"),
        ("sdiv", SIGNED, (-5, -1), None),
        ("srem", SIGNED, (-5, -1), None),
        ("srem", SIGNED, (-5, -2), "srem"),
        ("udiv", SIGNED, (1, 9), None),
        ("urem", (0, 2**40), (1, 9), None),
        ("lshr", UNSIGNED, (0, 31), "lshr"),
        ("lshr", UNSIGNED, (0, 32), None),
        ("lshr", SIGNED, (1, 31), None),
        ("ashr", SIGNED, (0, 31), "ashr"),
        ("ashr", UNSIGNED, (0, 31), "lshr"),
        ("shl", (0, 1), (0, 31), "shl nuw"),
        ("shl", (0, 1), (0, 40), None),
    ],
)
def test_arithmetic_at_the_edges_of_its_ranges(workers, opcode, left, right, narrow):
    result = rewrite(workers, held(f"%r = {opcode} i64 %a, %b", left, right), Narrow())
    assert (f"= {narrow} i32" if narrow else f"= {opcode} i64") in result.after
    assert_same_bytes(workers, result, *itertools.product(edges(*left), edges(*right)))


@pytest.mark.parametrize(("left", "right"), [(SIGNED, SIGNED), (UNSIGNED, UNSIGNED), (SIGNED, UNSIGNED)])
@pytest.mark.parametrize("order", ["s", "u"])
def test_orders_survive_either_extension(workers, order, left, right):
    operations = f"""
  %less = icmp {order}lt i64 %a, %b
  %largest = call i64 @llvm.{order}max.i64(i64 %a, i64 %b)
  %r = select i1 %less, i64 %largest, i64 %small"""
    result = rewrite(workers, held(operations, left, right), Narrow())
    assert bool(re.search(r"icmp \w+ i32", result.after)) == (left == right)
    assert_same_bytes(workers, result, *itertools.product(edges(*left), edges(*right)))


def test_a_hash_whose_high_half_is_never_read_loses_it_and_its_claims(workers):
    body = """
  br label %loop
loop:
  %k = phi i32 [ 0, %entry ], [ %next, %loop ]
  %hash = phi i64 [ %seed, %entry ], [ %mixed, %loop ]
  %scaled = mul nuw nsw i64 %hash, 33
  %mixed = xor i64 %scaled, 4294967301
  %next = add i32 %k, 1
  %more = icmp ult i32 %next, 4
  br i1 %more, label %loop, label %done
done:
  %low = trunc i64 %mixed to i16
  store i16 %low, ptr %out"""
    result = rewrite(workers, kernel(body, "i64 %seed"), Narrow())
    assert "phi i64" not in result.after
    assert "= mul i32" in result.after
    assert_same_bytes(workers, result, (1,), (2**35 + 12345,))


def test_nothing_changes_for_values_that_stay_in_their_block(workers):
    body = "%a = zext i32 %tid to i64\n%b = add i64 %a, 7\nstore i64 %b, ptr %out"
    assert not rewrite(workers, kernel(body), Narrow()).pass_result.changed


def walking(trips, in_step, out_step):
    body = f"""
  %wide = zext i32 %tid to i64
  %source = getelementptr i8, ptr %in, i64 4000
  %mine = getelementptr [512 x i32], ptr %out, i64 %wide, i64 256
  br label %loop
loop:
  %k = phi i64 [ 0, %entry ], [ %next, %loop ]
  %p = phi ptr [ %source, %entry ], [ %p.next, %loop ]
  %q = phi ptr [ %mine, %entry ], [ %q.next, %loop ]
  %x = load i8, ptr %p
  store i8 %x, ptr %q
  %p.next = getelementptr inbounds i8, ptr %p, i64 {in_step}
  %q.next = getelementptr inbounds i32, ptr %q, i64 {out_step}
  %next = add i64 %k, 1
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  store i8 1, ptr %q.next"""
    return kernel(body, f"{bounded('n', 0, trips)}, i64 %step")


@pytest.mark.parametrize(
    ("trips", "in_step", "out_step", "offset"),
    [(1000, 3, -2, "i32"), (2**40, 1, 1, "i64"), (1000, "%step", "%step", "i64")],
)
def test_pointers_that_step_alike_share_an_offset(workers, trips, in_step, out_step, offset):
    result = rewrite(workers, walking(trips, in_step, out_step), Narrow(), FoldOffsets())
    assert "phi ptr" not in result.after
    assert re.findall(r"%offset[.\d]* = phi (\w+)", result.after) == [offset]
    assert_same_bytes(workers, result, (0, 1), (9, -3), (50, 2))


def test_a_pointer_that_walks_alone_is_kept_unless_its_offset_is_narrow(workers):
    result = rewrite(workers, walking(1000, "%step", 1), Narrow())
    assert re.findall(r"(%\w+) = phi ptr", result.after) == ["%p"]
    assert_same_bytes(workers, result, (9, -3), (50, 2))


def test_pointers_stay_where_addresses_are_not_bytes(workers):
    result = rewrite(workers, walking(1000, 1, 1), Narrow(), machine=MESA_AMD)
    assert result.after.count("phi ptr") == 2


def test_a_loop_whose_unrolling_decides_a_rounding_is_left_alone(workers):
    body = """
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %product = phi float [ 1.0, %entry ], [ %scaled, %loop ]
  %sum = fadd contract float %product, 3.0
  %scaled = fmul contract float %sum, %sum
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, 9
  br i1 %more, label %loop, label %done
done:
  store float %scaled, ptr %out"""
    assert not rewrite(workers, kernel(body), Narrow()).pass_result.changed
    assert rewrite(workers, kernel(body.replace(" contract", "")), Narrow()).pass_result.changed
