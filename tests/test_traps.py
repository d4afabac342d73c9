"""Ways in which passes like these are known to miscompile. Each hazard is paired with a harmless twin
that is rewritten or narrowed, so that no test passes because nothing happened.
"""

import pytest

from regfuse.analysis.range import Range
from regfuse.passes.arrays import PromoteArrays
from regfuse.passes.pack import Pack
from regfuse.ssa.opcodes import Opcode, Trait
from regfuse.ssa.values import Undefined
from regfuse.targets.nvidia.backend import LlvmBackend
from tests.support.kernels.snippets import PAUSE, facts_of, kernel, named, rewrite, unfrozen_sources
from tests.support.sass import count_instructions

PACK, ARRAYS = Pack(force=True), PromoteArrays(force=True)
ROLLED = '\n!0 = distinct !{!0, !{!"llvm.loop.unroll.disable"}}'


@pytest.fixture
def range_of(workers):
    def look_up(name, body, **context):
        facts = facts_of(workers, kernel(body, **context))
        return facts.ranges.of(named(facts.function, name))

    return look_up


def beside_a_neighbour(definition, use="%r = add i32 %a, %neighbour"):
    return kernel(f"%neighbour = and i32 %t, 3\n {definition}\n {PAUSE} {use}")


def loop(body, limit="4", carried="", before="", after="%r = add i32 %x, 0"):
    """Counts %i up from 0, and tests at the bottom."""
    return f"""{before}
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %latch]
  {carried}
  {body}
  br label %latch
latch:
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, {limit}
  br i1 %more, label %loop, label %done
done:
  {after}"""


def array(body, count=4, zeroed=True):
    """Writes 0..3 through %p, runs `body`, and reads through %q."""
    return kernel(
        f"""
  %a = alloca [{count} x i32]
  {f"call void @llvm.memset.p0.i64(ptr %a, i8 0, i64 {4 * count}, i1 false)" * zeroed}
  %at = urem i32 %x, {count}
  %own = urem i32 %t, {count}
  %p = getelementptr i32, ptr %a, i32 %at
  %q = getelementptr i32, ptr %a, i32 %own
  %small = lshr i32 %x, 30
  store i32 %small, ptr %p
  {body}
  %r = load i32, ptr %q""",
        "define void @set(ptr %p) {\n store i32 99, ptr %p\n ret void\n}",
    )


# Poison and undef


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


# Ranges


@pytest.mark.parametrize("result", ["%i", "%next"])
def test_a_counter_is_one_past_its_last_value_at_the_exit(workers, range_of, result):
    before, after = "%neighbour = and i32 %t, 3", f"{PAUSE} %r = mul i32 {result}, %neighbour"
    body = loop("store volatile i32 %i, ptr %slot", before=before, after=after)
    assert range_of("i", body).unsigned == (0, 3)
    assert range_of("next", body).unsigned == (1, 4)
    assert "%i (0..3" in rewrite(workers, kernel(body), PACK).done


def test_a_top_tested_counter_keeps_its_exit_value(workers):
    body = """%neighbour = and i32 %t, 3
  br label %head
head:
  %i = phi i32 [0, %entry], [%next, %body]
  %more = icmp ult i32 %i, 4
  br i1 %more, label %body, label %done
body:
  %next = add i32 %i, 1
  br label %head
done:
  %r = mul i32 %i, %neighbour"""
    assert "%i (0..3" in rewrite(workers, kernel(body), PACK).done


def test_a_guard_on_this_trips_value_says_nothing_of_the_last_trips(range_of):
    carried = "%last = phi i32 [0, %entry], [%now, %latch]"
    guarded = """%now = lshr i32 %x, %i
  %fits = icmp ult i32 %now, 4
  br i1 %fits, label %inside, label %latch
inside:
  %this = add i32 %now, 0
  %that = add i32 %last, 0"""
    assert range_of("this", loop(guarded, carried=carried)).unsigned == (0, 3)
    assert range_of("that", loop(guarded, carried=carried)) == Range.full(32)


@pytest.mark.parametrize(("restart", "most"), [("0", 3), ("%total", 12)])
def test_an_accumulator_is_sized_by_the_whole_nest(range_of, restart, most):
    inner = f"""br label %inner
inner:
  %j = phi i32 [0, %loop], [%j.next, %inner]
  %part = phi i32 [{restart}, %loop], [%sum, %inner]
  %sum = add i32 %part, 1
  %j.next = add i32 %j, 1
  %again = icmp ult i32 %j.next, 3
  br i1 %again, label %inner, label %out.of.it
out.of.it:"""
    assert range_of("sum", loop(inner, carried="%total = phi i32 [0, %entry], [%sum, %latch]")).umax == most


def test_a_cell_is_sized_by_the_whole_nest(workers):
    inner = """br label %inner
inner:
  %j = phi i32 [0, %loop], [%j.next, %inner]
  %old = load i32, ptr %q
  %new = add i32 %old, 1
  store i32 %new, ptr %q
  %j.next = add i32 %j, 1
  %again = icmp ult i32 %j.next, 3
  br i1 %again, label %inner, label %out.of.it
out.of.it:"""
    assert "holding 0..15" in rewrite(workers, array(loop(inner, after="")), ARRAYS).done


@pytest.mark.parametrize(("addend", "is_bounded"), [("1", True), ("%other", False)])
def test_cells_that_add_to_each_other_outgrow_the_trip_count(workers, addend, is_bounded):
    adding = f"""
  %old = load i32, ptr %q
  %other = load i32, ptr %p
  %new = add i32 %old, {addend}
  store i32 %new, ptr %q"""
    assert rewrite(workers, array(loop(adding, "20", after="")), ARRAYS).has_stack != is_bounded


@pytest.mark.parametrize(
    ("flag", "assumption"), [("%fits", ""), ("%odd", "call void @llvm.assume(i1 %fits)")]
)
def test_a_condition_or_assumption_holds_only_where_it_dominates(range_of, flag, assumption):
    body = f"""%fits = icmp ult i32 %x, 4
  %odd = trunc i32 %t to i1
  br i1 {flag}, label %sure, label %join
sure:
  {assumption}
  %inside = add i32 %x, 0
  br label %join
join:
  %r = add i32 %x, 0"""
    assert range_of("inside", body).unsigned == (0, 3)
    assert range_of("r", body) == Range.full(32)


@pytest.mark.parametrize(
    ("register", "attributes", "most"),
    [
        ("ntid.x", "", 1024),
        ("ctaid.x", "", 2**31 - 2),
        ("tid.y", '"nvvm.maxntid"="128,2,1"', 255),
        ("tid.y", '"nvvm.reqntid"="128,2,1"', 1),
    ],
)
def test_blocks_and_grids_can_be_large_along_any_axis(range_of, register, attributes, most):
    body = f"%r = call i32 @llvm.nvvm.read.ptx.sreg.{register}()"
    assert range_of("r", body, attributes=attributes).umax == most


def test_a_table_that_the_host_may_overwrite_has_no_known_contents(range_of):
    body = """
  %i = and i32 %t, 1
  %p = getelementptr i32, ptr addrspace(4) @table, i32 %i
  %r = load i32, ptr addrspace(4) %p"""
    table = "@table = addrspace(4) {} constant [2 x i32] [i32 1, i32 2]"
    assert range_of("r", body, outside=table.format("")).unsigned == (1, 2)
    assert range_of("r", body, outside=table.format("externally_initialized")) == Range.full(32)


def test_bounds_on_a_wide_value_do_not_hold_for_its_low_half(range_of):
    body = """
  %low = and i32 %x, 7
  %wide = zext i32 %low to i64
  %sum = add i64 %wide, {}
  %r = trunc i64 %sum to i32"""
    assert range_of("r", body.format(8)).unsigned == (8, 15)
    assert range_of("r", body.format(2**32 - 4)).signed == (-4, 3)


@pytest.mark.parametrize(("operator", "inner_result"), [("or", 15), ("and", 0), ("xor", 15)])
def test_the_endpoints_do_not_bound_a_bitwise_result(range_of, operator, inner_result):
    body = f"""
  %some = urem i32 %x, 5
  %a = add i32 %some, 5
  %other = urem i32 %t, 5
  %b = add i32 %other, 5
  %r = {operator} i32 %a, %b"""
    values = range_of("r", body)
    assert values.holds(inner_result)  # from 7 and 8, which no pair of 5 and 9 gives
    assert values.umax <= 15


def test_a_full_range_that_wraps_is_not_empty(range_of):
    body = """
  %low = and i32 %x, {}
  %byte = trunc i32 %low to i8
  %sum = add i8 %byte, 1
  %r = zext i8 %sum to i32"""
    assert range_of("r", body.format(127)).unsigned == (1, 128)
    assert range_of("r", body.format(255)).unsigned == (0, 255)


@pytest.mark.parametrize(("shift", "largest"), [("ashr", 0), ("lshr", 2**31 - 1)])
def test_a_negated_small_value_is_huge_to_an_unsigned_opcode(workers, range_of, shift, largest):
    definition = "%low = and i32 %x, 3\n %a = sub i32 0, %low"
    use = f"%half = {shift} i32 %a, 1\n %r = add i32 %half, %neighbour"
    assert range_of("half", f"%neighbour = and i32 %t, 3\n {definition}\n {use}").smax == largest
    assert rewrite(workers, beside_a_neighbour(definition, use), PACK).field_widths == [2, 2]


def test_a_shift_of_packed_values_is_not_narrowed_to_their_width(workers):
    definition = "%some = lshr i32 %x, 26\n %a = zext i32 %some to i64"
    use = "%wide = zext i32 %neighbour to i64\n %gone = lshr i64 %wide, %a\n %r = trunc i64 %gone to i32"
    packed = rewrite(workers, beside_a_neighbour(definition, use), PACK)
    assert packed.field_widths == [2, 6]
    assert named(packed.function, "gone").type.bits == 64


# Arrays

ESCAPES = {
    "a call": "call void @set(ptr %q)",
    "a stored pointer": """
  %box = alloca ptr
  store ptr %q, ptr %box
  %back = load ptr, ptr %box
  store i32 99, ptr %back""",
    "a compared pointer": """
  %same = icmp eq ptr %p, %q
  %flag = zext i1 %same to i32
  store i32 %flag, ptr %q""",
    "an integer": """
  %number = ptrtoint ptr %q to i64
  %back = inttoptr i64 %number to ptr
  store i32 99, ptr %back""",
    "a select with other memory": """
  %odd = trunc i32 %t to i1
  %either = select i1 %odd, ptr %q, ptr %slot
  store i32 99, ptr %either""",
    "a float": "%real = uitofp i32 %t to float\n store float %real, ptr %p",
    "a copy out": "call void @llvm.memcpy.p0.p0.i64(ptr %seed, ptr %p, i64 4, i1 false)",
    "a copy in": "call void @llvm.memcpy.p0.p0.i64(ptr %q, ptr %seed, i64 4, i1 false)",
    "a volatile access": "store volatile i32 1, ptr %p",
}


@pytest.mark.parametrize("way", [*ESCAPES, None])
def test_an_array_that_escapes_stays_in_memory(workers, way):
    assert rewrite(workers, array(ESCAPES.get(way, "")), ARRAYS).has_stack == bool(way)


def test_a_write_to_part_of_a_cell_is_not_lost(workers):
    body = "%second = getelementptr i8, ptr %p, i32 1\n store i8 7, ptr %second"
    assert not rewrite(workers, array(body), ARRAYS).has_stack


@pytest.mark.parametrize("count", [4, 40])
def test_an_index_that_may_be_out_of_range_never_shifts_by_the_words_width(workers, count):
    body = f"""%wild = lshr i32 %x, 26
  %there = getelementptr i32, ptr %a, i32 %wild
  %square = mul i32 %wild, %wild
  %fits = icmp ult i32 %square, {count * count}
  br i1 %fits, label %write, label %join
write:
  store i32 3, ptr %there
  br label %join
join:"""
    promoted = rewrite(workers, array(body, count), ARRAYS)
    assert not promoted.has_stack
    facts = facts_of(workers, promoted.ir)
    for shift in (op for op in facts.function.operations() if op.opcode in (Opcode.SHL, Opcode.LSHR)):
        assert facts.ranges.at(shift, 1).umax < shift.type.bits


def test_a_cell_that_was_never_written_holds_anything(workers):
    def loaded(zeroed):
        facts = facts_of(workers, array("", zeroed=zeroed))
        return facts.ranges.of(named(facts.function, "r"))

    assert loaded(zeroed=True).unsigned == (0, 3)
    assert loaded(zeroed=False) == Range.full(32)


def test_a_clamp_of_an_unwritten_cell_stays_within_the_clamp(workers):
    body = """%a = alloca [4 x i32]
  %b = alloca [4 x i32]
  %own = and i32 %t, 3
  %q = getelementptr i32, ptr %a, i32 %own
  %some = urem i32 %x, 3
  %positive = add i32 %some, 1
  store i32 %positive, ptr %a
  %any = load i32, ptr %q
  %low = and i32 %any, 3
  %sum = add i32 %low, 10
  %p = getelementptr i32, ptr %b, i32 %own
  store i32 %sum, ptr %p
  %back = load i32, ptr %p
  %offset = sub i32 %back, 10
  %r = lshr i32 %offset, 2"""
    assert not rewrite(workers, kernel(body), ARRAYS).has_stack


def test_cells_that_do_not_divide_a_word_survive_its_edge(workers):
    every_cell = """
  %cell = getelementptr i32, ptr %a, i32 %i
  %mixed = add i32 %x, %i
  %seven = and i32 %mixed, 127
  store i32 %seven, ptr %cell"""
    assert "take 7 bits each" in rewrite(workers, array(loop(every_cell, "27", after=""), 27), ARRAYS).done


# Threads


@pytest.mark.parametrize(("limit", "is_uniform"), [("%n", True), ("%t", False)])
def test_a_counter_is_divergent_after_a_loop_that_lanes_leave_apart(workers, limit, is_uniform):
    facts = facts_of(workers, kernel(loop("", limit, after="%r = add i32 %i, 0")))
    assert facts.uniformity.is_uniform(named(facts.function, "i"))
    assert facts.uniformity.is_uniform(named(facts.function, "r")) == is_uniform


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
    facts = facts_of(workers, kernel("%r = call i32 @twice(i32 1)", callee), "twice")
    assert facts.ranges.of(named(facts.function, "low")).umax == 3
    assert facts.ranges.of(named(facts.function, "v")) == Range.full(32)
    assert not facts.uniformity.is_uniform(named(facts.function, "v"))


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
        facts = facts_of(workers, kernel(body))
        return facts.ranges.most_back_edges(facts.flow.loops[0])

    assert most_back_edges("%done") == 3
    assert most_back_edges("%head") not in range(1023)


# Floats


def carrying_a_product(body, flags="contract", rolled=False):
    """The sum takes the last trip's product, which it can fuse with only if the loop is unrolled."""
    ir = loop(
        f"""%sum = fadd {flags} float %product, %real
  store volatile float %sum, ptr %slot
  %following = fmul {flags} float %sum, %real
  {body}""",
        carried="%product = phi float [1.0, %entry], [%following, %latch]",
        before="%real = uitofp i32 %t to float\n %neighbour = and i32 %t, 3",
        after="",
    )
    marked = "label %loop, label %done, !llvm.loop !0" if rolled else "label %loop, label %done"
    return array(ir.replace("label %loop, label %done", marked)) + ROLLED


LOOPS_WITH_FLOATS = pytest.mark.parametrize(
    ("options", "may_fuse"), [({}, True), ({"flags": ""}, False), ({"rolled": True}, False)]
)


@LOOPS_WITH_FLOATS
def test_nothing_is_packed_in_a_loop_whose_size_decides_a_rounding(workers, options, may_fuse):
    packed = rewrite(workers, carrying_a_product("store volatile i32 %neighbour, ptr %seed", **options), PACK)
    assert ("could change a rounding" in packed.declined) == may_fuse
    assert ("%i (" in packed.done) != may_fuse


@LOOPS_WITH_FLOATS
@pytest.mark.parametrize("value", ["%neighbour, ptr %p", "1, ptr %a"])
def test_no_array_is_promoted_in_such_a_loop(workers, options, may_fuse, value):
    assert rewrite(workers, carrying_a_product(f"store i32 {value}", **options), ARRAYS).has_stack == may_fuse


@LOOPS_WITH_FLOATS
def test_no_conversion_is_moved_in_such_a_loop(workers, options, may_fuse):
    body = """%converted = uitofp i32 %neighbour to float
  %first = icmp eq i32 %i, 0
  br i1 %first, label %detour, label %join
detour:
  br label %join
join:
  %chosen = phi float [%converted, %loop], [2.0, %detour]
  store volatile float %chosen, ptr %seed"""
    packed = rewrite(workers, carrying_a_product(body, **options), PACK)
    assert ("%chosen = phi float" in packed.ir) == may_fuse


def test_a_product_that_reaches_its_sum_through_an_array_stays_fused(workers):
    """ptxas unrolls the loop, and then sees that the first trip reads what it has just stored."""
    ir = kernel("""%cells = alloca [4 x float]
  %real = uitofp i32 %x to float
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %sum = phi float [%real, %entry], [%total, %loop]
  %product = fmul contract float %sum, %real
  store float %product, ptr %cells
  %index = call i32 @llvm.umin.i32(i32 %i, i32 3)
  %cell = getelementptr float, ptr %cells, i32 %index
  %read = load float, ptr %cell
  %total = fadd contract float %read, %sum
  %next = add i32 %i, 3
  %more = icmp ult i32 %next, 24
  br i1 %more, label %loop, label %done
done:
  %bits = bitcast float %total to i32
  %r = xor i32 %bits, %t""")
    builds = (
        LlvmBackend(workers).compile(text, "sm_90") for text in (ir, rewrite(workers, ir, PACK, run=False).ir)
    )
    assert [count_instructions(build.cubin, "FFMA") for build in builds] == [1, 1]
