"""Storage that pointers reach through a phi or select is split, so that it can become bitfields."""

from regfuse.passes.arrays.to_bitfields import ArraysToBitfields
from tests.passes.arrays.kernels import biased
from tests.passes.single_pass import assert_same_bytes, rewrite


def test_a_merged_pointer_may_lie_far_outside_until_its_index_brings_it_back(workers):
    result = rewrite(workers, biased(5_000_000_000, is_merged=True), ArraysToBitfields(force=True))
    assert "alloca" not in result.after
    assert_same_bytes(workers, result)
