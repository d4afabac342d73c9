import math

import numpy as np
import pytest

from regfuse.runtime.signature.llvm import read_interface
from regfuse.runtime.verify.kernels.derived_launches import derive_launches
from regfuse.support.errors import CannotRunError
from tests.runtime.kernels import kernel, mapping


@pytest.fixture
def derive(workers):
    return lambda *modules: derive_launches(*(read_interface(workers, ir).kernels["k"] for ir in modules))


def every_attempt(launches):
    return [attempt for attempts in launches for attempt in attempts]


def test_launches_vary_in_shape_integers_and_contents(derive):
    launches = [attempts[0] for attempts in derive(mapping("add i32 %x, %n"))]
    assert all(launch.block[0] > 32 and launch.grid[0] > 1 for launch in launches)
    assert 1024 in {launch.block[0] for launch in launches}
    integers = {int.from_bytes(launch.arguments[2], "little") for launch in launches}
    assert min(integers) == 0
    assert 32 < max(integers) < 50
    largest = [np.frombuffer(launch.invocation().arguments[0].data, "<u4").max() for launch in launches]
    assert min(largest) < 16
    assert max(largest) > 2**31


def test_floats_are_finite_at_every_width_that_is_loaded(derive):
    for attempts in derive(kernel("%a = load half, ptr %in\n%b = load float, ptr %in")):
        data = attempts[0].invocation().arguments[0].data
        assert np.isfinite(np.frombuffer(data, "<f2")).all()
        assert np.isfinite(np.frombuffer(data, "<f4")).all()


def test_integers_keep_within_both_ranges_and_never_divide_by_zero(derive):
    old = kernel("%q = udiv i32 1, %d", "i32 range(i32 -500, -100) %n, i32 %d, i1 %flag")
    new = kernel("%q = udiv i32 1, %d", "i32 range(i32 -200, 9) %n, i32 %d, i1 %flag")
    values = [
        [int.from_bytes(argument, "little", signed=True) for argument in launch.arguments]
        for launch in every_attempt(derive(old, new))
    ]
    assert all(-200 <= n < -100 and divisor > 0 for n, divisor, _ in values)
    assert {flag for *_, flag in values} == {0, 1}


def test_blocks_meet_the_bounds_of_both_builds(derive):
    bounded, required = (
        kernel("", attributes='"nvvm.maxntid"="48"'),
        kernel("", attributes='"nvvm.reqntid"="8,4"'),
    )
    assert max(math.prod(launch.block) for launch in every_attempt(derive(kernel(""), bounded))) == 48
    assert {launch.block for launch in every_attempt(derive(bounded, required))} == {(8, 4, 1)}
    with pytest.raises(CannotRunError, match="launch bounds of both"):
        derive(bounded, kernel("", attributes='"nvvm.reqntid"="64"'))


def test_only_the_axes_that_the_kernel_reads_are_spanned(derive):
    body = "%y = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()\n%z = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()"
    launch = derive(kernel(body))[0][0]
    assert (launch.block, launch.grid) == ((32, 2, 1), (2, 1, 2))


def test_many_buffers_share_one_budget(derive):
    parameters = ", ".join(f"ptr %p{n}" for n in range(25))
    body = "\n".join(f"store i32 0, ptr %p{n}" for n in range(25))
    launches = every_attempt(derive(kernel(body, parameters)))
    assert (
        32 << 20 < max(sum(buffer.size for buffer in each.buffers.values()) for each in launches) <= 128 << 20
    )
