"""Rewrites of integer code that would change which float operations fuse."""

import pytest

from bench.sass import count_instructions
from regfuse.targets.nvidia.llvm_backend import NvptxBackend
from tests.helpers.kernels.snippets import kernel, rewrite
from tests.traps.kernels import ARRAYS, PACK, array, loop

ROLLED = '\n!0 = distinct !{!0, !{!"llvm.loop.unroll.disable"}}'


def carrying_a_product(body, flags="contract", rolled=False):
    """The sum takes the last trip's product, which it can fuse with only if the loop is unrolled."""
    ir = loop(
        f"""%sum = fadd {flags} float %product, %real
  store volatile float %sum, ptr %slot
  %following = fmul {flags} float %sum, %real
  {body}""",
        carried="%product = phi float [1.0, %entry], [%following, %latch]",
        before="%real = uitofp i32 %t to float\n %neighbour = and i32 %t, 3",
        after="",
    )
    marked = "label %loop, label %done, !llvm.loop !0" if rolled else "label %loop, label %done"
    return array(ir.replace("label %loop, label %done", marked)) + ROLLED


LOOPS_WITH_FLOATS = pytest.mark.parametrize(
    ("options", "may_fuse"), [({}, True), ({"flags": ""}, False), ({"rolled": True}, False)]
)


@LOOPS_WITH_FLOATS
def test_nothing_is_packed_in_a_loop_whose_size_decides_a_rounding(workers, options, may_fuse):
    packed = rewrite(workers, carrying_a_product("store volatile i32 %neighbour, ptr %seed", **options), PACK)
    assert ("could change a rounding" in packed.declined) == may_fuse
    assert ("%i (" in packed.done) != may_fuse


@LOOPS_WITH_FLOATS
@pytest.mark.parametrize("value", ["%neighbour, ptr %p", "1, ptr %a"])
def test_no_array_is_promoted_in_such_a_loop(workers, options, may_fuse, value):
    assert rewrite(workers, carrying_a_product(f"store i32 {value}", **options), ARRAYS).has_stack == may_fuse


@LOOPS_WITH_FLOATS
def test_no_conversion_is_moved_in_such_a_loop(workers, options, may_fuse):
    body = """%converted = uitofp i32 %neighbour to float
  %first = icmp eq i32 %i, 0
  br i1 %first, label %detour, label %join
detour:
  br label %join
join:
  %chosen = phi float [%converted, %loop], [2.0, %detour]
  store volatile float %chosen, ptr %seed"""
    packed = rewrite(workers, carrying_a_product(body, **options), PACK)
    assert ("%chosen = phi float" in packed.ir) == may_fuse


@pytest.mark.parametrize("other_index", ["0", "%k"], ids=["alone", "beside an array that a loop fills"])
def test_a_product_that_reaches_its_sum_through_an_array_stays_fused(workers, other_index):
    """ptxas unrolls the loops. If it then knows every index, the first trip reads what it has just stored."""
    ir = kernel(f"""%others = alloca [3 x i32]
  %cells = alloca [4 x float]
  %real = uitofp i32 %x to float
  %small = lshr i32 %x, 30
  br label %fill
fill:
  %k = phi i32 [0, %entry], [%k.next, %fill]
  %other = getelementptr i32, ptr %others, i32 {other_index}
  store i32 %small, ptr %other
  %k.next = add i32 %k, 1
  %unfilled = icmp ult i32 %k.next, 3
  br i1 %unfilled, label %fill, label %between
between:
  %first = load i32, ptr %others
  store i32 %first, ptr %seed
  br label %loop
loop:
  %i = phi i32 [0, %between], [%next, %loop]
  %sum = phi float [%real, %between], [%total, %loop]
  %product = fmul contract float %sum, %real
  %folded = and i32 8, 3
  %home = getelementptr float, ptr %cells, i32 %folded
  store float %product, ptr %home
  %index = call i32 @llvm.umin.i32(i32 %i, i32 3)
  %cell = getelementptr float, ptr %cells, i32 %index
  %read = load float, ptr %cell
  %total = fadd contract float %read, %sum
  %next = add i32 %i, 3
  %more = icmp ult i32 %next, 24
  br i1 %more, label %loop, label %done
done:
  %bits = bitcast float %total to i32
  %r = xor i32 %bits, %t""")
    output = rewrite(workers, ir, PACK, run=False).ir
    builds = (NvptxBackend(workers).compile(text, "sm_90") for text in (ir, output))
    assert [count_instructions(build.cubin, "FFMA") for build in builds] == [1, 1]
    assert "%others = alloca" in rewrite(workers, ir, ARRAYS, run=False).ir
