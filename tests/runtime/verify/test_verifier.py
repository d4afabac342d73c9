"""`verify` from end to end. What holds on the CPU must hold on a GPU too."""

import json

import pytest

from regfuse.runtime.verify.kernels import derived_launches, preparation
from regfuse.support.errors import CannotRunError, InputError
from tests.runtime.kernels import COPY, WRAPPING_COUNTER, kernel, mapping, tag, verify_ir

ADD = mapping("add i32 %x, %n")
LAUNCH = """
grid = 2
block = 64
arguments = [{ buffer = "u32", count = 128, random = [0, 9] }, { buffer = "i32", count = 128 }, 5]
"""


@pytest.fixture
def launch_file(tmp_path):
    def launch_file(text):
        (tmp_path / "k.toml").write_text(text)
        return tmp_path / "k.toml"

    return launch_file


@pytest.fixture
def verify(workers, device, launch_file):
    def verify(old, new, launch=None):
        (result,) = verify_ir(workers, old, new, launch=launch and launch_file(launch), device=device).kernels
        assert result.device == device
        return result

    return verify


def test_equal_on_derived_launches(verify):
    result = verify(ADD, mapping("add i32 %n, %x"))
    assert (result.verdict, result.derived, result.launches, result.notes) == ("equal", True, 5, ())
    assert result.bytes_compared == 5 * 2 * 2**20


def test_one_wrong_element_is_found(verify):
    right = mapping("add i32 %n, 0")
    wrong = kernel("%odd = icmp eq i32 %id, 77\n" + COPY.format("select i1 %odd, i32 -2, i32 %n"))
    result = verify(right, wrong, LAUNCH)
    assert (result.verdict, result.derived, result.bytes_compared) == ("different", False, 1024)
    assert result.reason == "launch 0, argument 1, element 77 (i32): 5 became -2; 4 bytes differ"


def test_derived_launches_catch_a_thread_number_cut_short(verify):
    result = verify(mapping("add i32 %tid, 0"), mapping("and i32 %tid, 255"))
    assert (result.verdict, result.difference.element) == ("different", 256)
    assert "block 1024" in result.notes[0]


def test_a_write_out_of_bounds_is_a_difference_in_new_and_no_verdict_in_old(verify):
    stray = kernel(
        COPY.format("add i32 %x, %n") + "%next = getelementptr i32, ptr %to, i32 128\nstore i32 0, ptr %next"
    )
    assert "NEW faults" in verify(ADD, stray, LAUNCH).reason
    assert verify(stray, stray, LAUNCH).verdict == "could_not_run"


def test_promises_are_checked_in_new_alone(verify):
    kept, broken = (kernel(COPY.format("add i32 %x, %n") + tag("i32 %x", bits)) for bits in (4, 3))
    assert verify(broken, kept, LAUNCH).verdict == "equal"
    result = verify(kept, broken, LAUNCH)
    assert result.verdict == "different"
    assert "group 'state' is tagged as 3 bits wide" in result.reason


def test_a_broken_promise_is_reported_ahead_of_the_hang_that_it_causes(verify):
    result = verify(ADD, kernel(WRAPPING_COUNTER + COPY.format("add i32 %x, %n")), LAUNCH)
    assert result.verdict == "different"
    assert result.reason.endswith("group 'state' is tagged as 2 bits wide, and reached 4")


def test_a_kernel_is_found_by_its_source_name(workers):
    ir = mapping("add i32 %x, %n", name="_Z3addPjS_j")
    assert verify_ir(workers, ir, ir, kernel="add", device="cpu").kernels[0].verdict == "equal"


def test_loaded_indices_get_gentler_contents(verify, monkeypatch):
    monkeypatch.setattr(derived_launches, "_ALL_BUFFERS_BYTES", 4 << 20)  # roomy buffers take long to fill
    gather = kernel(
        "%a = load i32, ptr %in\n%at = getelementptr i32, ptr %in, i32 %a\n"
        + COPY.format("load i32, ptr %at")
    )
    result = verify(gather, gather)
    assert (result.verdict, result.launches) == ("equal", 5)


def counting(amount, declaration="@total = addrspace(1) global i32 7", step="ptr addrspace(1) @total"):
    return kernel(f"%old = atomicrmw add {step}, i32 {amount} monotonic", "", before=declaration)


def test_variables_are_outputs(verify):
    assert verify(counting(1), counting(1)).verdict == "equal"
    result = verify(counting(1), counting(2), "grid = 1\nblock = 3")
    assert result.reason == "launch 0, variable total, element 0 (u32): 10 became 13; 1 byte differs"
    assert verify(counting(1), kernel("", ""), "grid = 1\nblock = 3").verdict == "different"


def test_a_kernel_that_writes_nothing_is_not_called_equal(verify):
    result = verify(counting(0), counting(0))
    assert (result.verdict, result.launches) == ("could_not_run", 5)
    assert "no derived launch gave any output" in result.reason


def test_every_kernel_is_judged_and_one_that_cannot_run_is_not_equal(workers, device):
    other = """
define ptx_kernel void @other(ptr %p) {
  %x = call i32 asm "mma.unheard.of $0;", "=r"()
  store i32 %x, ptr %p
  ret void
}"""
    steps = []
    result = verify_ir(workers, ADD + other, ADD + other, device=device, progress=steps.append)
    report = json.loads(json.dumps(result.to_json()))
    assert (report["schema"], result.exit_status) == (1, 3)
    assert [each["name"] for each in report["kernels"]] == ["k", "other"]
    assert report["kernels"][1]["verdict"] == "could_not_run"
    assert steps[0].startswith("k: launch 1 of 5")


@pytest.mark.gpu
def test_float_atomics_need_a_tolerance(workers, launch_file):
    body = "%from = getelementptr float, ptr %in, i32 %id\n%x = load float, ptr %from\n"
    body += "%bin = and i32 %tid, 31\n%to = getelementptr float, ptr %out, i32 %bin\n"
    total = kernel(body + "%old = atomicrmw fadd ptr %to, float %x monotonic", "ptr %in, ptr %out")
    launch = 'grid = 4096\nblock = 256\narguments = [{ buffer = "f32", count = 1048576, random = [0, 1] }, '
    launch += '{ buffer = "f32", count = 32 }]\n'
    strict = verify_ir(workers, total, total, launch=launch_file(launch))
    assert (strict.kernels[0].verdict, strict.exit_status) == ("nondeterministic", 3)
    assert (
        verify_ir(workers, total, total, launch=launch_file(launch + "tolerance.relative = 1e-3")).exit_status
        == 0
    )


def test_exit_status(workers, launch_file):
    launch = launch_file(LAUNCH)
    statuses = [
        verify_ir(workers, ADD, new, launch=launch, device="cpu").exit_status
        for new in (ADD, mapping("sub i32 %x, %n"))
    ]
    assert statuses == [0, 1]


@pytest.mark.parametrize(
    ("line", "options", "message"),
    [
        ("", {}, "several kernels"),
        ("kernel = 'absent'", {}, "k.toml:1: OLD has no kernel 'absent'. Its kernels: k, second."),
        ("kernel = 'k'", {"kernel": "second"}, "launches 'k', not 'second'"),
        ("kernel = 'k'", {"arch": "sm_9"}, "unknown architecture"),
        ("kernel = 'k'", {"device": "tpu"}, "unknown device"),
    ],
)
def test_bad_choices(workers, launch_file, line, options, message):
    both = ADD + "define ptx_kernel void @second() {\n  ret void\n}"
    with pytest.raises(InputError, match=message):
        verify_ir(workers, both, both, launch=launch_file(line + LAUNCH), **options)


def test_without_a_gpu(workers, launch_file, monkeypatch):
    monkeypatch.setattr(preparation, "local_arch", lambda _: None)
    assert verify_ir(workers, ADD, ADD, launch=launch_file(LAUNCH)).kernels[0].device == "cpu"
    with pytest.raises(CannotRunError, match="no NVIDIA GPU"):
        verify_ir(workers, ADD, ADD, device="gpu")


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("", "range(i32 0, 50)", "0 to 49"),
        ("range(i32 0, 99)", "range(i32 0, 50)", "0 to 49"),
        ("range(i32 0, 50)", "range(i32 -5, 40)", "-5 to 39"),
        ("range(i32 0, 50)", "range(i32 0, 50)", None),
        ("range(i32 0, 50)", "range(i32 -5, 50)", None),
        ("range(i32 0, 50)", "", None),
    ],
)
def test_equal_names_a_range_that_only_new_assumes(workers, old, new, said):
    old, new = (
        mapping("add i32 %x, %n", parameters=f"ptr %in, ptr %out, i32 {each} %n") for each in (old, new)
    )
    launch = {"grid": 1, "block": 1, "arguments": [{"buffer": "u32", "count": 1}] * 2 + [7]}
    (result,) = verify_ir(workers, old, new, launch=launch, device="cpu").kernels
    note = f"NEW assumes that argument 2 is from {said}, and no launch went outside that"
    assert (result.verdict, result.notes) == ("equal", (note,) if said else ())
