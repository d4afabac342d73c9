import re
import struct

import pytest

from regfuse.runtime.vulkan.builds import ShaderBuild, ShaderBuilds
from regfuse.runtime.vulkan.invocation import DescriptorSlot
from regfuse.runtime.vulkan.launch.file import ShaderLaunchFile
from regfuse.support.errors import InputError
from tests.runtime.vulkan.shaders import compute

DECLARATIONS = """
    struct Light { vec2 place; };
    layout(set = 1, binding = 0) uniform Settings { int level; Light light; } settings;
    layout(binding = 1, rg8) uniform image2D picture;
    layout(push_constant) uniform Pushed { uint count; float scale; };
    layout(constant_id = 2) const float GAIN = 1;
    layout(constant_id = 3) const bool ON = false;"""
BODY = "data[i] = count + settings.level; if (ON) imageStore(picture, ivec2(i), vec4(GAIN * scale));"
FILE = """grid = [4, 2]
push_constants = { count = 6, scale = 0.5 }
specialization = { 2 = 2, ON = true }
bindings = [
  { binding = 0, buffer = "u32", count = 3, fill = 7, elements = { 1 = 9 } },
  { name = "settings", members = { level = -1, light.place = [1, 2] } },
  { name = "picture", image = "rg8", size = [2, 1], values = [1, 2, 3, 4] },
]
"""


@pytest.fixture
def launch(launch_file):
    builds = ShaderBuilds(ShaderBuild(compute(BODY, DECLARATIONS), "main"))
    return lambda text: ShaderLaunchFile(launch_file(text)).launch(builds)


def test_each_value_takes_its_declared_type_and_place(launch):
    invocation = launch(FILE).invocation()
    assert (invocation.grid, invocation.specialization) == ((4, 2, 1), {2: 0x40000000, 3: 1})
    assert invocation.push_constants == struct.pack("<If", 6, 0.5)
    assert {port: buffer.data for port, buffer in invocation.bound.items()} == {
        DescriptorSlot(0, 0): struct.pack("<3I", 7, 9, 7),
        DescriptorSlot(1, 0): struct.pack("<i12x2f8x", -1, 1, 2),
        DescriptorSlot(0, 1): bytes([1, 2, 3, 4]),
    }


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("{ count = 6, scale = 0.5 }", "[6, 0.5]"),
        ("{ count = 6, scale = 0.5 }", '"06000000 0000003f"'),
        ('name = "settings"', "set = 1, binding = 0"),
        ('name = "settings"', 'name = "Settings"'),
        ("{ binding = 0,", '{ name = "data",'),
    ],
)
def test_other_spellings_give_the_same_launch(launch, was, now):
    assert was in FILE
    assert launch(FILE.replace(was, now)) == launch(FILE)


@pytest.mark.parametrize(
    ("was", "now", "line", "message"),
    [
        ("grid", "version = 2\ngrid", 1, "version 2 launch file"),
        ("grid = [4, 2]", "block = 64", 1, "unknown key 'block'"),
        ("count = 6, ", "", 2, "no value is given for count (uint32)"),
        ("count = 6", "cont = 6", 2, "Did you mean 'count'?"),
        ("count = 6", "count = -6", 2, "member count: -6 doesn't fit in u32"),
        ("count = 6", "count = []", 2, "takes 1 number, not 0"),
        ("{ count = 6, scale = 0.5 }", "[6]", 2, "gives 1 member, and the block has 2"),
        ("{ count = 6, scale = 0.5 }", '"06"', 2, "have 1 bytes, and the shader takes 8"),
        ("{ count = 6, scale = 0.5 }", "6", 2, "neither a table"),
        ("ON = true", "9 = true", 3, "unknown specialization constant '9'"),
        ("ON = true", "ON = 2", 3, "true or false"),
        ("ON = true", "GAIN = 3", 3, "constant 2 is given two values"),
        ("{ binding = 0,", "{ binding = 8,", 5, "there is no binding 8. The shader has: binding 0 Data/data"),
        ("{ binding = 0,", "{", 5, "either a name, or a binding"),
        ("{ binding = 0,", "{ binding = 0, index = 1,", 5, "index must be a whole number from 0 to 0"),
        ("{ 1 = 9 }", "{ 3 = 9 }", 5, "an index must be a whole number from 0 to 2"),
        ("{ 1 = 9 }", "[9]", 5, "a table of values by index"),
        ('name = "settings", members', 'name = "data", buffer = "u8", count = 4 }, #', 6, "given twice"),
        ("members = {", 'buffer = "u8", count = 4, members = {', 6, "block takes 24"),
        ("[1, 2] }", "[1] }", 6, "light.place takes 2 numbers, not 1"),
        ('  { name = "picture"', "#", 4, "uses binding 1 (picture), and the file gives it nothing"),
        ('image = "rg8"', 'image = "r32f"', 7, "can't take the format 'r32f'. Use rg8."),
        ('image = "rg8"', 'buffer = "u8"', 7, "takes an image"),
        ("size = [2, 1]", "size = 2", 7, "this 2D image takes 2"),
        ("[1, 2, 3, 4]", "[1, 2]", 7, "the contents have 2 elements"),
    ],
)
def test_a_mistake_is_reported_with_its_line(launch, was, now, line, message):
    assert was in FILE
    with pytest.raises(InputError, match=re.escape(message)) as error:
        launch(FILE.replace(was, now))
    assert error.value.line == line
