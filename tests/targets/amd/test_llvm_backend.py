"""The AMDGPU back end's figures, against llc-22 and against kernels whose needs are known."""

import re
import subprocess

import pytest

from regfuse.support.errors import InputError
from regfuse.targets.amd.arch_selection import chosen_arch, waves_by_registers
from regfuse.targets.amd.architectures import architecture
from regfuse.targets.amd.llvm_backend import AmdgpuBackend
from regfuse.targets.amd.llvm_resources import read_resources
from tests.helpers.amdgcn import ARCHES, from_hip, kernel
from tests.helpers.examples import IR

SMALL_GROUPS = '"amdgpu-flat-work-group-size"="1,64"'


def clobbering(*registers, **parts):
    clobbers = ",".join(f"~{{{register}}}" for register in registers)
    return kernel(f'call void asm sideeffect "", "{clobbers}"()\n  %result = freeze i32 %thread', **parts)


@pytest.fixture
def backend(workers):
    return AmdgpuBackend(workers)


@pytest.mark.parametrize("arch", ARCHES)
def test_the_commands_reproduce_the_figures(backend, tmp_path, arch):
    (tmp_path / "kernel.ll").write_text(ir := from_hip(IR / "lane_state.cu", arch))
    build = backend.compile(ir, arch)
    (command,) = build.commands
    subprocess.run(["llc-22", *command.split()[1:]], cwd=tmp_path, check=True)
    assembly, used = (tmp_path / "kernel.s").read_text(), build.kernels["lane_state"]
    assert read_resources(assembly, architecture(arch)) == build.kernels
    assert f"; NumVgprs: {used.registers}\n" in assembly
    assert f"; TotalNumSgprs: {used.scalar_registers}\n" in assembly
    assert f"; Occupancy: {used.waves}\n" in assembly
    assert (used.max_waves, used.wave_size) == ((8, 64) if arch.startswith("gfx9") else (16, 32))
    assert used.instructions > 200
    assert "static" in backend.description


def test_accumulation_registers_count_where_they_share_the_file(backend):
    used = backend.compile(clobbering("v99", "a49", attributes=SMALL_GROUPS), "gfx90a").kernels["k"]
    assert (used.registers, used.waves) == (150, 3)


def test_spills_of_both_kinds_are_counted(backend):
    body = """%shared = load volatile i32, ptr addrspace(4) %table
  %own = getelementptr <16 x i32>, ptr addrspace(1) %out, i32 %thread
  %held = load volatile <16 x i32>, ptr addrspace(1) %own
  call void asm sideeffect "", "CLOBBERS"()
  store volatile <16 x i32> %held, ptr addrspace(1) %own
  %result = add i32 %thread, %shared""".replace(
        "CLOBBERS", ",".join([*(f"~{{v{n}}}" for n in range(250)), *(f"~{{s{n}}}" for n in range(106))])
    )
    used = backend.compile(kernel(body, ", ptr addrspace(4) %table", SMALL_GROUPS), "gfx1030").kernels["k"]
    assert used.spill_bytes and used.scalar_spill_bytes and used.stack_bytes >= used.spill_bytes


@pytest.mark.parametrize("arch", ["gfx90a", "gfx1100"])
def test_waves_are_worked_out_where_a_call_leaves_them_a_formula(backend, arch):
    plain = clobbering("v139", attributes=SMALL_GROUPS)
    calling = plain.replace("  %slot =", "  call void @elsewhere()\n  %slot =") + "declare void @elsewhere()"
    assert "; Occupancy: occupancy(" in backend.to_assembly(calling, arch)
    expected, used = (backend.compile(ir, arch).kernels["k"] for ir in (plain, calling))
    assert used.waves == expected.waves < used.max_waves


def test_each_kernel_gets_its_own_figures_whatever_its_name(backend):
    names = {"true": 30, "a: b": 50, "k": 40}
    ir = "".join(clobbering(f"v{n - 1}").replace("@k(", f'@"{name}"(') for name, n in names.items())
    ir = re.sub(r"(?<=\n)target triple.*", "", ir)
    assert {name: used.registers for name, used in backend.compile(ir, "gfx1030").kernels.items()} == names


def test_an_error_after_which_llc_would_print_code_is_a_failure(backend):
    with pytest.raises(InputError, match=r'illegal VGPR to SGPR copy\. Inline assembly takes .* "v"'):
        backend.compile(kernel('%result = call i32 asm sideeffect "", "=r,0"(i32 %thread)'), "gfx90a")


@pytest.mark.parametrize("arch", ARCHES)
def test_llvm_agrees_on_the_registers_at_each_number_of_waves(backend, arch):
    steps = {count: waves for count, waves in waves_by_registers("", arch).items() if count < 256}
    counts = [n for count in steps for n in (count, count + 1)]
    ir = "".join(clobbering(f"v{n - 1}", attributes=SMALL_GROUPS).replace("@k(", f"@k{n}(") for n in counts)
    found = backend.compile(re.sub(r"(?<=\n)target triple.*", "", ir), arch).kernels
    assert {count: found[f"k{count}"].waves for count in steps} == steps
    assert all(found[f"k{count + 1}"].waves < waves for count, waves in steps.items())


def test_the_default_architecture_is_the_irs_own_or_is_remarked_on():
    assert chosen_arch('"target-cpu"="gfx942"', None) == ("gfx942", [])
    assert chosen_arch("", "gfx90a") == ("gfx90a", [])
    arch, (remark,) = chosen_arch("", None)
    assert arch == "gfx1030" and "names no architecture" in remark


@pytest.mark.parametrize(
    ("ir", "arch", "cause"),
    [
        ("", "sm_90", "sm_90 is not one"),
        ("", "gfx999", "unknown architecture"),
        ('"target-cpu"="gfx942"', "gfx90a", "compiled for gfx942, not gfx90a"),
        ('"target-cpu"="gfx600"', None, "names gfx600"),
        ('"target-cpu"="gfx942" "target-cpu"="gfx90a"', None, "functions are for"),
        ('"target-features"="+dpp,+wavefrontsize32"', "gfx90a", "waves of 32 lanes"),
    ],
)
def test_a_contradiction_is_an_error(ir, arch, cause):
    with pytest.raises(InputError, match=cause):
        chosen_arch(ir, arch)
