"""Divergence, effects, several callers and unusual loops."""

import pytest

from regfuse.analysis.ranges.domain import Range
from regfuse.ssa.opcodes import Trait
from tests.helpers.kernels.snippets import analyses_of, kernel, named, rewrite
from tests.traps.kernels import ARRAYS, PACK, array, beside_a_neighbour, loop


@pytest.mark.parametrize(("limit", "is_uniform"), [("%n", True), ("%t", False)])
def test_a_counter_is_divergent_after_a_loop_that_lanes_leave_apart(workers, limit, is_uniform):
    analyses = analyses_of(workers, kernel(loop("", limit, after="%r = add i32 %i, 0")))
    assert analyses.uniformity.is_uniform(named(analyses.function, "i"))
    assert analyses.uniformity.is_uniform(named(analyses.function, "r")) == is_uniform


@pytest.mark.parametrize(
    "source",
    [
        "call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 %x, i32 %t, i32 31)",
        "load volatile i32, ptr %seed",
        "load i32, ptr %seed",
    ],
)
def test_an_effect_is_neither_moved_nor_repeated_for_a_packed_result(workers, source):
    definition = f"%a = {source}\n store i32 0, ptr %seed"
    packed = rewrite(
        workers, beside_a_neighbour(definition, "%r = and i32 %a, 3\n store i32 %neighbour, ptr %seed"), PACK
    )
    assert packed.field_widths == [2, 2]
    effects = [op.name for op in packed.function.operations() if op.traits & (Trait.READS | Trait.WRITES)]
    assert effects == ["x", "a"] + [""] * 13  # then a store, the pause and two more stores


def test_a_device_function_is_not_narrowed_to_one_callers_argument(workers):
    callee = "define i32 @twice(i32 %v) {\n %low = and i32 %v, 3\n %sum = add i32 %v, %v\n ret i32 %sum\n}"
    analyses = analyses_of(workers, kernel("%r = call i32 @twice(i32 1)", callee), "twice")
    assert analyses.ranges.of(named(analyses.function, "low")).umax == 3
    assert analyses.ranges.of(named(analyses.function, "v")) == Range.full(32)
    assert not analyses.uniformity.is_uniform(named(analyses.function, "v"))


def test_a_cycle_with_two_entries_is_not_taken_to_run_once(workers):
    body = """%odd = trunc i32 %t to i1
  br i1 %odd, label %left, label %right
left:
  %k = phi i32 [0, %entry], [%k.next, %right]
  br label %right
right:
  %trips = phi i32 [0, %entry], [%k, %left]
  %old = load i32, ptr %q
  %new = add i32 %old, 1
  %kept = and i32 %new, 15
  store i32 STORED, ptr %q
  %k.next = add i32 %trips, 1
  %more = icmp ult i32 %k.next, 9
  br i1 %more, label %left, label %done
done:"""
    assert rewrite(workers, array(body.replace("STORED", "%new")), ARRAYS, PACK).has_stack
    assert not rewrite(workers, array(body.replace("STORED", "%kept")), ARRAYS, PACK).has_stack


def test_an_exit_that_a_second_back_edge_skips_does_not_bound_the_trips(workers):
    def most_back_edges(shortcut):
        body = f"""br label %head
head:
  %i = phi i32 [0, %entry], [%next, %test] {", [%next, %head]" * (shortcut == "%head")}
  %next = add i32 %i, 1
  %skips = icmp ult i32 %i, %t
  br i1 %skips, label {shortcut}, label %test
test:
  %more = icmp ult i32 %next, 4
  br i1 %more, label %head, label %done
done:
  %r = add i32 %i, 0"""
        analyses = analyses_of(workers, kernel(body))
        return analyses.ranges.most_back_edges(analyses.flow.loops[0])

    assert most_back_edges("%done") == 3
    assert most_back_edges("%head") not in range(1023)
