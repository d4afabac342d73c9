from random import Random

import pytest

from regfuse.passes.addresses.vectorization import VectorizeAccesses
from regfuse.passes.specialize import LaunchFact, Specialize
from regfuse.ssa.opcodes import ArgumentField
from tests.passes.ptx_kernels import after, kernel, launch

ALIGNED = [Specialize(facts=(LaunchFact(ArgumentField(0, 0, 64), 0, 2**64 - 1, 16),)), VectorizeAccesses()]
ALIAS = "mul.wide.s32 %q, %n, 4; add.s64 %q, %p, %q;"


def copying(offsets, between=""):
    loads = between.join(f"ld.global.u32 %r{9 + n}, [%p+{at}];" for n, at in enumerate(offsets))
    return loads + "".join(f"st.global.u32 [%p+{64 + at}], %r{9 + n};" for n, at in enumerate(offsets))


@pytest.mark.parametrize(
    ("offsets", "fours", "twos"),
    [([0, 4, 8, 12], 2, 0), ([12, 0, 8, 4], 2, 0), ([4, 8, 12, 16], 0, 2), ([4, 8], 0, 0), ([0, 8], 0, 0)],
)
def test_only_whole_aligned_vectors_are_made(workers, offsets, fours, twos):
    new = after(workers, kernel(copying(offsets)), ALIGNED, launch())
    assert (new.count(".v4."), new.count(".v2.")) == (fours, twos)


def test_nothing_is_assumed_of_an_arguments_alignment(workers):
    assert ".v2." not in after(workers, kernel(copying([0, 4])), [VectorizeAccesses()], launch())


@pytest.mark.parametrize("between", ["st.global.u32 [%q], %t;", "bar.sync 0;"])
def test_a_load_stays_behind_whatever_may_write(workers, between):
    assert "ld.global.v2" not in after(workers, kernel(ALIAS + copying([0, 4], between)), ALIGNED, launch(1))


@pytest.mark.parametrize(("step", "is_merged"), [(8, True), (12, False)])
def test_a_pointer_that_a_loop_carries_is_as_aligned_as_its_step(workers, step, is_merged):
    loop = f"TOP: {copying([0, 4])} add.s64 %p, %p, {step}; sub.s32 %n, %n, 1;"
    loop += "setp.gt.s32 %c, %n, 0; @%c bra TOP;"
    assert (".v2." in after(workers, kernel(loop), ALIGNED, launch(3))) == is_merged


def test_random_accesses_through_two_aliasing_pointers_keep_every_byte(workers):
    merged = 0
    for random in map(Random, range(12)):
        lines = [ALIAS, *(f"mov.u32 %r{n}, {n};" for n in range(9, 13))]
        for _ in range(12):
            pointer, start, stores = random.choice("ppq"), 4 * random.randrange(8), random.random() < 0.5
            for lane in random.sample(range(4), random.randint(1, 4)):
                place, register = f"[%{pointer}+{start + 4 * lane}]", f"%r{9 + random.randrange(4)}"
                lines.append(
                    f"st.global.u32 {place}, {register};" if stores else f"ld.global.u32 {register}, {place};"
                )
        merged += after(workers, kernel("\n".join(lines)), ALIGNED, *map(launch, range(3))).count(".v2.")
    assert merged > 12


def test_a_conversion_under_a_predicate_may_leave_a_misaligned_address(workers):
    either = "add.s64 %d1, %p, 4; setp.eq.u32 %c, %n, 1; @%c cvta.to.global.u64 %d1, %p;"
    loads = "ld.global.u32 %r2, [%d1]; ld.global.u32 %r3, [%d1+4]; xor.b32 %r2, %r2, %r3;"
    text = kernel(f"{either} {loads} st.global.u32 [%p+64], %r2;")
    assert ".v2." not in after(workers, text, ALIGNED, launch(0), launch(1))
