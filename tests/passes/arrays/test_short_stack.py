"""A short stack keeps the first cells of arrays in shared memory, and is exact for every offset."""

from dataclasses import dataclass

import pytest

from regfuse.passes.arrays.short_stack import ShortStack
from regfuse.ssa.function import LaunchBounds
from tests.passes import single_pass
from tests.passes.arrays.depots import WORDS, assert_same_bytes, depot, rewritten, sizes
from tests.passes.arrays.kernels import ESCAPING, MOVABLE, with_products
from tests.passes.arrays.test_slicing import GENERIC, VECTORS, WALK, up_to

BLOCK = (11, 3, 1)  # two warps, so that 1024 bytes are 16 for each thread
# Each is written from the start of one array, and read from the start of the other.
ACROSS = """mul.wide.s32 %d, %i, 4; add.s64 %e, %a, %d; add.s64 %f, %b, %d;
st.local.u32 [%e], %x; ld.local.u32 %z, [%f+-128];"""
MIXED = """mul.wide.s32 %d, %i, 16; add.s64 %e, %a, %d; st.local.v4.u32 [%e], {%x, %y, %z, %w};
mul.wide.s32 %d, %i, 2; add.s64 %f, %a, %d; ld.local.s16 %x, [%f]; ld.local.v2.u32 {%y, %z}, [%e+8];"""


@dataclass
class InBlocks:
    def run(self, function, machine):
        function.launch = LaunchBounds(BLOCK)
        return ShortStack(most_bytes=1024).run(function, machine)


@pytest.mark.parametrize("arrays", [1, 2])
@pytest.mark.parametrize(
    ("trip", "count"),
    [(WORDS, 32), (WALK, 32), (GENERIC, 32), (VECTORS, 8), (ACROSS, 64), (MIXED, 16)],
    ids=["words", "walk", "generic", "vectors", "across", "mixed"],
)
def test_results_stay_inside_and_outside_the_windows(workers, trip, count, arrays):
    before = depot(trip)
    after = rewritten(before, ShortStack(most_bytes=2048, most_arrays=arrays))
    assert (sizes(after, "shared"), sizes(after, "local")) == ([2048], [256])
    assert_same_bytes(workers, before, after, count)


def test_a_vector_takes_one_test_and_stays_whole_in_local_memory():
    before = depot(VECTORS)
    after = rewritten(before, ShortStack(most_bytes=1024, most_arrays=1))
    assert after.count("setp") == before.count("setp") + 3
    assert "st.local.v4.u32" in after


def test_a_specialized_body_needs_no_tests_and_shares_its_room(workers):
    before = depot(WORDS)
    specialized, after = rewritten(before, up_to(4)), rewritten(before, up_to(4), ShortStack(most_bytes=1024))
    assert sizes(after, "shared") == [1024]
    assert 2 * after.count("st.local") == specialized.count("st.local")
    assert_same_bytes(workers, before, after, 4, 32)


@pytest.mark.parametrize("name", ["floats", "doubles", "pointers"])
def test_it_applies_to_llvm_ir(workers, name):
    source = MOVABLE[name].replace(", align 1\n", ", align 8\n" if name != "floats" else ", align 4\n")
    source = (
        source.replace("%to, align 4", "%to").replace("%from, align 4", "%from").replace("%y, 3", "%y, 11")
    )
    result = single_pass.rewrite(workers, source, InBlocks())
    assert result.pass_result.changed
    single_pass.assert_same_bytes(workers, result, block=BLOCK, data=single_pass.NOISE * 2)


@pytest.mark.parametrize("source", [*ESCAPING.values(), with_products("contract", "fadd")], ids=lambda _: "")
def test_an_escape_or_a_product_keeps_the_array_where_it_is(workers, source):
    assert not single_pass.rewrite(workers, source, InBlocks()).pass_result.changed
