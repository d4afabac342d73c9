import re
import subprocess

import pytest

from regfuse.analysis.manager import Analyses
from regfuse.formats.spirv.tools.assembly import load_spirv
from regfuse.passes.pack.packing import Pack
from regfuse.passes.pack.tags_by_name import insert_tags
from regfuse.ssa.machine import MESA_AMD
from regfuse.ssa.opcodes import Opcode, PackTag
from regfuse.support.errors import InputError
from tests.formats.spirv.interpreter import outputs
from tests.formats.spirv.modules import INCLUDE, Edit, disassemble, glsl, results, run_tool, shader

TAGGED = """#include "regfuse.glsl"
    layout(local_size_x = 8) in;
    const int WALK = 7;
    void main() {
      uint t = gl_LocalInvocationID.x, sum = 0, phase = data[t] & 3;
      bool odd = false;
      for (int i = 0; i < 1 + int(data[t] >> 29); i++) {
        REGFUSE_PACK(i, 3, WALK);
        REGFUSE_PACK(phase, 2, WALK);
        REGFUSE_PACK(odd, 1, WALK);
        sum = 3 * sum + phase + (odd ? data[i] : i);
        phase = uint(uintBitsToFloat(data[t + i] >> 9 | 0x40000000));
        odd = odd != (sum > data[9]);
      }
      data[512 + t] = sum;
    }"""
COMPILERS = [("glslangValidator",), ("glslangValidator", "-gVS"), ("glslc", "-O")]


def packed(edit):
    return " ".join(Pack().run(edit.function, MESA_AMD).done)


@pytest.mark.parametrize("command", COMPILERS, ids=" ".join)
def test_glsl_tags_survive_and_change_no_result(workers, command):
    data = glsl(TAGGED, *command[1:], compiler=command[0])
    edit = Edit(data)
    assert [tag.detail for tag in edit.having(Opcode.TAG)] == [PackTag(bits, "7") for bits in (3, 2, 1)]
    assert re.search(r"has to stay within 0\.\.3.*group 7", packed(edit))
    untagged = glsl(re.sub(r"REGFUSE_PACK.*", "", TAGGED))
    assert results(workers, edit.write()) == results(workers, data) == results(workers, untagged)
    assert [check.detail for check in Edit(edit.write()).having(Opcode.CHECK)] == [PackTag(2, "7")]


def test_a_tag_that_is_too_small_is_an_error_with_its_line():
    body = "for (int i = 0; i < 9; i++) {\nREGFUSE_PACK(i, 2, 0);\ndata[i] = 1; }"
    with pytest.raises(InputError, match=r"^\S*test.comp:3: i in main .* too small"):
        packed(Edit(glsl(f'#include "regfuse.glsl"\nvoid main() {{ {body} }}', "-g")))


@pytest.mark.parametrize("arguments", ["i, 0, 1", "i, 33, 1", "i, 2, 256", "i, i, 1", "f, 2, 1"])
def test_a_malformed_glsl_tag_does_not_compile(arguments):
    with pytest.raises(AssertionError, match="ERROR"):
        glsl(f'#include "regfuse.glsl"\nvoid main() {{ int i = 1; float f = 1; REGFUSE_PACK({arguments}); }}')


def test_the_rust_tag_is_a_call_that_survives_spirv_opt(tmp_path):
    """rust-gpu needs a compiler of its own. This takes the call's arguments from rustc, for the host."""
    source = f"""#![no_std]
        include!("{INCLUDE / "regfuse.rs"}");
        #[no_mangle] pub fn tagged(x: u8) {{ pack_value!(x, 2, counters); }}"""
    as_shader = ["-Aexplicit_builtin_cfgs_in_flags", "--cfg", 'target_arch="spirv"']
    command = [
        "rustc",
        "--edition=2021",
        "-Dwarnings",
        *as_shader,
        "--crate-type=lib",
        "--emit=llvm-ir",
        "-o-",
        "-",
    ]
    run = subprocess.run(command, input=source, capture_output=True, text=True, cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    words = re.findall(r"i32 (\d+)", re.search(r"call i32 @.*regfuse_pack_tag.*", run.stdout)[0])
    steps = "".join(f"%_x{n + 1} = OpBitwiseXor %uint %_x{n} %_p{n}\n" for n in range(5))
    data = shader(
        f"""%x = OpBitwiseAnd %uint %a %u3
        %_unused = OpFunctionCall %uint %tag %x {" ".join(f"%u{word}" for word in words)}
        out 2 %x""",
        declarations=f"%signature = OpTypeFunction {'%uint ' * 7}",
        functions="%tag = OpFunction %uint DontInline %signature\n%_x0 = OpFunctionParameter %uint\n"
        + "".join(f"%_p{n} = OpFunctionParameter %uint\n" for n in range(5))
        + f"%_start = OpLabel\n{steps}OpReturnValue %_x5\nOpFunctionEnd",
    )
    edit = Edit(run_tool("spirv-opt", data, "-O"))
    assert [tag.detail for tag in edit.having(Opcode.TAG)] == [PackTag(2, "counters")]
    assert "OpFunctionCall" not in edit.text() and outputs(edit.write(), 7, 0)[0] == 3


NAMED = """layout(local_size_x = 8) in;
    struct Pair { uint low, high; };
    void main() {
      uint t = gl_LocalInvocationID.x, phase = 0;
      Pair pair = Pair(0, 1);
      for (uint i = 0; i < (data[t] & 15); i++) {
        phase = (phase + data[i]) & 3;
        pair = Pair(pair.high ^ phase, pair.low);
      }
      data[512 + t] = phase + 4 * pair.low + 16 * pair.high;
    }"""


def test_a_struct_is_tagged_by_its_name(workers):
    edit = Edit(glsl(NAMED))
    assert insert_tags(edit.function, {"pair": PackTag(2, "g")}) == {"pair"}
    remarks = packed(edit)
    assert "pair.low" in remarks and "pair.high" in remarks
    assert results(workers, edit.write()) == results(workers, glsl(NAMED))


@pytest.mark.parametrize("version", [b"100", b"102"])
def test_debug_records_give_names_and_lines_to_values(version):
    text = disassemble(run_tool("spirv-opt", glsl(NAMED, "-gVS"), "--ssa-rewrite"), "--raw-id")
    data = load_spirv(re.sub(r"^Op(Name|Line|NoLine)\b.*", "", text, flags=re.M).encode())
    edit = Edit(data.replace(b"DebugInfo.100", b"DebugInfo." + version))
    assert [loop.location.line for loop in Analyses(edit.function).flow.loops] == [6]
    assert insert_tags(edit.function, {"phase": PackTag(2, "g"), "i": PackTag(4, "g")}) == {"phase", "i"}
    assert "phase" in packed(edit)
    edit.write()
