import struct

import pytest

from regfuse.passes.specialize import LaunchFact, Specialize
from regfuse.ssa.opcodes import ArgumentField, GridQuery, ThreadQuery
from tests.passes.ptx_kernels import after, kernel, launch

N = ArgumentField(1, 0, 32)
DIVIDES = kernel(
    "ld.global.u32 %r2, [%p]; or.b32 %r3, %n, 1; div.s32 %r2, %r2, %r3; st.global.u32 [%p], %r2;"
)


def on(source, low, high=None, multiple=1):
    return [Specialize(facts=(LaunchFact(source, low, low if high is None else high, multiple),))]


def test_a_constant_folds_a_loop_away_and_other_launches_keep_it(workers):
    text = kernel(
        """mov.u32 %r2, 0; mov.u32 %r3, 7;
        TOP: mad.lo.u32 %r3, %r3, %r3, %t; add.u32 %r2, %r2, 8; setp.lt.s32 %c, %r2, %n; @%c bra TOP;
        st.global.u32 [%p], %r3;"""
    )
    new = after(workers, text, on(N, 8), *map(launch, (-8, 7, 8, 9, 64)))
    assert (new.count("st.global"), new.count("setp.lt")) == (2, 1)


@pytest.mark.parametrize(("low", "high", "multiple"), [(4, 64, 4), (1, 63, 1), (2**32 - 8, 2**32 - 1, 2)])
def test_each_edge_of_a_range_takes_the_right_body(workers, low, high, multiple):
    values = (low - 1, low, low + 1, low + multiple, high - 1, high, high + 1, 2**31)
    launches = (launch((value + 2**31) % 2**32 - 2**31) for value in values)
    assert after(workers, DIVIDES, on(N, low, high, multiple), *launches).count("st.global") == 2


@pytest.mark.parametrize(
    ("read", "field"),
    [
        ("ld.param.u32 %r2, [k_s+4];", ArgumentField(2, 4, 32)),
        ("ld.param.v2.u32 {%r3, %r2}, [k_s];", ArgumentField(2, 4, 32)),
        ("mov.b64 %d0, k_s; ld.param.u32 %r2, [%d0+4];", ArgumentField(2, 4, 32)),
        ("ld.param.s8 %r2, [k_s+4];", ArgumentField(2, 4, 8)),
        ("ld.param.u8 %r2, [k_s+4];", ArgumentField(2, 4, 8)),
    ],
)
def test_a_structs_field_is_found_however_it_is_read(workers, read, field):
    text = kernel(f"{read} mul.lo.u32 %r2, %r2, 3; st.global.u32 [%p], %r2;")
    launches = (launch(fields=struct.pack("<II", 9, value)) for value in (200, 201, 456))
    new = after(workers, text, on(field, 200), *launches)
    assert (new.count("st.global"), new.count("mul.lo")) == (2, 1)


@pytest.mark.parametrize(("query", "register"), [(ThreadQuery, "%tid.x"), (GridQuery, "%ctaid.x")])
def test_a_size_bounds_its_index_only_in_the_specialized_body(workers, query, register):
    text = kernel(f"mov.u32 %r2, {register}; min.u32 %r2, %r2, 3; st.global.u32 [%p], %r2;")
    launches = (launch(grid=size, block=size) for size in (1, 4, 5))
    new = after(workers, text, on(query(0, wants_size=True), 1, 4), *launches)
    assert (new.count("st.global"), new.count("min.u32")) == (2, 1)


def test_a_float_is_never_made_a_constant(workers):
    """The assembler would drop a multiply by 1, and with it the quieting of a NaN."""
    text = kernel("ld.global.u32 %r2, [%p]; mul.rn.f32 %r2, %r2, %n; st.global.u32 [%p], %r2;")
    assert after(workers, text, on(N, 0x3F800000), launch(0x3F800000)).count("st.global") == 1


def test_a_shift_that_may_clamp_is_not_folded_as_one_that_cannot(workers):
    text = kernel("ld.global.u32 %r2, [%p]; shr.s32 %r2, %r2, %n; st.global.u32 [%p], %r2;")
    for amount in 31, 32, 40:
        assert after(workers, text, on(N, amount), launch(amount), launch(1)).count("st.global") == 2


def test_a_signed_division_of_small_values_becomes_unsigned(workers):
    text = kernel("div.s32 %r2, %t, %n; rem.s32 %r3, %n, 4096; st.global.v2.u32 [%p], {%r2, %r3};")
    steps = [Specialize(facts=(LaunchFact(N, 1, 100), LaunchFact(GridQuery(0, wants_size=True), 1, 8)))]
    new = after(workers, text, steps, *map(launch, (-3, 1, 100, 5000)))
    assert [new.count(opcode) for opcode in ("div.u32", "div.s32", "rem.")] == [1, 1, 1]


@pytest.mark.parametrize(
    ("steps", "bodies"),
    [
        (on(ThreadQuery(0, wants_size=True), 4), 1),
        (on(ThreadQuery(0, wants_size=True), 8), 1),
        (on(N, 1, 255), 1),
        (on(N, 128), 1),
        (on(N, 1, 255, 2), 2),
        (on(N, 1, 99), 2),
        (on(ArgumentField(2, 4, 32), 0, 9), 1),
        (on(ArgumentField(2, 4, 32), 0, 8), 2),
    ],
)
def test_a_fact_that_the_kernel_declares_or_rules_out_makes_no_second_body(workers, steps, bodies):
    text = kernel(
        """// regfuse.range k_n 2 100
        // regfuse.range k_s+4:u32 0 9
        ld.param.u32 %r2, [k_s+4]; add.u32 %r2, %r2, %n; st.global.u32 [%p], %r2;"""
    ).replace(")\n{", ") .reqntid 4\n{")
    assert after(workers, text, steps, launch(2), launch(3), launch(100)).count("st.global") == bodies
