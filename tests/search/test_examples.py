"""What plain `optimize` makes of our own kernels, by the real back end."""

import re
import subprocess

import pytest

import regfuse
from regfuse.formats.llvm.tools import llvm_tools
from regfuse.search.options import checked_options
from regfuse.targets.nvidia.llvm_backend import NvptxBackend
from regfuse.targets.nvidia.toolkit import find_program
from tests.helpers.examples import IR, from_clang
from tests.helpers.sessions import search


def optimize(workers, name, **options):
    optimized = search(workers, IR / f"{name}.ll", checked_options(**options))
    return optimized, optimized.kernels[0]


def assert_same_bytes(name, optimized):
    (verdict,) = regfuse.verify(IR / f"{name}.ll", optimized.ir, device="cpu").kernels
    assert verdict.verdict == "equal", verdict.reason


@pytest.mark.parametrize("name", ["shuffle_deck", "histogram"])
def test_arrays_leave_the_stack(workers, name):
    optimized, report = optimize(workers, name)
    assert report.applied == ("arrays",)
    assert (report.before.stack_bytes > 0, report.after.stack_bytes) == (True, 0)
    assert_same_bytes(name, optimized)


@pytest.mark.parametrize(("name", "most"), [("lane_state", 56), ("byte_offsets", 40)])
def test_per_lane_values_share_registers(workers, name, most):
    optimized, report = optimize(workers, name)
    assert report.applied == ("pack",)
    assert report.after.registers <= most
    assert report.after.occupancy > report.before.occupancy
    assert_same_bytes(name, optimized)


def test_uniform_counters_stay_apart_and_the_report_says_why(workers):
    optimized, report = optimize(workers, "table_walk")
    assert (report.applied, report.after) == ((), report.before)
    assert report.after.registers <= 27
    assert any("5 counters stay apart" in remark and "uniform" in remark for remark in report.remarks)
    assert optimized.ir == llvm_tools.load(workers, (IR / "table_walk.ll").read_bytes())


@pytest.mark.parametrize(("name", "force"), [("table_walk.tagged", False), ("table_walk", True)])
def test_tagged_or_forced_counters_share_one_word(workers, name, force):
    optimized, report = optimize(workers, name, force=force)
    assert "pack" in report.applied
    assert "phi i1" not in optimized.ir
    assert any("into 5 bits of one word" in remark for remark in report.remarks) or force
    assert len(re.findall(r"%packed\S* = phi", optimized.ir)) >= 5, "a word is carried round each loop"
    assert "regfuse.pack" not in optimized.ir
    assert_same_bytes(name, optimized)


def test_with_no_rewrite_the_ptx_is_the_inputs(workers):
    optimized, _ = optimize(workers, "lane_state", passes=[])
    assert optimized.ptx == NvptxBackend(workers).to_ptx((IR / "lane_state.ll").read_text(), "sm_90")


def test_plain_ptxas_reproduces_the_figures(workers, tmp_path):
    optimized, report = optimize(workers, "lane_state")
    (tmp_path / "k.ptx").write_text(optimized.ptx)
    command = [find_program("ptxas"), "-arch=sm_90", "-v", "k.ptx", "-o", "k.cubin"]
    said = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stderr
    assert f"Used {report.after.registers} registers" in said


def test_debug_information_survives_and_names_what_was_packed(workers):
    source = from_clang("shuffle_deck.cu", "-S", "-O3", "-g", "--cuda-noopt-device-debug")
    optimized = search(workers, source, checked_options())
    assert optimized.kernels[0].remarks[0].startswith("array deck: 16 cells holding 0..15 take 4 bits each")
    assert 'DILocalVariable(name: "hash"' in optimized.ir
    assert all("!dbg" in line for line in optimized.ir.splitlines() if " lshr i64 " in line)
    assert " lshr i64 " in optimized.ir
    assert ".loc" in optimized.ptx
