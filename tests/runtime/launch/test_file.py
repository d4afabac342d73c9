import re
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regfuse.runtime.launch.file import LaunchFile
from regfuse.runtime.launch.model import Tolerance
from regfuse.runtime.signature.llvm import read_interface
from regfuse.support.errors import InputError
from tests.runtime.kernels import kernel

SHAPE = "grid = 1\nblock = 32\n"
BYVAL = "ptr byval({ i8, float, [2 x i16], double }) %s"


@pytest.fixture
def read(workers, tmp_path):
    def read(text, parameters="", **options):
        path = tmp_path / "k.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        options.setdefault("body", "")
        return LaunchFile(path).launch(
            read_interface(workers, kernel(parameters=parameters, **options)).kernels["k"]
        )

    return read


@pytest.fixture
def passed(read):
    def passed(argument, parameter):
        (value,) = read(f"{SHAPE}arguments = [{argument}]", parameter).invocation().arguments
        return getattr(value, "data", value)

    return passed


@pytest.mark.parametrize(
    ("argument", "parameter", "expected"),
    [
        ("-1", "i16 %x", b"\xff\xff"),
        ("0xffff", "i16 %x", b"\xff\xff"),
        ("true", "i1 %x", b"\x01"),
        ("2", "float %x", struct.pack("<f", 2)),
        ("1.5", "bfloat %x", b"\xc0\x3f"),
        ("{ f16 = 1.5 }", "half %x", struct.pack("<e", 1.5)),
        ("{ f16 = 1.5 }", "ptr byval({ i16 }) %x", struct.pack("<e", 1.5)),
        ("{ u64 = 0xffffffffffffffff }", "i64 %x", b"\xff" * 8),
        ("{ value = -3 }", "i8 range(i8 -3, 5) %x", b"\xfd"),
        ('"null"', "ptr %p", bytes(8)),
        ('{ bytes = "0100 c07f" }', "float %x", b"\x01\x00\xc0\x7f"),
        (
            "{ struct = [{ i8 = -1 }, { f32 = 2 }, { u16 = [3, 4] }, { f64 = 5 }] }",
            BYVAL,
            struct.pack("<b3xf2H4xd", -1, 2, 3, 4, 5),
        ),
        ('{ buffer = "f64", count = 3 }', "ptr %p", bytes(24)),
        ('{ buffer = "i16", count = 2, fill = -2 }', "ptr %p", b"\xfe\xff" * 2),
        ('{ buffer = "u8", values = [1, 2, 3] }', "ptr %p", b"\x01\x02\x03"),
        ('{ buffer = "u8", count = 2, random = true }', "ptr %p", b"\x5f\x21"),
    ],
)
def test_arguments(passed, argument, parameter, expected):
    assert passed(argument, parameter) == expected


def test_each_random_buffer_has_its_own_seed_unless_it_names_one(read):
    buffer = '[[arguments]]\nbuffer = "f16"\ncount = 64\nrandom = [-1, 1]\n'
    a, b, c = read(f"{SHAPE}{buffer * 3}seed = 0", "ptr %a, ptr %b, ptr %c").invocation().arguments
    assert a == c != b


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_files_as_editors_save_them(read, encoding):
    text = "# größe\nversion = 1\ngrid = [2, 3]\nblock = 32\nshared_bytes = 8\ntolerance.relative = 1e-3\n"
    launch = read(text.replace("\n", "\r\n").encode(encoding))
    assert launch == read(text)
    assert (launch.grid, launch.block, launch.shared_bytes) == ((2, 3, 1), (32, 1, 1), 8)
    assert launch.tolerance == Tolerance(relative=1e-3)


def test_array_files_become_little_endian_rows(passed, tmp_path):
    (tmp_path / "data").mkdir()
    np.save(tmp_path / "data/x.npy", np.asfortranarray(np.arange(6, dtype=">u2").reshape(2, 3)))
    expected = struct.pack("<6H", *range(6))
    assert passed('{ file = "data/x.npy" }', "ptr %p") == expected
    assert passed('{ buffer = "bf16", file = "data/x.npy", count = 6 }', "ptr %p") == expected


@pytest.mark.parametrize(
    ("array", "options", "message"),
    [
        (np.array([{}], object), "", "not a usable .npy file"),
        (np.zeros(4), ', buffer = "f32"', "holds float64, not f32"),
        (np.zeros(4, np.float16), ', buffer = "bf16"', "holds float16, not bf16"),
        (np.zeros(4, np.complex64), "", "Say how to read its bytes"),
        (np.zeros(4), ", count = 5", "count is 5, and the contents have 4"),
        (np.zeros(0), "", "x.npy"),
    ],
)
def test_unusable_arrays(passed, tmp_path, array, options, message):
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(InputError, match=message):
        passed(f'{{ file = "x.npy"{options} }}', "ptr %p")


def test_a_truncated_array(passed, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros(100))
    (tmp_path / "x.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-8])
    with pytest.raises(InputError, match="not a usable"):
        passed('{ file = "x.npy" }', "ptr %p")


@pytest.mark.parametrize(
    ("argument", "parameter", "message"),
    [
        ("256", "i8 %x", "from -128 to 255, not 256"),
        ("2", "i1 %x", "from 0 to 1"),
        ("{ u8 = 2 }", "i1 %x", "2 doesn't fit in i1"),
        ("{ u8 = -1 }", "i8 %x", "-1 doesn't fit in u8"),
        ("1.5", "i32 %x", "takes i32 here, not 1.5"),
        ("1e39", "float %x", "doesn't fit in f32"),
        ("{ f32 = 1 }", "i32 %x", "takes i32 here, not f32"),
        ("{ f16 = 1 }", "bfloat %x", "takes bf16 here, not f16"),
        ("{ i64 = 1 }", "i32 %x", "it has 8 bytes"),
        ("{ i32 = 1, u32 = 1 }", "i32 %x", "2 values instead of one"),
        ("5", "i32 range(i32 0, 5) %x", "outside the range .* from 0 to 4"),
        ('{ bytes = "05000000" }', "i32 range(i32 0, 5) %x", "outside the range"),
        ("0", "ptr %p", "takes a pointer here"),
        ("null", "ptr %p", 'Write "null" in quotes'),
        ('"null"', "ptr nonnull %p", "never null"),
        ("1", BYVAL, "takes a struct of 24 bytes here"),
        ('{ bytes = "0g" }', BYVAL, "not a string of bytes"),
        ("{ struct = [1] }", BYVAL, "one type each"),
        ('{ buffer = "f32", count = 1 }', "i64 %x", "takes i64 here, not a buffer"),
        ('{ buffer = "f32", cuont = 1 }', "ptr %p", "unknown key 'cuont'. Did you mean 'count'"),
        ('{ buffer = "float", count = 1 }', "ptr %p", "unknown element type 'float'"),
        ('{ buffer = "f32" }', "ptr %p", "no size"),
        ("{ count = 1 }", "ptr %p", "no element type"),
        ('{ buffer = "f32", count = 1e6 }', "ptr %p", "count must be a whole number"),
        ('{ buffer = "f32", count = 99999999999 }', "ptr %p", "count must be a whole number"),
        ('{ buffer = "f32", count = 1, seed = 1 }', "ptr %p", "no effect without random"),
        ('{ buffer = "f32", count = 1, fill = 1, random = true }', "ptr %p", "both give"),
        ('{ buffer = "f32", count = 1, random = [1, 0] }', "ptr %p", "lower one first"),
        ('{ buffer = "f32", count = 1, random = [0, inf] }', "ptr %p", "finite bounds"),
        ('{ buffer = "u8", count = 1, random = [0, 256] }', "ptr %p", "256 doesn't fit in u8"),
        ('{ file = "absent.npy" }', "ptr %p", "absent.npy: No such file"),
    ],
)
def test_a_bad_argument_is_named_with_its_line(read, argument, parameter, message):
    text = f"{SHAPE}arguments = [  # [a, b\n  {{ buffer = 'u8', values = [1, 2] }},\n\n  {argument},\n]"
    with pytest.raises(InputError, match=message) as error:
        read(text, f"ptr %fine, {parameter}")
    assert (Path(error.value.file).name, error.value.line) == ("k.toml", 6)


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("novelty = 1\nversion = 2", 2, "version 2 launch file.* Upgrade regfuse"),
        (f"{SHAPE}shared-bytes = 1", 3, "Did you mean 'shared_bytes'"),
        (f"{SHAPE}[options]", 3, "unknown key 'options'"),
        ("grid = 1\ngrid = 2\n", 2, "not valid TOML"),
        ("block = 1", None, "grid is missing"),
        ("block = 1\ngrid = [1, 65536]", 2, "grid.y must be a whole number from 1 to 65535"),
        ("grid = 1\nblock = true", 2, "block.x must be a whole number"),
        ("grid = 1\nblock = [64, 32]", 2, "2048 threads"),
        ("grid = []", 1, "0 dimensions"),
        (f"{SHAPE}tolerance = 0.1", 3, "absolute or relative"),
        (f"{SHAPE}tolerance = {{ absolute = nan }}", 3, "finite number"),
        (f"{SHAPE}timeout = 0", 3, "number of seconds"),
        (f"{SHAPE}arguments = [1]", 3, "gives 1 arguments, and 'k' takes 2. Give, in order: i32, f32"),
        (f"{SHAPE}[[arguments]]\nvalue = 1\n[[arguments]]\nvalue = 'x'", 5, "argument 1: "),
    ],
)
def test_a_bad_file(read, text, line, message):
    with pytest.raises(InputError, match=message) as error:
        read(text, "i32 %n, float %x")
    assert error.value.line == line


@pytest.mark.parametrize(
    ("attribute", "message"),
    [
        ('"nvvm.reqntid"="16,2"', r"Write `block = \[16, 2, 1\]`"),
        ('"nvvm.maxntid"="4,4"', "32 threads, and 'k' allows 16"),
        ('"nvvm.cluster_dim"="2"', "clusters of 2 blocks"),
    ],
)
def test_launch_bounds(read, attribute, message):
    with pytest.raises(InputError, match=message):
        read(SHAPE, attributes=attribute)


def test_dynamic_shared_memory_needs_a_size(read):
    shared = "@tile = external addrspace(3) global [0 x i8]"
    with pytest.raises(InputError, match="shared_bytes is missing"):
        read(SHAPE, body="store i8 0, ptr addrspace(3) @tile", before=shared)


KEYS = ["buffer", "count", "fill", "random", "seed", "values", "file", "value", "bytes", "struct", "u8"]
VALUES = st.recursive(
    st.sampled_from(
        ["0", "-1", "3", "9" * 400, "0.5", "nan", "true", '""', '"null"', '"u8"', '"00"', "12:00:00"]
    ),
    lambda inner: (
        st.lists(inner, max_size=2).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3).map(
            lambda table: "{" + ", ".join(f"{key} = {value}" for key, value in table.items()) + "}"
        )
    ),
    max_leaves=4,
)


@settings(max_examples=300)
@given(
    key=st.sampled_from(
        ["version", "kernel", "grid", "shared_bytes", "timeout", "tolerance", *["arguments"] * 9]
    ),
    value=VALUES,
    parameter=st.sampled_from(["ptr %p", "i8 %x", "half %x", "{ i8 } %x", "{} %x"]),
)
def test_any_value_is_read_or_refused_with_its_file(read, key, value, parameter):
    table = {"grid": "1", "block": "1", key: f"[{value}]" if key == "arguments" else value}
    try:
        launch = read("\n".join(map(" = ".join, table.items())), parameter if key == "arguments" else "")
    except InputError as error:
        assert error.file.endswith("k.toml") and error.line
    else:
        assert len(launch.invocation().arguments) == (key == "arguments")


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        LaunchFile(tmp_path / "absent.toml")


def test_the_example_in_the_docs(read, tmp_path):
    page = (Path(__file__).parents[3] / "docs/launch-files.md").read_text(encoding="utf-8")
    example = re.search(r"(?s)```toml\n(.*?)```", page)[1]
    launch = read(example, "ptr %in, ptr %out, i32 %n")
    assert [buffer.count for buffer in launch.buffers.values()] == [1_000_000, 1024]
