import os
import struct

import pytest

from regfuse.runtime.cuda.driver import call_in_worker
from regfuse.runtime.cuda.runner import run_on_gpu
from regfuse.runtime.faults import KernelFaultError, LaunchRefusedError
from regfuse.runtime.invocation import Buffer
from regfuse.support.errors import CannotRunError
from regfuse.support.workers import Workers
from tests.runtime.kernels import invocation, kernel, mapping, words

STORE_AT_N = kernel("%to = getelementptr i32, ptr %out, i32 %n\nstore i32 1, ptr %to", "ptr %out, i32 %n")


@pytest.mark.gpu
def test_buffers_and_scalars(workers, cubin):
    run = invocation(words(range(128)), words([0] * 128), 5, grid=2)
    (outcome,) = run_on_gpu(workers, cubin(mapping("add i32 %x, %n")), [run])
    assert outcome.buffers == {0: words(range(128)).data, 1: words(range(5, 133)).data}


@pytest.mark.gpu
def test_structs_flags_and_null(workers, cubin):
    body = """
  %field = getelementptr i8, ptr %s, i32 8
  %x = load i64, ptr %field
  %absent = icmp eq ptr %p, null
  %both = and i1 %flag, %absent
  %y = select i1 %both, i64 %x, i64 0
  store i64 %y, ptr %out
"""
    module = kernel(body, "i1 %flag, ptr byval({ i8, i64 }) %s, ptr %p, ptr %out, ptr %empty")
    run = invocation(b"\x01", struct.pack("<b7xq", 1, -9), bytes(8), Buffer(bytes(8)), Buffer(b""))
    assert run_on_gpu(workers, cubin(module), [run])[0].buffers == {3: struct.pack("<q", -9), 4: b""}


@pytest.mark.gpu
def test_each_invocation_starts_from_the_initial_variables(workers, cubin):
    variable = "@k.total = internal addrspace(1) global i32 7"
    module = kernel("%old = atomicrmw add ptr addrspace(1) @k.total, i32 1 monotonic", "", before=variable)
    outcomes = run_on_gpu(workers, cubin(module), [invocation(), invocation()], ["k.total", "absent"])
    assert [outcome.variables for outcome in outcomes] == [{"k.total": words([71]).data}] * 2


@pytest.mark.gpu
def test_addresses_are_the_same_in_every_process(workers, cubin):
    built, run = cubin(kernel("store ptr %out, ptr %out", "ptr %out")), invocation(Buffer(bytes(8)))
    with Workers() as others:
        assert run_on_gpu(others, built, [run]) == run_on_gpu(workers, built, [run])


@pytest.mark.gpu
def test_dynamic_shared_memory_past_48_kib(workers, cubin):
    body = """
  %cell = getelementptr i32, ptr addrspace(3) @tile, i32 16000
  store volatile i32 42, ptr addrspace(3) %cell
  %x = load volatile i32, ptr addrspace(3) %cell
  store i32 %x, ptr %out
"""
    built = cubin(kernel(body, "ptr %out", before="@tile = external addrspace(3) global [0 x i32], align 4"))
    assert (
        run_on_gpu(workers, built, [invocation(words([0]), shared_bytes=65536)])[0].buffers[0]
        == words([42]).data
    )
    with pytest.raises(LaunchRefusedError, match="bytes of dynamic shared memory"):
        run_on_gpu(workers, built, [invocation(words([0]), shared_bytes=1 << 20)])


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("index", "message"),
    [(3, "wrote past the end of argument 0"), (-1, "wrote before the start"), (1 << 28, "doesn't own")],
)
def test_a_stray_write_costs_only_its_own_run(workers, cubin, index, message):
    built = cubin(STORE_AT_N)
    with pytest.raises(KernelFaultError, match=message):
        run_on_gpu(workers, built, [invocation(words([0] * 3), index)])
    assert run_on_gpu(workers, built, [invocation(words([0] * 3), 2)])[0].buffers[0] == words([0, 0, 1]).data


@pytest.mark.gpu
def test_a_trap(workers, cubin):
    with pytest.raises(KernelFaultError, match="trapped"):
        run_on_gpu(workers, cubin(kernel("call void @llvm.trap()", "")), [invocation()])


@pytest.mark.gpu
def test_a_kernel_that_runs_too_long(workers, cubin):
    three_seconds = """
  %start = call i64 @llvm.nvvm.read.ptx.sreg.globaltimer()
  br label %spin
spin:
  %now = call i64 @llvm.nvvm.read.ptx.sreg.globaltimer()
  %elapsed = sub i64 %now, %start
  %early = icmp ult i64 %elapsed, 3000000000
  br i1 %early, label %spin, label %done
done:
"""
    with pytest.raises(KernelFaultError, match=r"over 0\.2 seconds"):
        run_on_gpu(workers, cubin(kernel(three_seconds, "")), [invocation()], timeout=0.2)


@pytest.mark.gpu
def test_launches_that_cannot_start(workers, cubin):
    with pytest.raises(LaunchRefusedError, match="64 threads can't start"):
        run_on_gpu(workers, cubin(kernel("", "", '"nvvm.maxntid"="32"')), [invocation()])
    with pytest.raises(CannotRunError, match=r"arguments of \[8, 4\] bytes, not \[4\]"):
        run_on_gpu(workers, cubin(STORE_AT_N), [invocation(1)])
    with pytest.raises(CannotRunError, match="no kernel 'k'"):
        run_on_gpu(workers, cubin(kernel("", "", name="other")), [invocation()])


def test_a_missing_gpu_is_one_clear_error(cubin, monkeypatch):
    built = cubin(kernel("", ""))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with Workers() as workers, pytest.raises(CannotRunError, match="CUDA driver"):
        run_on_gpu(workers, built, [invocation()])


def fault():
    os.write(1, b"what the kernel printed")
    raise KernelFaultError(f"in process {os.getpid()}")


def test_a_worker_is_not_reused_after_a_fault():
    with Workers() as workers:
        first = call_in_worker(workers, os.getpid, 1)
        with pytest.raises(KernelFaultError, match=f"^in process {first}$"):
            call_in_worker(workers, fault, 1)
        assert call_in_worker(workers, os.getpid, 1) != first
