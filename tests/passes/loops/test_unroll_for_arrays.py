"""Loops are unrolled where that moves an array to registers, and nowhere else."""

import pytest

from regfuse.formats.ptx.program import PtxProgram
from regfuse.passes.loops.unroll_for_arrays import UnrollForArrays
from regfuse.ssa.machine import PTXAS
from tests.passes import single_pass
from tests.passes.ptx_kernels import after, kernel, launch


def triangle(pragma="", bound=4, last="%d1"):
    """n times: for (i = 0; i < bound; i++) { a[i] = s; for (j = 0; j <= i; j++) s = 3 * s + a[j]; }"""
    return kernel(f""".local .align 4 .b8 a[16]; mov.u64 %d1, a; ld.global.u32 %r5, [%p]; mov.u32 %r9, 0;
    and.b32 %r8, %r5, 12; cvt.u64.u32 %d4, %r8; add.s64 %d4, %d1, %d4;
    $Round: mov.u32 %r2, 0;
    $Outer: {pragma} mul.wide.u32 %d2, %r2, 4; add.s64 %d2, %d1, %d2; st.local.u32 [%d2], %r5;
    mov.u32 %r3, 0; mov.u64 %d3, %d1;
    $Inner: ld.local.u32 %r4, [%d3]; mad.lo.u32 %r5, %r5, 3, %r4;
    add.s64 %d3, %d3, 4; add.u32 %r3, %r3, 1; setp.le.u32 %c, %r3, %r2; @%c bra $Inner;
    add.u32 %r2, %r2, 1; setp.lt.u32 %c, %r2, {bound}; @%c bra $Outer;
    add.u32 %r9, %r9, 1; setp.lt.u32 %c, %r9, %n; @%c bra $Round;
    ld.local.u32 %r4, [{last}]; st.global.v2.u32 [%p], {{%r4, %r5}};""")


def test_a_triangular_nest_frees_its_array_and_the_loop_around_it_stays(workers):
    new = after(workers, triangle(), [UnrollForArrays()], launch(1), launch(3))
    assert (".local" in new, new.count("mad.lo.u32"), new.count(" bra ")) == (False, 1 + 10, 1)


@pytest.mark.parametrize(
    "text",
    [triangle(pragma='.pragma "nounroll";'), triangle(bound="%n"), triangle(last="%d4")],
    ids=["tagged", "unbounded", "indexed by data too"],
)
def test_nothing_is_unrolled_for_an_array_that_would_stay(text):
    assert not UnrollForArrays().run(PtxProgram(text).functions["k"], PTXAS).changed


@pytest.mark.parametrize(("operand", "is_unrolled"), [("%loaded", True), ("%counted", False)])
@pytest.mark.parametrize(
    "function", ["@llvm.nvvm.ex2.approx.ftz.f", "@__nv_expf", 'asm "sin.approx.f32 $0, $1;", "=f,f"']
)
def test_llvm_keeps_a_loop_whose_copies_would_fold_an_approximation(workers, function, operand, is_unrolled):
    body = f"""
  %a = alloca [4 x float]
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %loaded = load float, ptr %in
  %counted = uitofp i32 %i to float
  %x = call float {function}(float {operand})
  %cell = getelementptr float, ptr %a, i32 %i
  store float %x, ptr %cell
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 4
  br i1 %more, label %loop, label %end
end:
  %y = load float, ptr %a
  store float %y, ptr %out"""
    text = single_pass.kernel(body, outside="declare float @__nv_expf(float)")
    assert single_pass.rewrite(workers, text, UnrollForArrays()).pass_result.changed == is_unrolled
