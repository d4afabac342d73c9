import pytest

import regfuse
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.source_names import listing, source_name
from regfuse.ssa.types import integer
from regfuse.ssa.values import Location, Operation

FUNCTION = Function("k", [], [])


def value(name, location=None):
    return Operation(Opcode.PHI, integer(32), name=name, location=location)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("best.sroa.13.0", "best"),
        ("best.i.sroa.2", "best"),
        ("count", "%count"),
        *((name, None) for name in ("532", "rd7", "r12.packed", "", "_5.sroa.0", "agg.tmp3.sroa.0")),
    ],
)
def test_only_what_the_user_wrote_is_a_source_name(name, expected):
    assert source_name(FUNCTION, value(name)) == expected


def test_values_are_listed_by_name_or_else_by_line():
    line = Location("src/k.cu", 12)
    assert listing(FUNCTION, [value("1", line), value("a.sroa.0"), value("a.sroa.4")]) == ": a"
    assert listing(FUNCTION, [value("1", line), value("2", line)]) == " (from k.cu:12)"
    assert listing(FUNCTION, [value("1")]) == ""


@pytest.mark.parametrize(
    ("declaration", "subject"),
    [
        ("[4 x i32]", "array %best"),
        ("{ i32, [3 x i32] }", "local variable %best"),
        ("[16 x i8], align 4", "local variable %best"),
    ],
)
def test_a_struct_is_not_called_an_array(declaration, subject):
    module = f"""target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k(ptr %out, i32 %i) {{
  %best = alloca {declaration}
  %cell = getelementptr i32, ptr %best, i32 %i
  store i32 3, ptr %cell
  %first = load i32, ptr %best
  store i32 %first, ptr %out
  ret void
}}
"""
    (kernel,) = regfuse.optimize(module, arch="sm_90", force=True, passes=["arrays"]).report.kernels
    assert kernel.remarks[0].startswith(subject)
