"""`verify` runs both bodies of a specialized kernel."""

import regfuse
from regfuse.passes.specialize import LaunchFact, Specialize
from regfuse.ssa.opcodes import ArgumentField, GridQuery
from tests.passes.ptx_kernels import after, kernel, launch

OLD = kernel(
    """ld.param.u32 %r3, [k_s]; ld.param.u32 %r4, [k_s+4]; ld.global.u32 %r2, [%p];
    mad.lo.u32 %r2, %r2, %n, %r3; xor.b32 %r2, %r2, %r4; st.global.u32 [%p], %r2;"""
)
ALIGNED = LaunchFact(ArgumentField(0, 0, 64), 0, 2**64 - 1, 16)
MANY = (
    ALIGNED,
    LaunchFact(ArgumentField(1, 0, 32), 1234, 1234),
    LaunchFact(ArgumentField(2, 0, 32), 77, 77),
    LaunchFact(ArgumentField(2, 4, 32), 64, 2047, 64),
    LaunchFact(GridQuery(0, wants_size=True), 7, 7),
)


def specialized(workers, *facts):
    return after(workers, OLD, [Specialize(facts=facts)], launch())


def test_a_right_build_is_equal(workers):
    assert regfuse.verify(OLD, specialized(workers, *MANY), device="cpu").kernels[0].verdict == "equal"


def test_a_fault_behind_many_facts_is_found(workers):
    wrong = specialized(workers, *MANY).replace("xor.b32", "or.b32", 1)
    assert regfuse.verify(OLD, wrong, device="cpu").kernels[0].verdict == "different"


def test_a_fault_that_needs_a_misaligned_pointer_is_found_and_its_launch_replays(workers, tmp_path):
    wrong = "or.b32".join(specialized(workers, ALIGNED).rsplit("xor.b32", 1))
    (found,) = regfuse.verify(OLD, wrong, device="cpu", write_launch=tmp_path / "k.toml").kernels
    (again,) = regfuse.verify(OLD, wrong, device="cpu", launch=tmp_path / "k.toml").kernels
    assert found.verdict == again.verdict == "different"
    assert found.difference.new == again.difference.new
