"""Damaged input gives a result or one of regfuse's errors. REGFUSE_FUZZ=N runs N times as many cases."""

import contextlib
import json
import os
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regfuse.cli import arguments
from regfuse.comparison.figures import saved_reports
from regfuse.comparison.figures.sources import Counterpart, measure
from regfuse.formats.llvm.program import LlvmProgram
from regfuse.formats.llvm.tools import llvm_tools
from regfuse.formats.spirv.program import SpirvProgram
from regfuse.formats.spirv.reflection.entry_points import entry_points
from regfuse.formats.spirv.tools.assembly import load_spirv
from regfuse.runtime.emulator.host.ir_builder import HostBuilder, UntranslatableError
from regfuse.runtime.emulator.ptx.inline import translate
from regfuse.runtime.launch.file import LaunchFile
from regfuse.runtime.signature.llvm import read_interface
from regfuse.runtime.vulkan.builds import ShaderBuild, ShaderBuilds
from regfuse.runtime.vulkan.launch.file import ShaderLaunchFile
from regfuse.search.inputs import read_plain
from regfuse.search.options import checked_options
from regfuse.search.tuning_file import read_tuning
from regfuse.support.errors import CannotRunError, InputError
from tests.search.inputs.mutation import mutated_bytes, mutated_text, mutated_words
from tests.search.inputs.samples import KERNEL, LAUNCH, PTX, REPORT, SHADER, SHADER_LAUNCH
from tests.search.test_tuning import VERSION_1

SCALE = int(os.environ.get("REGFUSE_FUZZ", 1))


def fuzz(read, sample, cases, mutate=mutated_text):
    read(sample)
    accepted = 0
    for seed in range(cases * SCALE):
        data = mutate(random.Random(seed), sample)
        try:
            read(data)
            accepted += 1
        except InputError as error:
            assert error.cause and "\n" not in error.remedy
        except Exception as error:
            pytest.fail(f"seed {seed} raised {error!r} on {data!r}")
    assert accepted < cases * SCALE
    return accepted


def round_trip(workers, data):
    text = llvm_tools.load(workers, read_plain(data).data)
    module = LlvmProgram(text)
    llvm_tools.verified(workers, module.write(module.functions).decode())
    with contextlib.suppress(CannotRunError):  # its variables may have grown past any machine
        read_interface(workers, text)


def test_llvm_text(workers):
    assert fuzz(lambda data: round_trip(workers, data), KERNEL.encode(), 60)


@pytest.mark.parametrize(
    "text",
    [
        KERNEL.replace("%first", '%"{0}"'),
        KERNEL.replace("  ret void", f"  store i20000 {'7' * 5000}, ptr %out\n  ret void"),
    ],
    ids=["a name with braces", "a constant of 5,000 digits"],
)
def test_what_longer_runs_have_found(workers, text):
    round_trip(workers, text.encode())


def test_a_name_that_is_not_utf8(workers):
    with pytest.raises(InputError, match="not UTF-8"):
        round_trip(workers, KERNEL.replace("@total", '@"caf\xe9"').encode("latin-1"))


def test_bitcode(workers):
    fuzz(lambda data: round_trip(workers, data), llvm_tools.to_bitcode(workers, KERNEL), 6, mutated_bytes)


def read_shader(data):
    binary = load_spirv(read_plain(data).data)
    with contextlib.suppress(CannotRunError):  # valid, but not for Vulkan
        entry_points(binary)
    program = SpirvProgram(binary)
    program.write(program.functions)


def test_spirv_binaries():
    assert fuzz(read_shader, load_spirv(SHADER.encode()), 40, mutated_words)


def test_spirv_assembly():
    fuzz(read_shader, SHADER.encode(), 15)


def through_file(folder, read):
    def saved_and_read(data):
        (folder / "file").write_bytes(data)
        return read(folder / "file")

    return saved_and_read


def test_launch_files(workers, tmp_path):
    signature = read_interface(workers, llvm_tools.load(workers, KERNEL.encode())).kernels["tally"]
    assert fuzz(through_file(tmp_path, lambda path: LaunchFile(path).launch(signature)), LAUNCH.encode(), 200)


def test_launch_files_for_shaders(tmp_path):
    builds = ShaderBuilds(ShaderBuild(load_spirv(SHADER.encode()), "main"))
    read = through_file(tmp_path, lambda path: ShaderLaunchFile(path).launch(builds))
    assert fuzz(read, SHADER_LAUNCH.encode(), 200)


def test_tuning_files(tmp_path):
    assert fuzz(through_file(tmp_path, read_tuning), json.dumps(VERSION_1, indent=1).encode(), 200)


def test_saved_reports():
    sample = json.dumps(REPORT, indent=1).encode()
    assert fuzz(lambda data: saved_reports.modules_of(saved_reports.parsed(data), "report"), sample, 200)


def test_ptx(workers):
    def read(data):
        with contextlib.suppress(CannotRunError):  # as when ptxas crashes
            measure(checked_options(arch="sm_90"), Counterpart(), workers, read_plain(data))

    fuzz(read, PTX.encode(), 10)


def translate_inline(text):
    translate(text, "=r,r", HostBuilder(("i32", ("i32",))))


def test_inline_ptx():
    def read(data):
        try:
            translate_inline(data.replace(b" .", b".").decode(errors="replace"))
        except UntranslatableError as error:
            raise InputError(str(error)) from None

    # With the spaces, each modifier is a token to damage.
    sample = b"""{ .reg .b16 h<2>; mov .b32 {h0, h1}, $1; ld .global .v2 .b16 {h0, h1}, [$1 + 4];
        bar .red .popc .u32 $0, 0, 32, !$1; @$1 fma .rn .f32 $0, %tid .x, 0f3F800000, 2.5; }"""
    assert fuzz(read, sample, 200)


@pytest.mark.parametrize(
    "text",
    [
        "bar.red.popc.u32;",
        "mov.b32 $0, {};",
        ".reg .b32 r<4294967296>;",
        "mov.f32 $0, 9.0e99;",
        f"mov.u32 $0, {'9' * 5000};",
    ],
    ids=lambda text: text[:24],
)
def test_inline_ptx_that_no_assembler_takes(text):
    with pytest.raises(UntranslatableError):
        translate_inline(text)


PIECES = [
    "=",
    ":",
    "..",
    ",",
    "x",
    "0x",
    "-",
    " ",
    "0",
    "7",
    "9" * 41,
    "\u0663",
    "1e999",
    "full",
    "true",
    "n",
    "\n",
]


@settings(max_examples=60 * SCALE)
@given(st.lists(st.sampled_from(PIECES) | st.characters(), max_size=7).map("".join))
def test_option_values(text):
    options = {
        "block": lambda: arguments.block(text),
        "passes": lambda: text,
        "loops": lambda: arguments.loops([text, f"k={text}"]),
        "pack": lambda: arguments.packs([f"k:{text}"]),
        "assume": lambda: arguments.assumptions([f"n={text}"]),
        "spec": lambda: arguments.constants([f"0={text}"]),
    }
    for name, parse in options.items():
        try:
            checked_options(**{name: parse()})
        except InputError as error:
            assert error.remedy
