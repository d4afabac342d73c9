"""Whose tools are used, and what is said when they don't fit the module or the driver."""

from types import SimpleNamespace

import pytest

from regfuse.runtime.cuda.kernel import LoadedKernel
from regfuse.support.errors import CannotRunError, InputError
from regfuse.targets.backend import without_path
from regfuse.targets.nvidia import driver, toolkit
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas

HEADER = ".version 8.7\n.target sm_90\n.address_size 64\n"
EMPTY = HEADER + ".visible .entry k() { ret; }\n"
CALLS = (
    HEADER
    + """
.visible .func (.param .b32 r) pick(.param .b32 n) {
  .local .align 4 .b8 table[80];
  .reg .b32 %r<2>;
  .reg .b64 %a<2>;
  ld.param.b32 %r0, [n];
  mov.u64 %a0, table;
  mad.wide.u32 %a1, %r0, 4, %a0;
  st.local.b32 [table], %r0;
  ld.local.b32 %r1, [%a1];
  st.param.b32 [r], %r1;
  ret;
}
.visible .entry alone() { ret; }
.visible .entry caller(.param .b64 p) {
  .reg .b32 %r;
  .reg .b64 %a;
  .param .b32 n;
  .param .b32 r;
  ld.param.b64 %a, [p];
  ld.global.b32 %r, [%a];
  st.param.b32 [n], %r;
  call (r), pick, (n);
  ld.param.b32 %r, [r];
  bar.sync 4;
  st.global.b32 [%a], %r;
  ret;
}
.visible .entry last() { ret; }
"""
)


def test_the_installed_tools_are_found():
    assert toolkit.release(toolkit.find_program("ptxas")) >= (12, 8)
    assert toolkit.release(toolkit.find_nvdisasm()) >= (13, 0)
    assert toolkit.find_libdevice().read_bytes().startswith(b"BC")


@pytest.fixture
def bare_machine(monkeypatch, tmp_path):
    """No wheels, no system CUDA and no driver."""
    monkeypatch.setattr(toolkit, "sys", SimpleNamespace(path=[str(tmp_path / "site")]))
    monkeypatch.setattr(toolkit, "_DEFAULT_ROOT", tmp_path / "default")
    monkeypatch.setattr(toolkit, "driver_release", lambda: None)
    monkeypatch.setenv("PATH", str(tmp_path / "on_path" / "bin"))
    monkeypatch.delenv("CUDA_HOME", raising=False)
    monkeypatch.delenv("CUDA_PATH", raising=False)


def install(root, release="13.0.88", ptx="9.0"):
    """Tools that only answer questions about themselves."""
    files = (*(root / "bin" / name for name in ("ptxas", "nvcc", "nvdisasm")),)
    files += (root / "nvvm" / "libdevice" / "libdevice.10.bc",)
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"#!/bin/sh\necho \"V{release}; current version is '{ptx}'\"\n")
        file.chmod(0o755)
    return files


def test_each_place_outranks_those_before_it(bare_machine, monkeypatch, tmp_path):
    for place in (
        "default",
        "site/nvidia/cuda_nvcc",
        "site/nvidia/cu13",
        "on_path",
        "CUDA_PATH",
        "CUDA_HOME",
    ):
        if place.isupper():
            monkeypatch.setenv(place, str(tmp_path / place))
        ptxas, nvcc, _, libdevice = install(tmp_path / place)
        assert (toolkit.find_program("ptxas"), toolkit.find_program("nvcc")) == (ptxas, nvcc)
        assert toolkit.find_libdevice() == libdevice
        assert Ptxas().description == f"ptxas 13.0.88 at {ptxas}"
        assert without_path(Ptxas().description) == "ptxas 13.0.88"


def test_a_link_to_nvcc_leads_to_its_ptxas(bare_machine, tmp_path):
    install(tmp_path / "site/nvidia/cu13")
    ptxas, nvcc, *_ = install(tmp_path / "elsewhere")
    (tmp_path / "on_path/bin").mkdir(parents=True)
    (tmp_path / "on_path/bin/nvcc").symlink_to(nvcc)
    assert toolkit.find_program("ptxas") == ptxas


def test_the_users_ptxas_yields_only_where_it_cant_build_the_module(bare_machine, tmp_path):
    users, *_ = install(tmp_path / "on_path", "12.8.93", "8.7")
    wheels, _, nvdisasm, _ = install(tmp_path / "site/nvidia/cu13")
    assert Ptxas.for_module("sm_90", 87).path == Ptxas.for_module("sm_120a").path == users
    assert Ptxas.for_module("sm_90", 90).path == Ptxas.for_module("sm_103").path == wheels
    assert Ptxas.for_module("sm_90", 99).path == users
    assert toolkit.find_nvdisasm() == nvdisasm


@pytest.mark.parametrize("package", ["nvidia/cuda_nvcc", "triton/backends/nvidia"])
def test_among_packages_one_that_the_driver_can_run_comes_first(bare_machine, monkeypatch, tmp_path, package):
    newer, *_ = install(tmp_path / "site/nvidia/cu13", "13.5.79")
    older, *_ = install(tmp_path / "site" / package, "12.9.86")
    for release, expected in ((12, 8), older), ((13, 0), newer), (None, newer):
        monkeypatch.setattr(toolkit, "driver_release", lambda release=release: release)
        assert toolkit.find_program("ptxas") == expected


@pytest.mark.parametrize("find", [lambda: toolkit.find_program("ptxas"), toolkit.find_libdevice])
def test_a_missing_tool_comes_with_the_remedy(bare_machine, find):
    with pytest.raises(CannotRunError, match="pip install nvidia-cuda-nvcc"):
        find()


def test_a_driver_older_than_the_cubin_is_named(monkeypatch):
    cubin, (major, minor, *_) = (
        Ptxas().compile(EMPTY, "sm_90").cubin,
        toolkit.release(toolkit.find_program("ptxas")),
    )

    def refuse(*_):
        raise CannotRunError("CUDA_ERROR_INVALID_IMAGE")

    too_old = f"too old: it is for CUDA 12.8, and CUDA {major}.{minor} built"
    for release, message in ((12, 8), too_old), ((major, minor), "INVALID_IMAGE"):
        monkeypatch.setattr(driver, "driver_release", lambda release=release: release)
        with pytest.raises(CannotRunError, match=message):
            LoadedKernel(SimpleNamespace(call=refuse), cubin, None, {})


def test_a_refusal_has_the_line_and_a_remedy_for_ptx():
    with pytest.raises(InputError, match=r"frobnicate.*Check the file") as raised:
        Ptxas().compile(EMPTY.replace("ret;", "\nfrobnicate;"), "sm_90")
    assert raised.value.line == 5
    with pytest.raises(InputError, match="Leave --arch out"):
        Ptxas().compile(EMPTY, "sm_80")
    with pytest.raises(CannotRunError, match=r"too old.*CUDA_HOME"):
        Ptxas().compile(EMPTY.replace("8.7", "99.0"), "sm_90")


@pytest.mark.parametrize("flags", [[], ["-c"]], ids=["whole", "relocatable"])
def test_a_function_counts_for_the_kernels_that_call_it(flags):
    kernels = Ptxas(flags=flags).compile(CALLS, "sm_90").kernels
    assert kernels["alone"] == kernels["last"]
    assert (kernels["alone"].stack_bytes, kernels["alone"].barriers) == (0, 0)
    assert 80 <= kernels["caller"].stack_bytes < 160
    assert kernels["caller"].barriers == 5


def test_a_debug_target_is_the_users_build():
    debug = (
        CALLS.replace("sm_90", "sm_90, debug")
        + ".section .debug_abbrev { .b8 0 }\n.section .debug_info { }\n"
    )
    build = Ptxas().compile(debug, "sm_90")
    assert build.ptx == debug
    assert (
        build.kernels["caller"].instructions > Ptxas().compile(CALLS, "sm_90").kernels["caller"].instructions
    )
