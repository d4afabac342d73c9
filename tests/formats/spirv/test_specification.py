"""Rules of SPIR-V and Vulkan that a rewrite could break without making the module invalid."""

import re

import pytest

from regfuse.analysis.manager import Analyses
from regfuse.analysis.poison import makes_no_poison
from regfuse.formats.spirv.program import SpirvProgram
from regfuse.formats.spirv.reflection.entry_points import entry_points
from regfuse.passes.arrays.to_selects import ArraysToSelects
from regfuse.passes.loops.policy import ApplyLoopPolicy
from regfuse.passes.pack.packing import Pack
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.machine import MESA_AMD
from regfuse.ssa.transforms.structured_folding import fold_structured
from tests.formats.spirv.modules import Edit, forced, glsl, results, run_tool, shader


def unrolled_twice(data):
    """What became of each loop, in the source's order."""
    function = Edit(data).function
    for loop in ControlFlow(function).loops:
        loop.header.set_policy(2)
    remarks = ApplyLoopPolicy().run(function).done
    return sorted(remarks, key=lambda remark: [int(number) for number in re.findall(r"%(\d+)", remark)])


def test_an_index_that_must_be_uniform_rules_out_a_remainder_loop():
    """Threads would enter it on different trips."""
    has_remainder = {
        "texelFetch(textures[k], ivec2(0), 0).x": False,
        "blocks[k].first": False,
        "buffers[k].first": False,
        "push.entries[k]": False,
        "blocks[1].entries[k]": True,
        "data[k]": True,
    }
    loops = "".join(f"for (uint k = 0; k < n; k++) sum = sum * 31 + {use};" for use in has_remainder)
    remarks = unrolled_twice(
        glsl(f"""layout(local_size_x = 8) in;
        layout(binding = 1) uniform usampler2D textures[8];
        layout(binding = 2) uniform Blocks {{ uint first, entries[8]; }} blocks[8];
        layout(binding = 3) buffer Buffers {{ uint first; }} buffers[8];
        layout(push_constant) uniform Push {{ uint entries[8]; }} push;
        void main() {{ uint n = data[gl_LocalInvocationIndex], sum = 0; {loops} data[0] = sum; }}""")
    )
    assert [remark.endswith("with a remainder loop") for remark in remarks] == list(has_remainder.values())


@pytest.mark.parametrize("decorations", ["", "OpDecorate %twice Uniform"])
def test_so_does_a_value_that_is_declared_uniform(decorations):
    body = """
        %n = OpLoad %uint %thread
        OpBranch %loop
        %loop = OpLabel
        %k = OpPhi %uint %u0 %entry %next %body
        %more = OpULessThan %bool %k %n
        OpLoopMerge %after %body None
        OpBranchConditional %more %body %after
        %body = OpLabel
        %twice = OpIAdd %uint %k %k
        out 2 %twice
        %next = OpIAdd %uint %k %u1
        OpBranch %loop
        %after = OpLabel"""
    data = shader(
        body,
        interface="%thread",
        decorations=f"OpDecorate %thread BuiltIn LocalInvocationIndex\n{decorations}",
        declarations="%input = OpTypePointer Input %uint\n%thread = OpVariable %input Input",
    )
    (remark,) = unrolled_twice(data)
    assert remark.endswith("each copy keeps its exit test" if decorations else "with a remainder loop")


@pytest.mark.parametrize(
    ("sizes", "exact", "launched"),
    [
        (["OpConstantComposite %triple %u2 %u1 %u1"] * 2, (2, 1, 1), (2, 1, 1)),
        ([f"OpConstantComposite %triple %u{x} %u1 %u1" for x in (2, 64)], None, (64, 1, 1)),
        (["OpConstantCompositeReplicateEXT %triple %u4"], (4, 4, 4), (4, 4, 4)),
    ],
)
def test_workgroup_sizes_that_linking_left_side_by_side_are_not_relied_on(sizes, exact, launched):
    data = shader(
        "",
        preamble='OpCapability ReplicatedCompositesEXT\nOpExtension "SPV_EXT_replicated_composites"',
        decorations="\n".join(f"OpDecorate %size{n} BuiltIn WorkgroupSize" for n in range(len(sizes))),
        declarations="\n".join(
            ["%triple = OpTypeVector %uint 3", *(f"%size{n} = {size} " for n, size in enumerate(sizes))]
        ),
    )
    assert SpirvProgram(data).kernels["main"].exact == exact
    assert entry_points(data)["main"].workgroup_size == launched


@pytest.mark.parametrize(("decoration", "loads"), [("Restrict", 1), ("Aliased", 2)])
def test_a_uniform_buffer_that_a_store_may_reach_is_read_each_time(decoration, loads):
    data = shader(
        """
        %place = OpAccessChain %fixed_word %view %u0
        %before = OpLoad %uint %place
        out 0 %b
        %again = OpLoad %uint %place
        out 2 %before
        out 3 %again""",
        decorations=f"""OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0
        OpDecorate %view DescriptorSet 0
        OpDecorate %view Binding 1
        OpDecorate %view {decoration}
        OpDecorate %data {decoration}""",
        declarations="""%block = OpTypeStruct %uint
        %fixed_block = OpTypePointer Uniform %block
        %fixed_word = OpTypePointer Uniform %uint
        %view = OpVariable %fixed_block Uniform""",
    )
    assert Edit(data).text().count("OpLoad %uint %place") == loads


def test_a_remainder_of_a_negative_number_is_not_trusted_to_stay_in_its_field():
    edit = Edit(
        shader("""
        %thread = OpBitCount %uint %a
        %small = OpBitwiseAnd %uint %thread %u7
        %lower = OpISub %uint %small %u3
        %sure = OpSRem %uint %small %u5
        %open = OpSRem %uint %lower %u5
        out 2 %sure
        out 3 %open""")
    )
    assert makes_no_poison(edit["sure"]) and not makes_no_poison(edit["open"])


def test_dead_code_still_asks_for_sample_shading():
    edit = Edit(
        glsl(
            """layout(location = 0) out vec2 colour;
            vec2 position() { return gl_SamplePosition; }
            void main() {
                bool never = false;
                colour = vec2(1);
                if (never) colour = position() + gl_SampleID;
            }""",
            stage="frag",
        )
    )
    assert edit.text().count("OpLoad") == 2
    fold_structured(edit.function)
    text = edit.text()
    assert "OpFAdd" not in text
    assert sorted(re.findall(r"OpLoad \S+ %(\w+)", text)) == ["gl_SampleID", "gl_SamplePosition"]


ROUNDINGS = {
    "a function that is a product": "for (uint k = 0; k < 4; k++) { x = radians(x); STEP }",
    "a function of the counter": "for (uint k = 0; k < 4; k++) { OUT(exp(float(k) * 0.37)); STEP }",
    "the counter as a factor": "for (uint k = 0; k < 4; k++) { OUT(x * float(k + 3) * 0.37); STEP }",
    "a constant that the counter picks": """
        for (uint k = 0; k < 4; k++) { float f = 1.7; if (k < 2) f = 0.3; OUT(x * f * 0.37); STEP }""",
    "a limit on the count": "for (int k = 0; k < min(int(n), 4); k++) { x *= 0.37; STEP }",
    "a count that an array suggests": """uint steps[4] = {1, 2, 3, c};
        for (uint k = 0; k <= (n & 3); k++) { OUT(exp(float(k) * 0.37)); c = c + steps[k] & 3; }""",
    "a count from an earlier loop": """uint count = 0; for (uint k = 0; k < 3; k++) count++;
        for (uint k = 0; k < count; k++) { x *= 0.37; STEP }""",
    "a specialization constant": """uint m = THREE; m &= 3;
        for (uint k = 0; k < n; k++) c = c + k + m & 3;
        x = x * float(m) * 0.37;""",
    "a constant that a specialization picks": """uint m = 3; if (THREE > 5) { m = 6; data[99] = 0; }
        for (uint k = 0; k < n; k++) c = c + k + m & 3;
        x = x * float(m) * 0.37;""",
    "a cell of an array": """uint cells[2] = {3, 4}; cells[1] = c;
        for (uint k = 0; k < n; k++) c = c + cells[k & 1] & 3;
        x = x * float(cells[0]) * 0.37;""",
}


def with_floats(code, functions=""):
    return glsl(f"""layout(local_size_x = 8) in;
        layout(constant_id = 1) const uint THREE = 3;
        shared uint few[4], many[512];
        #define STEP c = c + k & 3;
        #define OUT(value) data[64 + 8 * k + i] = floatBitsToUint(value)
        {functions}
        void main() {{
            uint i = gl_LocalInvocationIndex, c = data[8 + i] & 3, n = data[20] & 7 | 11;
            float x = uintBitsToFloat(data[i] & 0x7fffff | 0x3f800000);
            {code}
            data[i] = floatBitsToUint(x);
            data[8 + i] = c;
        }}""")


@pytest.mark.parametrize("name", ROUNDINGS)
def test_a_driver_folds_the_same_constants_into_floats(workers, name):
    data = with_floats(ROUNDINGS[name])
    assert results(workers, forced(data)) == results(workers, data)


@pytest.mark.parametrize(
    ("function", "code"),
    [
        (
            "void kept(uint k) { data[64 + k] = floatBitsToUint(exp(float(k) * 0.37)); }",
            "for (uint k = 0; k < 4; k++) { kept(k); STEP }",
        ),
        (
            """float kept(float x, uint n) {
                uint c = data[30] & 3;
                for (uint k = 0; k < (n & 7); k++) { x *= 0.37; STEP }
                data[31] = c;
                return x;
            }""",
            "x = kept(x, 4);",
        ),
    ],
    ids=["in the caller", "in the callee"],
)
def test_a_driver_inlines_the_calls_that_regfuse_leaves(workers, function, code):
    text = run_tool("spirv-dis", with_floats(code, function)).decode()
    text = re.sub(r"(%kept\S+ = OpFunction \S+) None", r"\1 DontInline", text)
    data = run_tool("spirv-as", text.encode(), "--target-env", "spv1.3")
    program = SpirvProgram(data)
    functions = {name: function.copy() for name, function in program.functions.items()}
    for each in functions.values():
        Pack(force=True).run(each, MESA_AMD)
    assert results(workers, program.write(functions)) == results(workers, data)


def test_selects_show_a_driver_no_new_constant_to_fold():
    edit = Edit(
        with_floats("""float shown[2] = {0.3, 0.7}, plain[2] = {0.3, 0.7};
        shown[c & 1] = plain[c & 1] = 0.9;
        data[99] = floatBitsToUint(plain[1]);
        x = exp(shown[1]);""")
    )
    outcome = ArraysToSelects().run(edit.function, MESA_AMD)
    (done,), (declined,) = outcome.done, outcome.declined
    assert done.endswith("plain") and "shown" in declined and "round otherwise" in declined


def test_which_loops_a_driver_could_fold_constants_in():
    is_sensitive = {
        "for (uint k = 0; k < n; k++) OUT(exp(float(k)));": False,
        "for (uint k = 0; k < 4; k++) OUT(exp(float(k + i)));": False,
        "for (uint k = 0; k < 4; k++) OUT(x * float(k * n));": True,
        "for (uint k = 0; k < 4; k++) { precise float f = 0.3 * float(k); OUT(f); }": False,
        "for (uint k = 0; k < 4; k++) { precise float f = sin(float(k)); OUT(f); }": True,
        "for (uint k = 0, d = 0; k < 4; k++, d += i) OUT(x * float(d));": True,
        "for (uint k = 0; k < n; k++) x += float(few[k]);": True,
        "for (uint k = 0; k < n; k++) x += float(many[k] + data[k]);": False,
        "for (uint k = 0; k < n && k < 4; k++) x += 0.1;": True,
    }
    analyses = Analyses(Edit(with_floats("".join(is_sensitive))).function)
    loops = sorted(analyses.flow.loops, key=lambda loop: int(loop.header.name))
    assert [loop in analyses.rounding_sensitive_loops for loop in loops] == list(is_sensitive.values())
