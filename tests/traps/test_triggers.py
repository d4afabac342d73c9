"""The kernels that would bring out each of `bench.planted`'s bugs in packing come out right."""

from random import Random

import pytest

from bench.campaign.poison import trapping_on_poison
from bench.planted.catalogue import all_bugs
from regfuse.formats.llvm.tools import llvm_tools
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.invocation import Buffer, Invocation
from tests.helpers.kernels.snippets import rewrite
from tests.traps.kernels import ARRAYS, PACK

THREADS = 256
ARGUMENTS = Buffer(Random(1).randbytes(8 * THREADS)), Buffer(bytes(16 * THREADS)), bytes(4)


@pytest.mark.parametrize("bug", [bug for bug in all_bugs() if bug.kernel], ids=lambda bug: bug.name)
def test_the_bytes_are_the_same_and_no_poison_decides_them(workers, bug):
    steps = [step for name, step in {"arrays": ARRAYS, "pack": PACK}.items() if name in bug.passes]
    packed = rewrite(workers, bug.trigger(), *steps, run=False)
    assert packed.done
    before, after = (
        run_on_cpu(
            workers, trapping_on_poison(ir), [Invocation("kernel", (1, 1, 1), (THREADS, 1, 1), 0, ARGUMENTS)]
        )
        for ir in (llvm_tools.verified(workers, bug.trigger()), packed.ir)
    )
    assert after == before
