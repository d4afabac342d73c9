"""Plain LLVM instructions: wherever the host would have a choice, the result is fixed."""

import numpy as np
import pytest

from tests.runtime.emulator.kernels import JUNK, apply, run


def bits(*numbers, dtype="f4"):
    return np.array(numbers, dtype).view(dtype.replace("f", "u")).tolist()


def test_fast_math_flags_neither_fuse_nor_reassociate(workers):
    rng = np.random.default_rng(0)
    a, b, c = rng.standard_normal((3, 200), "f4")
    body = """%product = fmul fast float %a, %b
              %sum = fadd fast float %product, %c
              %r = fsub reassoc nsz contract float %sum, %c"""
    rows = list(zip(bits(*a), bits(*b), bits(*c), strict=True))
    assert apply(workers, body, "float", ["float"] * 3, rows) == bits(*(a * b + c - c))


@pytest.mark.parametrize(
    "operation", ["fadd float %a, %b", "call float @llvm.fmuladd(float %a, float %b, float %a)"]
)
def test_there_is_one_nan(workers, operation):
    rows = [(0x7FC00001, 0xFFC00002), (0xFFC00002, 0x7FC00001), (0x7F800000, 0xFF800000)]
    assert apply(workers, f"%r = {operation}", "float", ["float"] * 2, rows) == [0x7FFFFFFF] * 3


def test_minnum_orders_zeros_and_skips_a_nan(workers):
    rows = [bits(0.0, -0.0), bits(-0.0, 0.0), bits(np.nan, 2.0)]
    body = "%r = call nnan float @llvm.minnum(float %a, float %b)"
    assert apply(workers, body, "float", ["float"] * 2, rows) == bits(-0.0, -0.0, 2.0)


@pytest.mark.parametrize(
    ("opcode", "expected"),
    [
        ("sdiv", [-3, -1, -(2**31)]),
        ("srem", [-1, -1, 0]),
        ("udiv", [2**31 - 4, -1, 0]),
        ("urem", [1, -1, 2**31]),
    ],
)
def test_division_never_traps(workers, opcode, expected):
    rows = [(2**32 - 7, 2), (5, 0), (2**31, 2**32 - 1)]
    found = apply(workers, f"%r = {opcode} i32 %a, %b", "i32", ["i32"] * 2, rows)
    assert found == [value % 2**32 for value in expected]


def test_vectors_and_wide_integers_divide_too(workers):
    body = """%pair = bitcast i64 %a to <2 x i32>
              %quotients = udiv <2 x i32> %pair, <i32 3, i32 0>
              %joined = bitcast <2 x i32> %quotients to i64
              %wide = zext i64 %joined to i128
              %divisor = zext i64 %a to i128
              %third = sdiv i128 %wide, %divisor
              %r = trunc i128 %third to i64"""
    assert apply(workers, body, "i64", ["i64"], [(9,)]) == [(0xFFFFFFFF << 32 | 3) // 9]


def test_half_and_bfloat_round_after_every_operation(workers):
    a, b = np.random.default_rng(1).standard_normal((2, 200)).astype("f2")
    body = "%product = fmul {0} %a, %b\n%r = fadd {0} %product, %a"
    rows = list(zip(bits(*a, dtype="f2"), bits(*b, dtype="f2"), strict=True))
    assert apply(workers, body.format("half"), "half", ["half"] * 2, rows) == bits(*(a * b + a), dtype="f2")
    # 1 + 2^-8 is a tie that goes to the even 1; and a subnormal survives.
    rows = [(0x3F80, 0x3B80), (0x3F81, 0x3B80), (0x0001, 0x3F80)]
    assert apply(workers, body.format("bfloat"), "bfloat", ["bfloat"] * 2, rows) == [0x3F80, 0x3F82, 0x0002]


@pytest.mark.parametrize(
    "body",
    [
        "%cells = alloca [9 x i32]\n%at = getelementptr i32, ptr %cells, i32 8\n"
        "%x = load i32, ptr %at\nstore i32 1, ptr %at",
        "%n = add i32 %t, 1\n%cells = alloca i32, i32 %n\n"
        "%at = getelementptr i32, ptr %cells, i32 %t\n%x = load i32, ptr %at",
        "%cell = alloca i32\ncall void @llvm.lifetime.start.p0(ptr %cell)\n"
        "%x = load i32, ptr %cell, !range !{i32 0, i32 2}",
        "br label %undef\nundef:\n%x = phi i32 [ undef, %entry ]",
        "%poison = freeze i32 poison\n%x = and i32 %poison, undef",
    ],
    ids=["array", "dynamic", "annotated", "phi", "freeze"],
)
def test_what_was_never_written_is_the_same_junk(workers, body):
    assert run(workers, f"{body}\nstore i32 %x, ptr %slot", threads=3) == [JUNK] * 3


def test_an_undefined_shuffle_index_picks_the_first_lane(workers):
    body = """%v = shufflevector <2 x i32> <i32 5, i32 6>, <2 x i32> poison, <2 x i32> <i32 1, i32 poison>
              store <2 x i32> %v, ptr %out"""
    assert run(workers, body, threads=1, words=2) == [6, 5]


def test_a_device_function_may_share_a_name_with_the_hosts_library(workers):
    outside = """define float @exp2(float %x) {
      %y = call float @llvm.nvvm.ex2.approx.f(float %x)
      ret float %y
    }
    @alias = alias float (float), ptr @exp2
    @pointer = constant ptr @alias"""
    body = "%f = load ptr, ptr @pointer\n%y = call float %f(float 3.0)\nstore float %y, ptr %slot"
    assert run(workers, body, outside, threads=1) == bits(8.0)


def test_debug_information_hints_and_printing_change_nothing(workers):
    outside = """
    declare i32 @vprintf(ptr, ptr)
    $f = comdat any
    define linkonce_odr range(i32 0, 2) i32 @f(i32 noundef %x)
        noinline optnone "target-cpu"="sm_90" comdat !dbg !3 {
        #dbg_value(i32 %x, !5, !DIExpression(), !4)
      %printed = call i32 @vprintf(ptr null, ptr null), !dbg !4
      call void @llvm.assume(i1 false), !dbg !4
      %y = add nuw nsw i32 %x, -1, !dbg !4
      ret i32 %y, !dbg !4
    }
    !llvm.dbg.cu = !{!0}
    !llvm.module.flags = !{!2}
    !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
    !1 = !DIFile(filename: "k.cu", directory: ".")
    !2 = !{i32 2, !"Debug Info Version", i32 3}
    !3 = distinct !DISubprogram(name: "f", file: !1, type: !6, spFlags: DISPFlagDefinition, unit: !0)
    !4 = !DILocation(line: 1, scope: !3)
    !5 = !DILocalVariable(name: "x", scope: !3)
    !6 = !DISubroutineType(types: !{})"""
    body = "%y = tail call i32 @f(i32 %t)\nstore i32 %y, ptr %slot"
    assert run(workers, body, outside, threads=4) == [2**32 - 1, 0, 1, 2]
