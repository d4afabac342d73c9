"""The shipped tags and the examples, through the real front ends. Needs clang-22, rustc and c++."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import regfuse
from bench.sass import count_instructions
from ir import build as examples
from regfuse.targets.nvidia.llvm_backend import NvptxBackend
from regfuse.targets.nvidia.toolkit import find_program

INCLUDE = Path(regfuse.__file__).parent / "include"
HEADERS = (f"-I{INCLUDE}", f"-I{examples.FOLDER}")
CUDA_TAG = re.compile(
    r'call void asm sideeffect "// regfuse\.pack \$1 (\w+) \$0", "([rl]),n"\((\w+) %\S+, i32 (\d+)\)'
)
RUST_TAG = re.compile(r'call void asm sideeffect "// regfuse\.pack (\d+) (\w+) \$\{0\}", "r"\(i32 ')

INCLUDES = '#include "prelude.h"\n#include "regfuse.h"\n'
EVERY_KIND = """
#include "regfuse.h"
#define WIDTH 3
#define shadowed not_this_name
enum Plain { low, high };
enum class Scoped : unsigned long long { low, high };
struct Fields { unsigned field : 5; };

template <int N, class T> FUNCTION int generic(const T &x) {
  REGFUSE_PACK(x, N + 1, templated);
  return 0;
}

FUNCTION int tag_everything(volatile int *in) {
  constexpr int width = 40;
  const bool flag = in[0];
  signed char byte = in[1];
  unsigned short half[1] = {(unsigned short)in[2]};
  long long wide = in[3];
  Plain plain = Plain(in[4]);
  Scoped scoped = Scoped(in[5]);
  Fields fields = {unsigned(in[6]) & 31};
  REGFUSE_PACK(flag, 1, flags);
  REGFUSE_PACK(byte, WIDTH, bytes);
  REGFUSE_PACK(half[0], 2 * WIDTH, shadowed);
  REGFUSE_PACK(wide, width, wides);
  REGFUSE_PACK(plain, 1, enums);
  REGFUSE_PACK(scoped, 1u, scoped_enums);
  REGFUSE_PACK(fields.field, 5, bit_fields);
  if (in[7]) REGFUSE_PACK(in[8], 7, cells); else in[9] = 1;
  REGFUSE_ROLLED for (int i = 0; i < 4; i++) in[i] = i;
  return generic<8>(byte);
}
"""
EVERY_TAG = {
    "flags": ("r", 1),
    "bytes": ("r", 3),
    "shadowed": ("r", 6),
    "wides": ("l", 40),
    "enums": ("r", 1),
    "scoped_enums": ("l", 1),
    "bit_fields": ("r", 5),
    "cells": ("r", 7),
    "templated": ("r", 9),
}
ON_THE_GPU = f"""
#include "prelude.h"
#define FUNCTION __attribute__((host, device))
{EVERY_KIND}
KERNEL void k(int *in) {{ tag_everything(in); }}
"""
LOOP = """
#include "prelude.h"
#include "regfuse.h"
KERNEL void k(u32 *data) {
  u32 x = data[thread_id()], small = 0;
  REGFUSE_ROLLED for (int i = 0; i < 8; i++) {
    TAG;
    x = shuffle(next_random(x), small);
    small = (small + x) & 15;
  }
  data[thread_id()] = x + small;
}
"""


def installed(program):
    if not shutil.which(program):
        pytest.fail(f"these tests compile tagged source: install {program}")
    return program


def run(*command, source=None, folder=None):
    finished = subprocess.run(command, input=source, cwd=folder, capture_output=True, text=True, check=False)
    if finished.returncode:
        raise CompileError(finished.stdout + finished.stderr)
    return finished.stdout


class CompileError(Exception):
    pass


@pytest.fixture
def clang(tmp_path):
    installed("clang-22")

    def to_ir(source, *flags):
        return run(*examples.cuda("-", *HEADERS, "-Wall", "-Wextra", *flags), source=source, folder=tmp_path)

    return to_ir


@pytest.fixture
def nvcc(tmp_path):
    def compile(source, *flags):
        (tmp_path / "k.cu").write_text(source)
        run(find_program("nvcc"), "-arch=sm_90", *HEADERS, *flags, "k.cu", "-o", "out", folder=tmp_path)
        return (tmp_path / "out").read_bytes()

    return compile


@pytest.fixture(scope="module")
def backend(workers):
    return NvptxBackend(workers)


@pytest.mark.parametrize("flags", [("-O0", "-std=c++11"), ("-O3", "-std=c++20")], ids=" ".join)
def test_each_tag_reaches_the_ir(clang, flags):
    ir = clang(ON_THE_GPU, "-Werror", *flags)
    tags = CUDA_TAG.findall(ir)
    assert {group: (register, int(bits)) for group, register, _, bits in tags} == EVERY_TAG
    assert {(register, type) for _, register, type, _ in tags} == {("r", "i32"), ("l", "i64")}
    assert "llvm.loop.unroll.disable" in ir


def test_nvcc_takes_every_tag_in_both_device_and_host_code(nvcc):
    ptx = nvcc(ON_THE_GPU, "-ptx", "-Werror=all-warnings").decode()
    found = {group: int(bits) for bits, group in re.findall(r"// regfuse\.pack (\d+) (\w+) %", ptx)}
    assert found == {group: bits for group, (_, bits) in EVERY_TAG.items()}
    assert b"tag_everything" in nvcc(ON_THE_GPU, "-c", "-Werror=all-warnings")


def test_in_host_code_a_tag_does_nothing(tmp_path):
    main = """
        int main() {
          int in[10] = {}, n = 0;
          REGFUSE_PACK(n++, 1, g);
          return n + tag_everything(in);
        }
    """
    flags = (
        "-xc++",
        "-std=c++11",
        "-DFUNCTION=",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-Wno-unevaluated-expression",
        *HEADERS,
    )
    run(installed("c++"), *flags, "-", "-o", tmp_path / "host", source=EVERY_KIND + main)
    assert subprocess.run([tmp_path / "host"], check=False).returncode == 0


@pytest.mark.parametrize(
    ("declaration", "bits", "message"),
    [
        ("float x", 4, "takes an integer"),
        ("__int128 x", 4, "takes an integer"),
        ("int *x", 4, "error"),
        ("int x", 0, "takes a width"),
        ("int x", 65, "takes a width"),
        ("int x", "x", "constant"),
    ],
)
def test_a_senseless_tag_does_not_compile(clang, declaration, bits, message):
    with pytest.raises(CompileError, match=message):
        clang(f"{INCLUDES}KERNEL void k({declaration}) {{ REGFUSE_PACK(x, {bits}, g); }}")


def test_a_tag_does_not_hide_what_the_compiler_knows(clang):
    source = "KERNEL void k(int *p) { int x = 2; REGFUSE_PACK(x, 2, g); *p = x * 21; }"
    assert "store i32 42" in clang(f"{INCLUDES}{source}", "-O3")


def test_without_regfuse_the_loop_is_rolled_and_a_tag_is_no_instruction(clang, nvcc, backend):
    for to_ptx in (
        lambda source: backend.to_ptx(clang(source, "-O3"), "sm_90"),
        lambda source: nvcc(source, "-ptx").decode(),
    ):
        tagged, plain = (
            backend.assemble(to_ptx(LOOP.replace("TAG", tag)), "sm_90")
            for tag in ("REGFUSE_PACK(small, 4, g)", "")
        )
        assert "regfuse.pack 4 g" in tagged.ptx
        assert tagged.kernels == plain.kernels
        assert count_instructions(tagged.cubin, "SHFL") == 1


@pytest.mark.parametrize(("name", "matrix_instructions"), [("k_loop.ll", 128), ("k_loop.rolled.ll", 32)])
def test_the_rolled_tag_stops_ptxas_unrolling_the_k_loop(backend, name, matrix_instructions):
    build = backend.compile((examples.FOLDER / name).read_text(), "sm_89")
    assert count_instructions(build.cubin, "IMMA") == matrix_instructions


@pytest.mark.parametrize(
    "name", [name for name, command in examples.COMMANDS.items() if command[0] != "rustc"]
)
def test_the_committed_ir_is_what_its_source_compiles_to(name):
    def comparable(ir):
        return re.sub(r'producer: "[^"]*"', "", ir)

    installed("clang-22")
    committed = (examples.FOLDER / name).read_text()
    assert comparable(examples.generate(name)) == comparable(committed), "run `python ir/build.py`"


def test_the_rust_example_carries_its_tags_and_compiles(backend):
    ir = (examples.FOLDER / "rust" / "run_lengths.ll").read_text()
    assert set(RUST_TAG.findall(ir)) == {("4", "state"), ("2", "state")}
    assert backend.compile(ir, "sm_90").kernels["run_lengths"].registers > 0


def rustc(folder, body):
    source = f'include!(r"{INCLUDE / "regfuse.rs"}");\nfn main() {{ {body} }}'
    run(installed("rustc"), "--edition=2021", "-Dwarnings", "-", "-o", folder / "host", source=source)
    return run(folder / "host")


def test_pack_value_takes_every_kind_of_value_on_stable_rust(tmp_path):
    body = """
        #[derive(Clone, Copy)] enum State { Only }
        const WIDTH: usize = 20;
        let (flag, byte, wide, state) = (true, -3i8, 1u64 << 39, State::Only);
        pack_value!(flag, 1, g);
        pack_value!(byte, 3, g);
        pack_value!(wide, 2 * WIDTH, g);
        pack_value!(state, 1, g);
        print!("{flag} {byte} {wide}");
    """
    assert rustc(tmp_path, body) == f"true -3 {1 << 39}"


@pytest.mark.parametrize(
    ("arguments", "message"), [("1u32, 0, g", "takes a width"), ("1u128, 4, g", "up to 64 bits")]
)
def test_a_senseless_pack_value_does_not_compile(tmp_path, arguments, message):
    with pytest.raises(CompileError, match=message):
        rustc(tmp_path, f"pack_value!({arguments});")
