"""`verify` on PTX, on the CPU and on the GPU."""

import pytest

from regfuse.runtime.cuda import tag_checks
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.verify.kernels import modules
from regfuse.runtime.verify.kernels.executables import Gpu
from regfuse.runtime.verify.kernels.modules import LlvmUnderTest, PtxUnderTest
from regfuse.runtime.verify.verifier import verify_modules
from regfuse.support.errors import CannotRunError, InputError
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas
from regfuse.targets.nvidia.rounding.pinning import Pinned
from tests.runtime.emulator.kernels import launch
from tests.runtime.emulator.ptx.modules import module
from tests.runtime.kernels import kernel

LOAD = "ld.global.f32 %r1, [%slot];"
MAY_FUSE = module(f"{LOAD} mul.f32 %r2, %r1, %r1; add.f32 %r0, %r2, %r1;")
FUSED = module(f"{LOAD} fma.rn.f32 %r0, %r1, %r1, %r1;")
APART = module(f"{LOAD} mul.rn.f32 %r2, %r1, %r1; add.rn.f32 %r0, %r2, %r1;")
MAY_FUSE_IR = kernel(
    """
  %slot = getelementptr float, ptr %out, i32 %tid
  %x = load float, ptr %slot
  %square = fmul contract float %x, %x
  %y = fadd contract float %square, %x
  store float %y, ptr %slot""",
    "ptr %out",
)


@pytest.fixture
def verify(workers, tmp_path):
    launch = tmp_path / "k.toml"
    launch.write_text("grid = 1\nblock = 64\narguments = [{ buffer = 'f32', count = 64, random = true }]")

    def verify(old, new, device, launch=launch):
        old, new = (PtxUnderTest(each) if isinstance(each, str) else each for each in (old, new))
        (result,) = verify_modules(workers, old, new, launch=launch, kernel="k", device=device).kernels
        return result

    return verify


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        (MAY_FUSE, FUSED, "equal"),
        (MAY_FUSE, APART, "different"),
        (PtxUnderTest(MAY_FUSE, Ptxas(flags=["--fmad=false"])), APART, "equal"),
        (MAY_FUSE, LlvmUnderTest(MAY_FUSE_IR), "equal"),
        (LlvmUnderTest(MAY_FUSE_IR), APART, "different"),
    ],
    ids=["fused", "apart", "flags", "beside IR", "IR apart"],
)
def test_each_side_rounds_as_its_assembler_makes_it(verify, device, old, new, verdict):
    assert verify(old, new, device).verdict == verdict


def test_roundings_that_cannot_be_read_off_are_noted(verify, monkeypatch):
    monkeypatch.setattr(modules, "pin_roundings", lambda ptx, *_: Pinned(ptx, {"k": "the reason"}))
    notes = verify(MAY_FUSE, MAY_FUSE, "cpu").notes
    assert [note[:3] for note in notes if note.endswith("the reason")] == ["OLD", "NEW"]
    assert verify(MAY_FUSE, APART, "cpu").verdict == "incomplete"


@pytest.mark.parametrize("broken", ["?", "add.u32 %r0, %rd0, %h0;"])
def test_broken_ptx_is_an_error_with_its_file_and_line(verify, broken):
    with pytest.raises(InputError, match=r"^new\.ptx:14: "):
        verify(FUSED, PtxUnderTest(module(broken), name="new.ptx"), "cpu")


def test_derived_launches_find_a_difference(verify, device):
    old, new = (module(f"ld.global.u32 %r1, [%slot]; shr.{sign}32 %r0, %r1, 1;") for sign in "su")
    assert [verify(old, each, device, None).verdict for each in (old, new)] == ["equal", "different"]


def test_variables_are_compared_and_count_as_output(verify, device):
    other = ".global .u32 seen; .entry other() { ret; }"
    old, new = (module(f"red.global.max.u32 [seen], {value}; exit;", other) for value in ("%t", "62"))
    assert (verify(old, old, device).verdict, verify(old, old, device).notes) == ("equal", ())
    assert verify(old, new, device).difference.variable == "seen"


@pytest.mark.parametrize(
    ("operand", "setup"),
    [
        ("%t", ""),
        ("%h0", "cvt.u16.u32 %h0, %t;"),
        ("%rd0", "cvt.u64.u32 %rd0, %t;"),
        ("40", ""),
    ],
)
def test_tags_of_new_are_checked(verify, device, operand, setup):
    old = module(f"mov.u32 %r0, %t; {setup}")
    wide, narrow = (
        module(f"mov.u32 %r0, %t; {setup} // regfuse.check {n} state {operand}\n") for n in (6, 5)
    )
    assert verify(old, wide, device).verdict == "equal"
    assert "'state' is tagged as 5 bits wide" in verify(old, narrow, device).reason


def test_the_checks_for_the_gpu_assemble_and_record_a_broken_tag(workers):
    tags = "".join(f"// regfuse.pack 0 g {name}\n" for name in ("%p0", "%h0", "%rd0", "0"))
    zeros = "setp.eq.u32 %p0, 0, 1; mov.u16 %h0, 0; mov.u64 %rd0, 0;"
    checked, found = PtxUnderTest(module(f"{zeros} {tags} // regfuse.pack 2 last %t\n")).with_checks()
    assert Ptxas().compile(checked, "sm_90").cubin
    (outcome,) = run_on_cpu(workers, checked, [launch(8)], check_promises=False)
    assert tag_checks.broken_promise(found, outcome.variables[tag_checks.RECORD]) == found[-1].broken_by(7)


@pytest.mark.parametrize(("target", "local"), [("sm_80", "sm_90"), ("sm_90a", "sm_90")])
def test_ptx_is_assembled_for_the_local_gpu(workers, target, local):
    assert Gpu(workers, Ptxas(), local, None).compile(FUSED.replace("sm_90", target))


def test_ptx_for_a_later_gpu_cannot_run(workers):
    with pytest.raises(CannotRunError, match="needs sm_90, and this GPU is sm_80"):
        Gpu(workers, Ptxas(), "sm_80", None).compile(FUSED)
