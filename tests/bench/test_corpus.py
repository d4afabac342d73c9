import argparse
import ast
import dataclasses
import hashlib
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from bench.command import chosen_kernels
from bench.corpus import default_cache, kernels
from bench.corpus.__main__ import main
from bench.corpus.build import build, is_built, open_store
from bench.corpus.excerpts import definitions
from bench.corpus.names import short_name
from bench.corpus.packages import Form, Package, unpack
from bench.corpus.source import Kernel, Source
from bench.corpus.sources import ALL_SOURCES, ggml, gsplat, select
from bench.corpus.split import split
from bench.corpus.tools import APT_GET, HOST_COMPILER, PIP, require
from bench.corpus.triton import lift
from regfuse.support.errors import CannotRunError

PACKAGE = Package("toy", "1.0", "MIT", Form.WHEEL, ("0" * 64,))


def build_toy(cache, compile_, name="toy", held_out=False):
    source = Source(name, PACKAGE, kernel_count=2, compilers=(), compile=compile_, held_out=held_out)
    with open_store(cache) as store:
        build(source, cache, store, on_kernel=lambda name: None)
    return source


def two_kernels(store):
    return iter([Kernel("b", "second\n"), Kernel("a", "first\n", llvm_ir="its IR\n")])


@pytest.mark.parametrize(
    ("signature", "name"),
    [
        ("m00400_loop", "m00400_loop"),
        ("_layer_norm_backward_kernel", "layer_norm_backward_kernel"),
        ("void ns::raster<32u, float>(unsigned int, bool)", "raster_32u_float"),
        ("void (anonymous namespace)::sort<(a::Order)1, unsigned int, true, false>(int*)", "sort_1_uint_T_F"),
        (
            "void ms_deformable_col2im_gpu_kernel_shm_blocksize_aware_reduce_v1<float, 32u>(int)",
            "ms_deformable_col2im_gpu_kernel_shm_blocksize_awar_7884",
        ),
    ],
)
def test_short_names(signature, name):
    assert short_name(signature) == name


def test_ggml_types_are_spelled_out():
    header = "    GGML_TYPE_Q4_0    = 2,\n    GGML_TYPE_Q4_K    = 12,\n    // GGML_TYPE_OLD = 12, removed\n"
    signature = "void mul_mat_q<(ggml_type)12, 8, false, (ggml_prec)30>(char const*)"
    assert ggml.kernel_name(signature, header) == "mul_mat_q_Q4_K_8_F"


def test_launchers_are_cut_and_kernels_kept():
    code = gsplat.device_code(
        "#include <ATen/Dispatch.h>\n#include <cooperative_groups.h>\nnamespace gsplat {\n"
        "__global__ void one() {\n}\nvoid launch_one(at::Tensor t) {\n  if (t) {\n  }\n}\n"
        "__global__ void two() {\n}\ntemplate <int N>\nvoid launch_two() {\n}\nINSTANTIATE(1)\n}\n"
    )
    assert [line for line in code.splitlines() if line] == [
        *("#include <cooperative_groups.h>", "namespace gsplat {"),
        *("__global__ void one() {", "}", "__global__ void two() {", "}"),
        "} // namespace gsplat",
    ]


def test_definitions_are_taken_whole_with_the_constants():
    constant, helper = "#define WIDTH 4\n", "__device__ int twice(int n) { return 2 * n; }\n"
    kernel = "template <class T,\n  int N>\n__global__ void scan\n(T* p) {\n  if (p) { twice(N); }\n}\n"
    host = "#define LAUNCH \\\n  scan<<<1, 1>>>(p)\nvoid launch_scan(Tensor t) {\n}\n"
    source = f"#include <torch/extension.h>\n{host}{constant}{kernel}{helper}"
    assert definitions(source, "twice", "scan") == constant + helper + kernel
    with pytest.raises(CannotRunError, match="doesn't define sort"):
        definitions(source, "sort")


def test_lifting_keeps_only_device_code():
    python = (
        "import torch\nMODE = tl.constexpr(1)\nLIMIT = 4\n"
        "@triton.autotune(configs)\n@triton.jit(do_not_specialize=['n'])\ndef kernel(n): pass\n"
        "@triton.jit\ndef helper(): pass\n@torch.compile\ndef host(): pass\n"
    )
    helper = "@triton.jit\ndef helper(): pass"
    everything = f"MODE = tl.constexpr(1)\n@triton.jit\ndef kernel(n): pass\n{helper}"
    assert ast.dump(ast.parse(lift(python))) == ast.dump(ast.parse(everything))
    assert ast.dump(ast.parse(lift(python, only="helper"))) == ast.dump(ast.parse(helper))


def test_selection():
    assert select([]) == list(ALL_SOURCES)
    assert [source.name for source in select(["cub", "mmcv", "cub"])] == ["mmcv", "cub"]


def test_an_unknown_source_is_a_usage_error(tmp_path, capsys):
    assert main(["gmml", "--cache", str(tmp_path)]) == 2
    assert "no source is called gmml" in capsys.readouterr().err


def test_the_cache_follows_the_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", "")
    monkeypatch.delenv("REGFUSE_CORPUS", raising=False)
    assert default_cache() == tmp_path / ".cache/regfuse-corpus"
    monkeypatch.setenv("XDG_CACHE_HOME", "/xdg")
    assert default_cache() == Path("/xdg/regfuse-corpus")
    monkeypatch.setenv("REGFUSE_CORPUS", "/chosen")
    assert default_cache() == Path("/chosen")


def test_built_kernels_are_listed_with_their_licence(tmp_path):
    assert kernels(tmp_path) == {}
    assert is_built(build_toy(tmp_path, two_kernels), tmp_path)
    assert list(kernels(tmp_path)) == ["toy/a", "toy/b"]
    assert kernels(tmp_path)["toy/a"].read_text() == "// Compiled from toy 1.0. Licence: MIT.\nfirst\n"
    assert {name: file.read_text() for name, file in kernels(tmp_path, "ll").items()} == {
        "toy/a": "; Compiled from toy 1.0. Licence: MIT.\nits IR\n"
    }


def test_a_held_out_kernel_comes_only_to_a_command_that_names_it(tmp_path):
    build_toy(tmp_path, two_kernels)
    assert is_built(build_toy(tmp_path, two_kernels, "unseen", held_out=True), tmp_path)
    options = argparse.Namespace(cache=tmp_path, only=[])
    assert list(chosen_kernels(options)) == ["toy/a", "toy/b"]
    assert list(chosen_kernels(options, among=["toy/a", "unseen/b"])) == ["toy/a", "unseen/b"]


def test_a_failed_build_leaves_the_earlier_one(tmp_path):
    def failing(store):
        yield Kernel("a", "changed\n")
        raise CannotRunError("the compiler failed")

    build_toy(tmp_path, two_kernels)
    before = {path: path.is_file() and path.read_text() for path in tmp_path.rglob("*")}
    with pytest.raises(CannotRunError, match="the compiler failed"):
        build_toy(tmp_path, failing)
    assert {path: path.is_file() and path.read_text() for path in tmp_path.rglob("*")} == before


def test_kernels_that_share_a_name_fail_the_build(tmp_path):
    with pytest.raises(CannotRunError, match="1 kernels with distinct names came out, not 2"):
        build_toy(tmp_path, lambda store: iter([Kernel("a", ""), Kernel("a", "")]))
    assert kernels(tmp_path) == {}


def test_one_build_at_a_time(tmp_path):
    with open_store(tmp_path), pytest.raises(CannotRunError, match="another build"):
        build_toy(tmp_path, two_kernels)


def test_only_the_pinned_archive_is_unpacked(tmp_path):
    wheel, into = tmp_path / "toy.whl", tmp_path / "unpacked"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("toy/kernel.cu", "")
        archive.writestr("docs/index.md", "")
    with pytest.raises(CannotRunError, match="not the one pinned"):
        unpack(PACKAGE, wheel, into)
    assert not into.exists()
    digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
    unpack(dataclasses.replace(PACKAGE, sha256=(digest,), folder="toy"), wheel, into)
    assert sorted(into.rglob("*")) == [into / "toy", into / "toy/kernel.cu"]


def test_every_missing_tool_is_named_once(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CannotRunError) as error:
        require([HOST_COMPILER, APT_GET, HOST_COMPILER, dataclasses.replace(PIP, name="pytest")])
    assert str(error.value).splitlines()[1:] == [
        "  g++: run `apt-get install g++`",
        "  apt-get: build on Debian 12, or name only the other sources",
    ]


def test_finding_kernels_needs_only_the_standard_library():
    program = "import sys, bench.corpus; sys.exit('regfuse' in sys.modules)"
    subprocess.run([sys.executable, "-S", "-c", program], cwd=Path(__file__).parents[2], check=True)


def test_a_module_is_cut_into_the_kernels_that_match():
    def entry(symbol):
        return f".visible .entry {symbol}(.param .u32 {symbol}_param_0)\n{{\n\tret;\n}}"

    start = ".version 9.0\n.target sm_90\n"
    module = start + "".join(map(entry, ["_Z3oneILi4EEvi", "_Z3twoi", "plain"]))
    assert [(kernel.name, kernel.ptx) for kernel in split(module, matching="one<4>|plain")] == [
        ("one_4", f"// void one<4>(int)\n{start}{entry('_Z3oneILi4EEvi')}"),
        ("plain", f"// plain\n{start}{entry('plain')}"),
    ]
