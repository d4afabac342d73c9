"""The wrong kind of file is told what it is, and what to give instead."""

import gzip

import pytest

from regfuse.formats.llvm.tools import llvm_tools
from regfuse.formats.spirv.tools.assembly import load_spirv
from regfuse.runtime.launch.toml_text import parse_toml
from regfuse.search.inputs import read_plain
from regfuse.search.options import checked_options
from regfuse.search.session import Session
from regfuse.search.toolchains.job import Job
from regfuse.search.verification import verify_sources
from regfuse.support.errors import InputError
from tests.helpers.examples import TRIPLE
from tests.search.inputs.samples import KERNEL, SHADER

HOST = 'target triple = "x86_64-pc-linux-gnu"\ndeclare void @_Z16__device_stub__kv()\n'
NEWER = KERNEL.replace("shl nuw", "shl novel") + '!llvm.ident = !{!9}\n!9 = !{!"clang version 24.0.1"}\n'
MENTIONS = '@s = constant [10 x i8] c"__global__"\n; __global__\nnonsense'


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (HOST, "the host's half .* Add --cuda-device-only"),
        (f"; __CLANG_OFFLOAD_BUNDLE____START__ hip\n{KERNEL}{KERNEL}", "a bundle .* --no-gpu-bundle-output"),
        (f"{TRIPLE}define void @f() {{\n  ret void\n}}", "no kernel in this module. Give .* __global__"),
        (NEWER, "^7: this IR is from LLVM 24, .* Compile it with clang or LLVM 22"),
        ('extern "C" __global__ void k() {}', r"CUDA source\. End its name in \.cu"),
        (MENTIONS, "^3: invalid LLVM IR"),
        ("#version 450\n#include <a.glsl>\n", "shader source. Compile it to SPIR-V"),
        ('{"schema": 1}', "this is JSON"),
        ("module {\n  tt.func public @k() {\n", "MLIR"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("\nFatbin ptx code:\n================\narch = sm_90\n", "cuobjdump -xptx"),
        (gzip.compress(KERNEL.encode(), mtime=0), "compressed"),
        (b"BC\xc0\xde5\x14\0\0".decode("cp437").encode("utf-16"), "damaged by being saved as text"),
        (KERNEL.replace("  %y", "\xa0 %y"), "^7: .* a stray no-break space"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_in_place_of_ir(workers, data, message):
    with pytest.raises(InputError, match=message):
        Session(Job(workers=workers, given=read_plain(data), options=checked_options()))


@pytest.mark.parametrize("source", [KERNEL, SHADER], ids=["llvm", "spirv"])
def test_verify_refuses_an_unknown_architecture(workers, source):
    with pytest.raises(InputError, match=r"unknown architecture 'sm90'\. Choose one of sm_75"):
        verify_sources(workers, source, source, None, None, "cpu", "sm90")


def test_bitcode_from_a_newer_llvm(workers):
    """Its first record names the producer, at six bits a letter. Damage stands in for new records."""

    def spelled(*letters):
        return "".join(f"{letter:06b}" for letter in reversed(letters))

    bitcode = llvm_tools.to_bitcode(workers, KERNEL)
    bits = f"{int.from_bytes(bitcode[:32], 'little'):b}".replace(
        spelled(38, 54, 54), spelled(38, 54, 56)
    )  # M22, M24
    newer = int(bits, 2).to_bytes(32, "little") + bitcode[32:200] + b"\xff" * 8 + bitcode[208:]
    with pytest.raises(InputError, match=r"this IR is from LLVM 24, .* upgrade regfuse"):
        llvm_tools.load(workers, newer)


@pytest.mark.parametrize(
    ("version", "message"), [(0x10700, r"^SPIR-V 1\.7 is not supported"), (0x10301, "at word 1: ")]
)
def test_a_spirv_version_is_blamed_on_the_header(version, message):
    binary = load_spirv(SHADER.encode())
    with pytest.raises(InputError, match=message):
        load_spirv(binary[:4] + version.to_bytes(4, "little") + binary[8:])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grid = 1\nkernel = \u201ck\u201d", "^2: .* left double quotation mark"),
        ('file = "C:\\Users\\w.npy"', "forward slashes"),
        ("```toml\ngrid = 1\n```", "Markdown fence"),
        ("grid = 1\nblock = [1,\n", "^2: this is not valid TOML"),
    ],
)
def test_toml_as_it_is_pasted(text, message):
    with pytest.raises(InputError, match=message):
        parse_toml(text)
