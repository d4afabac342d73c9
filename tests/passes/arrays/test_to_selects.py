"""Small arrays of any type become registers, and every result stays what it was."""

import re

import pytest

from regfuse.passes.arrays.to_selects import ArraysToSelects
from regfuse.ssa.machine import MESA_AMD
from tests.passes.arrays.kernels import ESCAPING, FLOAT, MOVABLE, exchanging, shuffling, with_products
from tests.passes.single_pass import assert_same_bytes, kernel, resources, rewrite


@pytest.mark.parametrize("name", MOVABLE)
def test_the_array_goes_and_the_results_stay(workers, name):
    result = rewrite(workers, MOVABLE[name], ArraysToSelects())
    assert "alloca" not in result.after
    assert_same_bytes(workers, result)


@pytest.mark.parametrize("name", ESCAPING)
def test_an_array_that_escapes_stays(workers, name):
    assert not rewrite(workers, ESCAPING[name], ArraysToSelects()).pass_result.changed


def test_the_stack_goes(workers):
    result = rewrite(workers, MOVABLE["floats"], ArraysToSelects())
    assert result.pass_result.done == ["1 local variable moved to registers, as 8 cells: %a"]
    assert [resources(workers, ir).stack_bytes for ir in result[:2]] == [32, 0]


def test_a_large_array_stays(workers):
    source = exchanging(FLOAT, FLOAT, size=68)
    assert not rewrite(workers, source, ArraysToSelects()).pass_result.changed
    assert rewrite(workers, source, ArraysToSelects(most_cells=17)).pass_result.changed


def test_only_arrays_of_one_type_move_where_addresses_are_not_bytes(workers):
    for name, moves in ("halves", True), ("floats", True), ("floats read as words", False):
        result = rewrite(workers, MOVABLE[name], ArraysToSelects(), machine=MESA_AMD)
        assert result.pass_result.changed == moves
        assert "bitcast" not in result.after


def test_an_array_of_structs_that_are_loaded_whole_stays(workers):
    trip = """
  %p = getelementptr { i8, i32 }, ptr %a, i32 %i
  store i32 %x, ptr %p, align 4
  %both = load { i8, i32 }, ptr %p, align 4
  store { i8, i32 } %both, ptr %slot"""
    source = shuffling("%a = alloca [8 x { i8, i32 }], align 4", trip)
    assert not rewrite(workers, source, ArraysToSelects()).pass_result.changed


def test_an_index_out_of_range_writes_nothing(workers):
    def writing(store):
        body = f"""
  %a = alloca [4 x i32], align 4
  call void @llvm.memset.p0.i64(ptr align 4 %a, i8 1, i64 16, i1 false)
  %p = getelementptr i32, ptr %a, i64 %n
  {store}
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %out, ptr align 4 %a, i64 16, i1 false)"""
        return rewrite(workers, kernel(body, "i64 %n"), ArraysToSelects())

    result = writing("store i32 7, ptr %p, align 4")._replace(before=writing("").before)
    assert_same_bytes(workers, result, (-1,), (4,), (2**30,), (2**31,), (2**32 + 1,), (-(2**32),))


def test_parts_of_a_word_and_lanes_of_a_vector_are_frozen(workers):
    assert "freeze i8" in rewrite(workers, MOVABLE["bytes read as longs"], ArraysToSelects()).after
    assert "freeze <2 x float>" in rewrite(workers, MOVABLE["pairs read as floats"], ArraysToSelects()).after
    assert "freeze i32" in rewrite(workers, MOVABLE["floats read in pairs"], ArraysToSelects()).after


def test_an_unwritten_cell_is_not_undefined_and_does_not_outlive_its_scope(workers):
    trip = """
  call void @llvm.lifetime.start.p0(ptr %a)
  %p = getelementptr float, ptr %a, i32 %i
  %f = load float, ptr %data
  store float %f, ptr %p, align 4
  %got = load float, ptr %p, align 4
  store float %got, ptr %slot
  call void @llvm.lifetime.end.p0(ptr %a)"""
    result = rewrite(workers, shuffling("%a = alloca [8 x float], align 4", trip), ArraysToSelects())
    assert "select" in result.after
    assert not re.search(r"select.*(undef|poison)|phi float", result.after)
    assert_same_bytes(workers, result)


@pytest.mark.parametrize(
    ("flag", "reader", "moves"), [("contract", "fadd", False), ("contract", "fdiv", True), ("", "fadd", True)]
)
def test_a_product_is_kept_from_its_sum(workers, flag, reader, moves):
    source = with_products(flag, reader)
    outcome = rewrite(workers, source, ArraysToSelects()).pass_result
    assert outcome.changed == moves
    assert moves or "could change a rounding" in outcome.declined[0]
