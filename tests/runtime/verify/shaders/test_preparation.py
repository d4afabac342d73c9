import pytest

from regfuse.formats.spirv.tools.validator import validate
from regfuse.formats.spirv.transforms.specialization import fix_constants
from regfuse.runtime.verify.coverage import search
from regfuse.runtime.verify.verifier import verify_modules
from regfuse.runtime.vulkan.instrumentation.checks import with_checks
from regfuse.support.errors import InputError
from tests.formats.spirv.modules import example, shader
from tests.runtime.vulkan.shaders import compute

LOOP = "uint r = i; for (uint n = 0; n < {}; n++) r = r * 3 + n; data[i + 1] = r;"
COUNTED = compute(LOOP.format("data[0]"))


def trips(count):
    return (
        f'grid = 1\nbindings = [{{ binding = 0, buffer = "u32", count = 16, elements = {{ 0 = {count} }} }}]'
    )


def test_a_shader_equals_its_optimized_build_on_derived_launches(verify):
    result = verify(example("table_walk"), example("table_walk", optimized=True))
    assert (result.verdict, result.derived, result.launches, result.notes) == ("equal", True, 5, ())


def test_the_first_difference_is_placed(verify, device):
    wrong = compute(LOOP.format("data[0] + uint(i == 4)"))
    result = verify(COUNTED, wrong, trips(2), device)
    assert (result.verdict, result.device) == ("different", device)
    assert "variable Data (binding 0), element 5 (u32): 37 became 113" in result.reason


def test_derived_launches_make_trips_whose_count_is_in_a_buffer(verify):
    result = verify(COUNTED, compute(LOOP.format("min(data[0], 3)")))
    assert result.verdict == "different"
    assert "was derived: grid 2" in result.notes[0]


def test_derived_launches_draw_each_field_of_a_record_as_its_type(verify):
    records = "struct R { float weight; uint count; }; layout(binding = 1) buffer Records { R records[]; };"
    body = "float sum = 0; for (uint n = 0; n < records[i].count; n++) sum += {}; data[i] = uint(sum * 99);"
    old, new = (compute(body.format(term), records) for term in ("abs(records[n].weight)", "0"))
    assert verify(old, new).verdict == "different"


def test_derived_launches_try_both_values_of_a_switch_and_every_axis(verify):
    switch = "layout(constant_id = 3) const bool ON = false;"
    old, new = (compute(f"data[i] = ON ? gl_WorkGroupID.z * {n} : 0;", switch) for n in (2, 3))
    result = verify(old, new)
    assert result.verdict == "different"
    assert "grid [3, 1, 2]" in result.notes[0] and "constant 3 = 1" in result.notes[0]


@pytest.mark.parametrize("launch", [None, trips(1)])
def test_a_shader_that_writes_nothing_is_never_equal(verify, launch):
    idle = compute("if (data[0] * data[0] == 2) data[1] = 0;")
    result = verify(idle, idle, launch)
    assert result.verdict == "could_not_run"
    assert "output to compare" in result.reason


@pytest.mark.parametrize(
    ("new", "count", "verdict", "said"),
    [
        ("data[0]", 60_000, "equal", ""),
        ("data[0] + 1", 70_000, "could_not_run", "OLD faults: a thread's loops ran into lavapipe's limit"),
        ("data[0] * 40000", 2, "could_not_run", "in NEW alone"),
    ],
)
def test_loops_that_lavapipe_cuts_short_are_never_compared(verify, new, count, verdict, said):
    result = verify(COUNTED, compute(LOOP.format(new)), trips(count))
    assert result.verdict == verdict
    assert said in (result.reason or "")


def test_old_runs_with_the_constants_that_new_has_fixed(verify):
    old = compute(
        "data[i] = ON ? N : 1;",
        "layout(constant_id = 4) const uint N = 2; layout(constant_id = 5) const bool ON = false;",
    )
    new = fix_constants(old, {4: 9, 5: True})
    result = verify(old, new)
    assert result.verdict == "equal"
    assert "NEW has constant 4 fixed at 9, so OLD ran with that" in result.notes
    with pytest.raises(InputError, match=r"launch.toml:1: constant N is 3, and NEW was built for another"):
        verify(old, new, "specialization = { N = 3 }\n" + trips(0))


def tagged(type, version="1.3"):
    conversion = {"%uint": "OpCopyObject", "%int": "OpBitcast"}.get(type, "OpUConvert")
    return shader(
        f"%_value = {conversion} {type} %a\n%_tag = OpCopyObject {type} %_value\nout 1 %u7",
        preamble="OpCapability Int16\nOpCapability Int64",
        modes="OpExecutionMode %main LocalSize 1 1 1",
        strings='OpName %_tag "regfuse.check 2 levels"',
        declarations="%short = OpTypeInt 16 0\n%long = OpTypeInt 64 0",
        version=version,
    )


def test_a_loop_that_the_driver_knows_to_be_endless_is_noticed_too(verify):
    stores = "data[1] = 1; data[2] = 2;"
    result = verify(compute(stores), compute(f"{stores} while (data[1] == 1) data[2] = 2;"), trips(0))
    assert (result.verdict, "in NEW alone" in (result.reason or "")) == ("could_not_run", True)


@pytest.mark.parametrize("type", ["%uint", "%int", "%short", "%long"])
def test_a_tag_that_was_taken_on_trust_is_checked(verify, device, type):
    module = tagged(type)
    assert verify(module, module, trips(3), device).verdict == "equal"
    result = verify(module, module, trips(4), device)
    assert result.verdict == "different"
    assert "group 'levels' is tagged as 2 bits wide, and reached 4" in result.reason


@pytest.mark.parametrize("module", [lambda: tagged("%long", "1.5"), lambda: example("table_walk_rust_for")])
def test_the_build_with_checks_is_valid(module):
    checked = with_checks(module(), "main", promises=True, loops=True)
    assert checked.binary != module()
    validate(checked.binary, "vulkan1.2")


@pytest.mark.parametrize(
    ("declarations", "body", "reason"),
    [
        (
            """#extension GL_EXT_buffer_reference : require
            layout(buffer_reference) buffer Far { uint x; }; layout(push_constant) uniform P { Far far; };""",
            "far.x = 1;",
            "by their addresses",
        ),
        (
            "layout(binding = 1) uniform usampler2DMS s;",
            "data[i] = texelFetch(s, ivec2(0), 1).x;",
            "multisampled",
        ),
    ],
)
def test_what_a_launch_cannot_give_is_reported(verify, declarations, body, reason):
    module = compute(body, declarations)
    result = verify(module, module)
    assert result.verdict == "could_not_run"
    assert reason in result.reason


def test_modules_that_are_not_builds_of_one_shader_are_refused(workers):
    uniform, storage = (
        compute("data[i] = x;", f"layout(binding = 1) {kind} B {{ uint x; }};")
        for kind in ("uniform", "buffer")
    )
    with pytest.raises(InputError, match="binding 1 of set 0 differs"):
        verify_modules(workers, uniform, storage)
    with pytest.raises(InputError, match="no entry point 'absent'"):
        verify_modules(workers, uniform, uniform, kernel="absent")


def test_a_launch_is_derived_from_a_condition_and_can_be_saved(workers, tmp_path):
    pushed = "layout(push_constant) uniform P { float scale; uint k; } p;"
    old, new = (compute(f"data[i] = p.k / 64 == 999 ? data[i] * {n} : 7;", pushed) for n in (2, 3))
    saved = tmp_path / "main.toml"
    (found,) = verify_modules(workers, old, new, write_launch=saved).kernels
    (again,) = verify_modules(workers, old, new, launch=saved, device="cpu").kernels
    assert (found.verdict, found.difference.new) == ("different", again.difference.new)


def test_code_that_differs_and_never_ran_is_no_pass(verify, monkeypatch):
    monkeypatch.setattr(search, "_FRUITLESS_TRIES", 3)
    old, new = (compute(f"uint x = data[i]++; if (x * x == 2) data[i] = x * {n};") for n in (20, 30))
    result = verify(old, new)
    assert result.verdict == "incomplete"
    assert "of NEW's disassembly never ran (`%" in result.reason


@pytest.mark.parametrize("stray", [0, 1])
def test_a_write_past_the_end_of_a_buffer_is_a_difference(verify, stray):
    result = verify(compute("data[i] = 5;"), compute(f"data[i] = 5; data[i + 16] = {stray};"), trips(1))
    assert "past the end of binding 0" in result.reason
