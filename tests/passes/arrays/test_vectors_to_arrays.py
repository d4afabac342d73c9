"""Arrays that LLVM has made into vectors: split or promoted where that is right, and left where it isn't."""

import pytest

from regfuse.formats.llvm.program import LlvmProgram
from regfuse.formats.llvm.tools import llvm_tools
from regfuse.passes.arrays.split_vectors import SplitVectors
from regfuse.passes.arrays.to_bitfields import ArraysToBitfields
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.invocation import Buffer, Invocation
from regfuse.ssa.machine import LLVM_AMD
from tests.helpers.amdgcn import kernel

V = "<6 x i32>"
COUNTING = "<i32 0, i32 1, i32 2, i32 3, i32 4, i32 5>"


def walk(step, start=COUNTING, index="urem i32 %bits, 6"):
    """`step` makes `%new` and `%seen` of `%old`."""
    return kernel(f"""%blank = freeze {V} poison
  br label %loop
loop:
  %old = phi {V} [ {start}, %entry ], [ %new, %loop ]
  %k = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = phi i32 [ %thread, %entry ], [ %mixed, %loop ]
  %bits = lshr i32 %x, 9
  %i = {index}
  %small = and i32 %bits, 7
  %flag = icmp ult i32 %small, 6
  {step}
  %scaled = mul i32 %x, 1664525
  %mixed = add i32 %scaled, %seen
  %next = add i32 %k, 1
  %more = icmp ult i32 %next, 40
  br i1 %more, label %loop, label %done
done:
  %last = extractelement {V} %new, i64 5
  %result = xor i32 %mixed, %last""")


def read(name, vector, index="%i"):
    return f"%{name} = extractelement {V} %{vector}, i32 {index}\n  "


def write(name, vector, value="%small", index="%i"):
    return f"%{name} = insertelement {V} %{vector}, i32 {value}, i32 {index}\n  "


def choose(if_true, if_false):
    return f"%new = select i1 %flag, {V} %{if_true}, {V} %{if_false}\n  "


def vectors_remain(workers, ir, step):
    module = LlvmProgram(llvm_tools.load(workers, ir.encode()))
    function = module.functions["k"].copy()
    step.run(function, LLVM_AMD)
    output = llvm_tools.verified(workers, module.write({"k": function}).decode())
    launch = [Invocation("k", (1, 1, 1), (64, 1, 1), 0, (Buffer(bytes(256)),))]
    assert run_on_cpu(workers, output, launch) == run_on_cpu(workers, ir, launch)
    assert "alloca" not in output
    return V in output


@pytest.mark.parametrize(
    "ir",
    [
        walk(read("seen", "old") + write("new", "old")),
        walk(read("seen", "old") + write("new", "old"), start="zeroinitializer"),
        walk(write("a", "old") + read("seen", "a") + write("new", "a", index="5"), start="%blank"),
        walk(write("a", "old") + read("seen", "old") + choose("old", "a")),
        # The write is out of range whenever it isn't chosen.
        walk(write("a", "old") + choose("a", "old") + read("seen", "new", "2"), index="and i32 %bits, 7"),
    ],
    ids=["counting", "zeros", "unwritten", "guarded", "speculated"],
)
def test_an_indexed_vector_becomes_bitfields(workers, ir):
    assert not vectors_remain(workers, ir, ArraysToBitfields())


@pytest.mark.parametrize(
    "step",
    [
        write("new", "old") + read("seen", "old"),
        write("a", "old") + write("new", "old", "1") + read("seen", "a"),
        write("a", "old") + write("b", "old", "1") + choose("a", "b") + read("seen", "new"),
        read("seen", "old") + write("new", "old", "%x"),
        write("new", "old") + f"%seen = call i32 @llvm.vector.reduce.add({V} %new)",
    ],
    ids=["old version read late", "two heirs", "choice of writes", "wide cells", "used whole"],
)
def test_any_other_stays_a_vector(workers, step):
    assert vectors_remain(workers, walk(step), ArraysToBitfields())
    assert vectors_remain(workers, walk(step), SplitVectors())


def test_fixed_lanes_are_split_however_many_versions_are_alive(workers):
    step = write("a", "old", index="1") + read("seen", "old", "1") + write("b", "old", "%seen", "5")
    assert not vectors_remain(workers, walk(step + choose("a", "b")), SplitVectors())
