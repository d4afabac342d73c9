"""The scaling benchmark's modules are valid and give the passes work, and its target can be missed."""

import pytest

from bench.scaling.__main__ import FORMATS, Row, main, misses, written
from bench.scaling.measuring import Case, Cost, optimize
from bench.scaling.shapes import SHAPES


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.name)
def test_a_shape_is_valid_and_has_an_array_to_pack(workers, shape, suffix):
    module = written(shape, suffix, 1).module()
    case = Case(module=module, warm_up=module, arch=FORMATS[suffix].arch, force=True)
    assert all("arrays" in kernel.applied for kernel in optimize(workers, case, module).kernels)


def test_the_longest_kernel_has_the_size_that_the_docs_state():
    assert written(SHAPES[0], "ll", SHAPES[0].size).instructions() >= 130_000


def test_time_memory_and_skipped_work_are_each_a_miss():
    def missed(**large):
        small = Cost(seconds=1, megabytes=2, work=7)
        return " ".join(misses(Row(name="k", size=1, instructions=1, small=small, large=Cost(**large))))

    assert not missed(seconds=13, megabytes=26, work=7)
    assert missed(seconds=13.1, megabytes=26, work=7).startswith("13.1 times the time")
    assert missed(seconds=13, megabytes=27, work=7).startswith("13.5 times the memory")
    assert "fewer" in missed(seconds=13, megabytes=26, work=6)


def test_an_unknown_row_is_one_error(capsys):
    assert main(["nothing"]) == 2
    assert "no row has nothing" in capsys.readouterr().err
