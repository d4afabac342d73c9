import struct

import pytest

from regfuse.runtime.cuda import tag_checks
from regfuse.runtime.cuda.runner import run_on_gpu
from regfuse.runtime.emulator.runner import run_on_cpu
from tests.runtime.kernels import WRAPPING_COUNTER, invocation, kernel, tag

BODY = f"""
  %short = trunc i32 %tid to i16
  %long = sext i32 %n to i64
  %huge = sext i32 %n to i128
{tag("i32 %tid", 6, "kept")}
{tag("i16 %short", 5, "short")}
{tag("i64 %long", 40, "long")}
{tag("i128 %huge", 70, "huge")}
{tag("i32 %n", 32, "whole")}
"""


def test_checks_compile_for_every_width(cubin):
    ir, tags = tag_checks.instrument(kernel(BODY, "i32 %n"))
    assert len(tags) == 5
    assert tag_checks.RECORD.encode() in cubin(ir)


def test_the_first_broken_tag_is_reported():
    _, tags = tag_checks.instrument(kernel("\n".join([tag("i32 %n", 2)] * 3)))
    assert tag_checks.broken_promise(tags, bytes(24)) is None
    assert tag_checks.broken_promise(tags, struct.pack("<3Q", 0, 9, 4)).endswith("2 bits wide, and reached 9")


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def record(request, workers, cubin):
    def record(body, n):
        ir, _ = tag_checks.instrument(kernel(body, "i32 %n"))
        if request.param == "gpu":
            (outcome,) = run_on_gpu(workers, cubin(ir), [invocation(n)], [tag_checks.RECORD])
        else:
            (outcome,) = run_on_cpu(workers, ir, [invocation(n)])
        return [value for (value,) in struct.iter_unpack("<Q", outcome.variables[tag_checks.RECORD])]

    return record


def test_each_thread_records_the_first_promise_that_it_breaks(record):
    assert record(BODY, -2) == [0, 63, 2**64 - 2, 0, 0]


def test_a_value_over_64_bits_is_recorded_as_the_largest(record):
    assert record(f"%huge = sext i32 %n to i128\n{tag('i128 %huge', 70)}", -2) == [2**64 - 1]


def test_a_broken_promise_ends_a_loop_that_relies_on_it(record):
    assert record(WRAPPING_COUNTER, 7) == [4]
