import re

import pytest

from regfuse.passes.pack.packing import Pack
from regfuse.ssa.opcodes import Opcode, Trait
from tests.helpers.kernels import snippets
from tests.helpers.kernels.snippets import PAUSE, rewrite
from tests.passes.ptx_kernels import after, kernel, launch

PACK = Pack(registers_to_free=8)
SPLIT = "{{.reg .f16 low,high; mov.b32 {{low,high}},%r{word}; cvt.f32.f16 %r{to}, {half};}}"


def looping(setup, count):
    """`setup` defines registers from %r20 on, whose bits a loop then mixes."""
    uses = "".join(f"mad.lo.u32 %r2, %r2, 31, %r{20 + n};" for n in range(count))
    return kernel(f"""{setup} mov.u32 %r2, 0; mov.u32 %r3, 0;
AGAIN: {uses} add.u32 %r3, %r3, 1; setp.lt.s32 %c, %r3, %n; @%c bra AGAIN;
st.global.u32 [%p], %r2;""")


def before_and_in_loop(workers, text):
    return re.split(r"(?m)^\S+:$", after(workers, text, [PACK], launch(3, block=64)), maxsplit=1)


def test_a_word_waits_in_place_of_both_its_halves(workers):
    # The second word's halves are NaNs or infinities.
    setup = "ld.global.u32 %r10, [%p]; ld.global.u32 %r11, [%p+4]; or.b32 %r11, %r11, 0x7c007c00;"
    setup += "".join(SPLIT.format(word=10 + n // 2, to=20 + n, half=("low", "high")[n % 2]) for n in range(4))
    before, loop = before_and_in_loop(workers, looping(setup, 4))
    assert (before.count("cvt.f32.f16"), loop.count("cvt.f32.f16")) == (0, 4)
    assert "bfi" not in before


@pytest.mark.parametrize("widen", ["cvt.f32.f16 {}, {}", "mov.b32 {}, {{0,{}}}", "cvt.rn.f32.s16 {}, {}"])
def test_two_loose_halves_are_paired_by_one_insertion(workers, widen):
    setup = "".join(
        f"ld.global.u16 %h{n}, [%p+{6 * n}]; {widen.format(f'%r2{n}', f'%h{n}')};" for n in (0, 1)
    )
    before, loop = before_and_in_loop(workers, looping(setup, 2))
    assert before.count("16, 16;") == 1
    assert not any(mark in before for mark in (".f32", "{0,"))
    assert loop.count("shr.u32") == 1


def test_a_guarded_widening_stays(workers):
    setup = "ld.global.u16 %h0, [%p]; setp.lt.u32 %c, %t, 9; mov.b32 %r20, 7; @%c cvt.f32.f16 %r20, %h0;"
    assert "cvt.f32.f16" not in before_and_in_loop(workers, looping(setup, 1))[1]


@pytest.mark.parametrize(("mask", "count", "field"), [(0x3FF, 2, "16, 16;"), (0x7F, 4, "8, 8;")])
def test_fields_are_rounded_to_bytes_that_one_instruction_moves(workers, mask, count, field):
    names = [f"%r{20 + n}" for n in range(count)]
    steps = "".join(
        f"mad.lo.u32 %r2, %r2, 31, {r}; shr.u32 {r}, %r2, 3; and.b32 {r}, {r}, {mask};" for r in names
    )
    text = kernel(f"""ld.global.u32 %r2, [%p]; mov.u32 %r3, 0; {"".join(f"mov.u32 {r}, 1;" for r in names)}
AGAIN: {steps} add.u32 %r3, %r3, 1; setp.lt.s32 %c, %r3, %n; @%c bra AGAIN;
st.global.u32 [%p], %r2;""")
    lines = before_and_in_loop(workers, text)[1].splitlines()
    assert {line.split()[0] for line in lines if line.endswith(field)} == {"bfe.u32", "bfi.b32"}


def test_what_thread_ids_give_is_left_for_ptxas_to_recompute(workers):
    def is_packed(source):
        setup = f"{source}; and.b32 %r20, %r10, 7; shr.u32 %r21, %r10, 3; and.b32 %r21, %r21, 3;"
        return "and.b32" in before_and_in_loop(workers, looping(setup, 2))[1]

    assert is_packed("ld.global.u32 %r10, [%p]")
    assert not is_packed("mov.u32 %r10, %tid.x")


def two_floats(widen, combine="fadd"):
    """%a and %b are halves, of which `widen` makes floats that wait for a while."""
    return snippets.kernel(f"""
  %finite = and i32 %x, u0xBFFFBFFF
  %pair = bitcast i32 %finite to <2 x half>
  %a = extractelement <2 x half> %pair, i32 0
  %b = extractelement <2 x half> %pair, i32 1
  {widen}
  {PAUSE}
  %sum = {combine} float %f, %g
  %r = bitcast float %sum to i32""")


EXTENDED = "%f = fpext half %a to float\n %g = fpext half %b to float"
ASSEMBLY = "\n".join(
    f'%{name} = call float asm "{{.reg .f16 low,high;\\0A mov.b32 {{low,high}},$1;\\0A'
    f' cvt.f32.f16 $0, {half};}}", "=f,r"(i32 %finite)'
    for name, half in (("f", "low"), ("g", "high"))
)


@pytest.mark.parametrize("widen", [EXTENDED, ASSEMBLY])
def test_in_llvm_ir_each_copy_is_pinned_after_the_wait(workers, widen):
    packed = rewrite(workers, two_floats(widen), Pack(force=True))
    operations = list(packed.function.operations())
    wait = max(n for n, each in enumerate(operations) if Trait.CONVERGENT in each.traits)
    copies = [each for each in operations[wait:] if Trait.WIDENS in each.traits]
    assert len(copies) == 2
    assert all(
        any(v.opcode is Opcode.PIN for v in (each.operands[0], *each.operands[0].operands[:1]))
        for each in copies
    )
    assert ("packed 2 values" in packed.done) == (widen is EXTENDED)


@pytest.mark.parametrize(
    ("widen", "combine"),
    [
        (EXTENDED, "fadd reassoc"),
        (ASSEMBLY.replace("asm", "asm sideeffect"), "fadd"),
        (
            "%p = fmul contract half %a, %b\n %f = fpext half %p to float\n %g = fpext half 1.0 to float",
            "fadd contract",
        ),
    ],
)
def test_a_widening_stays_where_its_place_could_matter(workers, widen, combine):
    assert "widened" not in rewrite(workers, two_floats(widen, combine), PACK, run=False).done
