"""Which conditions follow from an argument's range: a wrong answer would excuse code from running."""

import pytest

from regfuse.runtime.signature.model import IntegerRange
from regfuse.runtime.verify.coverage.ranges import RangeConditions
from regfuse.runtime.verify.kernels.modules import LlvmUnderTest, PtxUnderTest
from tests.runtime.emulator.ptx.modules import module
from tests.runtime.kernels import COPY, kernel


def outcome(side, position):
    listing = side.listing("k")
    (select,) = (step for step in listing.steps if step.kind == "select")
    return RangeConditions(listing, [(position, 0, IntegerRange(32, 1, 99))]).outcome(select)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("shr.u32 %r2, %r1, 6; setp.lt.u32 %p1, %r2, 2;", True),
        ("shr.u32 %r2, %r1, 5; setp.lt.u32 %p1, %r2, 2;", None),
        ("add.s32 %r2, %r1, -1; setp.ge.u32 %p1, %r2, 99;", False),
        ("add.s32 %r2, %r1, -2; setp.ge.u32 %p1, %r2, 99;", None),
        ("and.b32 %r2, %r1, -128; setp.eq.s32 %p1, %r2, 0;", True),
        ("and.b32 %r2, %r1, -64; setp.eq.s32 %p1, %r2, 0;", None),
        ("mul.wide.s32 %rd1, %r1, 4; setp.gt.s64 %p1, %rd1, 396;", False),
        ("mul.hi.u32 %r2, %r1, 4; setp.gt.s32 %p1, %r2, 0;", None),
        ("shl.b32 %r2, %r1, 26; setp.gt.s32 %p1, %r2, 0;", None),
        ("div.s32 %r2, %r1, 100; setp.ne.s32 %p1, %r2, 0;", False),
        ("add.s32 %r2, %r1, %t; setp.lt.s32 %p1, %r2, 100;", None),
        ("add.s32 %r2, %r1, 1; add.s32 %r2, %r2, %r2; setp.lt.s32 %p1, %r2, 101;", None),
        ("setp.gt.s32 %p2, %r1, 99; setp.eq.s32 %p3, %t, 0; and.pred %p1, %p2, %p3;", False),
        ("setp.gt.s32 %p2, %r1, 99; setp.eq.s32 %p3, %t, 0; or.pred %p1, %p2, %p3;", None),
    ],
)
def test_in_ptx(code, expected):
    body = f"ld.param.u32 %r1, [n]; {code} selp.b32 %r0, 1, 2, %p1;"
    assert outcome(PtxUnderTest(module(body, "", ".param .u64 out, .param .u32 n")), 1) is expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("%w = zext i32 %n to i64\n%v = shl nuw i64 %w, 2\n%c = icmp ult i64 %v, 400", True),
        ("%v = lshr i32 %n, 6\n%c = icmp ugt i32 %v, 1", False),
        ("%w = mul i32 %n, 3\n%v = trunc i32 %w to i8\n%c = icmp ugt i8 %v, 2", None),
    ],
)
def test_in_llvm_ir(code, expected):
    ir = kernel(f"{code}\n" + COPY.format("select i1 %c, i32 1, i32 2"))
    assert outcome(LlvmUnderTest(ir), 2) is expected
