import pytest

from regfuse.analysis.manager import Analyses
from regfuse.formats.llvm.tools import llvm_tools
from regfuse.passes.pack.packing import Pack
from regfuse.passes.pack.webs import find_webs
from regfuse.search.verification import verify_sources
from regfuse.ssa.machine import NVIDIA
from regfuse.ssa.opcodes import Opcode, Trait
from regfuse.ssa.values import Constant
from regfuse.support.errors import InputError
from tests.helpers.kernels.snippets import PAUSE, kernel, rewrite, tag

FORCED = Pack(force=True)
ROLLED = '!{0} = distinct !{{!{0}, !{{!"llvm.loop.unroll.disable"}}}}\n'


def nest(depth):
    """Two-trip loops, each tested at the top. The innermost body records every counter."""
    heads = bodies = tails = ""
    for n in range(depth):
        before, leaving = (f"head{n - 1}", f"latch{n - 1}") if n else ("entry", "done")
        heads += f"""
head{n}:
  %i{n} = phi i32 [0, %{before}], [%next{n}, %latch{n}]
  %more{n} = icmp slt i32 %i{n}, 2
  br i1 %more{n}, label %{f"head{n + 1}" if n + 1 < depth else "body"}, label %{leaving}"""
        bodies += f"""
  %old{n} = load volatile i32, ptr %slot
  %scaled{n} = mul i32 %old{n}, 31
  %new{n} = add i32 %scaled{n}, %i{n}
  store volatile i32 %new{n}, ptr %slot"""
        tails += f"\nlatch{n}:\n %next{n} = add nsw i32 %i{n}, 1\n br label %head{n}, !llvm.loop !{n}"
    body = f"br label %head0 {heads}\nbody: {bodies}\n br label %latch{depth - 1} {tails}"
    return kernel(f"{body}\ndone:\n %r = load i32, ptr %slot", "".join(map(ROLLED.format, range(depth))))


def pair(first, tags=""):
    """Two values that are live together for a while, where pressure peaks."""
    return kernel(f"""
  %low = and i32 %x, 3
  %a = {first}
  %b = lshr i32 %x, 31
  {tags}
  {PAUSE}
  %scaled = mul i32 %a, 1001
  %difference = sub i32 %scaled, %b
  %r = add i32 %difference, %x""")


def counting(limit, tags=""):
    return kernel(f"""
  %other = and i32 %x, 7
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  {tags}
  store volatile i32 %i, ptr %slot
  {PAUSE}
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, {limit}
  br i1 %more, label %loop, label %done
done:
  %r = add i32 %other, %x""")


@pytest.mark.parametrize("optimized", [False, True])
def test_five_nested_two_trip_loops_take_five_bits_of_one_word(workers, optimized):
    ir = llvm_tools.run_o3(workers, nest(5), "sm_90") if optimized else nest(5)
    packed = rewrite(workers, ir, FORCED)
    assert "packed 5 values into 5 bits of one word" in packed.done
    assert packed.field_widths == [1] * 5
    assert all(phi.name.startswith("packed") for phi in packed.all(Opcode.PHI))


def test_an_increment_is_one_add_to_the_word(workers):
    packed = rewrite(workers, counting(16), FORCED)
    [word] = packed.all(Opcode.PHI)
    update = word.operands[1]
    assert update.opcode is Opcode.PIN
    assert update.operands[0].opcode is Opcode.ADD
    assert update.operands[0].operands == [word, Constant(word.type, 1 << 3)]


def test_a_step_that_wraps_round_carries_nothing_into_the_next_field(workers):
    body = f"""
  %a = lshr i32 %x, 30
  %above = and i32 %x, 7
  {PAUSE}
  %odd = trunc i32 %x to i1
  br i1 %odd, label %stepped, label %join
stepped:
  %sum = add i32 %a, 3
  %wrapped = and i32 %sum, 3
  br label %join
join:
  %state = phi i32 [%a, %entry], [%wrapped, %stepped]
  %high = shl i32 %above, 8
  %r = or i32 %high, %state"""
    assert rewrite(workers, kernel(body), FORCED).field_widths == [2, 3]


@pytest.mark.parametrize("value", ["add i32 %low, 100", "shl i32 %low, 4", "sub i32 1, %low"])
def test_four_values_take_two_bits_wherever_they_lie(workers, value):
    assert rewrite(workers, pair(value), FORCED).field_widths == [1, 2]


def test_only_the_bits_that_are_used_are_kept(workers):
    body = f"%a = mul i32 %x, 77\n %b = and i32 %t, 1\n {PAUSE} %c = add i32 %a, %b\n %r = and i32 %c, 7"
    assert "%a (low 3 bits used" in rewrite(workers, kernel(body), FORCED).done


def test_nothing_is_packed_unasked(workers):
    ir = pair("add i32 %low, 100")
    assert not rewrite(workers, ir, Pack()).done
    assert rewrite(workers, ir, Pack(registers_to_free=1)).field_widths == [1, 2]


def test_uniform_counters_are_left_in_scalar_registers_unless_forced(workers):
    assert "5 counters stay apart" in rewrite(workers, nest(5), Pack(registers_to_free=4)).declined


def test_a_proved_tag_is_packed_and_leaves_nothing_to_check(workers):
    packed = rewrite(workers, pair("add i32 %low, 4", tags=f"{tag('%a', 3)}\n{tag('%b', 1)}"), Pack())
    assert "2 values of group g" in packed.done
    assert "has to stay" not in packed.done
    assert "regfuse." not in packed.ir


@pytest.mark.parametrize(
    ("tagged", "flag"),
    [
        ("%s = lshr i32 %x, 3\n %a = and i32 %s, 1", "%m = and i32 %x, 8\n %flag = icmp eq i32 %m, 0"),
        ("%m = and i32 %x, 8\n %a = lshr exact i32 %m, 3", "%flag = icmp eq i32 %m, 0"),
        ("%a = and i32 %x, 1", "%flag = trunc i32 %x to i1"),
        ("%a = lshr i32 %x, 31", "%flag = icmp sgt i32 %x, -1"),
        ("%c = icmp ugt i32 %t, 5\n %a = zext i1 %c to i32", "%flag = icmp ult i32 %t, 6"),
        ("%c = icmp slt i32 %t, %n\n %a = zext i1 %c to i32", "%flag = icmp sle i32 %n, %t"),
    ],
)
def test_a_tagged_bool_is_packed_in_the_form_that_the_code_reads(workers, tagged, flag):
    body = f"""{tagged}\n {flag}\n %other = icmp ult i32 %x, 99\n {tag("%a", 1)}\n {PAUSE}
  %chosen = select i1 %flag, i32 %x, i32 7
  %r = select i1 %other, i32 3, i32 %chosen"""
    packed = rewrite(workers, kernel(body), Pack())
    assert "1 value of group g into 1 bit of one word: %flag" in packed.done
    assert not packed.declined


def test_a_tag_that_packs_nothing_says_why(workers):
    body = f"""
  %unread = and i32 %x, 3
  {tag("%unread", 2)}
  %long = zext i32 %x to i64
  %wide = mul i64 %long, 5
  call void asm sideeffect "// regfuse.pack 35 h $0", "l"(i64 %wide)
  %high = lshr i64 %wide, 4
  %r = trunc i64 %high to i32"""
    declined = rewrite(workers, kernel(body), Pack()).declined
    assert "group g leaves out %unread: not read after the tag" in declined
    assert "group h leaves out %wide: too wide for one register" in declined


def test_a_tag_promises_nothing_to_the_call_that_enforces_it(workers):
    guard = """define void @guard(i32 %v) {
  %is_small = icmp ult i32 %v, 4
  br i1 %is_small, label %fine, label %stop
stop:
  call void @llvm.nvvm.exit()
  unreachable
fine:
  ret void
}"""
    body = f"%a = and i32 %x, 7\n call void @guard(i32 %a)\n {tag('%a', 2)}\n %r = add i32 %a, 1"
    assert rewrite(workers, kernel(body, guard), Pack()).field_widths == [2]


def test_groups_get_words_of_their_own(workers):
    packed = rewrite(workers, pair("add i32 %low, 4", tags=f"{tag('%a', 3)}\n{tag('%b', 1, 'h')}"), Pack())
    assert "1 value of group g" in packed.done
    assert "1 value of group h" in packed.done


@pytest.mark.parametrize(
    ("ir", "complaint"),
    [
        (pair("or i32 %x, 64", tags=tag("%a", 2)), r"%a in kernel is tagged with 2 bits .* too small"),
        (counting(9, tag("%i", 3)), "it takes the value 8. Give it 4 bits"),
    ],
    ids=["by its range", "by running its loop"],
)
def test_a_tag_that_is_provably_too_small_is_an_error(workers, ir, complaint):
    with pytest.raises(InputError, match=complaint):
        rewrite(workers, ir, Pack())


def test_a_tag_that_cannot_be_proved_is_trusted_with_a_remark(workers):
    packed = rewrite(workers, counting("%n", tag("%i", 3)), Pack())
    assert "%i has to stay within 0..7" in packed.done
    assert packed.field_widths == [3]


def carrying(tags):
    """A total that only the argument bounds, in a loop that ends whatever becomes of the total."""
    return kernel(f"""
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %a = phi i32 [0, %entry], [%r, %loop]
  {tags}
  %r = add i32 %a, %n
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 2
  br i1 %more, label %loop, label %done
done:""")


@pytest.mark.parametrize(
    "tagged",
    [lambda tags: pair("mul i32 %n, %n", tags=tags), carrying],
    ids=["straight", "loop-carried"],
)
def test_verify_catches_a_broken_promise_though_the_field_has_lost_the_evidence(workers, tagged):
    def verification(bits):
        packed = rewrite(workers, tagged(tag("%a", bits)), Pack(), run=False)
        assert "has to stay" in packed.done
        return verify_sources(workers, tagged(""), packed.ir, None, None, "cpu", None).kernels[0]

    assert "is tagged as 2 bits wide" in verification(2).reason


def test_a_small_integer_crosses_a_phi_before_it_becomes_a_float(workers):
    body = """
  %low = and i32 %x, 3
  %real = uitofp i32 %low to float
  %odd = trunc i32 %t to i1
  br i1 %odd, label %other, label %join
other:
  br label %join
join:
  %f = phi float [%real, %entry], [2.0, %other]
  %r = bitcast float %f to i32"""
    assert not any(
        phi.type.native == "float" for phi in rewrite(workers, kernel(body), FORCED).all(Opcode.PHI)
    )
    inexact = rewrite(workers, kernel(body.replace("2.0", "2.5")), FORCED)
    assert any(phi.type.native == "float" for phi in inexact.all(Opcode.PHI))


@pytest.mark.parametrize(
    "tagged",
    [lambda tags: pair("add i32 %low, 1", tags=tags), carrying],
    ids=["straight", "loop-carried"],
)
def test_a_word_that_a_tag_packed_is_not_packed_again(workers, tagged):
    packed = rewrite(workers, tagged(tag("%a", 16)), Pack(), run=False)
    words = {operation for operation in packed.function.operations() if Trait.PACKED in operation.traits}
    assert words >= set(packed.all(Opcode.PIN)) > set()
    webs = find_webs(Analyses(packed.function), NVIDIA, {})
    assert words.isdisjoint(value for web in webs for value in web.readable)
