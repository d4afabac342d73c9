"""The shaders in ir/shaders, as glslang emits them and after `spirv-opt -O`."""

import re

import pytest

from regfuse.formats.spirv.program import SpirvProgram
from regfuse.formats.spirv.tools.validator import validate
from regfuse.passes.arrays.to_bitfields import ArraysToBitfields
from regfuse.passes.pack.packing import Pack
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.machine import MESA_AMD
from tests.formats.spirv.interpreter import Interpreter
from tests.formats.spirv.modules import disassemble, example

each_form = pytest.mark.parametrize("optimized", [False, True])
each_shader = pytest.mark.parametrize("name", ["array_64x2", "lane_state_32"])


def results(data):
    interpreter = Interpreter(data)
    return [interpreter.run([seed, *[0] * 8189, 12, 1], [0])[1] for seed in (1, 0x9E3779B9)]


@each_shader
@each_form
def test_a_round_trip_is_valid_stable_and_computes_the_same(name, optimized):
    data = example(name, optimized)
    program = SpirvProgram(data)
    assert program.write({}) == data
    once = program.write(program.functions)
    validate(once, "vulkan1.1")
    again = SpirvProgram(once)
    assert again.write(again.functions) == once
    assert results(once) == results(data)


def packed(data):
    program = SpirvProgram(data)
    function = program.functions["main"].copy()
    ArraysToBitfields(force=True).run(function, MESA_AMD)
    Pack(force=True).run(function, MESA_AMD)
    written = program.write({"main": function})
    validate(written, "vulkan1.1")
    assert results(written) == results(data)
    return written


def carried_by_main_loop(data):
    loops = ControlFlow(SpirvProgram(data).functions["main"]).loops
    return len([loop for loop in loops if loop.depth == 1][-1].header.phis)


def function_variables(data):
    return re.findall(r"OpVariable %\w+ Function", disassemble(data))


@each_form
def test_the_array_moves_into_four_words(optimized):
    before = example("array_64x2", optimized)
    after = packed(before)
    assert function_variables(before) and not function_variables(after)
    assert carried_by_main_loop(after) <= carried_by_main_loop(before) + 4


@each_form
def test_the_lane_states_share_two_words(optimized):
    before = example("lane_state_32", optimized)
    assert carried_by_main_loop(before) == 32 + 2
    assert carried_by_main_loop(packed(before)) <= 2 + 2
