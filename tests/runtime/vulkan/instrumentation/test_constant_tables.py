import pytest

from regfuse.formats.spirv.tools.validator import validate
from regfuse.runtime.invocation import Buffer
from regfuse.runtime.vulkan.instrumentation.constant_tables import with_tables_in_buffer
from regfuse.runtime.vulkan.instrumentation.instrumenter import without_unroll_hints
from regfuse.runtime.vulkan.invocation import DescriptorSlot, ShaderInvocation
from regfuse.runtime.vulkan.runner import run_shader
from tests.formats.spirv.modules import disassemble, run_tool
from tests.runtime.vulkan.shaders import compute, read, words


def table(name, type, values):
    return f"const {type} {name}[{len(values)}] = {{{', '.join(f'{type}({value})' for value in values)}}};"


SQUARES = table("SQUARES", "uint", [n * n for n in range(64)])
CUBES = table("CUBES", "uint", [n**3 for n in range(64)])
TABLES = "\n".join(
    [
        "#extension GL_EXT_shader_explicit_arithmetic_types : require",
        table("PAIRS", "vec2", [f"{n}, {3 * n}" for n in range(32)]),
        table("SMALL", "int8_t", range(-32, 32)),
        SQUARES,
    ]
)


@pytest.mark.parametrize("optimized", [False, True])
def test_a_moved_table_gives_the_same_values(workers, optimized):
    body = "uint n = data[i]; vec2 p = PAIRS[n]; data[i] = uint(p.x + p.y) + SQUARES[n] + int(SMALL[n]);"
    module = compute(body, TABLES, threads=3)
    module = run_tool("spirv-opt", module, "-O") if optimized else module
    moved, tables = with_tables_in_buffer(module, "main", 5)
    validate(moved, "vulkan1.1")
    assert len(tables.data) == 3 * 64 * 4
    invocation = ShaderInvocation(
        bound={DescriptorSlot(0, 0): words(6, 10, 31), DescriptorSlot(0, 5): Buffer(tables.data)}
    )
    (outcome,) = run_shader(workers, moved, [invocation])
    assert read(outcome, 0) == [4 * n + n * n + n - 32 for n in (6, 10, 31)]


@pytest.mark.parametrize(
    "body",
    [
        "uint own[64] = SQUARES; own[data[0]] = 1; data[i] = own[i];",
        "uint own[64] = SQUARES; spoil(own); data[i] = own[i];",
        "uint own[64] = SQUARES; if (i > 2) own = CUBES; data[i] = own[i];",
    ],
)
def test_a_table_that_may_have_changed_stays(body):
    module = compute(body, SQUARES + CUBES + "void spoil(inout uint cells[64]) { cells[3] = 0; }")
    assert with_tables_in_buffer(module, "main", 5) == (module, None)


def test_a_change_to_a_table_shows(verify):
    old, new = (compute("data[i] = SQUARES[i];", each) for each in (SQUARES, SQUARES.replace("(25)", "(26)")))
    assert "element 5 (u32): 25 became 26" in verify(old, new).reason


def test_only_the_hint_to_unroll_is_dropped():
    loops = "[[unroll]] for (int n = 0; n < 9; n++) [[dont_unroll]] for (int m = 0; m < 9; m++) data[m] += n;"
    module = compute(loops, "#extension GL_EXT_control_flow_attributes : require\n")
    assert " Unroll" in disassemble(module)
    assert disassemble(without_unroll_hints(module)) == disassemble(module).replace(" Unroll", " None")
