import pytest

from regfuse.passes.pipe_balancing import BalancePipes
from tests.passes.ptx_kernels import after, kernel, launch


def hashing(rounds):
    step = "xor.b32 %r4, %r2, %r3; add.u32 %r4, %r4, %t; add.u32 %r2, %r4, %r2;"
    step += "shf.l.wrap.b32 %r4, %r2, %r2, 7; add.u32 %r3, %r3, %r4;\n"
    return kernel(
        f"ld.global.v2.u32 {{%r2, %r3}}, [%p]; {step * rounds} st.global.v2.u32 [%p], {{%r2, %r3}};"
    )


@pytest.mark.parametrize(("percent", "moved"), [(100, 40), (50, 20)])
def test_sums_move_whole_and_an_addition_to_a_rotate_stays(workers, percent, moved):
    assert after(workers, hashing(20), [BalancePipes(percent=percent)], launch()).count("mul.lo") == moved


def test_code_with_little_integer_work_is_left_alone(workers):
    assert "mul.lo" not in after(workers, hashing(2), [BalancePipes()], launch())
