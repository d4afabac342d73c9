"""A call that is passed a local array is inlined, where that keeps every bit."""

import pytest

import regfuse
from regfuse.formats.ptx.program import PtxProgram
from regfuse.passes.inlining import InlineCalls
from regfuse.ssa.machine import PTXAS
from tests.formats.ptx.modules import HEADER
from tests.passes.ptx_kernels import after, kernel, launch

STEP = "ld.u32 %r1, [%p]; mad.lo.u32 %r1, %r1, 3, %r0; st.u32 [%p], %r1;"
CALL = """{ .param .b64 a; .param .b32 b; .param .b32 c; st.param.b64 [a], %d1; st.param.b32 [b], %n;
call.uni (c), f, (a, b); ld.param.u32 %r3, [c]; }"""


def calling(body=STEP, call=CALL, argument="ld.param.u32 %r0, [f_x];"):
    """The callee's registers have the same names as its caller's."""
    callee = f""".func (.param .b32 f_result) f(.param .b64 f_p, .param .b32 f_x)
{{
.reg .b32 %r<4>; .reg .b64 %p; .reg .pred %c;
ld.param.u64 %p, [f_p]; {argument}
{body}
st.param.b32 [f_result], %r0; ret;
}}
"""
    caller = f""".local .align 4 .b8 depot[4]; mov.u64 %d0, depot; cvta.local.u64 %d1, %d0;
st.local.u32 [%d0], %t; {call} {call}
ld.local.u32 %r2, [%d0]; st.global.v4.u32 [%p], {{%r0, %r1, %r2, %r3}};"""
    return kernel(caller).replace(HEADER, HEADER + callee)


@pytest.mark.parametrize(
    "text",
    [
        calling(),
        calling(argument="ld.param.s8 %r0, [f_x];"),
        calling(argument="ld.param.u16 %r0, [f_x];"),
        calling("st.param.b32 [f_result], 7; setp.lt.s32 %c, %r0, 0; @%c ret;" + STEP),
        calling(f"AGAIN: {STEP} shr.u32 %r0, %r0, 4; setp.ne.u32 %c, %r0, 0; @%c bra AGAIN;"),
    ],
    ids=["plain", "signed byte", "short", "early return", "labels"],
)
def test_the_call_goes_and_the_results_stay(workers, text):
    output = after(workers, text, [InlineCalls()], launch(n=5), launch(n=-70_000))
    assert "call.uni" not in output


@pytest.mark.parametrize(
    "text",
    [
        calling(call=CALL.replace("[a], %d1", "[a], %p")),
        calling(call=CALL.replace("call.uni", "setp.eq.u32 %c, %n, 0; @%c call")),
        calling(STEP + CALL.replace("%d1", "%p").replace("%n", "%r0")),
        calling(argument="mov.u64 %p, f_x; ld.local.u32 %r0, [%p];"),
        calling(argument="ld.param.u16 %r0, [f_x+2];"),
        calling(STEP + "ex2.approx.f32 %r0, %r0;"),
        calling(STEP + "mul.f32 %r0, %r0, %r1;"),
        calling(STEP + "activemask.b32 %r0;"),
        calling(STEP + "\n// regfuse.pack 4 group %r0\n"),
        calling(STEP * 200),
        calling(call=CALL + "activemask.b32 %r0;"),
        calling(STEP + "\n// regfuse.range %tid.x 0 3\n"),
    ],
    ids=[
        *("no array", "guarded", "recursive", "address of a parameter", "part of a parameter"),
        *("approximation", "unpinned product", "activemask", "tag", "too long"),
        *("activemask on return", "range"),
    ],
)
def test_the_call_stays(text):
    assert not InlineCalls().run(PtxProgram(text).functions["k"], PTXAS).changed


def test_a_callee_with_a_loop_policy_stays_a_call():
    text = calling(f"AGAIN: {STEP} sub.u32 %r0, %r0, 1; setp.gt.s32 %c, %r0, 0; @%c bra AGAIN;")
    assert "call.uni" not in regfuse.optimize(text, effort="low").ir
    assert "call.uni" in regfuse.optimize(text, effort="low", loops={"%AGAIN": "rolled"}).ir
