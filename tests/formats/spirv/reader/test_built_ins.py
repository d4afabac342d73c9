"""What the analyses learn from built-ins, constants and subgroup operations, and the passes that use it."""

import pytest

from regfuse.analysis.manager import Analyses
from regfuse.passes.narrowing import Narrow
from regfuse.passes.rematerialization import Rematerialize
from regfuse.ssa.machine import MESA_AMD
from regfuse.ssa.opcodes import Opcode, Trait
from tests.formats.spirv.modules import Edit, forced, glsl, results

PRELUDE = """
    #extension GL_KHR_shader_subgroup_arithmetic : require
    #extension GL_KHR_shader_subgroup_ballot : require
    #extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
    #extension GL_EXT_control_flow_attributes : require
    """
INPUTS = """
    layout(push_constant) uniform Push { uint n; uvec2 size; } push;
    layout(binding = 1) uniform Settings { uint n; } settings;
    layout(constant_id = 1) const uint STRIDE = 3;
    """


def compiled(body, size="local_size_x = 8, local_size_y = 4", inputs=INPUTS):
    start = "uint t = gl_LocalInvocationID.x; int x = int(data[t]);"
    return glsl(f"{PRELUDE} layout({size}) in; {inputs} void main() {{ {start} {body} }}")


def stored(expressions, before="", **options):
    """The analyses, and the store of each expression."""
    edit = Edit(compiled(before + "".join(f"data[0] = uint({each});" for each in expressions), **options))
    return Analyses(edit.function), dict(zip(expressions, edit.having(Opcode.STORE), strict=True))


INTEGERS = {
    "x % 8": (0, 7),
    "x % 6": (-5, 5),
    "int(t) % 6": (0, 5),
    "abs(x >> 28)": (0, 8),
    "sign(x)": (-1, 1),
    "bitCount(x)": (0, 32),
    "findMSB(x)": (-1, 31),
    "findLSB(x)": (-1, 31),
    "bitfieldExtract(uint(x), int(t), 3)": (0, 7),
    "bitfieldExtract(x, int(t), 3)": (-4, 3),
    "bitfieldInsert(t, uint(x), 4, 2)": (0, 55),
    "t << (t >> 1)": (0, 56),
}


def test_ranges():
    expected = INTEGERS | {
        "id.y": (0, 3),
        "gl_LocalInvocationIndex": (0, 31),
        "gl_NumSubgroups": (1, 32),
        "subgroupBallotBitCount(subgroupBallot(x > 0))": (0, 128),
        "push.size.y": (0, 9),
        "settings.n": (0, 4),
    }
    guards = "uvec3 id = gl_LocalInvocationID; if (push.size.y > 9) return; if (settings.n > 4) return;"
    analyses, stores = stored(expected, guards)
    ranges = {text: analyses.ranges.at(store, 1) for text, store in stores.items()}
    assert {text: (each.smin, each.smax) for text, each in ranges.items()} == expected


def test_integer_instructions_compute_the_same(workers):
    body = "".join(f"data[{512 + 8 * at} + t] = uint({each});" for at, each in enumerate(INTEGERS))
    data = compiled(body, size="local_size_x = 8", inputs="")
    assert results(workers, forced(data)) == results(workers, data)


def test_a_remainder_is_not_negative_if_only_its_own_values_could_make_it_so():
    loop = "int a = 0, b = 0; while (x-- > 0) { a = (a + 1) % 3; b = (b + a - 1) % 3; }"
    analyses, stores = stored("ab", loop)
    assert [analyses.ranges.at(store, 1).signed for store in stores.values()] == [(0, 2), (-2, 2)]


MISJUDGED = {
    "a negative remainder that is corrected by hand": """
        int64_t w = 0; uint h = 0;
        for (uint i = 0; i < (x & 7) + 2; i++) {
          h = 9 * h + uint(w < 0 ? w + 5 : w);
          w = (w - int64_t(data[t + i] & 7)) % 5;
        }
        data[512 + t] = h;""",
    "a quotient by zero that is ignored": """
        uint n = t & 1, s = 0, p = t & 7, h = 0, i = 0;
        for (; i < (t & 1) + 3; i++) {
          s += (t >> 2 & 1) / n;
          if (i == 2) break;
          p = (p * 3 + 1) & 7;
          h = h * 7 + p + i;
        }
        data[512 + t] = h + p + i * 64 + (n != 0 ? s : 0);""",
    "a narrowed value that is compared with a wide constant": """
        int64_t v = -2; uint r = 0;
        for (uint i = 0; i < uint(x) % 9 + 3; i++) {
          r = r * 3 + (v > LIMIT ? 1 : 0);
          v = int64_t(uint(x) >> i & 7) - 4;
        }
        data[512 + t] = r;""",
}


@pytest.mark.parametrize("case", MISJUDGED)
def test_what_drivers_compute_in_their_own_way_is_kept(workers, case):
    limit = "layout(constant_id = 0) const int64_t LIMIT = 1;"
    data = compiled(MISJUDGED[case], size="local_size_x = 8", inputs=limit)
    assert results(workers, forced(data)) == results(workers, data)


def test_only_a_fixed_axis_is_bounded():
    analyses, stores = stored(["t", "gl_LocalInvocationID.y"], size="local_size_x_id = 0, local_size_y = 2")
    assert [analyses.ranges.at(store, 1).umax for store in stores.values()] == [2**32 - 1, 1]


def test_uniformity():
    expected = {
        "push.n + settings.n + STRIDE + gl_WorkGroupID.x + data.length()": True,
        "gl_GlobalInvocationID.z": True,
        "gl_GlobalInvocationID.y": False,
        "subgroupAdd(x) + subgroupBroadcastFirst(x) + subgroupBallot(x > 0).x": True,
        "subgroupInclusiveAdd(1)": False,
        "subgroupBallotBitCount(subgroupBallot(true) & gl_SubgroupLtMask)": False,
        "subgroupBallotBitCount(uvec4(t))": False,
    }
    analyses, stores = stored(expected)
    assert {
        text: analyses.uniformity.is_uniform(store.operands[1]) for text, store in stores.items()
    } == expected
    analyses, stores = stored(["subgroupAdd(x)"], "barrier();")
    assert not analyses.uniformity.is_uniform(stores["subgroupAdd(x)"].operands[1])


def test_a_bound_that_is_loaded_on_every_trip_is_invariant():
    edit = Edit(compiled("for (uint i = 0; i < push.n / 2; i++) data[i] = push.n;"))
    (loop,) = Analyses(edit.function).flow.loops
    assert [op.opcode for block in loop.blocks for op in block.operations if op.type.is_integer] == [
        Opcode.PHI,
        Opcode.COMPARE,
        Opcode.ADD,
    ]
    edit.write()


def test_values_are_recomputed_from_built_ins_and_constants():
    held = "uint a = t * STRIDE + 1, b = t + push.n, c = gl_LocalInvocationID.y << (t & 3);"
    edit = Edit(compiled(held + "for (int i = 0; i < x; i++) data[a + i] = data[b + i] + c;"))
    assert Rematerialize().run(edit.function, MESA_AMD).done[0].startswith("recomputed 3 values")
    edit.write()


def test_a_long_counter_is_narrowed():
    edit = Edit(compiled("for (uint64_t i = t; i < uint64_t(push.n >> 1); i++) data[uint(i)] = t;"))
    assert Narrow().run(edit.function, MESA_AMD).changed
    assert "OpPhi %ulong" not in edit.text()


@pytest.mark.parametrize(
    ("loop", "is_sensitive"),
    [
        ("float f = x; for (uint i = 0; i < 9; i++) f += 0.1;", True),
        ("float f = x; for (uint i = 0; i < STRIDE; i++) f *= 0.1;", True),
        ("float f = x; for (uint i = 0; i < push.n; i++) f += 0.1;", False),
        ("float f = x; [[dont_unroll]] for (uint i = 0; i < 9; i++) f += 0.1;", False),
        ("precise float f = x; for (uint i = 0; i < 9; i++) f += 0.1;", False),
        ("float f; vec2 p = vec2(x); for (uint i = 0; i < push.n; i++) { f = t - p.y; p = -(p * x); }", True),
    ],
)
def test_loops_whose_unrolling_could_change_a_rounding(loop, is_sensitive):
    function = Edit(compiled(loop + "data[0] = floatBitsToUint(f);")).function
    assert bool(Analyses(function).rounding_sensitive_loops) == is_sensitive


def test_only_samples_that_take_derivatives_are_convergent():
    source = """
        layout(binding = 1) uniform sampler2D image;
        layout(location = 0) out vec4 color;
        void main() { color = texture(image, gl_FragCoord.xy) + textureLod(image, gl_FragCoord.xy, 0); }"""
    opaque = Edit(glsl(source, stage="frag")).having(Opcode.OPAQUE)
    assert [op.payload.name for op in opaque if Trait.CONVERGENT in op.traits] == ["OpImageSampleImplicitLod"]
