import struct

import numpy as np
import pytest

from regfuse.formats.llvm.program import LlvmProgram
from regfuse.formats.llvm.tools import llvm_tools
from regfuse.formats.llvm.tools.float_literals import respell_floats
from regfuse.support.errors import InputError
from regfuse.targets.nvidia.toolkit import find_libdevice
from tests.helpers.examples import IR, TRIPLE

SAVED = (IR / "histogram.ll").read_text()


def test_bitcode_reads_as_its_text(workers):
    text = llvm_tools.load(workers, SAVED.encode())
    from_bitcode = llvm_tools.load(workers, llvm_tools.to_bitcode(workers, text))
    assert LlvmProgram(from_bitcode).functions.keys() == {"histogram"}
    assert from_bitcode.count("\n") == text.count("\n")


UNDOMINATED = (
    TRIPLE + "define ptx_kernel void @k() {\n  %a = add i32 %b, 1\n  %b = add i32 1, 1\n  ret void\n}\n"
)
DEBUG_FLAG = '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}\n'


@pytest.mark.parametrize(
    ("data", "cause", "line"),
    [
        (TRIPLE + "define void @k() {\n  frobnicate\n}", "expected instruction opcode", 3),
        (UNDOMINATED, "does not dominate", 4),
        (UNDOMINATED + DEBUG_FLAG, "does not dominate", 4),  # LLVM aborts on this one
        ('target triple = "x86_64-pc-linux-gnu"\n', "not for an NVIDIA GPU", None),
        (b"BC\xc0\xde\x35\x14\0\0", "invalid LLVM bitcode", None),
        (b"\x7fELF\x02\x01", "machine code", None),
        (b"\x89PNG\0\0", "neither LLVM text nor bitcode", None),
    ],
)
def test_bad_input_gets_its_cause_and_line(workers, data, cause, line):
    with pytest.raises(InputError, match=cause) as caught:
        llvm_tools.load(workers, data.encode() if isinstance(data, str) else data)
    assert caught.value.line == line
    assert caught.value.remedy


def as_double(value):
    return f"0x{int.from_bytes(struct.pack('>d', value)):016X}"


@pytest.mark.parametrize(
    ("type", "literal", "expected"),
    [
        ("float", "f0x3FB8AA3B", "0x3FF7154760000000"),
        ("float", "-inf", "0xFFF0000000000000"),
        ("float", "+qnan", "0x7FF8000000000000"),
        ("float", "+snan(0x1)", "0x7FF0000020000000"),
        ("float", "1.000000e-01", as_double(float(np.float32(0.1)))),
        ("float", "1.000000e-45", as_double(float(np.float32(1e-45)))),
        ("float", "-0.000000e+00", "0x8000000000000000"),
        ("half", "3.000490e-01", f"0xH{int(np.float16(0.300049).view(np.uint16)):04X}"),
        ("half", "2.047900e+03", "0xH6800"),
        ("half", "7.000000e+04", "0xH7C00"),
        ("bfloat", "f0x3F80", "0xR3F80"),
        ("double", "1.000000e-01", as_double(0.1)),
    ],
)
def test_newer_float_literals_keep_their_bits(type, literal, expected):
    line = '%x1.5 = fadd {} %"1.5", {} ; float 2.5'
    assert respell_floats(line.format(type, literal)) == line.format(type, expected)


def test_a_module_without_a_triple_and_with_newer_floats(workers):
    store = "store <2 x float> <float -inf, float 0.1>, ptr %p"
    text = f"define ptx_kernel void @k(ptr %p) {{\n  {store}\n  ret void\n}}"
    loaded = llvm_tools.load(workers, text.encode())
    assert TRIPLE in loaded
    assert "<float 0xFFF0000000000000, float 0x3FB99999A0000000>" in loaded


def test_typed_pointers_and_old_annotations_are_upgraded(workers):
    text = f"""{TRIPLE}define void @k(float* %p) {{
      %v = alloca i32
      store i32 1, i32* %v
      %one = load i32, i32* %v
      ret void
    }}
    !nvvm.annotations = !{{!0}}
    !0 = !{{void (float*)* @k, !"kernel", i32 1, !"maxntidx", i32 96}}"""
    module = LlvmProgram(llvm_tools.load(workers, text.encode()))
    assert module.kernels["k"].max_threads == 96
    assert module.is_unoptimized


CALLS_SQRT = f"""{TRIPLE}declare float @__nv_sqrtf(float)
declare float @__nv_cosf(float)
define ptx_kernel void @k(ptr %p, float %x) {{
  %unfolded = add i32 1, 2
  %root = call float @__nv_sqrtf(float %x)
  store float %root, ptr %p
  ret void
}}
"""


@pytest.mark.parametrize(
    ("marks", "instruction"),
    [
        ("", "sqrt.approx.f("),
        ('!llvm.module.flags = !{!0}\n!0 = !{i32 4, !"nvvm-reflect-ftz", i32 1}', "sqrt.approx.ftz.f("),
        ("!nvvmir.version = !{!0}\n!0 = !{i32 2, i32 0}", "sqrt.rn.f("),
    ],
)
def test_libdevice_is_linked_as_the_callers_tool_chain_would(workers, marks, instruction):
    text = llvm_tools.load(workers, (CALLS_SQRT + marks).encode())
    linked = llvm_tools.link_libdevice(workers, text, find_libdevice, "sm_90")
    assert list(LlvmProgram(linked).functions) == ["k"]
    assert instruction in linked
    assert "add i32 1, 2" in linked, "the caller's own code is not optimized"


def test_libdevice_is_not_needed_unless_it_is_called(workers):
    text = llvm_tools.load(
        workers, CALLS_SQRT.replace("call float @__nv_sqrtf(float %x)", "fneg float %x").encode()
    )
    assert (
        llvm_tools.link_libdevice(workers, text, lambda: pytest.fail("looked for libdevice"), "sm_90") == text
    )
