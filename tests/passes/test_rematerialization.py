import re
import struct

import pytest

from bench.sass import count_instructions
from regfuse.formats.llvm.program import LlvmProgram
from regfuse.formats.llvm.tools import llvm_tools
from regfuse.passes import rematerialization
from regfuse.passes.rematerialization import Rematerialize
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.invocation import Buffer, Invocation
from regfuse.ssa.machine import NVIDIA
from regfuse.targets.nvidia.llvm_backend import NvptxBackend
from tests.helpers.examples import TRIPLE
from tests.passes import single_pass
from tests.passes.single_pass import assert_same_bytes, rewrite


def kernel(definition, count=6):
    """Defines `count` values before a loop, and needs each on every trip."""
    held = "\n".join(definition.format(n=n, k=n + 2) for n in range(count))
    used = "\n".join(f"%s{n + 1} = xor i32 %s{n}, %v{n}" for n in range(count))
    return f"""{TRIPLE}define ptx_kernel void @k(ptr %out, i32 %trips) {{
    entry:
      %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
      %slot = getelementptr i32, ptr %out, i32 %t
      {held}
      br label %loop
    loop:
      %i = phi i32 [ 0, %entry ], [ %next, %loop ]
      %s0 = phi i32 [ %t, %entry ], [ %mixed, %loop ]
      {used}
      %mixed = mul i32 %s{count}, 77
      store i32 %mixed, ptr %slot
      %next = add i32 %i, 1
      %more = icmp ult i32 %next, %trips
      br i1 %more, label %loop, label %done
    done:
      ret void
    }}"""


def loop_after(workers, text, **options):
    module = LlvmProgram(llvm_tools.load(workers, text.encode()))
    function = module.functions["k"].copy()
    Rematerialize(**options).run(function, NVIDIA)
    after = llvm_tools.verified(workers, module.write({"k": function}).decode())
    launch = [Invocation("k", (1, 1, 1), (32, 1, 1), 0, (Buffer(bytes(range(128))), struct.pack("<i", 3)))]
    assert run_on_cpu(workers, after, launch) == run_on_cpu(workers, module.text, launch)
    return after.partition("\nloop:")[2]


def recomputed(loop):
    return len(re.findall(r"^  %v\d\S* = ", loop, re.MULTILINE))


def test_values_of_the_thread_id_are_recomputed_from_one_pinned_root(workers):
    loop = loop_after(workers, kernel("%v{n} = mul i32 %t, {k}"))
    assert (recomputed(loop), loop.count('"=r,0"(i32 %t)')) == (6, 1)


def test_it_stops_at_the_target_having_taken_the_cheapest(workers):
    text = kernel("%w{n} = mul i32 %t, {k}\n%v{n} = xor i32 %w{n}, 1").replace(
        "xor i32 %w4, 1", "add i32 %t, 1"
    )
    counts = [recomputed(loop_after(workers, text, target=target)) for target in (100, 5, 0)]
    assert counts[0] == 0 < counts[1] < counts[2]
    assert re.search(r"%v4\S* = add", loop_after(workers, text, target=5))


def test_copies_can_be_kept_out_of_loops(workers):
    assert recomputed(loop_after(workers, kernel("%v{n} = mul i32 %t, {k}"), in_loops=False)) == 0


@pytest.mark.parametrize(
    "definition",
    [
        "%v{n} = load i32, ptr %slot",  # the loop stores there
        "%v{n} = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 %t, i32 {k}, i32 31)",
        "%d{n} = add i32 %t, {k}\n%v{n} = udiv i32 1000, %d{n}",
        "%v{n} = freeze i32 %t",
    ],
    ids=["load", "shuffle", "division", "freeze"],
)
def test_what_may_differ_or_trap_is_never_repeated(workers, definition):
    assert recomputed(loop_after(workers, kernel(definition))) == 0


def test_a_value_is_not_traded_for_a_root_of_its_own(workers):
    definition = "%r{n} = load volatile i32, ptr %slot\n%v{n} = mul i32 %r{n}, {k}"
    assert recomputed(loop_after(workers, kernel(definition))) == 0


def test_a_chain_of_constant_steps_is_not_copied_whole_for_each_use(workers):
    def growth(count):
        steps = (f"%p{n + 1} = getelementptr i8, ptr %p{n}, i64 4" for n in range(count))
        stores = (f"store i8 {n % 100}, ptr %p{n}" for n in range(count))
        lines = ["%p0 = getelementptr i8, ptr %out, i32 %tid", *steps, "br label %later", "later:", *stores]
        rewritten = rewrite(workers, single_pass.kernel("\n".join(lines)), Rematerialize(window=1))
        assert_same_bytes(workers, rewritten)
        return rewritten.after.count("getelementptr")

    assert growth(600) < 2.5 * growth(300)


def test_a_loop_whose_unrolling_decides_a_rounding_is_left_alone(workers, monkeypatch):
    """The sum takes the last trip's product, and so fuses with it only where the loop is unrolled."""
    held = """%a{n} = add i32 %t, {k}1
      %b{n} = mul i32 %a{n}, %a{n}
      %c{n} = lshr i32 %b{n}, 3
      %v{n} = xor i32 %c{n}, %a{n}"""
    floats = """%x = bitcast i32 %mixed to float
      %more_sum = fadd contract float %sum, %last
      %product = fmul contract float %x, %x
      store float %more_sum, ptr %slot"""
    carried = """%last = phi float [ 1.0, %entry ], [ %product, %loop ]
      %sum = phi float [ 0.0, %entry ], [ %more_sum, %loop ]
      %i = phi"""
    text = kernel(held, 12).replace("store i32 %mixed, ptr %slot", floats).replace("%i = phi", carried)

    def fused(ir):
        return count_instructions(NvptxBackend(workers).compile(ir, "sm_90").cubin, "FFMA")

    before, careful, _ = rewrite(workers, text, Rematerialize())
    monkeypatch.setattr(rematerialization, "blocks_deciding_rounding", lambda _: set())
    careless = rewrite(workers, text, Rematerialize()).after
    assert fused(careless) != fused(before) == fused(careful)
