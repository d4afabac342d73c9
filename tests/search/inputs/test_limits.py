"""Input at a limit is taken, and input past it is refused with the limit's name."""

import io
import sys
from pathlib import Path

import pytest

from regfuse.formats.llvm.program import LlvmProgram
from regfuse.formats.llvm.tools import llvm_tools
from regfuse.formats.spirv.tools.assembly import load_spirv
from regfuse.runtime.launch import memory_limit
from regfuse.runtime.launch.file import LaunchFile
from regfuse.runtime.launch.toml_text import parse_toml
from regfuse.runtime.signature.llvm import read_interface
from regfuse.runtime.vulkan.builds import ShaderBuild, ShaderBuilds
from regfuse.runtime.vulkan.launch.file import ShaderLaunchFile
from regfuse.support import limits
from regfuse.support.errors import CannotRunError, InputError
from regfuse.support.reading import STANDARD_INPUT, parse_json, read_file
from tests.helpers.examples import TRIPLE
from tests.search.inputs.samples import KERNEL, SHADER, SHADER_LAUNCH

DEEPEST = limits.IR_NESTING


def kernel(before="", parameters="", body=""):
    return f"{TRIPLE}{before}\ndefine ptx_kernel void @k({parameters}) {{\n{body}\n  ret void\n}}\n"


def with_arrays(depth):
    return kernel(
        parameters="ptr %p", body=f"%v = load volatile {'[1 x ' * (depth - 1)}i8{']' * (depth - 1)}, ptr %p"
    )


def with_structs(depth):
    types = "".join(f"%t{n + 1} = type {{ %t{n} }}\n" for n in range(1, depth))
    return kernel(f"%t1 = type {{ i8 }}\n{types}", "ptr %p", f"%v = load volatile %t{depth}, ptr %p")


def test_endless_input_is_cut_short(monkeypatch):
    with Path("/dev/zero").open("rb") as endless:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(endless))
        with pytest.raises(InputError, match="<stdin>: this is larger than 16 MiB"):
            LaunchFile(STANDARD_INPUT)


def test_a_file_may_reach_its_limit(tmp_path):
    (tmp_path / "file").write_bytes(b"four")
    assert read_file(tmp_path / "file", 4) == b"four"
    with pytest.raises(InputError, match="larger than 3 bytes"):
        read_file(tmp_path / "file", 3)


def test_instructions_are_counted_in_both_formats(workers, monkeypatch):
    binary = load_spirv(SHADER.encode())
    monkeypatch.setattr(limits, "INSTRUCTIONS", 30)
    llvm_tools.load(workers, KERNEL.encode())
    monkeypatch.setattr(limits, "INSTRUCTIONS", 20)
    for load in lambda: llvm_tools.load(workers, KERNEL.encode()), lambda: load_spirv(binary):
        with pytest.raises(InputError, match="more than 20 instructions"):
            load()


@pytest.mark.parametrize("nested", [with_arrays, with_structs])
def test_nested_types(workers, nested):
    text = llvm_tools.load(workers, nested(DEEPEST).encode())
    assert LlvmProgram(text).functions.keys() == {"k"}
    deeper = nested(DEEPEST + 1)
    for data in deeper.encode(), llvm_tools.to_bitcode(workers, deeper):
        with pytest.raises(InputError, match=f"nested more than {DEEPEST} deep"):
            llvm_tools.load(workers, data)


def test_nested_loops(workers, monkeypatch):
    heads = "  br label %a\na:\n  br label %b\nb:\n  br label %c\nc:\n"
    latches = "".join(
        f"  br i1 %again, label %{loop}, label %after.{loop}\nafter.{loop}:\n" for loop in "cba"
    )
    text = llvm_tools.load(workers, kernel(parameters="i1 %again", body=heads + latches).encode())
    monkeypatch.setattr(limits, "LOOP_NESTING", 3)
    assert LlvmProgram(text).functions.keys() == {"k"}
    monkeypatch.setattr(limits, "LOOP_NESTING", 2)
    with pytest.raises(InputError, match="loops are nested more than 2 deep"):
        LlvmProgram(text)


def test_brackets_in_strings_and_comments_do_not_count(workers):
    many = "[" * 300
    assert many in llvm_tools.load(workers, kernel(f'; {many}\n@s = constant [300 x i8] c"{many}"').encode())
    assert parse_toml(f'a = \'{many}\' # {many}\nb = """\n\\"{many}"""') == {"a": many, "b": f'"{many}'}
    assert parse_json(f'["\\"{many}"]'.encode(), "") == [f'"{many}']


def test_nested_types_and_id_bounds_in_spirv():
    arrays = "".join(f"%a{n + 1} = OpTypeArray %a{n} %one\n" for n in range(1, DEEPEST + 1))
    with pytest.raises(InputError, match=f"types are nested more than {DEEPEST} deep"):
        load_spirv(SHADER.replace("%pair =", f"%a1 = OpTypeArray %uint %one\n{arrays}%pair =").encode())
    binary = load_spirv(SHADER.encode())
    with pytest.raises(InputError, match="compact-ids"):
        load_spirv(binary[:12] + (limits.SPIRV_ID_BOUND + 1).to_bytes(4, "little") + binary[16:])


@pytest.mark.parametrize(
    ("parse", "text", "message"),
    [
        (parse_toml, "\na = " + "[{b = " * 9999, "^2: brackets are nested more than 64"),
        (parse_toml, "\n" + "a.'b'." * 9999 + "c = 1", "^2: keys are nested more than 64"),
        (parse_toml, "\na = 0x" + "f" * 9999, "^2: a number is too long"),
        (lambda text: parse_json(text.encode(), ""), "\n" + "[" * 9999, "^2: brackets are nested"),
    ],
    ids=["tables", "keys", "digits", "json"],
)
def test_nested_settings(parse, text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


def test_llvm_is_not_asked_for_a_billion_copies(workers):
    text = llvm_tools.load(workers, KERNEL.replace('count", i32 2', 'count", i32 1000000000').encode())
    with pytest.raises(InputError, match="1,000,000,000 copies"):
        llvm_tools.run_o3(workers, text, "sm_86")


def test_the_buffers_of_a_launch_count_together(workers, tmp_path):
    signature = read_interface(workers, kernel(parameters=", ".join(["ptr"] * 5))).kernels["k"]
    buffers = ", ".join([f'{{ buffer = "u8", count = {limits.BUFFER_BYTES} }}'] * 5)
    (tmp_path / "k.toml").write_text(f"grid = 1\nblock = 1\narguments = [{buffers}]")
    with pytest.raises(InputError, match=r"k\.toml:3: the buffers come to 80 GiB, and the limit is 64 GiB"):
        LaunchFile(tmp_path / "k.toml").launch(signature)


def test_a_launch_is_not_filled_on_a_machine_too_small_for_it(tmp_path, monkeypatch):
    (tmp_path / "k.toml").write_text(SHADER_LAUNCH)
    launch = ShaderLaunchFile(tmp_path / "k.toml").launch(
        ShaderBuilds(ShaderBuild(load_spirv(SHADER.encode()), "main"))
    )
    monkeypatch.setattr(memory_limit, "_memory_sizes", lambda: [1 << 40, 1000])
    with pytest.raises(CannotRunError, match="128 bytes of buffers need about 1 KiB of memory"):
        launch.invocation()


def test_variables_and_parameters_count_too(workers):
    with pytest.raises(CannotRunError, match="1 TiB of module variables"):
        read_interface(workers, kernel(f"@g = global [{1 << 40} x i8] zeroinitializer"))
    with pytest.raises(InputError, match="a parameter of 1 GiB"):
        read_interface(workers, kernel(parameters=f"ptr byval([{1 << 30} x i8]) %p"))


def test_the_docs_state_every_limit():
    page = (Path(__file__).parents[3] / "docs/reference.md").read_text()
    for name, value in vars(limits).items():
        if name.isupper() and name[0] != "_":
            assert f"| {limits.in_units(value) if name.endswith('_BYTES') else f'{value:,}'} " in page, name
