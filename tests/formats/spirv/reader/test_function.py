import pytest

from regfuse.formats.spirv.program import SpirvProgram
from regfuse.formats.spirv.tools.validator import validate
from regfuse.ssa.opcodes import Callee, Opcode, Predicate, Scaling, ThreadQuery, Trait
from regfuse.ssa.types import integer
from regfuse.ssa.values import Constant, Symbol, Undefined, Unroll
from tests.formats.spirv.interpreter import outputs
from tests.formats.spirv.modules import Edit, example, shader

WORD = integer(32)


def test_integer_instructions_get_neutral_opcodes():
    expected = {
        "OpIAdd %uint %a %b": Opcode.ADD,
        "OpISub %int %a %b": Opcode.SUB,
        "OpIMul %uint %a %b": Opcode.MUL,
        "OpUDiv %uint %a %b": Opcode.UDIV,
        "OpSDiv %uint %a %b": Opcode.SDIV,
        "OpUMod %uint %a %b": Opcode.UREM,
        "OpSRem %int %a %b": Opcode.SREM,
        "OpSMod %int %a %b": Opcode.OPAQUE,
        "OpSMod %int %a %i3": Opcode.OPAQUE,
        "OpSMod %int %a %i4": Opcode.AND,
        "OpShiftLeftLogical %uint %a %i3": Opcode.SHL,
        "OpShiftRightLogical %uint %a %i3": Opcode.LSHR,
        "OpShiftRightArithmetic %uint %a %i3": Opcode.ASHR,
        "OpExtInst %uint %glsl UMin %a %b": Opcode.UMIN,
        "OpExtInst %int %glsl SMax %a %b": Opcode.SMAX,
        "OpExtInst %uint %glsl UClamp %a %u1 %u9": Opcode.UMIN,
        "OpExtInst %uint %glsl FindUMsb %a": Opcode.OPAQUE,
        "OpBitFieldUExtract %uint %a %i4 %i3": Opcode.AND,
        "OpBitFieldUExtract %uint %a %b %i3": Opcode.OPAQUE,
        "OpBitFieldUExtract %uint %a %i30 %i3": Opcode.OPAQUE,
        "OpBitcast %float %a": Opcode.OPAQUE,
        "OpSLessThanEqual %bool %a %b": Opcode.COMPARE,
    }
    edit = Edit(shader("\n".join(f"%x{index} = {text}" for index, text in enumerate(expected))))
    assert {text: edit[f"x{index}"].opcode for index, text in enumerate(expected)} == expected
    assert edit[f"x{len(expected) - 1}"].detail is Predicate.SLE


def test_what_is_seen_through_computes_the_same():
    data = shader(
        """
        %signed = OpBitcast %int %a
        %field = OpBitFieldSExtract %int %signed %u4 %u5
        %x = OpBitcast %uint %field
        out 2 %x
        %top = OpBitFieldUExtract %uint %a %u20 %u12
        out 3 %top
        %within = OpExtInst %uint %glsl UClamp %b %u3 %u300
        out 4 %within
        %about = OpExtInst %uint %glsl SClamp %a %i3 %i300
        out 5 %about
        %negated = OpSNegate %uint %a
        %inverted = OpNot %uint %negated
        out 6 %inverted
        %less = OpULessThan %bool %a %b
        %more = OpLogicalNot %bool %less
        %same = OpLogicalEqual %bool %less %more
        %either = OpLogicalOr %bool %same %more
        %chosen = OpSelect %uint %either %a %b
        out 7 %chosen"""
    )
    edit = Edit(data)
    assert not any(operation.type.is_integer for operation in edit.having(Opcode.OPAQUE))
    written = edit.write()
    assert "%field = OpBitFieldSExtract" in edit.text()
    for a, b in [(0xFEDCB1F8, 2), (0xF0, 5000), (0x12345678, 77)]:
        assert outputs(written, a, b) == outputs(data, a, b)


def test_a_shift_that_may_go_too_far_is_not_poison():
    edit = Edit(
        shader(
            """
            %far = OpShiftLeftLogical %uint %a %b
            out 2 %far
            %low = OpBitwiseAnd %uint %b %u31
            %near = OpShiftLeftLogical %uint %a %low
            out 3 %near
            %edge = OpShiftLeftLogical %uint %a %u32
            out 4 %edge
            %long = OpUConvert %ulong %a
            %wide = OpShiftRightLogical %ulong %long %i40""",
            preamble="OpCapability Int64",
            declarations="%ulong = OpTypeInt 64 0",
        )
    )
    stored = [store.operands[1].opcode for store in edit.having(Opcode.STORE)]
    assert stored == [Opcode.FREEZE, Opcode.SHL, Opcode.FREEZE]
    assert edit["wide"].operands[1] == Constant(integer(64), 40)


def test_relaxed_precision_hides_a_result():
    relaxed = ["x", "merged", "variable"]
    edit = Edit(
        shader(
            """
            %x = OpIAdd %uint %a %b
            OpStore %variable %x
            OpBranch %next
            %next = OpLabel
            %merged = OpPhi %uint %a %entry
            out 2 %merged""",
            variables="%variable = OpVariable %local_uint Function",
            decorations="\n".join(f"OpDecorate %{name} RelaxedPrecision" for name in relaxed),
        )
    )
    assert [edit[name].opcode for name in relaxed] == [Opcode.OPAQUE] * 3
    assert all(f"OpDecorate %{name} RelaxedPrecision" in edit.text() for name in relaxed)


def test_specialization_constants_are_not_constants():
    edit = Edit(
        shader(
            "%x = OpIAdd %uint %chosen %derived\n%y = OpIAdd %uint %nothing %zero\nout 2 %x\nout 3 %y",
            decorations="OpDecorate %chosen SpecId 0",
            declarations="""
                %chosen = OpSpecConstant %uint 4
                %derived = OpSpecConstantOp %uint IAdd %chosen %u1
                %nothing = OpUndef %uint
                %zero = OpConstantNull %uint
                %sized = OpTypeArray %uint %chosen
                %local_sized = OpTypePointer Function %sized""",
            variables="%array = OpVariable %local_sized Function",
        )
    )
    assert [type(operand) for operand in edit["x"].operands] == [Symbol, Symbol]
    assert edit["y"].operands == [Undefined(WORD, poison=False), Constant(WORD, 0)]
    assert edit["array"].opcode is Opcode.OPAQUE
    edit.write()


SIZE = "%v3 = OpTypeVector %uint 3\n%width = OpSpecConstant %uint 8\n"
OVERRIDE = "OpDecorate %size BuiltIn WorkgroupSize"


@pytest.mark.parametrize(
    ("parts", "exact"),
    [
        ({}, (64, 2, 1)),
        (
            {"declarations": SIZE + "%size = OpConstantComposite %v3 %u8 %u4 %u1", "decorations": OVERRIDE},
            (8, 4, 1),
        ),
        (
            {
                "declarations": SIZE + "%size = OpSpecConstantComposite %v3 %width %u1 %u1",
                "decorations": OVERRIDE,
            },
            None,
        ),
        ({"modes": "OpExecutionModeId %main LocalSizeId %u8 %u2 %u2"}, (8, 2, 2)),
        ({"modes": "OpExecutionModeId %main LocalSizeId %width %u1 %u1", "declarations": SIZE}, None),
    ],
)
def test_the_workgroup_size_is_exact_unless_it_can_be_specialized(parts, exact):
    function = SpirvProgram(shader("", **parts)).functions["main"]
    assert function.is_kernel and function.launch.exact == exact


def test_traits_of_what_is_opaque():
    built_ins = {"local": "LocalInvocationId", "group": "WorkgroupId", "lane": "SubgroupLocalInvocationId"}
    edit = Edit(
        shader(
            """
            %_y = OpAccessChain %input %local %u1
            %y = OpLoad %uint %_y
            %all = OpLoad %v3 %local
            %x = OpCompositeExtract %uint %all 0
            %block = OpLoad %v3 %group
            %index = OpLoad %uint %lane
            %mine = OpLoad %uint %private Volatile
            %watched = OpLoad %uint %_a Volatile
            %old = OpAtomicIAdd %uint %_a %u1 %u0 %b
            %first = OpGroupNonUniformBroadcastFirst %uint %u3 %a
            %f = OpConvertUToF %float %a
            %product = OpFMul %float %f %f
            %exact = OpFMul %float %f %f
            %modulus = OpSMod %int %a %b
            OpControlBarrier %u2 %u2 %u0""",
            preamble="OpCapability GroupNonUniformBallot",
            interface="%local %group %lane",
            decorations="OpDecorate %exact NoContraction\n"
            + "\n".join(f"OpDecorate %{name} BuiltIn {kind}" for name, kind in built_ins.items()),
            declarations="""
                %v3 = OpTypeVector %uint 3
                %input3 = OpTypePointer Input %v3
                %input = OpTypePointer Input %uint
                %private_uint = OpTypePointer Private %uint
                %local = OpVariable %input3 Input
                %group = OpVariable %input3 Input
                %lane = OpVariable %input Input
                %private = OpVariable %private_uint Private""",
        )
    )
    divergent = {op.name for op in edit.function.operations() if Trait.DIVERGENT in op.traits}
    assert {name for name in divergent if not name.isdigit()} == {
        "y",
        "all",
        "x",
        "index",
        "mine",
        "watched",
        "old",
        "first",
        "",
    }
    assert (edit["y"].detail, edit["y"].bounds) == (ThreadQuery(1), (0, 1))
    assert (edit["x"].detail, edit["x"].bounds) == (ThreadQuery(0), (0, 63))
    assert edit["index"].bounds == (0, 127)
    assert Trait.VOLATILE in edit["watched"].traits & edit["old"].traits
    assert Trait.CONVERGENT in edit["first"].traits
    assert edit["product"].traits == Trait.SPECULATABLE | Trait.FUSABLE_PRODUCT | Trait.REGROUPABLE
    assert edit["exact"].traits == Trait.SPECULATABLE
    assert edit["modulus"].traits == Trait.NONE
    assert edit.having(Opcode.OPAQUE)[-1].traits == Trait.UNKNOWN
    assert "Volatile" in edit.text()


def test_calls_and_parameters():
    data = shader(
        "OpStore %kept %a\nOpStore %promoted %b\n%x = OpFunctionCall %int %other %kept %i3",
        strings='OpName %_twin "main(u1;"',
        declarations="%signature = OpTypeFunction %int %local_uint %int",
        variables="%kept = OpVariable %local_uint Function\n%promoted = OpVariable %local_uint Function",
        functions="""
            %other = OpFunction %int DontInline %signature
            %pointer = OpFunctionParameter %local_uint
            %count = OpFunctionParameter %int
            %start = OpLabel
            %held = OpLoad %uint %pointer
            %result = OpBitcast %int %held
            OpReturnValue %result
            OpFunctionEnd
            %_twin = OpFunction %void None %action
            %_start = OpLabel
            OpReturn
            OpFunctionEnd""",
    )
    program, edit = SpirvProgram(data), Edit(data)
    main, other, twin = program.functions.values()
    assert (main.name, other.name, other.is_kernel) == ("main", "other", False)
    assert twin.name.startswith("main.")
    assert [(argument.name, argument.traits) for argument in other.arguments] == [
        ("pointer", Trait.DIVERGENT),
        ("count", Trait.DIVERGENT),
    ]
    assert edit["x"].detail == Callee("other")
    assert [local.name for local in edit.having(Opcode.LOCAL)] == ["kept"]
    validate(program.write(program.functions))


def test_variables_become_named_values_and_loops_keep_their_marks():
    function = SpirvProgram(example("array_64x2")).functions["main"]
    headers = [block for block in function.blocks if block.construct]
    assert [header.marks.policy for header in headers] == [Unroll.WANTED, Unroll.ROLLED]
    names = [[function.source_names[phi] for phi in header.phis] for header in headers]
    assert names == [["i"], ["random", "trip"]]
    (cells,) = (operation for operation in function.operations() if operation.opcode is Opcode.LOCAL)
    assert (function.source_names[cells], cells.detail) == ("cells", 256)
    assert cells.traits == Trait.DIVERGENT | Trait.WELL_DEFINED


AGGREGATES = """
    %row = OpTypeArray %uint %u3
    %record = OpTypeStruct %bool %row
    %records = OpTypeArray %record %u2
    %local_row = OpTypePointer Function %row
    %local_records = OpTypePointer Function %records
    %true = OpConstantTrue %bool
    %counting = OpConstantComposite %row %u5 %u6 %u7
    %zeros = OpConstantComposite %row %u0 %u0 %u0
    %filled = OpConstantComposite %record %true %counting
    %empty = OpConstantNull %record
    %both = OpConstantComposite %records %empty %filled
    %nothing = OpConstantNull %records"""


def initialized(initializer, body=""):
    return shader(
        body + "\n%cell = OpAccessChain %local_uint %table %a %u1 %b\n%x = OpLoad %uint %cell\nout 2 %x",
        declarations=AGGREGATES,
        variables=f"%table = OpVariable %local_records Function {initializer}",
    )


def test_access_chains_are_offsets():
    edit = Edit(initialized(""))
    assert edit["table"].detail == 32
    assert edit["cell"].detail == Scaling(4, (16, 4))
    assert edit["cell"].operands == [edit["table"], edit["a"], edit["b"]]


@pytest.mark.parametrize("parts", [("%both",), ("", "OpStore %table %both")])
def test_a_constant_aggregate_is_stored_cell_by_cell_and_written_whole(parts):
    edit = Edit(initialized(*parts))
    stores = edit.having(Opcode.STORE)[:-1]
    stored = {store.operands[0].detail.constant: store.operands[1].value for store in stores}
    assert stored == {0: 0, 4: 0, 8: 0, 12: 0, 16: 1, 20: 5, 24: 6, 28: 7}
    assert edit.text().count("OpStore") == 2
    assert outputs(edit.write(), 1, 2)[0] == 7

    stores[-1].operands[1] = Constant(WORD, 9)
    assert edit.text().count("OpStore") == 9
    assert [outputs(edit.write(), 1, b)[0] for b in (1, 2)] == [6, 9]


def test_zeros_are_a_fill():
    part = "%part = OpAccessChain %local_row %table %u1 %u1\nOpStore %part %zeros"
    edit = Edit(initialized("%nothing", f"OpStore %table %both\n{part}"))
    fills = [[operand.value for operand in fill.operands[1:]] for fill in edit.having(Opcode.FILL)]
    assert fills == [[0, 32], [0, 12]]
    assert outputs(edit.write(), 1, 2)[0] == 0
