import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from bench.sass import count_instructions, mnemonics
from regfuse.support.errors import CannotRunError, InputError
from regfuse.targets.nvidia.architectures import ARCHITECTURES
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas
from regfuse.targets.nvidia.llvm_backend import NvptxBackend
from regfuse.targets.nvidia.toolkit import find_program
from tests.targets.nvidia.modules import TRIPLE, assembly, counted_loop, kernel


def indexed_array(words):
    return f"""
  %array = alloca [{words} x i32]
  %cell = getelementptr i32, ptr %array, i32 %n
  store volatile i32 1, ptr %cell"""


def many_live_values(count):
    loads = [f"%v{i} = load volatile i32, ptr %p" for i in range(count)]
    return "\n".join(loads + [f"store volatile i32 %v{i}, ptr %p" for i in range(count)])


def function(name, body):
    return f"define internal void @{name}(ptr %p, i32 %n) noinline {{\n{body}\nret void\n}}\n"


def call(name):
    return f"\ncall void @{name}(ptr %p, i32 %n)"


def test_each_kernel_has_its_own_figures(backend):
    shared = (
        "%s = getelementptr i32, ptr addrspace(3) @tile, i32 %n\nstore volatile i32 1, ptr addrspace(3) %s"
    )
    module = kernel(shared, "@tile = internal addrspace(3) global [100 x i32] undef", name="tiled")
    module += kernel(indexed_array(16), name="stacked").removeprefix(TRIPLE)
    module += kernel(many_live_values(60), name="crowded").removeprefix(TRIPLE)
    kernels = backend.compile(module, "sm_90").kernels
    assert {
        name: (used.shared_bytes, used.stack_bytes, used.spill_bytes) for name, used in kernels.items()
    } == {
        "tiled": (400, 0, 0),
        "stacked": (0, 64, 0),
        "crowded": (0, 0, 0),
    }
    assert kernels["tiled"].registers < 16 < 60 < kernels["crowded"].registers


def test_a_callee_spills_only_for_the_kernel_whose_budget_is_tight(backend):
    module = kernel(call("f"), function("f", many_live_values(60)), '"nvvm.maxnreg"="32"', name="tight")
    module += kernel(call("f"), name="loose").removeprefix(TRIPLE)
    kernels = backend.compile(module, "sm_90").kernels
    assert set(kernels) == {"tight", "loose"}
    assert kernels["tight"].registers <= 32
    assert kernels["tight"].spill_bytes >= 4 * (60 - 32)
    assert kernels["loose"].spill_bytes == 0


def test_stack_is_that_of_the_deepest_call(backend):
    callees = function("f", indexed_array(100)) + function("g", indexed_array(200))
    stack = backend.compile(kernel(call("f") + call("g"), callees), "sm_90").kernels["k"].stack_bytes
    assert 800 <= stack <= 1200
    nested = function("f", indexed_array(100) + call("g")) + function("g", indexed_array(200))
    assert backend.compile(kernel(call("f"), nested), "sm_90").kernels["k"].stack_bytes >= 1200


def test_recursion_counts_one_frame(backend):
    body = indexed_array(100) + call("f") + "\nstore volatile i32 2, ptr %cell"
    assert backend.compile(kernel(call("f"), function("f", body)), "sm_90").kernels["k"].stack_bytes >= 400


@pytest.mark.parametrize(("linkage", "name"), [("", "a$b"), ("", "_Z1kPi"), ("internal", "a.b-c")])
def test_kernels_keep_their_ir_names(backend, linkage, name):
    module = kernel(name=f'"{name}"').replace("define", f"define {linkage}")
    assert backend.compile(module, "sm_90").kernels[name].instructions > 0


def test_a_module_may_lack_kernels_and_a_triple(backend):
    assert backend.compile("define void @f() {\nret void\n}", "sm_90").kernels == {}


@pytest.mark.parametrize("arch", ["sm_75", "sm_90", "sm_120"])
def test_instruction_count_is_the_disassemblers_less_padding(backend, arch):
    build = backend.compile(counted_loop(rolled=False), arch)
    listed = mnemonics(build.cubin)
    while listed[-1] == "NOP":
        listed.pop()
    assert build.kernels["k"].instructions == len(listed)


def test_every_architecture_compiles_with_its_first_ptx_version(backend):
    for name, arch in ARCHITECTURES.items():
        build = backend.compile(kernel(), name)
        assert f".version {min(arch.first_ptx, 90) / 10}\n.target {arch.llvm_name}\n" in build.ptx
        assert build.kernels["k"].registers > 0


def test_a_debug_build_has_the_code_of_a_release_build(backend):
    for rolled in (True, False):
        debug, release = (backend.compile(counted_loop(rolled, debug), "sm_90") for debug in (True, False))
        assert debug.kernels == release.kernels
        assert b".debug_line" in debug.cubin


def test_the_commands_reproduce_the_cubin(backend, tmp_path):
    module = counted_loop(rolled=True, debug=True)
    build = backend.compile(module, "sm_89")
    llc, *rest = build.commands
    assert llc == "llc -mtriple=nvptx64-nvidia-cuda -mcpu=sm_89 -mattr=+ptx78 kernel.ll -o kernel.ptx"
    (tmp_path / "kernel.ptx").write_text(backend.to_ptx(module, "sm_89"))
    assert ".target sm_89, debug" in (tmp_path / "kernel.ptx").read_text()
    path = f"{find_program('ptxas').parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(" && ".join(rest), shell=True, cwd=tmp_path, env={"PATH": path}, check=True)
    assert (tmp_path / "kernel.ptx").read_text() == build.ptx
    assert (tmp_path / "kernel.cubin").read_bytes() == build.cubin


def declaring(version):
    return kernel(attributes=f'"target-features"="+ptx{version},+sm_75"')


@pytest.mark.parametrize(
    ("module", "arch", "version"),
    [
        (declaring(83), "sm_90", "8.3"),
        (declaring(42), "sm_90", "7.8"),
        (declaring(99), "sm_90", "9.0"),
        (assembly("{.reg .pred p; elect.sync _$|p, -1;}"), "sm_90", "8.0"),
        (kernel("call void @llvm.nvvm.barrier.cluster.arrive.relaxed()"), "sm_90", "9.0"),
        (kernel("%a = alloca i32, i32 %n\nstore volatile i32 1, ptr %a"), "sm_75", "9.0"),
    ],
    ids=["declared", "too old", "too new", "assembly", "intrinsic", "dynamic alloca"],
)
def test_ptx_version(backend, module, arch, version):
    build = backend.compile(module, arch)
    assert f".version {version}\n" in build.ptx
    assert f"+ptx{version.replace('.', '')} " in build.commands[0]


def test_ptx_version_stays_within_what_ptxas_takes(workers):
    older = Ptxas()
    older.newest_ptx = 85
    backend = NvptxBackend(workers, older)
    assert ".version 8.5\n" in backend.compile(declaring(88), "sm_90").ptx
    with pytest.raises(CannotRunError, match="too old for sm_100"):
        backend.compile(kernel(), "sm_100")


def unary(type, operation):
    return kernel(f"%x = load {type}, ptr %p\n%y = {operation}\nstore {type} %y, ptr %p")


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (unary("float", "call float @llvm.sin.f32(float %x)"), r"fsin.*\(in k\).*__nv_sinf"),
        (unary("fp128", "fmul fp128 %x, %x"), "float or double"),
        (kernel(call("f"), "declare void @f(ptr, i32)"), "'f'.*Link its definition"),
        (
            kernel(call("llvm.nvvm.nil"), "declare void @llvm.nvvm.nil(ptr, i32)"),
            "llvm.nvvm.nil, which is not",
        ),
        (kernel("call void @llvm.nvvm.barrier.cluster.arrive()"), "cluster.arrive.*--arch"),
        (assembly("barrier.cluster.arrive;"), r"sm_90.*at `barrier.cluster.arrive;`.*--arch"),
        (assembly("nonsense;"), "nonsense.*inline assembly"),
        (kernel(name='"a.b"'), "name"),
        (kernel("%x = add i32 %y, 1\n%y = add i32 %x, 1"), "not valid LLVM IR.*dominate"),
        (counted_loop(True, debug=True).replace("(float %x)", "(float %y)"), "not valid LLVM IR.*own value"),
        ("define", "not valid LLVM IR: 1:7"),
        (kernel().replace("nvptx64-nvidia-cuda", "x86_64-linux-gnu"), "is for x86_64"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_module_at_fault_gets_one_clear_error(backend, module, message):
    with pytest.raises(InputError, match=message) as caught:
        backend.compile(module, "sm_89")
    assert "\n" not in str(caught.value)


def test_an_unknown_architecture_is_refused(backend):
    with pytest.raises(InputError, match=r"'sm_999'.*sm_75, sm_80"):
        backend.compile(kernel(), "sm_999")


def test_threads_get_their_own_builds(backend):
    modules = [kernel(indexed_array(words)) for words in (10, 20, 30, 40)]
    with ThreadPoolExecutor(2) as threads:
        builds = list(threads.map(backend.compile, modules, ["sm_90"] * 4))
    assert [build.kernels["k"].stack_bytes for build in builds] == [40, 80, 120, 160]


def test_the_description_names_both_versions(backend):
    assert "LLVM 22." in backend.description
    assert f"ptxas {Ptxas().version}" in backend.description


def test_counting_matches_whole_mnemonics(backend):
    cubin = backend.compile(counted_loop(rolled=False), "sm_90").cubin
    assert [count_instructions(cubin, name) for name in ("MUFU", "MUFU.EX2", "MUF")] == [8, 8, 0]
