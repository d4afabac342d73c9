"""Where a struct's fields land, launches as dicts, and the launch files that `verify` writes."""

import struct
from dataclasses import replace

import numpy as np
import pytest

import regfuse
from regfuse.runtime.launch.file import LaunchFile
from regfuse.runtime.launch.writer import launch_text
from regfuse.runtime.signature.llvm import read_interface
from regfuse.runtime.verify.kernels.derived_launches import derive_launches
from regfuse.support.errors import InputError
from tests.runtime.emulator.ptx.modules import module
from tests.runtime.kernels import kernel, mapping

INNER = [{"f64": 1}, {"f32": 0.5}]
REST = [{"i32": 3}, {"f32": 2}]
JOB = struct.pack("<df4xif", 1, 0.5, 3, 2)
UNTYPED = module("", parameters=".param .align 8 .b8 out[24]")


def typed(type_):
    return kernel("", f"ptr byval({type_}) %job")


@pytest.mark.parametrize(
    ("code", "fields", "expected"),
    [
        (UNTYPED, [{"struct": INNER}, *REST], JOB),
        (UNTYPED, [*INNER, {"bytes": "00000000"}, *REST], JOB),
        (
            UNTYPED,
            [{"u8": 1}, {"struct": [{"f32": [0, 0, 1]}], "align": 8}],
            struct.pack("<B7x3f4x", 1, 0, 0, 1),
        ),
        (typed("{ { double, float }, i32, float }"), [*INNER, *REST], JOB),
        (typed("{ { double, float }, i32, float }"), [{"struct": INNER}, *REST], JOB),
        (typed("{ { double, float }, i32, float }"), [*INNER, {"u32": 0}, *REST], JOB),
        (typed("{ <{ double, float, [4 x i8] }>, i32, float }"), [*INNER, *REST], JOB),
        (typed("<{ i8, i32 }>"), [{"u8": 1}, {"u32": 2}], struct.pack("<BI", 1, 2)),
    ],
    ids=[
        "nested",
        "padded",
        "aligned",
        "by type",
        "both",
        "padding as a field",
        "declared padding",
        "packed",
    ],
)
def test_layout(workers, code, fields, expected):
    file = LaunchFile({"grid": 1, "block": 1, "arguments": [{"struct": fields}]})
    assert file.launch(read_interface(workers, code).kernels["k"]).arguments == (expected,)


def test_a_written_launch_reads_back_the_same(workers, tmp_path):
    code = kernel(
        "store i32 0, ptr %p", "ptr %p, half %h, i1 %flag, ptr byval({ i8, ptr, <{ i8, i32 }>, float }) %s"
    )
    signature = read_interface(workers, code).kernels["k"]
    launch = derive_launches(signature)[0][0]
    (tmp_path / "k.toml").write_text(launch_text(launch, signature))
    assert LaunchFile(tmp_path / "k.toml").launch(signature) == replace(launch, timeout=60, summary="")


def test_the_library_takes_a_dict():
    buffers = [{"buffer": "u32", "values": np.arange(4)}, {"buffer": "u32", "count": 4, "choices": [7]}]
    launch = {"grid": 1, "block": (4, 1), "arguments": [*buffers, np.int32(1)]}
    old, new = (mapping(f"{how} i32 %x, %n").encode() for how in ("add", "sub"))
    assert regfuse.verify(old, new, launch=launch, device="cpu").kernels[0].difference.new == "4294967295"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"launch": 3}, "launch can't be of type int"),
        ({"launch": {"grid": object()}}, "something that a launch file can't"),
        ({"launch": {"gird": 1}}, "Did you mean 'grid'"),
        ({"launch": {}, "write_launch": "k.toml"}, "not both"),
    ],
)
def test_bad_launches(options, said):
    code = module("").encode()
    with pytest.raises(InputError, match=said):
        regfuse.verify(code, code, **options)
