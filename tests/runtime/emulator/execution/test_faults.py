"""Each way a kernel can go wrong is told apart, and none harms the caller or the next run."""

import os

import pytest

from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.faults import KernelFaultError
from regfuse.runtime.invocation import Buffer, Invocation
from tests.runtime.emulator.kernels import kernel, launch, run

OUTSIDE = """
@table = constant i32 1
@variable = global i32 1
@tile = addrspace(3) global [4 x i32] undef
@condition = private constant [6 x i8] c"n < 4\\00"
@file = private constant [5 x i8] c"k.cu\\00"
declare void @__assertfail(ptr, ptr, i32, ptr, i64)
define void @forever() {
  call void @forever()
  ret void
}"""


def in_thread_3(body):
    return f"%is = icmp eq i32 %t, 3\nbr i1 %is, label %yes, label %no\nyes:\n{body}\nbr label %no\nno:"


def store_at(base, offset):
    return f"%at = getelementptr i8, ptr {base}, i64 {offset}\nstore i32 0, ptr %at"


FAULTS = {
    r"thread \(3, 0, 0\) of block \(0, 0, 0\) trapped": in_thread_3("call void @llvm.trap()"),
    "failed the assertion `n < 4` at k.cu:12": (
        "call void @__assertfail(ptr @condition, ptr @file, i32 12, ptr null, i64 1)"
    ),
    "marked unreachable": "unreachable\nnever:",
    "wrote out of bounds, at offset 128 of the buffer in argument 0, which has 128 bytes": store_at(
        "%out", 128
    ),
    "wrote out of bounds, at offset -4 of the buffer": store_at("%out", -4),
    "went out of bounds, at offset 17179869180 of the buffer": store_at("%out", 4 * (2**32 - 1)),
    "went out of bounds, at offset 256 of the buffer": "%at = getelementptr i8, ptr %out, i32 256\n"
    "%x = load i32, ptr %at\nstore i32 %x, ptr %out",
    "offset 4 of the variable variable": store_at("@variable", 4),
    "offset 16 of the shared variable tile": store_at("addrspacecast (ptr addrspace(3) @tile to ptr)", 16),
    "wrote to the read-only variable table": "store i32 0, ptr @table",
    "null": "store i32 0, ptr null",
    "overflowed its stack": "call void @forever()",
    "deadlock at barrier 0": "%warp = lshr i32 %t, 4\ncall void @llvm.nvvm.barrier.cta.sync.all(i32 %warp)",
    "deadlock at barrier 2": "call void @llvm.nvvm.barrier.cta.sync.count(i32 2, i32 64)",
    "deadlock at a warp operation, which some lanes of mask 0xffffffff": in_thread_3(
        "call void @llvm.nvvm.bar.warp.sync(i32 -1)"
    )
    + "\n%x = call i1 @llvm.nvvm.vote.any.sync(i32 -1, i1 true)",
    r"thread \(4, 0, 0\).* mask 0x0000000f, which leaves out": "call void @llvm.nvvm.bar.warp.sync(i32 15)",
    "used barrier 16": "call void @llvm.nvvm.barrier.cta.sync.all(i32 16)",
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_says_what_happened(workers, message):
    with pytest.raises(KernelFaultError, match=message):
        run(workers, FAULTS[message], OUTSIDE)


def test_a_fault_names_its_invocation_and_spares_its_worker(workers):
    before = workers.call(os.getpid)
    with pytest.raises(KernelFaultError, match="kernel k, invocation 2 of 3"):
        run_on_cpu(workers, kernel("store i32 1, ptr %slot"), [launch(4), launch(5, words=4), launch(4)])
    after = workers.call(os.getpid)
    assert run(workers, "store i32 %t, ptr %slot", threads=3) == [0, 1, 2]
    assert before == after == workers.call(os.getpid)


def test_a_copy_that_overruns_both_buffers_is_seen(workers):
    ir = """define ptx_kernel void @k(ptr %to, ptr %from) {
      call void @llvm.memcpy(ptr %to, ptr %from, i32 12, i1 false)
      ret void
    }"""
    with pytest.raises(KernelFaultError, match="offset 8 of the buffer in argument 0"):
        run_on_cpu(workers, ir, [Invocation("k", (1, 1, 1), (1, 1, 1), 0, (Buffer(bytes(8)),) * 2)])


def test_an_endless_kernel_is_stopped(workers):
    run(workers, "")  # the worker has started before the clock does
    with pytest.raises(KernelFaultError, match="invocation 1 of 1: it was still running after 2 s"):
        run_on_cpu(workers, kernel("br label %again\nagain:\nbr label %again\nnever:"), [launch()], timeout=2)
