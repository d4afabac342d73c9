import pickle
import subprocess

import pytest

from regfuse.formats.spirv.program import SpirvProgram
from regfuse.formats.spirv.reflection.entry_points import DescriptorKind, entry_points
from regfuse.formats.spirv.tools.khronos import find_tool
from regfuse.support.errors import CannotRunError
from tests.formats.spirv.modules import glsl
from tests.targets.vulkan import shaders


def interface(source, specialization=None, **options):
    return entry_points(glsl(source, **options), specialization)["main"]


def test_a_compute_shader():
    entry = entry_points(shaders.compute(), {3: 96})["main"]
    assert (entry.stage, entry.workgroup_size, entry.workgroup_spec_ids) == (
        "GLCompute",
        (96, 1, 1),
        (3, None, None),
    )
    assert [(f.name, f.offset, str(f.scalar)) for f in entry.push_constants.fields] == [
        ("source", 0, "address"),
        ("bias", 8, "int64"),
    ]
    assert [(b.set, b.binding, b.names, str(b.blocks[0].element)) for b in entry.bindings] == [
        (0, 0, ("Data", "data"), "uint32"),
        (1, 4, ("Halves", "halves"), "float16"),
    ]
    assert {(c.id, str(c.scalar), c.default) for c in entry.spec_constants} == {
        (3, "uint32", 1),
        (7, "bool", 0),
    }
    assert "Float16" in entry.capabilities and "SPV_KHR_8bit_storage" in entry.extensions
    assert pickle.loads(pickle.dumps(entry)) == entry


def test_every_kind_of_descriptor():
    entry = interface("""
        layout(binding = 1) uniform Fixed { vec4 fixed_; };
        layout(binding = 2) readonly buffer Given { uint given[]; } givens[2][3];
        layout(binding = 3) uniform sampler2D both;
        layout(binding = 4) uniform texture2D picture;
        layout(binding = 5) uniform sampler how;
        layout(binding = 6, r32f) uniform image2D canvas;
        layout(binding = 7) uniform samplerBuffer texels;
        layout(binding = 8, r32f) uniform readonly imageBuffer stored;
        void reach() { data[0] = givens[1][2].given[0]; }
        void main() { reach(); }""")
    assert [(b.kind, b.count, b.readonly, b.used) for b in entry.bindings] == [
        (DescriptorKind.STORAGE_BUFFER, 1, False, True),
        (DescriptorKind.UNIFORM_BUFFER, 1, True, False),
        (DescriptorKind.STORAGE_BUFFER, 6, True, True),
        (DescriptorKind.COMBINED_IMAGE_SAMPLER, 1, True, False),
        (DescriptorKind.SAMPLED_IMAGE, 1, True, False),
        (DescriptorKind.SAMPLER, 1, True, False),
        (DescriptorKind.STORAGE_IMAGE, 1, False, False),
        (DescriptorKind.UNIFORM_TEXEL_BUFFER, 1, True, False),
        (DescriptorKind.STORAGE_TEXEL_BUFFER, 1, True, False),
    ]


def test_a_storage_buffer_of_spirv_1_0():
    code = glsl("void main() { data[0] = 1; }", "--target-env", "spirv1.0")
    assert entry_points(code)["main"].version == (1, 0)
    assert entry_points(code)["main"].bindings[0].kind == DescriptorKind.STORAGE_BUFFER


def test_the_layout_of_a_block():
    entry = interface("""
        struct Item { vec3 place; int weight; };
        layout(binding = 1) buffer Scene {
            float first; layout(row_major) mat2x3 turn; Item few[2]; Item rest[];
        };
        void main() { first = 1; }""")
    block = entry.bindings[1].blocks[0]
    assert {field.name: field.offsets for field in block.fields} == {
        "first": [0],
        "turn": [8, 16, 24, 12, 20, 28],
        "few.place": [32, 36, 40, 48, 52, 56],
        "few.weight": [44, 60],
    }
    assert (block.min_size, block.array.stride, block.element) == (64, 16, None)
    assert [(field.name, field.offset) for field in block.array.fields] == [("place", 0), ("weight", 12)]


def test_views_of_one_binding_are_merged():
    entry = interface("""layout(binding = 0) readonly buffer Wide { uvec4 head; vec4 wide[]; };
        void main() { data[0] = uint(wide[1].x); }""")
    (binding,) = entry.bindings
    assert (binding.readonly, binding.min_size) == (False, 16)
    assert sorted(block.array.stride for block in binding.blocks) == [4, 16]


def test_two_kinds_at_one_binding_are_refused():
    with pytest.raises(CannotRunError, match="binding 0 of set 0"):
        interface(
            "layout(binding = 0) uniform Other { uint other; }; void main() { data[0] = other; }"
        ).check_bindings()


@pytest.mark.parametrize(("chosen", "count"), [({}, 7), ({0: 10}, 16), ({0: 10, 1: 1}, 2)])
def test_sizes_follow_specialization(chosen, count):
    source = """layout(constant_id = 0) const int n = 4; layout(constant_id = 1) const bool few = false;
        layout(binding = 1) uniform sampler2D maps[few ? 2 : n * 3 / 2 + 1]; void main() {}"""
    assert interface(source, chosen).bindings[1].count == count


def test_inputs_and_outputs():
    entry = entry_points(shaders.vertex())["main"]
    assert entry.workgroup_size is None
    assert sorted((v.location, v.component, str(v.scalar), v.width) for v in entry.inputs) == [
        (0, 0, "float32", 3),
        *((location, 0, "float32", 4) for location in (1, 2, 3, 4)),
        (5, 0, "int32", 2),
        (5, 2, "int32", 1),
        (6, 0, "float64", 3),
    ]
    assert sorted(v.location for v in entry.outputs) == [*range(12), 15]


def test_each_entry_point_has_its_own_bindings(tmp_path):
    drawn = "layout(binding = 0) uniform sampler2D map; layout(location = 0) out vec4 c;"
    (tmp_path / "a.spv").write_bytes(glsl("layout(local_size_x = 8) in; void main() { data[0] = 1; }"))
    (tmp_path / "b.spv").write_bytes(glsl(drawn + "void main() { c = texture(map, vec2(0)); }", stage="frag"))
    subprocess.run([find_tool("spirv-link"), "a.spv", "b.spv", "-o", "both.spv"], cwd=tmp_path, check=True)
    code = (tmp_path / "both.spv").read_bytes()
    found = entry_points(code)
    assert found.keys() == SpirvProgram(code).functions.keys()
    assert [(e.symbol, e.stage, e.workgroup_size, e.bindings[0].kind) for e in found.values()] == [
        ("main", "GLCompute", (8, 1, 1), DescriptorKind.STORAGE_BUFFER),
        ("main", "Fragment", None, DescriptorKind.COMBINED_IMAGE_SAMPLER),
    ]


@pytest.mark.parametrize(
    ("layout", "likely"),
    [
        ("local_size_x = 1) in;", {}),
        ("local_size_x_id = 0, local_size_y_id = 1) in;", {0: 64}),
        ("local_size_x_id = 0, local_size_y_id = 0) in;", {0: 8}),
        ("local_size_x_id = 0, local_size_y = 16) in;", {}),
        ("local_size_x = 4, local_size_y_id = 1) in; layout(constant_id = 1) const uint ROWS = 2;", {1: 2}),
    ],
)
def test_a_likely_size_for_a_workgroup_that_is_left_open(layout, likely):
    data = glsl(f"layout({layout} void main() {{ data[0] = 1; }}")
    assert entry_points(data)["main"].likely_workgroup() == likely
