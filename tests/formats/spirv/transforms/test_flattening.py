import pytest

from regfuse.formats.spirv.program import SpirvProgram
from regfuse.formats.spirv.tools.assembly import load_spirv
from regfuse.formats.spirv.tools.validator import validate
from regfuse.passes.arrays.to_bitfields import ArraysToBitfields
from regfuse.ssa.machine import MESA_AMD
from regfuse.ssa.opcodes import Opcode
from tests.formats.spirv.modules import Edit, disassemble, forced, glsl, results, shader

HELPERS = """
    layout(local_size_x = 8) in;
    uint seed = 7;
    uint cells[16];
    uint searches;
    uint next() { seed = seed * 1664525 + 1013904223; return seed >> 20; }
    uint graded(uint x) {
      if (x < 999) return 0;
      if (x < 2222) { if ((x & 1) == 0) return 1; else return next() & 3; }
      return 2;
    }
    void exchange(inout uint a, inout uint b, out bool same) { uint c = a; a = b; b = c; same = a == b; }
    uint search(uint x) {
      for (uint i = 0; i < 4; i++) { searches++; if ((x >> i & 1) == 1) return i; }
      return 9;
    }
    uint advanced(uint i) { if (i == 5) return 7; return i + 1; }
    void main() {
      uint t = gl_LocalInvocationID.x, sum = 0;
      seed += data[t];
      searches = 0;
      for (uint i = 0; i < 16; i++) cells[i] = graded(next());
      for (uint i = 0; i < 12 && graded(i) == 0; i = advanced(i)) {
        bool same;
        uint x = next() & 15, y = next() & 15;
        exchange(cells[x], cells[y], same);
        sum = 3 * sum + cells[i] + uint(same) + search(seed >> 9);
      }
      data[512 + t] = sum + 1000 * searches;
    }"""


@pytest.mark.parametrize("options", [(), ("-g",), ("-gVS",)])
def test_inlined_code_computes_the_same(workers, options):
    data = glsl(HELPERS, *options)
    assert SpirvProgram(data).write({}) == data
    assert results(workers, forced(data)) == results(workers, data)


def test_arguments_and_globals_become_values():
    data = glsl(HELPERS)
    assert list(SpirvProgram(data).functions) == ["main"]
    edit = Edit(data)
    assert "seed" in {edit.function.name_of(phi) for phi in edit.having(Opcode.PHI)}
    (remark,) = ArraysToBitfields().run(edit.function, MESA_AMD).done
    assert remark.startswith("array cells: 16 cells") and "2 bits" in remark


def test_a_global_stays_one_while_a_function_that_is_called_uses_it():
    text = disassemble(glsl(HELPERS)).replace(
        "%search_u1_ = OpFunction %uint None", "%search_u1_ = OpFunction %uint DontInline"
    )
    edit = Edit(load_spirv(text.encode()))
    assert list(edit.program.functions) == ["main", "search"]
    assert "OpLoad %uint %searches" in edit.text()


RETURNS = """
    #extension GL_KHR_shader_subgroup_arithmetic : require
    layout(local_size_x = 8) in;
    struct Hit { int i; bool ok; };
    uint calls = 0;
    Hit probe(uint x) {
      for (int i = 0; i < 3; i++) {
        for (uint j = 0; j < 3; j++) {
          switch (x >> i + j & 7) {
            case 0: return Hit(i, true);
            case 1: continue;
            case 2: for (;;) { if ((x & 64) != 0) return Hit(-i, false); x = x * 5 + 77; }
            default: x += subgroupAdd(j + 1);
          }
          x ^= 9;
        }
        calls += subgroupAdd(1);
      }
      return Hit(7, false);
    }
    void drain(uint x) { while (true) { calls++; if (x < 8) return; x >>= 5; } }
    int either(uint x) { switch (x & 1) { case 0: return 3; default: return 5; } }
    void main() {
      uint t = gl_LocalInvocationID.x, sum = 0;
      for (int k = 0; k < either(data[t]); k++) {
        Hit hit = probe(data[8 * k + t]);
        drain(sum);
        sum = sum * 31 + hit.i + uint(hit.ok);
      }
      data[512 + t] = sum + 1000 * calls;
    }"""


def test_returns_from_loops_and_switches_are_inlined(workers):
    data = glsl(RETURNS, "-g")
    assert list(SpirvProgram(data).functions) == ["main"]
    assert results(workers, forced(data)) == results(workers, data)


def test_a_return_stays_where_a_break_would_skip_a_definition():
    data = shader(
        "%x = OpFunctionCall %uint %pick %a\nout 2 %x",
        declarations="%picking = OpTypeFunction %uint %uint",
        functions="""
            %pick = OpFunction %uint None %picking
            %given = OpFunctionParameter %uint
            %_first = OpLabel
            OpBranch %_loop
            %_loop = OpLabel
            OpLoopMerge %_end %_next None
            OpBranch %_body
            %_body = OpLabel
            OpSelectionMerge %_merge None
            OpSwitch %given %_other 0 %_zero
            %_zero = OpLabel
            OpReturnValue %u7
            %_other = OpLabel
            %odd = OpIEqual %bool %given %u1
            OpBranchConditional %odd %_next %_merge
            %_merge = OpLabel
            OpBranch %_next
            %_next = OpLabel
            OpBranchConditional %odd %_loop %_end
            %_end = OpLabel
            OpReturnValue %given
            OpFunctionEnd""",
    )
    assert list(SpirvProgram(data).functions) == ["main", "pick"]


BY_VALUE = """
    layout(local_size_x = 8) in;
    uint cells[8];
    uint peek(uint copy[8], uint k) { BODY }
    void main() {
      uint t = gl_LocalInvocationID.x, sum = 0;
      for (uint i = 0; i < 8; i++) cells[i] = data[8 * i + t];
      for (uint i = 0; i < 8; i++) { cells[data[i + t] & 7] += sum; sum += peek(cells, data[t] >> i & 7); }
      data[512 + t] = sum;
    }"""


@pytest.mark.parametrize(
    ("body", "arrays"),
    [
        ("uint found = copy[k]; cells[k] = 1; return found;", 1),
        ("cells[k] = 1; return copy[k];", 2),
        ("uint sum = 0; for (uint i = 0; i < 2; i++) { sum += copy[k]; cells[k]++; } return sum;", 2),
        ("copy[k ^ 1] = 1; return copy[k];", 2),
    ],
)
def test_an_array_is_copied_only_if_the_two_can_differ(workers, body, arrays):
    data = glsl(BY_VALUE.replace("BODY", body))
    edit = Edit(data)
    assert len(edit.having(Opcode.LOCAL)) == arrays
    assert results(workers, edit.write()) == results(workers, data)


def test_each_entry_point_gets_its_own_private_variable():
    data = shader(
        "%_x = OpFunctionCall %void %bump\n%x = OpLoad %uint %count\nout 2 %x",
        modes='OpEntryPoint GLCompute %other "other"\n'
        "OpExecutionMode %main LocalSize 1 1 1\nOpExecutionMode %other LocalSize 8 1 1",
        declarations="%private = OpTypePointer Private %uint\n%count = OpVariable %private Private %u5\n",
        functions="""
            %other = OpFunction %void None %action
            %_start = OpLabel
            %_y = OpFunctionCall %void %bump
            OpReturn
            OpFunctionEnd
            %bump = OpFunction %void None %action
            %_first = OpLabel
            %old = OpLoad %uint %count
            %new = OpIAdd %uint %old %u1
            OpStore %count %new
            OpReturn
            OpFunctionEnd""",
    )
    program, edit = SpirvProgram(data), Edit(data)
    assert {name: launch.exact for name, launch in program.kernels.items()} == {
        "main": (1, 1, 1),
        "other": (8, 1, 1),
    }
    assert list(program.functions) == ["main", "other"]
    assert "OpIAdd %uint %uint_5 %uint_1" in edit.text()


FRAGMENT = """
    #extension GL_EXT_demote_to_helper_invocation : require
    #extension GL_EXT_nonuniform_qualifier : require
    layout(binding = 1) uniform texture2D textures[];
    layout(binding = 2) uniform sampler linear;
    layout(location = 0) in vec2 uv;
    layout(location = 1) flat in mediump int layer;
    layout(location = 0) out vec4 color;
    vec2 bent(vec2 at) { if (at.x > 1) return at.yx; return at * dFdx(at); }
    int stepped(int i) { if (uv.y < 0) discard; return i + 1; }
    void main() {
      color = vec4(0);
      mediump int seen = 0;
      for (int i = 0; i < layer; i = stepped(i)) {
        color += texture(nonuniformEXT(sampler2D(textures[i & 3], linear)), bent(uv));
        seen = (seen + i) & 3;
        if (color.a == 0) demote;
      }
      color.b = float(stepped(seen));
    }"""


@pytest.mark.parametrize("options", [(), ("-O",)])
def test_a_fragment_shader_stays_valid_and_decorated(options):
    data = glsl(FRAGMENT, *options, stage="frag", compiler="glslc")
    before, after = disassemble(data), disassemble(written := forced(data))
    validate(written, "vulkan1.1")
    for kept in "NonUniform", "RelaxedPrecision", "OpKill", "OpDemote", "OpDPdx":
        assert after.count(kept) >= before.count(kept) > 0
