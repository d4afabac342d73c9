"""Images, and the stages that draw: in each, a small change must show, and no change must not."""

import pytest

from regfuse.formats.spirv.tools.validator import validate
from regfuse.runtime.vulkan.builds import ShaderBuild, ShaderBuilds
from tests.runtime.vulkan.shaders import compute, stage

pytestmark = pytest.mark.draws

IMAGES = """
    layout(binding = 1) uniform samplerCube sky;
    layout(binding = 2) uniform texture3D fog;
    layout(binding = 3) uniform sampler plain;
    layout(binding = 4) uniform sampler2DShadow shadow;
    layout(binding = 5) uniform sampler1DArray ramps;
    layout(binding = 6, rgba8) uniform image2D picture;
    layout(binding = 7, r32f) uniform imageBuffer row;"""
SAMPLING = """vec3 at = vec3(i) / 17;
    vec4 sum = texture(sky, at - 0.3) + texture(sampler3D(fog, plain), at) + texture(ramps, at.xy);
    imageStore(picture, ivec2(i, 1), sum / 3);
    imageStore(row, int(i), vec4(texture(shadow, at * {})));"""
VERTEX = """
    layout(location = 0) in vec3 position;
    layout(location = 2) in uint joint;
    layout(location = 0) out Shared {{ mat2 turn; flat int kind; }} made;
    layout(location = 4) out double precise_part;
    void main() {{
        gl_Position = vec4(position * 1000, {});
        for (uint n = 0; n < joint; n++) gl_Position.x += data[n] & 1;
        made.turn = mat2(position.x, 0, 1, {});
        made.kind = int(joint);
        precise_part = position.z;
    }}"""
FRAGMENT = """
    layout(location = 1) in vec2 place;
    layout(binding = 1) uniform sampler2D picture;
    layout(location = 0) out vec3 colour;
    layout(location = 2) out uint kind;
    void main() {{
        if (gl_FragCoord.x > {}) discard;
        colour = texture(picture, place).rgb;
        for (kind = 0; kind < place.y * 9; kind += {}) colour.g *= place.x;
        gl_FragDepth = place.x * {};
    }}"""
DRAWN = {
    "vert": (
        VERTEX,
        ("1", "2"),
        'grid = 6\nbindings = [{ binding = 0, buffer = "u32", count = 16, fill = 1 }]',
    ),
    "frag": (
        FRAGMENT,
        ("20", "1", "0.5"),
        'grid = [24, 4]\nbindings = [{ name = "picture", image = "rgba8", size = [4, 4], random = true }]',
    ),
}


def test_derived_launches_give_every_kind_of_image(verify):
    old, new = (compute(SAMPLING.format(scale), IMAGES) for scale in (1, 0.5))
    assert verify(old, old).verdict == "equal"
    assert "variable row (binding 7)" in verify(old, new).reason


@pytest.mark.parametrize("kind", DRAWN)
def test_a_stage_equals_itself(verify, device, kind):
    source, values, _ = DRAWN[kind]
    module = stage(kind, source.format(*values))
    result = verify(module, module, device=device)
    assert (result.verdict, result.launches) == ("equal", 5)


@pytest.mark.parametrize(
    ("kind", "values", "said"),
    [
        ("vert", ("1.0000001", "2"), "outputs (12 words a vertex), element 11 "),
        ("vert", ("1", "3"), "outputs (12 words a vertex), element 3 "),
        ("frag", ("21", "1", "0.5"), "colour (output 0), element 80 "),
        ("frag", ("20", "2", "0.5"), "colour (output 0)"),
        ("frag", ("20", "1", "0.25"), "at depth, element 0 "),
    ],
)
def test_a_change_to_any_output_shows(verify, device, kind, values, said):
    source, usual, launch = DRAWN[kind]
    result = verify(stage(kind, source.format(*usual)), stage(kind, source.format(*values)), launch, device)
    assert result.verdict == "different"
    assert said in result.reason


def test_the_build_that_captures_outputs_is_valid():
    build = ShaderBuild(stage("vert", VERTEX.format(1, 2)), "main")
    captured = ShaderBuilds(build).runnable(build)
    assert captured != build.binary
    validate(captured, "vulkan1.1")


@pytest.mark.parametrize(
    ("kind", "source", "reason"),
    [
        (
            "geom",
            "layout(points) in; layout(points, max_vertices = 1) out; void main() {}",
            "this is Geometry",
        ),
        (
            "frag",
            """layout(input_attachment_index = 0, binding = 1) uniform subpassInput before;
            layout(location = 0) out vec4 colour; void main() { colour = subpassLoad(before); }""",
            "input attachment",
        ),
        ("frag", "layout(location = 0) out vec4 colour; void main() { discard; }", "output to compare"),
    ],
)
def test_what_cannot_be_drawn_is_reported(verify, kind, source, reason):
    result = verify(stage(kind, source), stage(kind, source))
    assert result.verdict == "could_not_run"
    assert reason in result.reason
