import random
import re

import pytest

from regfuse.formats.spirv.program import SpirvProgram
from regfuse.ssa.opcodes import Opcode, Predicate
from regfuse.ssa.transforms.constant_folding import fold_constants
from regfuse.ssa.transforms.edges import replace_with_jump
from regfuse.ssa.types import VOID, integer
from regfuse.ssa.values import Block, Constant, Construct, Operation, Unroll
from tests.formats.spirv.interpreter import outputs
from tests.formats.spirv.modules import Edit, disassemble, shader

WORD = integer(32)

# for (i = 0; i < b; i++)
#     switch (i) { case 0: x += 1; case 2: if (x < 9) break; x *= 3; break; default: continue; }
NEST = """
    OpStore %x %a
    OpBranch %header
    %header = OpLabel
    %i = OpPhi %uint %u0 %entry %next %latch
    %more = OpULessThan %bool %i %b
    OpLoopMerge %end %latch CONTROL
    OpBranchConditional %more %body %end 7 1
    %body = OpLabel
    OpSelectionMerge %chosen None
    OpSwitch %i %other 0 %zero 2 %two
    %zero = OpLabel
    %x0 = OpLoad %uint %x
    %x1 = OpIAdd %uint %x0 %u1
    OpStore %x %x1
    OpBranch %two
    %two = OpLabel
    %x2 = OpLoad %uint %x
    %small = OpULessThan %bool %x2 %u9
    OpSelectionMerge %large Flatten
    OpBranchConditional %small %leave %large
    %leave = OpLabel
    OpBranch %chosen
    %large = OpLabel
    %x3 = OpIMul %uint %x2 %u3
    OpStore %x %x3
    OpBranch %chosen
    %other = OpLabel
    OpBranch %latch
    %chosen = OpLabel
    OpBranch %latch
    %latch = OpLabel
    %next = OpIAdd %uint %i %u1
    OpBranch %header
    %end = OpLabel
    %x4 = OpLoad %uint %x
    out 2 %x4"""


def nest(control="None", version="1.3"):
    variables = "%x = OpVariable %local_uint Function"
    return shader(NEST.replace("CONTROL", control), variables=variables, version=version)


def test_blocks_in_any_order_come_out_in_a_legal_one():
    edit = Edit(nest())
    ordered = edit.write()
    assert [outputs(ordered, a, 4)[0] for a in (1, 8)] == [2, 81]
    assert "%large Flatten" in disassemble(ordered) and "%end 7 1" in disassemble(ordered)
    rest = edit.function.blocks[1:]
    for seed in range(3):
        random.Random(seed).shuffle(rest)
        edit.function.blocks[1:] = rest
        assert edit.write() == ordered


def test_writing_changes_neither_the_function_nor_the_program():
    edit = Edit(nest())
    before = [(operation, operation.operands.copy()) for operation in edit.function.operations()]
    assert edit.write() == edit.write()
    assert before == [(operation, operation.operands) for operation in edit.function.operations()]
    assert edit.program.write({}) == nest()


@pytest.mark.parametrize(
    ("block", "taken", "expected"), [("body", "two", 8), ("two", "large", 81), ("header", "end", 8)]
)
def test_a_decided_branch_keeps_its_construct_valid(block, taken, expected):
    edit = Edit(nest())
    replace_with_jump(edit.block(block), edit.block(taken))
    fold_constants(edit.function)
    assert outputs(edit.write(), 8, 4)[0] == expected


def test_code_that_never_runs_is_dropped_but_its_constructs_are_kept():
    data = shader(
        """
        OpBranch %header
        %header = OpLabel
        %i = OpPhi %uint %a %entry %next %latch
        OpLoopMerge %end %latch None
        OpBranch %end
        %latch = OpLabel
        %next = OpIAdd %uint %i %u1
        OpBranch %header
        %end = OpLabel
        out 2 %i"""
    )
    edit = Edit(data)
    assert "%next" not in edit.text() and outputs(edit.write(), 5, 0)[0] == 5


def test_a_loop_whose_back_edge_never_runs_passes_through():
    data = shader(
        """
        OpBranch %header
        %header = OpLabel
        OpLoopMerge %end %resume None
        OpBranch %resume
        %resume = OpLabel
        OpBranch %forever
        %forever = OpLabel
        OpLoopMerge %latch %forever None
        OpBranch %forever
        %latch = OpLabel
        OpBranch %header
        %end = OpLabel"""
    )
    assert tuple(SpirvProgram(data).unreadable) == ("main",)


def test_new_blocks_and_terminators():
    edit = Edit(shader("out 2 %a"))
    (entry,) = edit.function.blocks
    (store,) = edit.having(Opcode.STORE)
    index = entry.operations.index(store)
    join = Block("join", entry.operations[index:])
    then = Block("then", [Operation(Opcode.JUMP, VOID, [], [join])])
    never = Block("never", [Operation(Opcode.EXIT, VOID)])
    less = edit.before(store, lambda builder: builder.compare(Predicate.ULT, edit["a"], edit["b"]))
    entry.operations[index + 1 :] = [Operation(Opcode.BRANCH, VOID, [less], [then, join])]
    entry.construct = Construct(join)
    store.operands[1] = Operation(Opcode.PHI, WORD, [Constant(WORD, 9), edit["b"]], [then, entry])
    join.operations.insert(0, store.operands[1])
    edit.function.blocks += [join, never, then]
    assert [outputs(edit.write(), a, 4)[0] for a in (1, 5)] == [9, 4]

    replace_with_jump(then, never)
    assert "OpUnreachable" in edit.text()


@pytest.mark.parametrize(
    ("control", "version", "policy", "expected"),
    [
        ("None", "1.3", Unroll.ROLLED, "DontUnroll"),
        ("DontUnroll", "1.3", Unroll.FULL, "Unroll"),
        ("Unroll", "1.3", None, "None"),
        ("DontUnroll", "1.3", 4, "None"),
        ("DontUnroll|DependencyLength 2", "1.4", 4, "DependencyLength|PartialCount 2 4"),
        ("MaxIterations|PeelCount|PartialCount 9 1 3", "1.4", Unroll.ROLLED, "DontUnroll|MaxIterations 9"),
        ("Unroll|PartialCount 3", "1.4", 3, "Unroll|PartialCount 3"),
    ],
)
def test_loop_controls_are_written_from_the_marks(control, version, policy, expected):
    edit = Edit(nest(control, version))
    edit.block("header").set_policy(policy)
    assert f"OpLoopMerge %end %latch {expected}\n" in edit.text()


def test_a_switch_on_a_wide_signed_value():
    edit = Edit(
        shader(
            """
            %long = OpSConvert %slong %a
            OpSelectionMerge %end None
            OpSwitch %long %end -2 %minus 4294967294 %plus
            %minus = OpLabel
            OpBranch %end
            %plus = OpLabel
            OpBranch %end
            %end = OpLabel
            %x = OpPhi %uint %u0 %entry %u1 %minus %u2 %plus
            out 2 %x""",
            preamble="OpCapability Int64",
            declarations="%slong = OpTypeInt 64 1",
        )
    )
    assert edit.block("entry").terminator.detail == (2**64 - 2, 2**32 - 2)
    assert outputs(edit.write(), 2**32 - 2, 0)[0] == 1
    edit["long"].opcode = Opcode.ZEXT
    assert outputs(edit.write(), 2**32 - 2, 0)[0] == 2


@pytest.mark.parametrize(
    "decorations",
    [
        "OpDecorate %square NoContraction",
        "OpDecorate %group NoContraction\n%group = OpDecorationGroup\nOpGroupDecorate %group %square",
    ],
)
def test_clones_are_decorated_and_removed_values_are_not(decorations):
    body = "%f = OpBitcast %float %a\n%square = OpFMul %float %f %f\n%x = OpBitcast %uint %square\nout 2 %x"
    edit = Edit(shader(body, decorations=decorations))
    original, clone = edit["square"], edit["square"].clone()
    clone.operands[0] = original
    edit.before(edit["x"], lambda builder: builder.operations.append(clone))
    edit["x"].operands = [clone]
    assert len(set(re.findall(r"OpDecorate (%square\w*) NoContraction", edit.text()))) == 2

    edit["x"].operands = [edit["f"]]
    edit.function.erase([original, clone])
    assert "square" not in edit.text()


@pytest.mark.parametrize("version", ["1.3", "1.4"])
def test_a_new_select_of_an_aggregate(version):
    edit = Edit(
        shader(
            """
            %v = OpCompositeConstruct %pair %a %b
            %w = OpCompositeConstruct %pair %b %a
            %left = OpCompositeConstruct %record %a %v
            %right = OpCompositeConstruct %record %b %w
            OpStore %kept %left
            OpStore %kept %right
            %_x = OpAccessChain %shared_uint %kept %u1 %u1
            %x = OpLoad %uint %_x
            out 2 %x""",
            declarations="""
                %pair = OpTypeVector %uint 2
                %record = OpTypeStruct %uint %pair
                %shared_record = OpTypePointer Workgroup %record
                %shared_uint = OpTypePointer Workgroup %uint
                %kept = OpVariable %shared_record Workgroup""",
            interface="%kept" if version == "1.4" else "",
            version=version,
        )
    )
    store = edit.having(Opcode.STORE)[1]
    store.operands[1] = edit.before(
        store,
        lambda b: b.select(b.compare(Predicate.ULT, edit["a"], edit["b"]), edit["left"], edit["right"]),
    )
    assert [outputs(edit.write(), *inputs)[0] for inputs in [(1, 5), (7, 2)]] == [5, 7]


def test_lines_survive():
    edit = Edit(
        shader(
            """
            OpLine %file 7 3
            %x = OpIAdd %uint %a %b
            OpNoLine
            %y = OpIMul %uint %x %x
            OpLine %file 9 1
            out 2 %y""",
            strings='%file = OpString "dir/k.comp"',
        )
    )
    assert (str(edit["x"].location), edit["y"].location) == ("k.comp:7", None)
    assert re.search(r"OpLine %\w+ 7 3\n%x = .*\nOpNoLine\n%y = .*\nOpLine %\w+ 9 1\n", edit.text())


def test_the_debugger_follows_a_promoted_variable():
    declare = "%_declared = OpExtInst %void %debug DebugDeclare %source_x %x %plain\nOpStore %x %a"
    data = shader(
        "%_scope = OpExtInst %void %debug DebugScope %unit\n"
        + NEST.replace("CONTROL", "None").replace("OpStore %x %a", declare),
        preamble='OpExtension "SPV_KHR_non_semantic_info"',
        imports='%debug = OpExtInstImport "NonSemantic.Shader.DebugInfo.100"',
        strings='%text = OpString "x"',
        declarations="""
            %source = OpExtInst %void %debug DebugSource %text
            %unit = OpExtInst %void %debug DebugCompilationUnit %u1 %u4 %source %u2
            %basic = OpExtInst %void %debug DebugTypeBasic %text %u32 %u6 %u0
            %source_x = OpExtInst %void %debug DebugLocalVariable %text %basic %source %u1 %u1 %unit %u4
            %plain = OpExtInst %void %debug DebugExpression""",
        variables="%x = OpVariable %local_uint Function",
    )
    edit = Edit(data)
    text = edit.text()
    assert not edit.having(Opcode.LOCAL) and "DebugDeclare" not in text and "DebugScope" in text
    followed = set(re.findall(r"DebugValue %\w+ %(\w+)", text))
    assert followed >= {"a", "x1", "x3", "x"} and len(followed) == 3 + text.count("OpPhi") - 1

    edit.having(Opcode.STORE)[0].operands[1] = edit["small"].operands[0] = edit["a"]
    assert "OpIMul" not in edit.text(), "a debugger's mention keeps nothing alive"
