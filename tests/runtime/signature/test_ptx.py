"""What is inferred of a PTX kernel's parameters, and how launches bind to them."""

import struct

import pytest

from regfuse.runtime.invocation import PointerField
from regfuse.runtime.launch.file import LaunchFile
from regfuse.runtime.launch.model import TypedBuffer
from regfuse.runtime.signature.llvm import read_interface
from regfuse.runtime.signature.model import WritableVariable, counterparts
from regfuse.runtime.verify.kernels.derived_launches import derive_launches
from regfuse.support.errors import InputError
from tests.runtime.emulator.ptx.modules import from_nvcc, module
from tests.runtime.kernels import kernel

SOURCE = """
#include <cuda_fp16.h>
struct View { int count; float scale; const double *data; };
__device__ __noinline__ float element(const __half *from, int i) { return __half2float(from[i]); }
extern "C" __global__ void k(size_t offset, char *bytes, const __half *halves, View view, const float *staged,
                             float gain, bool flag, int divisor, float *out) {
  __shared__ float tile[64];
  int t = threadIdx.x;
  tile[t & 63] = staged[t];
  __syncthreads();
  bytes[offset + t] += 1;
  if (flag && t < view.count)
    out[t / divisor] = element(halves, t) * gain + view.data[t] * view.scale + tile[1] * gain;
}"""


@pytest.fixture(scope="module", params=["-arch=sm_75", "-arch=sm_120", "-G"])
def compiled(request, workers, tmp_path_factory):
    ptx = from_nvcc(tmp_path_factory.mktemp("nvcc"), SOURCE, request.param)
    return read_interface(workers, ptx).kernels["k"]


def test_kinds_and_elements_are_inferred_from_nvccs_ptx(compiled):
    offset, bytes_, halves, view, staged, gain, flag, divisor, out = compiled.parameters
    assert [str(each) for each in (offset, gain, flag, divisor)] == ["i64", "f32", "i1", "i32"]
    assert [set(each.usage.loaded) for each in (bytes_, halves, staged)] == [{"u8"}, {"f16"}, {"f32"}]
    assert [(field.offset, field.type) for field in view.fields] == [(0, "i32"), (4, "f32"), (8, "ptr")]
    assert (out.kind, divisor.usage.divisor, compiled.static_shared) == ("pointer", True, True)


def test_a_derived_launch_gives_a_structs_pointer_a_buffer(compiled):
    boldest, *_, gentlest = derive_launches(compiled)[0]
    assert [(at, buffer.element.name) for at, buffer in boldest.pointees] == [(PointerField(3, 8), "f64")]
    assert not gentlest.pointees


@pytest.fixture
def signature(workers):
    def signature(declaration, body="", directives=""):
        parameters = f".param .u64 out, .param {declaration}"
        return read_interface(workers, module(body, "", parameters, directives)).kernels["k"]

    return signature


@pytest.fixture
def bind(tmp_path):
    def bind(signature, entry):
        (tmp_path / "k.toml").write_text(f"grid = 1\nblock = 32\narguments = ['null', {entry}]")
        return LaunchFile(tmp_path / "k.toml").launch(signature).arguments[1]

    return bind


AS_FLOAT = "ld.param.b32 %r1, [x]; mul.f32 %r0, %r1, %r1;"
AS_POINTER = "ld.param.u64 %rd0, [x]; ld.global.u32 %r0, [%rd0];"


@pytest.mark.parametrize(
    ("declaration", "body", "entry", "expected"),
    [
        (".b32 x", AS_FLOAT, "2", struct.pack("<f", 2)),
        (".b32 x", AS_FLOAT, "{ u32 = 2 }", struct.pack("<I", 2)),
        (".b32 x", "", "2", struct.pack("<I", 2)),
        (".b32 x", "", "0.5", struct.pack("<f", 0.5)),
        (".u32 x", AS_FLOAT, "-2", struct.pack("<i", -2)),
        (".f64 x", "", "2", struct.pack("<d", 2)),
        (".u64 x", AS_POINTER, "4096", struct.pack("<Q", 4096)),
        (".u64 x", "", "'null'", bytes(8)),
        (".u8 x", "ld.param.u8 %h0, [x]; setp.eq.u16 %p0, %h0, 0;", "200", b"\xc8"),
        (".u8 x", "", "true", b"\1"),
        (".align 2 .b8 x[2]", "ld.param.b16 %h0, [x]; cvt.f32.bf16 %r0, %h0;", "1", b"\x80\x3f"),
        (".align 2 .b8 x[2]", "", "{ f16 = 1 }", b"\0\x3c"),
        (".align 16 .b8 x[16]", "", "-1", b"\xff" * 16),
        (".align 8 .b8 x[16]", AS_POINTER, "{ struct = [{ u32 = 1 }, 'null'] }", b"\1" + bytes(15)),
    ],
)
def test_the_file_says_what_a_parameter_is(signature, bind, declaration, body, entry, expected):
    assert bind(signature(declaration, body), entry) == expected


@pytest.mark.parametrize("declaration", [".u64 x", ".align 8 .b8 x[8]"])
def test_any_eight_bytes_take_a_buffer(signature, bind, declaration):
    assert isinstance(bind(signature(declaration), "{ buffer = 'u8', count = 4 }"), TypedBuffer)


@pytest.mark.parametrize(
    ("declaration", "body", "entry", "message"),
    [
        (".u32 x", "", "{ buffer = 'u8', count = 4 }", "takes i32 here, not a buffer"),
        (".u32 x", "", "0.5", "takes i32 here, not 0.5"),
        (".u32 x", "", "{ u16 = 1 }", "it has 2 bytes"),
        (".align 4 .b8 x[12]", "", "{ struct = [{ u32 = 1 }] }", "it has 4 bytes"),
        (".align 4 .b8 x[12]", "", "1", "takes a struct of 12 bytes"),
        (".u32 x", "// regfuse.range x -2 5\n", "6", "from -2 to 5"),
        (".u32 x", "// regfuse.range x -2 5\n", "{ bytes = 'fdffffff' }", "-3 is outside"),
    ],
)
def test_what_does_not_fit_is_refused(signature, bind, declaration, body, entry, message):
    with pytest.raises(InputError, match=message):
        bind(signature(declaration, body), entry)


def test_derived_launches_keep_the_bounds_and_ranges_of_both_builds(signature):
    old = signature(".u32 x", directives=".maxntid 16, 4")
    new = signature(".u32 x", "// regfuse.range x 100 102\n", ".reqntid 8, 2")
    launches = [launch for attempts in derive_launches(old, new) for launch in attempts]
    assert (old.max_threads, {launch.block for launch in launches}) == (64, {(8, 2, 1)})
    assert {launch.arguments[1][0] for launch in launches} == {100, 101, 102}


def test_builds_are_counterparts_if_their_sizes_agree(workers):
    def ptx(declaration, body=""):
        return read_interface(workers, module(body, "", f".param .u64 out, .param {declaration}"))

    counterparts("k", ptx(".u64 x", AS_POINTER), ptx(".u64 x"))
    inferred, _ = counterparts("k", ptx(".b32 x"), read_interface(workers, kernel("", "ptr %out, float %x")))
    assert str(inferred.parameters[1]) == "f32"
    with pytest.raises(InputError, match="parameter 1 of 'k' is i32 in OLD and i64 in NEW"):
        counterparts("k", ptx(".u32 x"), ptx(".u64 x"))


def test_variables(workers):
    declarations = """
      .global .f32 total; .global .b8 $str[2] = {65}; .global .u64 pointer = generic($str);
      .const .u32 fixed; .extern .global .u32 elsewhere; .extern .shared .b8 pool[];"""
    interface = read_interface(workers, module("st.global.f32 [total], 0; mov.u32 %r0, pool;", declarations))
    assert interface.variables == (
        WritableVariable(name="total", element="f32", visible=True),
        WritableVariable(name="$str", element="u8", visible=False),
        WritableVariable(name="pointer", element="u64", visible=True, is_named=False),
    )
    assert (interface.kernels["k"].dynamic_shared, interface.kernels["k"].static_shared) == (True, False)
