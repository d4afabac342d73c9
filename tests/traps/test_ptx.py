"""What PTX leaves unsaid or defines in its own way: shifts, carries, registers, the depot and roundings."""

import re

import pytest

from bench.campaign.forms import FORMS
from bench.campaign.steps import Reselect, rewritten
from regfuse.analysis.manager import Analyses
from regfuse.formats.ptx.program import PtxProgram
from regfuse.passes.arrays.to_selects import ArraysToSelects
from regfuse.passes.narrowing import Narrow
from regfuse.search.options import checked_options
from regfuse.ssa.builder import Builder
from regfuse.ssa.opcodes import Opcode, Predicate, Trait
from regfuse.ssa.types import integer
from regfuse.targets.nvidia.binaries.cubin import machine_code
from regfuse.targets.nvidia.rounding.ptx.float_ops import has_contractible
from tests.helpers.sessions import search

FORM = FORMS["ptx-direct"]


def kernel(body, outside=""):
    """`body` sees its thread's own random %x and a depot at %SPL, and writes %r."""
    return f""".version 8.0
.target sm_90
.address_size 64
{outside}
.visible .entry kernel(.param .u64 out, .param .u64 seeds, .param .u32 count)
{{
.reg .b32 %t, %x, %r, %r<9>; .reg .b64 %SPL, %slot, %rd<9>; .reg .pred %p<3>; .reg .f32 %f<4>;
.local .align 16 .b8 depot[32];
mov.u64 %SPL, depot;
mov.u32 %t, %tid.x;
ld.param.u64 %slot, [seeds]; mad.wide.u32 %slot, %t, 4, %slot; ld.u32 %x, [%slot];
{body}
ld.param.u64 %slot, [out]; mad.wide.u32 %slot, %t, 8, %slot; st.u32 [%slot], %r;
ret;
}}
""".encode()


def assert_same_results(workers, ptx, *steps):
    program = FORM.read(ptx)
    output = program.write(rewritten(program, [*steps, Reselect()], FORM.machine)[0])
    assert FORM.run(workers, output) == FORM.run(workers, ptx)
    return output.decode()


def last_store(function):
    return [operation for operation in function.operations() if operation.opcode is Opcode.STORE][-1]


@pytest.mark.parametrize(
    ("body", "value"),
    [
        pytest.param("and.b32 %r1, %x, 32; shl.b32 %r, %x, %r1;", 0, id="a shift by the width"),
        pytest.param("ld.s8 %r, [%slot];", -128, id="a signed load into a wider register"),
    ],
)
def test_a_range_holds_what_only_ptx_gives(body, value):
    function = FORM.read(kernel(body)).functions["kernel"]
    result = last_store(function).operands[1]
    values = Analyses(function).ranges.of(result)
    assert values.smin <= value <= values.smax
    assert result.opcode is not Opcode.SHL  # which would be poison there


def test_a_label_that_ptxas_finds_in_its_own_way_is_not_rewritten(workers):
    ptx = kernel("""bra START; L: mov.b32 %r, 1; bra END;
    START: { { bra L; } L: mov.b32 %r, 2; }
    END:""")
    outer = kernel("mov.b32 %r, 1;")
    assert machine_code(FORM.assembled(ptx, FORM.arch)) == machine_code(FORM.assembled(outer, FORM.arch))
    assert FORM.run(workers, ptx) == FORM.run(workers, outer)
    assert "hides another" in PtxProgram(ptx.decode()).unreadable["kernel"]


def test_no_pass_may_move_the_instructions_of_a_carry_chain():
    body = "add.cc.u32 %r1, %x, %t; madc.hi.cc.u32 %r2, %x, %r1, %t; addc.u32 %r, %r2, 0;"
    operations = FORM.read(kernel(body)).functions["kernel"].operations()
    chain = [each for each in operations if each.name in ("r1", "r2", "r")]
    assert [each.traits & (Trait.WRITES | Trait.SPECULATABLE) for each in chain] == [Trait.WRITES] * 3


@pytest.mark.parametrize("predicate", [Predicate.ULT, Predicate.SLT])
@pytest.mark.parametrize("bits", [5, 8, 24])
def test_a_comparison_sees_no_bits_above_its_operands(workers, predicate, bits):
    program = FORM.read(kernel("mov.b32 %r, %x;"))
    function = program.functions["kernel"].copy()
    store, builder = last_store(function), Builder([])
    is_less = builder.compare(predicate, builder.resize(store.operands[1], integer(bits)), 9)
    store.operands[1] = builder.resize(is_less, integer(32))
    operations = function.blocks[0].operations
    operations[operations.index(store) : operations.index(store)] = builder.operations
    sign = predicate[0]
    spelled = kernel(
        f"bfe.{sign}32 %r1, %x, 0, {bits}; setp.lt.{sign}32 %p1, %r1, 9; selp.b32 %r, 1, 0, %p1;"
    )
    assert FORM.run(workers, program.write({"kernel": function})) == FORM.run(workers, spelled)


def test_a_conversion_is_respelled_once_its_operand_is_narrowed(workers):
    body = "and.b32 %r1, %x, 1023; cvt.u64.u32 %rd1, %r1; div.u64 %rd2, %rd1, 3; cvt.u8.u64 %r, %rd2;"
    program = FORM.read(ptx := kernel(body))
    functions, changed = rewritten(program, [Narrow()], FORM.machine)
    assert changed
    assert FORM.assembled(output := program.write(functions), FORM.arch)
    assert FORM.run(workers, output) == FORM.run(workers, ptx)


FILLED = "st.local.v4.u32 [%SPL], {1, 2, 3, 4}; st.local.v4.u32 [%SPL+16], {5, 6, 7, 8};\n"


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(
            "shl.b32 %r1, %x, 2; or.b32 %r2, %r1, -16; cvt.s64.s32 %rd1, %r2; add.u64 %rd2, %SPL, 16;"
            "cvta.local.u64 %rd4, %rd2; add.s64 %rd3, %rd4, %rd1; ld.u32 %r, [%rd3];",
            id="backwards from one past the end",
        ),
        pytest.param(
            "and.b32 %r1, %x, 12; cvt.u64.u32 %rd1, %r1; add.u64 %rd2, %SPL, 4;"
            "or.b64 %rd3, %rd2, %rd1; ld.local.u32 %r, [%rd3];",
            id="an or that does not add",
        ),
        pytest.param(
            "add.u64 %rd1, %SPL, 16; st.local.u64 [%SPL], %rd1; ld.local.u64 %rd2, [%SPL];"
            "st.local.u32 [%rd2], %x; and.b32 %r1, %x, 3; mad.wide.u32 %rd3, %r1, 4, %rd1;"
            "ld.local.u32 %r, [%rd3];",
            id="a pointer that is stored",
        ),
    ],
)
def test_the_depot_is_cut_only_where_no_pointer_crosses(workers, body):
    assert_same_results(workers, kernel(FILLED + body))
    assert_same_results(workers, kernel(FILLED + body), ArraysToSelects())


LOOP = """cvt.rn.f32.s32 %f1, %x; mov.f32 %f2, %f1; mov.u32 %r1, 0;
AGAIN: {step} add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 4; @%p1 bra AGAIN;
mov.b32 %r, %f2;"""
IN_PLACE = "mul.f32 %f3, %f2, 0f3F9E0652; add.f32 %f2, %f3, %f1;"
BY_CALL = (
    """{ .param .f32 a; .param .f32 b; st.param.f32 [a], %f2; call (b), step, (a); ld.param.f32 %f2, [b]; }"""
)
STEP = """.func (.param .f32 b) step(.param .f32 a) { .reg .f32 %f<3>;
ld.param.f32 %f0, [a]; mul.f32 %f1, %f0, 0f3F9E0652; add.f32 %f2, %f1, %f0; st.param.f32 [b], %f2; ret; }"""


@pytest.mark.parametrize(
    ("step", "outside"), [(IN_PLACE, ""), (BY_CALL, STEP)], ids=["in place", "by a call"]
)
def test_a_rewritten_kernel_rounds_as_its_own_build_did(workers, step, outside):
    ptx = kernel(LOOP.format(step=step), outside)
    options = checked_options(arch="sm_90", loops={"AGAIN": "rolled"}, effort="low")
    output = search(workers, ptx, options).ir
    assert re.search(
        r'fma\.rn\.f32.*\.pragma "nounroll"|\.pragma "nounroll".*fma\.rn\.f32', output, re.DOTALL
    )
    assert not has_contractible(output)
    assert FORM.run(workers, output.encode()) == FORM.run(workers, ptx)
