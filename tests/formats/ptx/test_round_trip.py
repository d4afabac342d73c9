"""What no pass has touched is written so that ptxas makes the same of it."""

import re

import pytest

from regfuse.targets.nvidia.assemblers.ptxas import Ptxas
from regfuse.targets.nvidia.binaries.cubin import machine_code
from tests.formats.ptx.modules import HEADER, caller, deck, from_nvcc, rewritten


def code_of(ptx):
    return machine_code(Ptxas().compile(ptx, "sm_90").cubin)


@pytest.mark.parametrize(
    "build", [("histogram",), ("shuffle_deck", "-lineinfo"), ("lane_state",), ("k_loop",)], ids=" ".join
)
def test_nvccs_ptx_keeps_its_machine_code(build):
    ptx = from_nvcc(*build)
    output = rewritten(ptx)
    assert output != ptx
    assert code_of(output) == code_of(ptx)


def test_a_call_keeps_its_machine_code():
    ptx = HEADER + deck("helper", ".func") + caller("k", "helper")
    assert code_of(rewritten(ptx)) == code_of(ptx)


def test_the_output_can_be_read_and_written_again():
    once = rewritten(from_nvcc("shuffle_deck", "-lineinfo"))
    assert code_of(rewritten(once)) == code_of(once)


def test_source_lines_survive():
    def lines(text):
        return set(re.findall(r"\.loc\s+(\d+)\s+(\d+)", text))

    ptx = from_nvcc("shuffle_deck", "-lineinfo")
    assert len(lines(ptx)) > 5
    assert lines(rewritten(ptx)) == lines(ptx)


def test_an_instruction_that_regfuse_does_not_know_passes_through_in_its_place():
    ptx = HEADER + deck("k").replace("add.u32 %r0, %r0, %r4;", "future.op.u32 %r7, %r0, [%rd1+8], 3;")
    body = rewritten(ptx)
    assert re.search(
        r"ld\.local\.u32.*future\.op\.u32 %r\d+, %r\d+, \[%rd\d+\+8\], 3;.*st\.local", body, re.S
    )
