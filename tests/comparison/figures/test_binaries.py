"""Real builds, with `ptxas -v` as the oracle."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

import regfuse
from regfuse.cli.main import app
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas
from regfuse.targets.nvidia.binaries.cubin_kernels import read_cubin
from regfuse.targets.nvidia.toolkit import find_program

# 48 sums stay live across the loop, so 32 registers force spills.
SUMS = """
template <int N> __device__ float sums(float *x, int n) {
  float s[N] = {}, all = 0;
  for (int t = 0; t < n; t++)
#pragma unroll
    for (int i = 0; i < N; i++) s[i] = s[i] * x[t] + i;
#pragma unroll
  for (int i = 0; i < N; i++) all = all * s[i] + 1;
  return all;
}
"""
LIBRARY = f"""{SUMS}
namespace {{ __global__ void heavy(float *x, int n) {{ x[threadIdx.x] = sums<48>(x, n); }} }}
template <int N> static __global__ void light(float *x) {{ x[0] = x[N]; }}
void launch(float *x) {{ heavy<<<1, 1>>>(x, 1); light<4><<<1, 1>>>(x); }}
int main() {{}}
"""
CALLS = f"""{SUMS}
__device__ __noinline__ float callee(float *x, int n) {{ return sums<40>(x, n); }}
__device__ __noinline__ int fib(int n) {{ return n < 2 ? n : fib(n - 1) * fib(n - 2) + 1; }}
__device__ float other(float *x, int n) {{ return x[n]; }}
__device__ float (*table[])(float *, int) = {{callee, other}};
extern "C" {{
__global__ void spills(float *x, int n) {{ x[0] = sums<48>(x, n); }}
__global__ void calls(float *x, int n) {{ x[0] = callee(x, n); }}
__global__ void points(float *x, int n) {{ x[0] = table[n](x, n); }}
__global__ void recurses(int *x) {{ x[0] = fib(x[1]); }}
__global__ void __launch_bounds__(32) waits(float *x) {{
  __shared__ float s[100];
  s[threadIdx.x] = x[0];
  asm volatile("bar.sync 7;" ::: "memory");
  x[1] = s[3];
}}
}}
"""
ARCHS = ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=[sm_90,compute_90]"]


def run(*command, cwd):
    program = find_program(command[0]) if command[0] in ("nvcc", "fatbinary", "ptxas") else command[0]
    done = subprocess.run([program, *command[1:]], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def verdicts(comparison):
    return sorted((comparison.demangled[k.name], (k.new or k.old).arch, k.change) for k in comparison.kernels)


@pytest.fixture(scope="module")
def trees(tmp_path_factory):
    """What `nvcc --keep` leaves of one source, in two folders. The new build caps its registers."""
    folders = tmp_path_factory.mktemp("old"), tmp_path_factory.mktemp("new")
    for folder, flags in zip(folders, ([], ["-maxrregcount=32"]), strict=True):
        (folder / "k.cu").write_text(LIBRARY)
        log = run(
            "nvcc", *ARCHS, *flags, "-Xptxas=-v", "-Xcompiler=-fPIC", "--keep", "-c", "k.cu", cwd=folder
        )
        (folder / "build.log").write_text("".join(f"1>  {line}\r\n" for line in log.splitlines()), "utf-16")
        run("ar", "rc", "libk.a", "k.o", cwd=folder)
        run("c++", "-shared", "k.o", "-o", "libk.so", cwd=folder)
        run("c++", "k.o", "-Wl,--unresolved-symbols=ignore-all", "-o", "app", cwd=folder)
        (folder / "main.ptx").write_text(".version 8.0\n.target sm_90\n.address_size 64\n")
    return folders


@pytest.fixture(scope="module")
def calls_ptx(tmp_path_factory):
    folder = tmp_path_factory.mktemp("calls")
    (folder / "k.cu").write_text(CALLS)
    run("nvcc", "-arch=sm_80", "-ptx", "k.cu", cwd=folder)
    return (folder / "k.ptx").read_text()


CAPPED = [
    ("(anonymous namespace)::heavy", "sm_80", "regressed"),
    ("(anonymous namespace)::heavy", "sm_90", "regressed"),
    ("light<4>", "sm_80", "same"),
    ("light<4>", "sm_90", "same"),
]


@pytest.mark.parametrize("name", ["k.o", "k.fatbin", "libk.a", "libk.so", "app", "build.log", "."])
def test_every_form_of_a_build_shows_the_cap(trees, name):
    old, new = trees
    comparison = regfuse.compare(old / name, new / name)
    assert (verdicts(comparison), comparison.exit_status) == (CAPPED, 1)
    assert {k.change for k in regfuse.compare(new / "build.log", new / name).kernels} == {"same"}
    saved = json.loads(json.dumps(regfuse.compare(old / name, old / name).to_json()))
    assert verdicts(regfuse.compare(saved, new / name)) == CAPPED


def test_options_pick_among_what_was_built(trees):
    old, new = trees
    assert verdicts(regfuse.compare(old, new, arch="sm_80", kernel="light<4>")) == CAPPED[2:3]
    with pytest.raises(regfuse.InputError, match=r"nothing was built for sm_86.*sm_80, sm_90"):
        regfuse.compare(old, new, arch="sm_86")
    result = CliRunner().invoke(app, ["compare", str(old / "app"), "-"], input=(new / "app").read_bytes())
    assert (result.exit_code, "heavy (sm_80): regressed in spills, stack" in result.output) == (1, True)


def test_cmakes_own_files_and_sources_are_left_out(trees, tmp_path):
    for name in (
        "CMakeCache.txt",
        "generated.cu",
        "CMakeFiles/3.31.6/CompilerIdCUDA/a.cubin",
        "_deps/x-src/t.ll",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("not to be read")
    shutil.copy(trees[1] / "k.o", tmp_path / "CMakeFiles/k.cu.o")
    assert verdicts(regfuse.compare(trees[0], tmp_path)) == CAPPED


def test_ptx_without_machine_code_is_assembled_with_the_builds_flags(trees, tmp_path):
    ptx = trees[1] / "k.compute_90.ptx"
    run("nvcc", "-arch=compute_90", "-maxrregcount=32", "-fatbin", ptx, "-o", "k.fatbin", cwd=tmp_path)
    assert verdicts(regfuse.compare(trees[0] / "app", tmp_path / "k.fatbin", arch="sm_90")) == CAPPED[1::2]


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("k.fatbin", lambda data: data[:3000], "cuobjdump can't read"),
        ("libk.so", lambda data: data[:3000], "cut short"),
        ("k.compute_80.cubin", lambda data: data[:-100], "cut short"),
        ("k.compute_80.cubin", lambda data: data[:64] + bytes(len(data) - 64), "damaged"),
        ("build.log", lambda data: data[: data.rindex("Used".encode("utf-16-le"))], "cut short"),
        ("build.log", lambda data: data + "ptxas fatal : no".encode("utf-16-le"), "a build that failed"),
        ("build.log", lambda data: data + "make: *** [m.o] Error 1".encode("utf-16-le"), "that failed"),
        ("build.log", lambda data: b"make: nothing to do\n", "-Xptxas -v"),
    ],
)
def test_a_damaged_file_never_passes(trees, tmp_path, name, damage, message):
    shutil.copy(trees[0] / name, tmp_path)
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    comparison = regfuse.compare(trees[0] / name, tmp_path / name)
    assert (comparison.exit_status, message in comparison.errors[0]) == (2, True), comparison.errors


def test_a_coloured_log_reads_as_a_plain_one(trees):
    lines = (trees[1] / "build.log").read_text("utf-16").replace("info", "info\x1b[1;32m").splitlines()
    coloured = "".join(f"\x1b[1m{line}\x1b[0m\x1b[K\n" for line in lines)
    assert verdicts(regfuse.compare(trees[0] / "build.log", coloured.encode())) == CAPPED


def test_a_kernel_that_a_tree_hides_does_not_pass_as_removed(trees, calls_ptx, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    for folder in old, new:
        folder.mkdir()
        (folder / "other").write_bytes(Ptxas().compile(calls_ptx, "sm_80").cubin)
    shutil.copy(trees[0] / "libk.so", old / "libk.so.1")
    (tmp_path / "k.cu").write_text("__global__ void only_as_ir() {}")
    run("nvcc", "-gencode=arch=compute_80,code=lto_80", "-dc", "k.cu", "-o", "lto.o", cwd=tmp_path)
    run("ar", "rc", "mixed.a", "lto.o", trees[0] / "k.o", cwd=tmp_path)
    assert "-dlto" in regfuse.compare(tmp_path / "mixed.a", tmp_path / "mixed.a").errors[0]
    for data, message in (
        ((trees[1] / "libk.so").read_bytes()[:-100], "cut short"),
        (Path(shutil.which("true")).read_bytes(), "no CUDA kernel"),
        ((tmp_path / "lto.o").read_bytes(), "-dlto"),
    ):
        (new / "libk.so.1").write_bytes(data)
        comparison = regfuse.compare(old, new)
        assert (comparison.exit_status, message in comparison.errors[0]) == (2, True)
    assert "-dlto" in regfuse.compare(new, new).errors[0]
    shutil.copy(trees[0] / "libk.so", new / "libk.so.1")
    assert regfuse.compare(new, new).exit_status == 0


def test_a_stale_binary_does_not_stand_for_its_source(trees, tmp_path):
    for name in "k.cu", "k.o":
        shutil.copy(trees[0] / name, tmp_path)
    os.utime(tmp_path / "k.o", (0, 0))
    comparison = regfuse.compare(trees[0], tmp_path)
    assert (comparison.exit_status, "k.cu: this source is newer" in comparison.errors[0]) == (2, True)


@pytest.mark.parametrize(("arch", "flags"), [("sm_80", []), ("sm_90a", ["-c"]), ("sm_100f", [])])
def test_a_cubin_gives_the_figures_that_ptxas_reported(calls_ptx, arch, flags):
    build = Ptxas(Ptxas.for_module(arch).path, ["-maxrregcount=24", *flags]).compile(calls_ptx, arch)
    cubin = read_cubin(build.cubin)
    uncounted = {"instructions": 0, "cycles": None, "pipe_stalls": 0, "issued": 0, "loops": 0}
    reported = {name: replace(used, **uncounted) for name, used in build.kernels.items()}
    assert (cubin.arch, {kernel.name: kernel.resources for kernel in cubin.kernels}) == (arch, reported)
    assert all(reported[name].spill_bytes for name in ("spills", "calls", "points", "recurses"))


def test_spills_are_unknown_where_an_older_ptxas_did_not_mark_them(trees):
    cubin = (trees[1] / "k.compute_80.cubin").read_bytes()
    unmarked = re.sub(rb"\x04\x55(?=..\x01\0\0\0)", b"\x04\x7f", cubin, flags=re.DOTALL)
    older = re.sub(rb"(?<=\x04\x37\x04\0).", bytes([124]), unmarked, flags=re.DOTALL)
    unknown = {kernel.resources.stack_bytes > 0: kernel.unknown for kernel in read_cubin(older).kernels}
    assert unknown == {True: ("spill_bytes",), False: ()}


def test_named_barriers_count_in_occupancy(calls_ptx):
    old, new = (Ptxas().compile(calls_ptx.replace("sync 7", f"sync {n}"), "sm_90").cubin for n in (1, 7))
    (change,) = regfuse.compare(old, new, kernel="waits").kernels
    assert (change.before.occupancy, change.after.occupancy, change.change) == (0.5, 0.125, "regressed")


def test_relocatable_code_is_judged_with_the_functions_that_it_calls(tmp_path):
    sources = {
        "k": "__device__ float f(float *, int);\nstatic __global__ void k(float *x) { *x = f(x, 9); }\n"
        "void *used = (void *)k;",
        "f": f"{SUMS}__device__ float f(float *x, int n) {{ return sums<48>(x, n); }}",
    }
    for name, text in sources.items():
        (tmp_path / f"{name}.cu").write_text(text)
    log = run("nvcc", "-arch=sm_90", "-rdc=true", "-Xptxas=-v", "--keep", "-c", "k.cu", "f.cu", cwd=tmp_path)
    run("nvcc", "-arch=sm_90", "-maxrregcount=32", "-dc", "f.ptx", "-o", "capped.o", cwd=tmp_path)
    run("ar", "rc", "old.a", "k.o", "f.o", cwd=tmp_path)
    run("ar", "rc", "new.a", "k.o", "capped.o", cwd=tmp_path)
    assert verdicts(regfuse.compare(tmp_path / "old.a", tmp_path / "new.a")) == [("k", "sm_90", "regressed")]
    for alone, reason in (
        (tmp_path / "k.o", "not linked yet"),
        (log.encode(), "which functions a kernel calls"),
    ):
        comparison = regfuse.compare(alone, alone)
        assert (comparison.exit_status, reason in comparison.kernels[0].unlike[0]) == (2, True)


@pytest.mark.parametrize("form", ["libk.so", "kept"])
def test_explain_takes_the_ptx_and_the_flags_of_a_build(trees, tmp_path, form):
    source = trees[1] / form
    if form == "kept":
        source = Path(shutil.copy(trees[1] / "k.compute_80.ptx", tmp_path)).parent
        shutil.copy(trees[1] / "k.compute_80.cubin", tmp_path)
    (kernel,) = regfuse.explain(source, kernel="heavy", effort="low").kernels
    (built,) = regfuse.compare(source, source, kernel="heavy", arch=kernel.arch).kernels
    assert (kernel.figures, kernel.figures.registers) == (built.after, 32)
    with pytest.raises(regfuse.InputError, match="no PTX of a kernel"):
        regfuse.explain(trees[1] / "k.compute_80.cubin")
