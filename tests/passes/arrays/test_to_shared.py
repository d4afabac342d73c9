"""Arrays move to shared memory, where no thread or array disturbs another."""

import re
from dataclasses import dataclass

import pytest

from regfuse.passes.arrays.to_shared import ArraysToShared
from regfuse.ssa.function import LaunchBounds
from regfuse.ssa.machine import MESA_AMD
from tests.passes.arrays.kernels import ESCAPING, MOVABLE, seeded, shuffling, with_products
from tests.passes.single_pass import assert_same_bytes, resources, rewrite

BLOCK = (3, 2, 2)


@dataclass
class InBlocksOf:
    shape: tuple
    most_bytes: int = 4096

    def run(self, function, machine):
        function.launch = LaunchBounds(self.shape)
        return ArraysToShared(most_bytes=self.most_bytes).run(function, machine)


def in_step(source):
    """On the CPU, threads take turns only at barriers."""
    return source.replace("latch:\n", "latch:\n  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)\n")


@pytest.mark.parametrize("name", MOVABLE)
def test_the_array_goes_and_the_results_stay(workers, name):
    result = rewrite(workers, in_step(MOVABLE[name]), InBlocksOf(BLOCK))
    assert "alloca" not in result.after
    assert_same_bytes(workers, result, block=BLOCK)


@pytest.mark.parametrize("name", ESCAPING)
def test_an_array_that_escapes_stays(workers, name):
    outcome = rewrite(workers, ESCAPING[name], InBlocksOf(BLOCK)).pass_result
    assert not outcome.changed
    assert outcome.declined[0].startswith("not moved to shared memory, array %a: ")


def test_stack_becomes_shared_memory_and_the_block_size_is_required(workers):
    source = MOVABLE["floats"].replace(")  {", ") memory(argmem: readwrite) {")
    result = rewrite(workers, source, InBlocksOf((50, 2, 1)))
    before, after = (resources(workers, ir) for ir in result[:2])
    assert (before.stack_bytes, after.stack_bytes, after.shared_bytes) == (32, 0, 4096)
    (attributes,) = re.findall(r'.*"nvvm.reqntid"="50,2,1".*', result.after)
    assert "memory(argmem" in result.before
    assert "memory(" not in attributes
    # A row of 50 threads takes 200 bytes. All 100 get 512, so that no index moves a thread to another bank.
    assert set(re.findall(r"mul i32 %(?:r|\d+), (\d\d+)", result.after)) == {"200", "512"}


def test_nothing_moves_without_a_block_size_or_room_or_byte_addresses(workers):
    source = MOVABLE["floats"]
    assert not rewrite(workers, source, ArraysToShared(most_bytes=1 << 15)).pass_result.changed
    assert not rewrite(workers, source, InBlocksOf((128, 1, 1), most_bytes=4095)).pass_result.changed
    assert not rewrite(workers, source, InBlocksOf(BLOCK), machine=MESA_AMD).pass_result.changed


def two_arrays(order):
    """In `order`, a letter starts an array's life, a capital uses the array, and `-` ends the last life."""
    trip, alive = "", []
    for n, step in enumerate(order):
        if step == "-":
            trip += f"call void @llvm.lifetime.end.p0(ptr %{alive.pop()})\n"
        elif step.islower():
            alive.append(step)
            trip += f"call void @llvm.lifetime.start.p0(ptr %{step})\n{seeded(f'%{step}', 32)}"
        else:
            trip += f"""
  %p{n} = getelementptr i32, ptr %{step.lower()}, i32 %i
  %old{n} = atomicrmw xchg ptr %slot, i32 %k monotonic
  %got{n} = load i32, ptr %p{n}, align 4
  store i32 %old{n}, ptr %p{n}, align 4
  %sum{n} = add i32 %got{n}, %old{n}
  store i32 %sum{n}, ptr %slot
"""
    return shuffling("%a = alloca [8 x i32], align 4\n%b = alloca [8 x i32], align 4", trip)


@pytest.mark.parametrize(("order", "size"), [("aA-bB-", 1024), ("aAbB-A-", 2048), ("bB-aA", 2048)])
def test_arrays_share_room_only_if_they_never_live_together(workers, order, size):
    result = rewrite(workers, two_arrays(order), InBlocksOf(BLOCK))
    assert result.pass_result.done[0].startswith(f"2 arrays moved to {size} bytes")
    assert_same_bytes(workers, result, block=BLOCK)


def test_the_busier_array_comes_first_and_a_second_run_adds_storage_of_its_own(workers):
    first = rewrite(workers, two_arrays("abABB--"), InBlocksOf(BLOCK, most_bytes=1024))
    assert first.pass_result.done[0].endswith(": %b")
    second = rewrite(workers, first.after, InBlocksOf(BLOCK, most_bytes=1024))
    assert "alloca" not in second.after
    assert_same_bytes(workers, second._replace(before=first.before), block=BLOCK)


def test_a_product_is_kept_from_its_sum(workers):
    outcome = rewrite(workers, with_products("contract", "fadd"), InBlocksOf(BLOCK)).pass_result
    assert not outcome.changed
    assert "could change a rounding" in outcome.declined[0]
