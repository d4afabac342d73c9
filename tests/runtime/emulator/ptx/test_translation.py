"""Whole PTX modules on the CPU: control flow, state spaces, calls, variables, faults and refusals."""

import math

import numpy as np
import pytest

from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.faults import KernelFaultError
from regfuse.runtime.invocation import Buffer, Invocation
from regfuse.support.errors import CannotRunError, InputError
from tests.runtime.emulator.kernels import JUNK, launch, words_of
from tests.runtime.emulator.ptx.modules import bits, from_nvcc, module, run

FACTORIAL = """
.func (.param .b32 result) factorial(.param .b32 n) {
  .local .align 4 .b8 kept[4];
  .reg .b32 %r<3>; .reg .b64 %at; .reg .pred %p;
  ld.param.u32 %r0, [n];
  mov.u64 %at, kept;
  st.local.u32 [%at], %r0;
  st.param.b32 [result+0], 1;
  setp.eq.u32 %p, %r0, 0;
  @%p ret;
  { // callseq 0
  .param .b32 param0; .param .b32 retval0;
  sub.u32 %r1, %r0, 1;
  st.param.b32 [param0], %r1;
  call.uni (retval0),
  factorial,
  (
  param0
  );
  ld.param.b32 %r1, [retval0];
  }
  ld.local.u32 %r2, [%at];
  mul.lo.u32 %r2, %r2, %r1;
  st.param.b32 [result], %r2;
}"""
TABLE_OF_FUNCTIONS = """
.func (.reg .b32 y) twice(.reg .b32 x) { add.u32 x, x, x; mov.u32 y, x; }
.func (.reg .b32 y) negated(.reg .b32 x) { neg.s32 y, x; ret; }
.alias doubled, twice;
.global .align 8 .u64 table[2] = {doubled, negated};"""
CALL_THROUGH_RD0 = "shape: .callprototype (.reg .b32 _) _ (.reg .b32 _); call (%r0), %rd0, (%t), shape;"
DEPOT = ".local .align 4 .b8 depot[16]; mov.u64 %rd0, depot;"


@pytest.mark.parametrize(
    ("body", "outside", "expected"),
    [
        (
            "mov.u32 %r0, 0; mov.u32 %r1, %t; again: setp.eq.u32 %p0, %r1, 0; @%p0 bra done;"
            "add.u32 %r0, %r0, %r1; sub.u32 %r1, %r1, 1; bra.uni again; done:",
            "",
            [0, 1, 3, 6],
        ),
        (
            "to: .branchtargets L<2>, L0, end; mov.u32 %r0, 7; brx.idx %t, to;"
            "L0: add.u32 %r0, %r0, 10; L1: add.u32 %r0, %r0, 100; end:",
            "",
            [117, 107, 117, 7],
        ),
        ("setp.lt.u32 %p0|%p1, %t, 1; @!%p1 mov.u32 %r0, 5;", "", [5, JUNK, JUNK, JUNK]),
        ("mov.u32 %r0, 1; setp.eq.u32 %p0, %t, 2; @%p0 exit;", "", [1, 1, 0, 1]),
        # Each scope has its own %r1 and its own label, and a name is the outer one until it is declared.
        (
            "mov.u32 %r1, 3; { mov.u32 %r0, %r1; .reg .b32 %r1; mov.u32 %r1, 50; bra L; trap; L: }"
            "{ bra L; trap; L: add.u32 %r0, %r0, %r1; }",
            "",
            [6] * 4,
        ),
        ("add.cc.u32 %r1, %t, -2; bra next; next: addc.u32 %r0, 0, 0;", "", [0, 0, 1, 1]),
        (
            "mov.u32 %r0, /* ; } */ (1 << 4) | 010; // mov.u32 %r0, 0;\n.loc 1 2 3",
            '.file 1 "a{.cu"',
            [24] * 4,
        ),
        ("mov.f32 %r1, 0d3FF8000000000000; mul.f32 %r0, %r1, -2e0;", "", [bits(-3)] * 4),
        (
            f"{DEPOT} st.local.u8 [depot+5], %t; ld.local.u32 %r0, [%rd0+4];",
            "",
            [0xCDCD00CD + (t << 8) for t in range(4)],
        ),
        # Every thread has the same local address, and its own memory there.
        (
            f"{DEPOT} cvta.local.u64 %rd1, %rd0; st.v2.u32 [%rd1+8], {{0, %t}}; bar.sync 0;"
            "cvt.u32.u64 %r1, %rd0; ld.local.u32 %r0, [%r1+12];",
            "",
            [0, 1, 2, 3],
        ),
        (
            "stacksave.u64 %rd1; alloca.u64 %rd0, 8, 8; st.local.u32 [%rd0+4], %t;"
            "ld.local.u32 %r0, [%rd0+4]; stackrestore.u64 %rd1;",
            "",
            [0, 1, 2, 3],
        ),
        (
            ".shared .align 4 .b8 tile[16]; mov.u32 %r1, tile; mad.lo.u32 %r1, %t, -4, %r1;"
            "st.shared.u32 [%r1+12], %t; bar.sync 0; cvta.shared.u64 %rd0, tile;"
            "mad.wide.u32 %rd0, %t, 4, %rd0; ld.u32 %r0, [%rd0];",
            "",
            [3, 2, 1, 0],
        ),
        (
            "atom.shared.exch.b32 %r1, [first+4], 9; ld.shared.u32 %r0, [second+4];",
            ".extern .shared .align 4 .b8 first[]; .extern .shared .align 4 .b8 second[];",
            [9] * 4,
        ),
        (
            "mov.u64 %rd0, weights; mad.wide.u32 %rd0, %t, 2, %rd0; ld.const.s16 %r0, [%rd0];",
            ".const .align 2 .s16 weights[4] = {1, -1, 0x10};",
            [1, 2**32 - 1, 16, 0],
        ),
        (
            "ld.global.u64 %rd0, [pointer]; ld.u32 %r0, [%rd0]; isspacep.const %p0, %rd0; @!%p0 trap;",
            ".const .f32 pair[] = {0f3F800000, 2.5}; .global .u64 pointer = generic(pair)+4;",
            [bits(2.5)] * 4,
        ),
        (
            "ld.global.u64 %rd0, [packed+8]; ld.global.u32 %r0, [%rd0];",
            ".global .u32 x = 77; .global .align 8 .u8 packed[16] = {0, 0, 0, 0, 0, 0, 0, 0, "
            + ", ".join(f"0xFF{'00' * byte}(x)" for byte in range(8))
            + "};",
            [77] * 4,
        ),
        (
            "{ .param .b32 a; .param .b32 b; st.param.b32 [a], %t; call (b), factorial, (a);"
            "ld.param.b32 %r0, [b]; }",
            FACTORIAL,
            [1, 1, 2, 6],
        ),
        (
            "and.b32 %r1, %t, 1; mov.u64 %rd0, table; mad.wide.u32 %rd0, %r1, 8, %rd0;"
            f"ld.global.u64 %rd0, [%rd0]; {CALL_THROUGH_RD0} add.u32 %r0, %r0, %t;",
            TABLE_OF_FUNCTIONS,
            [0, 0, 6, 0],
        ),
        ("shfl.sync.bfly.b32 %r0, %t, 1, 31, 15;", "", [1, 0, 3, 2]),
        ("mov.u32 %r0, %t; // regfuse.pack 2 state %t\n// regfuse.check 1 flag %p0\n", "", [0, 1, 2, 3]),
    ],
)
def test_results(workers, body, outside, expected):
    assert run(workers, body, outside, shared_bytes=8) == expected


@pytest.mark.parametrize("flag", ["-arch=sm_75", "-arch=sm_120", "-G"])
def test_nvccs_math_library_and_virtual_calls(workers, tmp_path, flag):
    source = """
    #include <cstdio>
    struct Sine { __device__ virtual double of(double x) const { return sin(x * 1e22); } };
    struct Power : Sine { __device__ double of(double x) const override { return pow(x, 2.5); } };
    __device__ __noinline__ double apply(const Sine &function, double x) { return function.of(x); }
    extern "C" __global__ void k(double *out) {
      int t = threadIdx.x;
      if (t == 0) printf("%d", t);
      out[t] = t % 2 ? apply(Power(), t) : apply(Sine(), t);
    }"""
    (outcome,) = run_on_cpu(workers, from_nvcc(tmp_path, source, flag), [launch(32, words=64)])
    expected = [t**2.5 if t % 2 else math.sin(t * 1e22) for t in range(32)]
    assert np.frombuffer(outcome.buffers[0]) == pytest.approx(expected, rel=1e-15)


def test_a_struct_is_read_through_its_address(workers):
    body = """
      mov.b64 %rd0, table; mad.wide.u32 %rd1, %t, 4, %rd0; ld.param.u32 %r1, [%rd1];
      cvta.param.u64 %rd2, %rd0; ld.u32 %r2, [%rd2+12]; add.u32 %r0, %r1, %r2;"""
    ptx = module(body, parameters=".param .u64 out, .param .align 4 .b8 table[16]")
    arguments = Buffer(bytes(16)), np.array([10, 20, 30, 1], "u4").tobytes()
    (outcome,) = run_on_cpu(workers, ptx, [Invocation("k", (1, 1, 1), (4, 1, 1), 0, arguments)])
    assert words_of(outcome) == [11, 21, 31, 2]


def test_variables_start_afresh_and_are_part_of_the_outcome(workers):
    ptx = module("red.global.add.u32 [count], 1;", ".global .u32 count = 5; .global .b8 unused[2] = {1};")
    outcomes = run_on_cpu(workers, ptx, [launch(4), launch(2, blocks=3)])
    assert [each.variables["count"][0] for each in outcomes] == [9, 11]
    assert outcomes[0].variables["unused"] == b"\1\0"


@pytest.mark.parametrize(
    ("body", "outside", "message"),
    [
        (f"{DEPOT} st.local.u32 [%rd0+16], 0;", "", "offset 16 of a local variable, which has 16 bytes"),
        (f"{DEPOT} cvta.local.u64 %rd0, %rd0; ld.u32 %r0, [%rd0+-4];", "", "offset -4 of a local variable"),
        (f"{DEPOT} ld.local.u32 %r0, [depot+16];", "", "offset 16 of a local variable"),
        (f"{DEPOT} ld.u32 %r0, [%rd0];", "", "not in the access's state space"),
        (f"{DEPOT} ld.shared.u32 %r0, [%rd0];", "", "not in the access's state space"),
        ("ld.global.u32 %r0, [%slot+4096];", "", "offset 4096 of the buffer in argument 0"),
        ("ld.global.v2.u32 {%r0, %r1}, [%slot];", "", r"thread \(1, 0, 0\).*misaligned"),
        ("mov.u64 %rd0, 0; ld.u32 %r0, [%rd0];", "", "null pointer"),
        ("cvta.const.u64 %rd0, x; st.u32 [%rd0], 0;", ".const .u32 x;", "wrote to the constant variable x"),
        ("to: .branchtargets L, L; brx.idx %t, to; L:", "", r"thread \(2, 0, 0\).*not among the targets"),
        (f"mov.u64 %rd0, 16; {CALL_THROUGH_RD0}", "", "not among the targets"),
        ("call again;", ".func again() { call again; }", "overflowed its stack"),
        ("trap;", "", "trapped"),
        ("// regfuse.pack 1 state %t\n", "", "'state' is tagged as 1 bits wide, and reached 2"),
        ("mov.u16 %h0, -1; // regfuse.check 8 byte %h0\n", "", "reached 65535"),
        (
            "{ .param .b64 a; .param .b32 line; mov.u64 %rd0, text; st.param.b64 [a], %rd0;"
            "st.param.b32 [line], 7; call __assertfail, (a, a, line, a, a); }",
            ".extern .func __assertfail(); .global .b8 text[2] = {120};",
            "failed the assertion `x` at x:7",
        ),
    ],
)
def test_faults(workers, body, outside, message):
    with pytest.raises(KernelFaultError, match=message):
        run(workers, body, outside)


def test_tags_can_go_unchecked(workers):
    ptx = module("mov.u32 %r0, %t; // regfuse.pack 1 state %t\n")
    assert words_of(run_on_cpu(workers, ptx, [launch(4)], check_promises=False)[0]) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("ptx", "message"),
    [
        (module("activemask.b32 %r0;"), "k uses `activemask.b32 %r0`"),
        (module("mov.u32 %r0, %clock;"), "%clock"),
        (module("add.novel.u32 %r0, 1, 2;"), "add.novel"),
        (module("mov.u32 %r8, 0;"), "%r8"),
        (module("{ inner: } bra inner;"), "bra inner"),
        (module("call elsewhere;", ".extern .func elsewhere();"), "elsewhere"),
        (module("ld.global.u32 %r0, [x];", ".extern .global .u32 x;"), "x is defined in another module"),
        (module("", ".global .u32 rows[2][2] = {{1}, {2}};"), "rows"),
        (module("", directives=".reqnctapercluster 2"), "clusters"),
        (module("", directives=".reqntid 8"), "requires blocks"),
        (module("", directives=".maxntid 2, 1, 1"), "at most 2 threads"),
    ],
    ids=lambda each: each[:24] if len(each) < 60 else "",
)
def test_what_cannot_run_is_named(workers, ptx, message):
    with pytest.raises(CannotRunError, match=message):
        run_on_cpu(workers, ptx, [launch(4)])


def test_only_what_the_kernel_reaches_must_be_understood(workers):
    assert run(workers, "mov.u32 %r0, 1;", ".entry other() { unheard.of; }") == [1] * 4


@pytest.mark.parametrize(
    ("ptx", "line"),
    [(module("")[:-4], 6), (module("?"), 14), (module("L:\nL:"), 15), (module("", "\nstray"), 5)],
    ids=["truncated", "statement", "label", "declaration"],
)
def test_broken_text_is_an_error_with_its_line(workers, ptx, line):
    with pytest.raises(InputError, match="invalid PTX") as caught:
        run_on_cpu(workers, ptx, [launch(4)])
    assert caught.value.line == line
