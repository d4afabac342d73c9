import pytest

from regfuse.analysis.manager import Analyses
from regfuse.passes.arrays.to_bitfields import ArraysToBitfields
from regfuse.ssa.machine import MESA_AMD
from regfuse.ssa.opcodes import Opcode
from tests.formats.spirv.interpreter import outputs
from tests.formats.spirv.modules import Edit, example, forced, glsl, results, shader

COMPOSITES = """
    layout(local_size_x = 8) in;
    struct Inner { bool on; ivec2 at; };
    struct State { uint count; vec2 weight; Inner inner; uint marks[3]; };
    shared State published[8];
    void main() {
      uint t = gl_LocalInvocationID.x;
      State state = State(0, vec2(t, 2), Inner(false, ivec2(1, -1)), uint[](0, 1, 2));
      uvec3 v = uvec3(t, 1, 2);
      for (uint i = 0; i < (data[t] & 15); i++) {
        state.count = (state.count + data[i]) & 3;
        state.weight.y = float(data[i + t] & 255);
        state.inner = state.inner.on ? Inner(false, -state.inner.at.yx) : Inner(true, state.inner.at % 4);
        state.marks[2] = state.marks[1] ^ i;
        v = mix(v.zxy + uvec3(uvec2(i, 3), t), v >> 1, greaterThan(v, uvec3(9))) & 31;
        if (any(equal(v, uvec3(7)))) state.marks[1]++;
      }
      published[t] = state;
      State copy = published[t];
      data[512 + t] = copy.count + v.x + 32 * v.y + 1024 * v.z + 99 * copy.marks[2] + uint(copy.weight.y);
      data[600 + t] = 16 * copy.inner.at.x + state.inner.at.y + uint(copy.weight.x);
    }"""
RECORDS = """
    layout(local_size_x = 8) in;
    struct Slot { uint age; vec2 load; uvec2 at; };
    void main() {
      uint t = gl_LocalInvocationID.x, sum = 0;
      Slot slots[8];
      for (uint i = 0; i < 8; i++) slots[i] = Slot(i & 1, vec2(i, t), uvec2(i, 0));
      for (uint i = 0; i < 20; i++) {
        uint r = data[i + t];
        Slot old = slots[r & 7];
        slots[r >> 3 & 7].age = (old.age + 1) & 3;
        slots[r >> 6 & 7].at = old.at.yx;
        slots[r >> 9 & 7].load[r >> 12 & 1] = float(i);
        sum = 5 * sum + old.age + old.at.y + uint(old.load.y);
      }
      data[512 + t] = sum;
    }"""


def carried(function):
    phis = [phi for loop in Analyses(function).flow.loops for phi in loop.header.phis]
    return {function.name_of(phi): phi for phi in phis}


@pytest.mark.parametrize("options", [(), ("-O",), ("-g",)])
@pytest.mark.parametrize("source", [COMPOSITES, RECORDS], ids=["composites", "records"])
def test_splitting_computes_the_same(workers, source, options):
    data = glsl(source, *options, compiler="glslc")
    assert results(workers, forced(data)) == results(workers, data)


def test_members_become_named_integers_with_ranges():
    edit = Edit(glsl(COMPOSITES, compiler="glslc"))
    phis = carried(edit.function)
    assert not edit.having(Opcode.LOCAL)
    assert {"state.count", "state.inner.on", "state.inner.at.y", "state.marks[2]", "v.z"} <= phis.keys()
    assert Analyses(edit.function).ranges.of(phis["state.count"]).umax == 3


def test_an_array_of_structs_becomes_an_array_for_each_member():
    edit = Edit(glsl(RECORDS, compiler="glslc"))
    done = sorted(ArraysToBitfields().run(edit.function, MESA_AMD).done)
    assert [remark.split(":")[0] for remark in done] == [
        "array slots.age",
        "array slots.at.x",
        "array slots.at.y",
    ]
    assert "take 2 bits each" in done[0]


def test_the_phis_of_a_rust_range_are_integers():
    phis = Edit(example("table_walk_rust_for")).having(Opcode.PHI)
    assert phis and all(phi.type.is_integer for phi in phis)


def test_what_gains_nothing_stays_whole():
    source = """
        const uvec2 TABLE[3] = uvec2[](uvec2(1, 2), uvec2(3, 4), uvec2(5, 6));
        void main() {
          float cells[2] = float[](1, 2);
          cells[1] = uintBitsToFloat(data[1]);
          uvec4 nibbles = uvec4(data[0], data[1], data[2], data[3]) >> 4 & 15;
          data[0] = floatBitsToUint(length(vec4(nibbles)) + cells[1]) + TABLE[data[4]].y;
        }"""
    edit = Edit(glsl(source))
    assert sorted(local.detail for local in edit.having(Opcode.LOCAL)) == [8, 24]
    assert "OpBitwiseAnd %v4uint" in edit.text()


def test_undefined_null_and_constant_composites_and_copies():
    data = shader(
        """
        OpStore %first %nested
        OpCopyMemory %second %first
        %held = OpLoad %outer %second
        %less = OpULessThan %bool %a %b
        %partial = OpCompositeInsert %outer %a %nothing 1 0
        %chosen = OpSelect %outer %less %held %partial
        %x = OpCompositeExtract %uint %chosen 1 0
        out 2 %x
        %y = OpCompositeExtract %uint %held 0 1
        out 3 %y""",
        declarations="""
            %pair = OpTypeStruct %uint %uint
            %outer = OpTypeStruct %pair %pair
            %local_outer = OpTypePointer Function %outer
            %zeros = OpConstantNull %pair
            %some = OpConstantComposite %pair %u7 %u8
            %nested = OpConstantComposite %outer %zeros %some
            %nothing = OpUndef %outer""",
        variables="%first = OpVariable %local_outer Function\n%second = OpVariable %local_outer Function",
        version="1.4",
    )
    edit = Edit(data)
    assert "OpComposite" not in edit.text() and not edit.having(Opcode.LOCAL)
    assert [outputs(edit.write(), *inputs)[:2] for inputs in [(1, 2), (5, 2)]] == [[7, 0], [5, 0]]
