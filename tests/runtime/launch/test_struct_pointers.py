"""Buffers that a kernel reaches through a struct that it takes by value."""

import struct

import pytest

from regfuse.runtime.launch.file import LaunchFile
from regfuse.runtime.signature.llvm import read_interface
from regfuse.support.errors import InputError
from tests.runtime.kernels import kernel, verify_ir

SPANS = "ptr byval({ i32, ptr, ptr }) %s"
BACKWARDS = """
  %in.at = getelementptr i8, ptr %s, i32 8
  %end.at = getelementptr i8, ptr %s, i32 16
  %in = load ptr, ptr %in.at
  %end = load ptr, ptr %end.at
  %n = load i32, ptr %s
  %from = getelementptr i32, ptr %in, i32 %id
  %x = load i32, ptr %from
  %y = {} i32 %x, %n
  %back = xor i32 %id, -1
  %to = getelementptr i32, ptr %end, i32 %back
  store i32 %y, ptr %to
"""
SEVENS = '{ buffer = "i32", count = 32, fill = 7 }'
END = '{ buffer = "i32", count = 32, offset = 32 }'


@pytest.fixture
def launch_file(tmp_path):
    def launch_file(*fields):
        file = tmp_path / "k.toml"
        file.write_text(f"grid = 1\nblock = 32\narguments = [{{ struct = [{', '.join(fields)}] }}]")
        return file

    return launch_file


@pytest.fixture
def read(workers, launch_file):
    def read(*fields, parameter=SPANS):
        signature = read_interface(workers, kernel("", parameter)).kernels["k"]
        return LaunchFile(launch_file(*fields)).launch(signature)

    return read


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def verify(request, workers, launch_file):
    def verify(new_operation, output=END):
        old, new = (kernel(BACKWARDS.format(operation), SPANS) for operation in ("add", new_operation))
        file = launch_file("{ i32 = 5 }", SEVENS, output)
        return verify_ir(workers, old, new, launch=file, device=request.param).kernels[0]

    return verify


def test_pointers_are_aligned_and_get_their_addresses(read):
    invocation = read("{ i32 = 5 }", '"null"', END).invocation()
    assert list(invocation.buffers) == [1]
    assert invocation.values({1: 4096}) == [struct.pack("<i4xQQ", 5, 0, 4096 + 128)]


def test_random_buffers_in_one_struct_differ(read):
    noise = '{ buffer = "u32", count = 4, random = true }'
    first, second = read("{ i32 = 5 }", noise, noise).invocation().buffers.values()
    assert first != second


def test_a_struct_of_mere_bytes_may_hold_pointers(read):
    assert len(read(SEVENS, END, parameter="ptr byval([16 x i8]) align 8 %s").pointees) == 2


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ((SEVENS, "{ i64 = 5 }", END), "a buffer at byte 0, and the struct's pointers are at 8, 16"),
        (("{ i32 = 5 }", SEVENS), "it has 16 bytes"),
        (("{ i32 = 5 }", SEVENS, END.replace("offset = 32", "offset = 33")), "offset must be .* 0 to 32"),
        (("{ i32 = 5 }", SEVENS, END.replace("offset", "ofset")), "Did you mean 'offset'"),
    ],
)
def test_mistakes_are_refused(read, fields, message):
    with pytest.raises(InputError, match=message):
        read(*fields)


def test_their_buffers_are_compared(verify):
    same, other = verify("add"), verify("sub")
    assert (same.verdict, same.bytes_compared, same.notes) == ("equal", 256, ())
    assert (other.difference.argument, other.difference.pointer_at) == (0, 16)
    assert "argument 0's pointer at byte 16, element 0 (i32): 12 became 2" in other.reason


def test_their_buffers_are_guarded(verify):
    result = verify("add", output=END.replace("offset = 32", "offset = 31"))
    assert result.verdict == "could_not_run"
    assert "argument 0's pointer at byte 16" in result.reason
