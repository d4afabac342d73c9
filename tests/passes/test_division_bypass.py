import pytest

from regfuse.passes.narrowing import Narrow
from regfuse.passes.specialize import LaunchFact, Specialize
from regfuse.ssa.opcodes import ArgumentField
from tests.passes.ptx_kernels import after, kernel, launch

# As nvcc writes `%d1 / %d2`.
BYPASSED = """
cvt.u64.u32 %d2, %n; or.b64 %d3, %d1, %d2; and.b64 %d3, %d3, -4294967296; setp.eq.s64 %c, %d3, 0;
@%c bra SMALL; div.s64 %d4, %d1, %d2; bra.uni DONE;
SMALL: cvt.u32.u64 %r2, %d1; cvt.u32.u64 %r3, %d2; div.u32 %r4, %r2, %r3; cvt.u64.u32 %d4, %r4;
DONE: st.global.u64 [%p+8], %d4;
"""


@pytest.mark.parametrize(
    ("load", "is_folded"), [("ld.global.u32", True), ("ld.global.s32", False), ("ld.global.u64", False)]
)
def test_the_test_goes_only_if_both_operands_fit_unsigned(workers, load, is_folded):
    new = after(workers, kernel(f"{load} %d1, [%p];{BYPASSED}"), [Narrow()], launch(7), launch(-3))
    assert ("bra" not in new) == is_folded
    assert not is_folded or "div.s64" not in new


def test_a_remainder_that_is_written_as_a_difference_has_a_range(workers):
    body = """ld.global.u32 %r2, [%p]; div.u32 %r3, %r2, %n; mul.lo.s32 %r4, %r3, %n; sub.s32 %r5, %r2, %r4;
    min.u32 %r6, %r5, 9; st.global.u32 [%p], %r6;"""
    for divisor, clamps in (10, 1), (11, 2):
        steps = [Specialize(facts=(LaunchFact(ArgumentField(1, 0, 32), divisor, divisor),))]
        new = after(workers, kernel(body), steps, launch(divisor), launch(100))
        assert (new.count("min.u32"), new.count("div.u32")) == (clamps, 1)
