"""Narrowing and selects need nothing that SPIR-V lacks."""

import itertools

from regfuse.formats.spirv.program import SpirvProgram
from regfuse.formats.spirv.tools.validator import validate
from regfuse.passes.arrays.to_selects import ArraysToSelects
from regfuse.passes.narrowing import Narrow
from regfuse.ssa.machine import MESA_AMD
from tests.formats.spirv.interpreter import outputs
from tests.formats.spirv.modules import disassemble, shader


def rewritten(data, step):
    program = SpirvProgram(data)
    function = program.functions["main"].copy()
    assert step.run(function, MESA_AMD).changed
    written = program.write({"main": function})
    validate(written)
    for a, b in itertools.product((0, 1, 6, 2**32 - 1), repeat=2):
        assert outputs(written, a, b) == outputs(data, a, b)
    return disassemble(written)


def test_an_array_of_floats_becomes_selects():
    cells = "".join(
        f"%p{n} = OpAccessChain %local_float %cells %u{n}\n%f{n} = OpBitcast %float %u{n + 5}\n"
        f"OpStore %p{n} %f{n}\n"
        for n in range(3)
    )
    body = f"""{cells}
        %i = OpUMod %uint %a %u3
        %j = OpUMod %uint %b %u3
        %to = OpAccessChain %local_float %cells %i
        %real = OpBitcast %float %b
        OpStore %to %real
        %from = OpAccessChain %local_float %cells %j
        %got = OpLoad %float %from
        %bits = OpBitcast %uint %got
        out 2 %bits"""
    declarations = """
        %floats = OpTypeArray %float %u3
        %local_floats = OpTypePointer Function %floats
        %local_float = OpTypePointer Function %float"""
    data = shader(body, declarations=declarations, variables="%cells = OpVariable %local_floats Function")
    assert "%cells" not in rewritten(data, ArraysToSelects())


def test_a_long_division_becomes_a_short_one():
    body = """
        %odd = OpBitwiseOr %uint %b %u1
        %dividend = OpUConvert %ulong %a
        %divisor = OpUConvert %ulong %odd
        %quotient = OpUDiv %ulong %dividend %divisor
        %low = OpUConvert %uint %quotient
        out 2 %low"""
    data = shader(body, preamble="OpCapability Int64", declarations="%ulong = OpTypeInt 64 0")
    assert "OpUDiv %uint" in rewritten(data, Narrow())
