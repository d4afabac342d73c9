import pytest

from regfuse.runtime.cuda.timing import time_on_gpu
from regfuse.runtime.invocation import Buffer
from tests.runtime.kernels import invocation, kernel, words

# Traps unless both the buffer's last word and the variable are as they were at first.
RUNS_ONCE = """
  %last = getelementptr i32, ptr %out, i32 %n
  %a = atomicrmw add ptr %last, i32 {} monotonic
  %b = atomicrmw add ptr addrspace(1) @runs, i32 1 monotonic
  %seen = or i32 %a, %b
  %fresh = icmp eq i32 %seen, 0
  br i1 %fresh, label %done, label %stale
stale:
  call void @llvm.trap()
  unreachable
done:
"""


@pytest.mark.gpu
def test_every_run_starts_afresh_and_digests_follow_the_output(workers, cubin):
    cubins = [
        cubin(kernel(RUNS_ONCE.format(amount), before="@runs = addrspace(1) global i32 0"))
        for amount in (1, 2, 1)
    ]
    count = 5_000_000  # more than one chunk of a digest
    run = invocation(words([1]), Buffer(bytes(4 * count)), count - 1, block=1)
    first, other, same = time_on_gpu(workers, cubins, run, variables=["runs"], repeats=4)
    assert first.digest == same.digest != other.digest
    assert first.written == (1, "runs")
    assert all(len(timing.samples) == 4 and min(timing.samples) > 0 for timing in (first, other, same))
