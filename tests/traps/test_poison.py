"""Poison and undefined values. A run rarely shows these, so the structure of the output is checked too."""

import pytest

from regfuse.analysis.ranges.domain import Range
from regfuse.ssa.opcodes import Opcode, Trait
from regfuse.ssa.values import Undefined
from tests.helpers.kernels.snippets import kernel, named, rewrite, unfrozen_sources
from tests.traps.kernels import ARRAYS, PACK, array, beside_a_neighbour, loop


@pytest.mark.parametrize(("claim", "may_be_poison"), [("nuw", True), ("", False)])
def test_a_poison_field_does_not_poison_its_word(workers, claim, may_be_poison):
    definition = f"%risky = add {claim} i32 %x, %x\n %a = lshr i32 %risky, 30"
    use = "%safe = icmp sge i32 %x, 0\n %r = select i1 %safe, i32 %a, i32 %neighbour"
    packed = rewrite(workers, beside_a_neighbour(definition, use), PACK)
    assert packed.field_widths == [2, 2]
    reaching = set().union(*map(unfrozen_sources, packed.all(Opcode.PIN)))
    assert (named(packed.function, "risky") not in reaching) == may_be_poison


@pytest.mark.parametrize(("claim", "may_be_poison"), [("nuw", True), ("", False)])
def test_a_poison_cell_does_not_poison_its_array(workers, claim, may_be_poison):
    body = f"""%risky = add {claim} i32 %x, %x
  %top = lshr i32 %risky, 30
  %unread = getelementptr i32, ptr %q, i32 1
  store i32 %top, ptr %unread"""
    promoted = rewrite(workers, array(body, count=33), ARRAYS)
    assert not promoted.has_stack
    [result] = promoted.all(Opcode.STORE)
    assert (named(promoted.function, "risky") not in unfrozen_sources(result)) == may_be_poison


def test_a_variable_that_starts_undefined_is_not_small(workers, range_of):
    def body(start):
        after = "%low = and i32 %last, 3\n %r = mul i32 %low, %neighbour"
        carried = f"%last = phi i32 [{start}, %entry], [%i, %latch]"
        return loop("", carried=carried, before="%neighbour = and i32 %t, 3", after=after)

    assert range_of("last", body("0")).umax <= 3
    assert range_of("last", body("undef")) == Range.full(32)
    packed = rewrite(workers, kernel(body("undef")), PACK)
    assert "%last (low 2 bits used" in packed.done
    reaching = set().union(*map(unfrozen_sources, packed.all(Opcode.PIN)))
    assert not any(isinstance(value, Undefined) for value in reaching)


def test_a_clamp_of_undef_bounds_nothing(range_of):
    clamp = "%v = xor i32 %x, {}\n %fits = icmp ult i32 %v, 4\n %r = select i1 %fits, i32 %v, i32 3"
    assert range_of("r", clamp.format("1")).unsigned == (0, 3)
    assert range_of("r", clamp.format("undef")) == Range.full(32)


@pytest.mark.parametrize(("mask", "is_kept"), [(3, False), (-1, True)])
def test_a_no_wrap_claim_goes_when_its_operand_loses_high_bits(workers, mask, is_kept):
    definition = "%some = lshr i32 %x, 24\n %a = add i32 %some, 1000"
    use = f"%b = sub nuw i32 %a, 1000\n %c = and i32 %b, {mask}\n %r = add i32 %c, %neighbour"
    packed = rewrite(workers, beside_a_neighbour(definition, use), PACK)
    assert packed.field_widths == [2, 8 if is_kept else 2]
    assert (Trait.NO_UNSIGNED_WRAP in named(packed.function, "b").traits) == is_kept


def test_a_range_annotation_holds_only_for_the_load_that_has_it(range_of):
    body = """
  %first = load i32, ptr %slot, !range !{i32 0, i32 4}
  store i32 %x, ptr %slot
  %r = load i32, ptr %slot"""
    assert range_of("first", body).unsigned == (0, 3)
    assert range_of("r", body) == Range.full(32)
