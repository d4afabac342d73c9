import struct

import pytest

from regfuse.formats.spirv.program import SpirvProgram
from regfuse.formats.spirv.tools import assembly
from regfuse.support.errors import InputError
from tests.formats.spirv.modules import disassemble, example, shader

TEXT = """; a comment with OpNothing and %ghost = in it
OpCapability Shader
OpCapability GroupNonUniform
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main"
OpExecutionMode %main LocalSize 1 1 1
OpSourceExtension "OpNot an instruction; %nor = a name"
OpName %named "from source"
%void = OpTypeVoid
%action = OpTypeFunction %void
%uint = OpTypeInt 32 0
%one = OpConstant %uint 1
%main = OpFunction %void None %action
%start = OpLabel
%sum = OpIAdd %uint %one %one
%named = OpIAdd %uint %sum %one
%77 = OpIAdd %uint %sum %named
OpReturn
OpFunctionEnd
"""


def version(data):
    return data[6], data[5]


def test_text_gets_the_lowest_version_and_keeps_its_names():
    text = TEXT.encode()
    assert assembly.is_spirv(text[:200])
    binary = assembly.load_spirv(text)
    assert version(binary) == (1, 3)
    main = SpirvProgram(binary).functions["main"]
    assert [main.blocks[0].name, *(op.name for op in main.operations())] == [
        "start",
        "sum",
        "from source",
        "77",
        "",
    ]


def test_a_stated_version_holds():
    assert version(assembly.load_spirv(f"; Version: 1.5\n{TEXT}".encode())) == (1, 5)


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("%sum = OpIAdd", "%sum = OpAdd", 15, "OpAdd"),
        ("%sum = OpIAdd", "%sum = OpFAdd", 15, "at word 58: .*FAdd"),
        ("%sum %named", "%sum %missing", 17, "has not been defined"),
        ("OpFunctionEnd", "", 18, "OpFunctionEnd"),
        ("; a", "; Version: 1.0", 3, "GroupNonUniform"),
        ("; a", "; Version: 2.0", 1, "not supported"),
    ],
)
def test_an_error_in_text_has_its_line(old, new, line, cause):
    with pytest.raises(InputError, match=cause) as raised:
        assembly.load_spirv(TEXT.replace(old, new).encode())
    assert raised.value.line == line


def test_llvm_is_not_taken_for_assembly():
    texts = [
        b"; ModuleID = 'OpFoo'\ntarget triple",
        b"%struct.OpA = type { i32 }",
        b"; OpA\n" * 9999 + b"define",
    ]
    assert not any(map(assembly.is_spirv, texts))


def test_a_binary_loads_in_either_byte_order_and_comes_back_from_text():
    little = example("array_64x2")
    words = struct.unpack(f"<{len(little) // 4}I", little)
    big = struct.pack(f">{len(words)}I", *words)
    assert assembly.load_spirv(big) == assembly.load_spirv(little) == little
    again = assembly.load_spirv(assembly.disassemble(big).encode())
    assert version(again) == version(little)
    assert disassemble(again).count("OpLoad") == disassemble(little).count("OpLoad")
    with pytest.raises(InputError, match=r"at word \d+"):
        assembly.load_spirv(little[:-4])


def test_a_debug_record_may_refer_forward():
    def pointing_to(target):
        return shader(
            "",
            preamble="""OpExtension "SPV_KHR_non_semantic_info"
                OpExtension "SPV_KHR_relaxed_extended_instruction" """,
            imports='%debug = OpExtInstImport "NonSemantic.Shader.DebugInfo.100"',
            strings='%name = OpString "uint"',
            declarations=f"""
                %early = OpExtInstWithForwardRefsKHR %void %debug DebugTypePointer {target} %u7 %u0
                %late = OpExtInst %void %debug DebugTypeBasic %name %u32 %u6 %u0""",
            valid=False,
        )

    assert assembly.load_spirv(pointing_to("%late")) == pointing_to("%late")
    with pytest.raises(InputError, match="never defined"):
        assembly.load_spirv(pointing_to("%missing"))


def test_only_an_unknown_extension_excuses_an_unknown_number():
    newer = shader("", preamble='OpCapability !60000\nOpExtension "SPV_EXT_future"', valid=False)
    assert assembly.load_spirv(newer) == newer
    corrupt = shader("", preamble='OpCapability !60000\nOpExtension "SPV_KHR_16bit_storage"', valid=False)
    with pytest.raises(InputError, match=r"at word 7: .*60000"):
        assembly.load_spirv(corrupt)
    wrong = shader("%x = OpFAdd %uint %a %b", preamble='OpExtension "SPV_EXT_future"', valid=False)
    with pytest.raises(InputError, match="FAdd"):
        assembly.load_spirv(wrong)
