"""The verbs on IR for AMD GPUs, from HIP and OpenCL source. Needs clang-22 and llc-22."""

import subprocess

import pytest

import regfuse
from regfuse.search.cost_model.amdgcn import AmdgcnCostModel
from regfuse.search.options import checked_options
from regfuse.search.verification import verify_sources
from regfuse.ssa.function import LaunchBounds
from regfuse.support.errors import CannotRunError, InputError
from regfuse.targets.amd.architectures import architecture
from regfuse.targets.backend import Resources
from tests.helpers.amdgcn import ARCHES, from_hip, kernel
from tests.helpers.examples import IR, ROOT
from tests.helpers.sessions import search

DECK = IR / "amd" / "shuffle_deck.ll"
FLOATS = '{ buffer = "f32", count = 600_000, random = [-1, 1] }, { buffer = "f32", count = 256 }, 3'
WORDS = '{ buffer = "u32", count = 256, random = [0, 4_000_000_000] }, { buffer = "u32", count = 256 }, 300'


def optimize(workers, source, **options):
    optimized = search(workers, source, checked_options(**options))
    return optimized.ir, optimized.kernels[0]


def are_equal(workers, old, new, launch=None):
    return verify_sources(workers, old, new, launch, None, "auto", None).exit_status == 0


@pytest.mark.parametrize("arch", ARCHES)
@pytest.mark.parametrize("source", ["lane_state.cu", "amd/predictors.cu", "shuffle_deck.cu"])
def test_the_examples_gain_and_keep_their_bytes(workers, tmp_path, source, arch):
    ir = from_hip(IR / source, arch)
    plain, report = optimize(workers, ir, effort="low" if "predictors" in source else "normal")
    before, after = report.before, report.after
    assert report.arch == arch
    assert (after.occupancy, after.spill_bytes, after.stack_bytes, after.shared_bytes) == (1, 0, 0, 0)
    if "predictors" in source:
        assert before.stack_bytes >= 512 and report.applied == ("arrays",)
    elif "lane_state" in source and arch != "gfx1100":  # whose larger file is full already
        assert before.occupancy < 1 and "pack" in report.applied
    else:
        assert (after, report.applied) == (before, ())

    forced, report = optimize(workers, ir, force=True)
    assert "arrays" in report.applied
    launch = tmp_path / "launch.toml"
    launch.write_text(f"grid = 2\nblock = 128\narguments = [{FLOATS if 'lane' in source else WORDS}]")
    assert are_equal(workers, ir, forced, launch)
    assert arch != "gfx1030" or are_equal(workers, ir, plain, launch)


def test_a_block_size_that_is_relied_on_is_written_and_checked(workers):
    output, report = optimize(workers, DECK, force=True, block=128)
    assert "!reqd_work_group_size" in output and '"amdgpu-flat-work-group-size"="128,128"' in output
    assert "@llvm.trap" in output and any("another one fails" in remark for remark in report.remarks)
    output, report = optimize(workers, DECK, force=True, block=128, trust=True)
    assert "@llvm.trap" not in output and any("HIP launches a smaller" in remark for remark in report.remarks)


def test_a_changed_kernel_differs(workers):
    assert not are_equal(workers, DECK, DECK.read_text().replace("1664525", "1664527"))


def test_unoptimized_input_keeps_a_loop_rolled_with_no_pragma_and_packs_its_tags(workers):
    ir = from_hip(IR / "table_walk.cu", "gfx90a", "-O0", "-DTAGGED")
    output, report = optimize(workers, ir, max_unroll=1, effort="low")
    assert "pack" in report.applied and any("-O3" in remark for remark in report.remarks)
    assert "llvm.loop.unroll.disable" in output
    assert ".pragma" not in output and "nvvm" not in output
    assert are_equal(workers, ir, output)


def test_an_opencl_tag_is_packed_checked_and_assembles(workers):
    source = """#include "regfuse.h"
kernel void k(global uint *out, uint n) {
  uint a = get_global_id(0) & 3, b = n % 199;
  REGFUSE_ROLLED for (int i = 0; i < 9; i++) {
    REGFUSE_PACK(a, 2, g);
    REGFUSE_PACK(b, WIDTH, g);
    a = (a + b) & 3, b += a;
  }
  out[get_global_id(0)] = a ^ b;
}"""
    flags = "-x cl -target amdgcn-amd-amdhsa -mcpu=gfx1100 -nogpulib -O3 -S -emit-llvm -o - -"
    for width, holds in (8, True), (3, False):
        command = ["clang-22", f"-I{ROOT}/regfuse/include", f"-DWIDTH={width}", *flags.split()]
        ir = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
        output, report = optimize(workers, ir)
        assert report.applied == ("pack",)
        assert any("calls _Z13get_global_idj" in remark for remark in report.remarks)
        assert are_equal(workers, ir, output) == holds
    assemble = ["llc-22", "-mcpu=gfx1100", "-filetype=obj", "-o", "-"]
    assert subprocess.run(assemble, input=output.encode(), capture_output=True).stdout.startswith(b"\x7fELF")


@pytest.mark.parametrize("suffix", [".ptx", ".cubin"])
def test_nvidias_forms_are_refused(workers, tmp_path, suffix):
    with pytest.raises(InputError, match="this IR is for an AMD GPU"):
        regfuse.optimize(DECK, output=tmp_path / f"out{suffix}")
    assert not list(tmp_path.iterdir())


def test_mixing_the_two_makers_is_an_error(workers):
    with pytest.raises(InputError, match="gfx90a is AMD's"):
        optimize(workers, IR / "shuffle_deck.ll", arch="gfx90a")
    with pytest.raises(InputError, match="one module is for an AMD GPU"):
        are_equal(workers, DECK, IR / "shuffle_deck.ll")


def test_it_never_runs_on_an_nvidia_gpu(workers, monkeypatch):
    monkeypatch.setattr("regfuse.runtime.verify.kernels.preparation.local_arch", lambda _: "sm_90")
    ir = kernel("%result = mul i32 %thread, 3")
    assert are_equal(workers, ir, ir)
    with pytest.raises(CannotRunError, match="only on the CPU"):
        verify_sources(workers, ir, ir, None, None, "gpu", None)
    with pytest.raises(CannotRunError, match="tune can't run IR for an AMD GPU"):
        regfuse.tune(DECK, launch=IR / "shuffle_deck.toml")


def test_shared_memory_grows_only_into_room_that_the_user_has_vouched_for():
    def cost_model(**options):
        return AmdgcnCostModel.for_kernel(architecture("gfx90a"), LaunchBounds(), checked_options(**options))

    old, new = (Resources(registers=20, shared_bytes=size, waves=8) for size in (0, 4096))
    assert not cost_model(block=256).can_launch(old, new) and not cost_model(block=256).spare_shared_bytes(
        old
    )
    assert cost_model(shared_bytes=60 * 1024).can_launch(old, new)
    assert not cost_model(shared_bytes=61 * 1024).can_launch(old, new)
    assert cost_model(block=256, shared_bytes=1024).spare_shared_bytes(old) == 7168
    assert cost_model(block=256, shared_bytes=32768).occupancy(old).warps == 2
