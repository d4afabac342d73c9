"""Every way of unrolling every shape of loop gives the original's bytes on the CPU."""

import re
import struct

import pytest

from regfuse.formats.llvm.program import LlvmProgram
from regfuse.formats.llvm.tools import llvm_tools
from regfuse.passes.loops import policy as loop_policy
from regfuse.passes.loops.keep_rolled import with_pinned_back_edges
from regfuse.passes.loops.policy import ApplyLoopPolicy
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.invocation import Buffer, Invocation
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.values import Unroll
from tests.helpers.examples import TRIPLE

BARRIER = "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)"


def kernel(name, body):
    """`body` starts at the label `head`, and leaves its result in %result."""
    return f"""
define ptx_kernel void @{name}(ptr %out, i32 %n) {{
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %slot = getelementptr i32, ptr %out, i32 %t
  %n8 = trunc i32 %n to i8
  %n64 = sext i32 %n to i64
  %own = add i32 %n, %t
  br label %head
{body}
  store i32 %result, ptr %slot
  ret void
}}"""


def step(type="i32", extra=""):
    """Mixes the counter into %x, so that a trip too many, too few or out of order shows."""
    cast = {"i8": "zext i8 %i to i32", "i32": "add i32 %i, 0", "i64": "trunc i64 %i to i32"}[type]
    return f"%wide = {cast}\n  %scaled = mul i32 %x, 31\n  {extra}\n  %y = add i32 %scaled, %wide"


def top_tested(start, stride, predicate, bound, type="i32", extra=""):
    return f"""
head:
  %i = phi {type} [{start}, %entry], [%next, %body]
  %x = phi i32 [%t, %entry], [%y, %body]
  %more = icmp {predicate} {type} %i, {bound}
  br i1 %more, label %body, label %done
body:
  {step(type, extra)}
  %next = add {type} %i, {stride}
  br label %head
done:
  %last = {"add i32 %i, 0" if type == "i32" else "add i32 0, 0"}
  %result = xor i32 %x, %last"""


def bottom_tested(start, stride, predicate, bound, type="i32", extra="", tested="%next"):
    return f"""
head:
  %i = phi {type} [{start}, %entry], [%next, %head]
  %x = phi i32 [%t, %entry], [%y, %head]
  {step(type, extra)}
  %next = add {type} %i, {stride}
  %more = icmp {predicate} {type} {tested}, {bound}
  br i1 %more, label %head, label %done
done:
  %result = sub i32 %y, %x"""


def several_exits(bound):
    return f"""
head:
  %i = phi i32 [0, %entry], [%next, %latch]
  %x = phi i32 [%t, %entry], [%y, %latch]
  {step()}
  %low = and i32 %y, 15
  %found = icmp eq i32 %low, 3
  br i1 %found, label %early, label %latch
latch:
  %next = add i32 %i, 1
  %end = icmp sle i32 {bound}, %next
  br i1 %end, label %done, label %head
early:
  br label %done
done:
  %result = phi i32 [%i, %early], [%y, %latch]"""


def switching(bound):
    """Three back edges, two of them from the switch, which also leaves."""
    return f"""
head:
  %i = phi i32 [0, %entry], [%next, %body], [%next, %body], [%next, %other]
  %x = phi i32 [%t, %entry], [%y, %body], [%y, %body], [%z, %other]
  %more = icmp slt i32 %i, {bound}
  br i1 %more, label %body, label %done
body:
  {step()}
  %next = add i32 %i, 1
  %low = and i32 %y, 7
  switch i32 %low, label %other [i32 1, label %head i32 2, label %head i32 5, label %done]
other:
  %z = xor i32 %y, 77
  br label %head
done:
  %result = phi i32 [%x, %head], [%i, %body]"""


def swapping(bound):
    return f"""
head:
  %i = phi i32 [0, %entry], [%next, %head]
  %a = phi i32 [%t, %entry], [%b, %head]
  %b = phi i32 [1000, %entry], [%a, %head]
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, {bound}
  br i1 %more, label %head, label %done
done:
  %result = sub i32 %a, %b"""


def nest(outer, inner):
    """The inner loop leaves straight for the outer one's header, or leaves both."""
    return f"""
head:
  %o = phi i32 [0, %entry], [%o.next, %inner]
  %carried = phi i32 [%t, %entry], [%x, %inner]
  %o.next = add i32 %o, 1
  %again = icmp slt i32 %o, {outer}
  br i1 %again, label %inner, label %done
inner:
  %i = phi i32 [0, %head], [%next, %body]
  %x = phi i32 [%carried, %head], [%y, %body]
  %more = icmp sle i32 %i, {inner}
  br i1 %more, label %body, label %head
body:
  {step()}
  %next = add i32 %i, 1
  %low = and i32 %y, 63
  %found = icmp eq i32 %low, 9
  br i1 %found, label %done, label %inner
done:
  %result = phi i32 [%carried, %head], [%y, %body]"""


CHAINED = """
head:
  %k = phi i32 [0, %entry], [%k.next, %head]
  %k.next = add i32 %k, 1
  %again = icmp slt i32 %k.next, %n
  br i1 %again, label %head, label %second
second:
  %i = phi i32 [0, %head], [%next, %second]
  %x = phi i32 [%k, %head], [%result, %second]
  %scaled = mul i32 %x, 31
  %result = add i32 %scaled, %k
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %k.next
  br i1 %more, label %second, label %done
done:"""

EXCHANGE = f"""%mine = getelementptr i32, ptr addrspace(3) @ring, i32 %t
  %partner = xor i32 %t, 1
  %theirs = getelementptr i32, ptr addrspace(3) @ring, i32 %partner
  store i32 %x, ptr addrspace(3) %mine
  {BARRIER}
  %got = load i32, ptr addrspace(3) %theirs
  {BARRIER}
  %was = load i32, ptr %slot
  %sum = add i32 %was, %got
  %far = getelementptr i32, ptr %slot, i32 8
  store i32 %sum, ptr %far"""

VARYING = {
    "top": top_tested(0, 1, "slt", "%n"),
    "top_inclusive": top_tested(1, 1, "sle", "%n"),
    "top_stride": top_tested(-3, 3, "slt", "%own"),
    "top_down": top_tested("%n", -1, "sgt", 0),
    "top_down_stride": top_tested("%n", -2, "sge", -1),
    "top_wide": top_tested(0, 1, "slt", "%n64", "i64"),
    "top_wraps_to_bound": top_tested(250, 1, "ne", "%n8", "i8"),
    "top_odd_stride_wraps": top_tested(0, 37, "ne", "%n8", "i8"),
    "top_ends_at_greatest": top_tested("%n8", 1, "ult", 255, "i8"),
    "top_steps_over_the_end": top_tested("%n8", 100, "ult", 250, "i8"),
    "top_moves_away": top_tested("%n8", 1, "ugt", 2, "i8"),
    "top_equal": top_tested(3, 1, "eq", "%n"),
    "bottom": bottom_tested(0, 1, "slt", "%n"),
    "bottom_own": bottom_tested(0, 1, "slt", "%own"),
    "bottom_before_step": bottom_tested(0, 2, "slt", "%n", tested="%i"),
    "bottom_down_through_zero": bottom_tested("%n8", -1, "ne", 0, "i8"),
    "bottom_signed_least": bottom_tested("%n8", -1, "sgt", -128, "i8"),
    "exits": several_exits("%n"),
    "switching": switching("%n"),
    "swapping": swapping("%n"),
    "nest": nest("%n", "%o"),
    "chained": CHAINED,
    "barrier_top": top_tested(0, 1, "slt", "%n", extra=EXCHANGE),
    "barrier_bottom": bottom_tested(0, 1, "slt", "%n", extra=EXCHANGE),
    "barrier_own": top_tested(0, 1, "slt", "%own", extra=BARRIER),
}
CONSTANT = {
    **{f"top_{n}": top_tested(0, 1, "slt", n) for n in (0, 1, 2, 3, 4, 6, 7)},
    **{f"bottom_{n}": bottom_tested(0, 1, "ne", n) for n in (1, 2, 3, 4, 6, 7)},
    "down": top_tested(20, -3, "sgt", 0),
    "wraps": bottom_tested(252, 1, "ne", 3, "i8"),
    "exits": several_exits(7),
    "switching": switching(7),
    "swapping": swapping(5),
    "triangle": nest(5, "%o"),
    "square": nest(4, 2),
    "barrier": bottom_tested(0, 1, "ult", 7, extra=EXCHANGE),
}
COUNTS = (-1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 127, 251, 254, 255)


def module(workers, shapes):
    text = "@ring = addrspace(3) global [8 x i32] undef" + "".join(kernel(*shape) for shape in shapes.items())
    return LlvmProgram(llvm_tools.load(workers, text.encode()))


def unrolled(program, policy):
    """Every loop of every function under this policy, and each function's result."""
    functions = {name: function.copy() for name, function in program.functions.items()}
    for function in functions.values():
        for loop in ControlFlow(function).loops:
            loop.header.set_policy(policy)
    return functions, {name: ApplyLoopPolicy().run(function) for name, function in functions.items()}


def outputs(workers, text, names, counts):
    cases = [(name, n) for name in names for n in counts]
    runs = [
        Invocation(k, (1, 1, 1), (8, 1, 1), 0, (Buffer(bytes(64)), struct.pack("i", n))) for k, n in cases
    ]
    outcomes = run_on_cpu(workers, llvm_tools.verified(workers, text), runs)
    return {case: outcome.buffers[0] for case, outcome in zip(cases, outcomes, strict=True)}


@pytest.fixture(scope="module")
def varying(workers):
    program = module(workers, VARYING)
    return program, outputs(workers, program.text, VARYING, COUNTS)


@pytest.fixture(scope="module")
def constant(workers):
    program = module(workers, CONSTANT)
    return program, outputs(workers, program.text, CONSTANT, [0])


@pytest.mark.parametrize("factor", [2, 3, 4])
def test_a_factor_keeps_the_bytes_for_any_count(workers, varying, factor):
    program, expected = varying
    functions, pass_results = unrolled(program, factor)
    assert all(pass_result.changed and not pass_result.declined for pass_result in pass_results.values())
    assert outputs(workers, program.write(functions).decode(), VARYING, COUNTS) == expected


@pytest.mark.parametrize("policy", [2, 3, 7, Unroll.FULL])
def test_a_constant_count_keeps_the_bytes(workers, constant, policy):
    program, expected = constant
    functions, pass_results = unrolled(program, policy)
    assert all(pass_result.changed and not pass_result.declined for pass_result in pass_results.values())
    assert outputs(workers, program.write(functions).decode(), CONSTANT, [0]) == expected
    left = [loop for function in functions.values() for loop in ControlFlow(function).loops]
    assert bool(left) == (policy in (2, 3))
    assert all(loop.header.marks.policy is Unroll.ROLLED for loop in left)


@pytest.mark.parametrize("policy", [Unroll.ROLLED, 3])
def test_firm_back_edges_keep_the_bytes(workers, varying, policy):
    program, expected = varying
    functions, _ = unrolled(program, policy)
    firm = {name: with_pinned_back_edges(function) for name, function in functions.items()}
    assert firm["exits"] is not functions["exits"]
    assert outputs(workers, program.write(firm).decode(), VARYING, COUNTS) == expected


@pytest.mark.parametrize(
    ("shape", "leftover", "bodies", "loop_count"),
    [
        (VARYING["top"], "with a remainder loop", 4, 2),
        (VARYING["bottom"], "with a remainder loop", 4, 2),
        (VARYING["barrier_top"], "with a remainder loop", 4, 2),
        (VARYING["barrier_own"], "each copy keeps its exit test", 3, 1),
        (VARYING["top_moves_away"], "each copy keeps its exit test", 3, 1),
        (CONSTANT["top_6"], "no remainder", 3, 1),
        (CONSTANT["bottom_6"], "no remainder", 3, 1),
        (CONSTANT["barrier"], "with a remainder loop", 4, 2),
    ],
    ids=["top", "bottom", "uniform barrier", "divergent barrier", "no counter", "6", "6 at the bottom", "7"],
)
def test_what_becomes_of_the_trips_left_over(workers, shape, leftover, bodies, loop_count):
    program = module(workers, {"k": shape})
    functions, pass_results = unrolled(program, 3)
    assert pass_results["k"].done == [f"the loop at %head is unrolled to 3 copies; {leftover}"]
    text = program.write(functions).decode()
    assert (text.count(", 31\n"), text.count("!llvm.loop")) == (bodies, loop_count)


@pytest.mark.parametrize(
    ("shape", "reason"),
    [
        (VARYING["top"], "trip count is unknown"),
        (top_tested("%t", 1, "ult", 4096), "trip count is unknown"),
        (top_tested(0, 1, "ult", 1 << 30), "too much code"),
        (top_tested(0, 1, "ult", 4, extra='call void asm sideeffect "AGAIN:", ""()'), "can't be copied"),
    ],
    ids=["unknown", "only bounded", "huge", "label"],
)
def test_a_loop_that_cannot_be_unrolled_fully_gets_one_warning(workers, shape, reason):
    _, pass_results = unrolled(module(workers, {"k": shape}), Unroll.FULL)
    (warning,) = pass_results["k"].declined
    assert warning.startswith("warning: the loop at %head") and reason in warning
    assert not pass_results["k"].changed


@pytest.mark.parametrize("claim", ["nsw", ""])
def test_a_new_test_is_frozen_where_the_old_might_never_have_been_reached(workers, claim):
    source = kernel("k", several_exits("%own")).replace("%own = add", f"%own = add {claim}")
    program = LlvmProgram(llvm_tools.load(workers, (TRIPLE + source).encode()))
    assert (b"freeze" in program.write(unrolled(program, 3)[0])) == bool(claim)


def test_the_copies_of_an_inner_loop_share_one_warning(workers):
    _, pass_results = unrolled(module(workers, {"k": nest(4, "%n")}), Unroll.FULL)
    assert pass_results["k"].done == ["the loop at %head is unrolled fully, to 4 copies"]
    assert len(pass_results["k"].declined) == 1


def test_many_loops_need_no_more_analyses_than_one(workers, monkeypatch):
    def piece(n):
        return f"""
l{n}:
  %i{n} = phi i32 [0, %l{n - 1}], [%next{n}, %l{n}]
  %x{n} = phi i32 [%y{n - 1}, %l{n - 1}], [%y{n}, %l{n}]
  %scaled{n} = mul i32 %x{n}, 31
  %y{n} = add i32 %scaled{n}, %i{n}
  %next{n} = add i32 %i{n}, 1
  %more{n} = icmp slt i32 %next{n}, %n
  br i1 %more{n}, label %l{n}, label %l{n + 1}"""

    first = "head:\n  br label %l0\nl0:\n  %y0 = add i32 %t, 0\n  br label %l1"
    body = first + "".join(map(piece, range(1, 41))) + "\nl41:\n  %result = add i32 %y40, 0"
    program, analysed, analyses = module(workers, {"k": body}), [], loop_policy.Analyses
    monkeypatch.setattr(
        loop_policy, "Analyses", lambda function: analysed.append(function) or analyses(function)
    )
    functions, pass_results = unrolled(program, 2)
    assert (len(pass_results["k"].done), len(analysed)) == (40, 2)
    old, new = (
        outputs(workers, t, ["k"], [1, 4, 5]) for t in (program.text, program.write(functions).decode())
    )
    assert old == new


def test_an_alias_scope_declared_in_the_body_does_not_span_its_copies(workers):
    extra = """call void @llvm.experimental.noalias.scope.decl(metadata !0)
  %from = getelementptr i32, ptr %out, i32 %i
  %to = getelementptr i32, ptr %slot, i32 %i
  %v = load i32, ptr %from, !noalias !0
  store i32 %v, ptr %to, !alias.scope !0
  store i32 %v, ptr %slot, !noalias !3"""
    nodes = "\n!0 = !{!1}\n!1 = distinct !{!1, !2}\n!2 = distinct !{!2}\n!3 = !{!4}\n!4 = distinct !{!4, !2}"
    text = kernel("k", top_tested(0, 1, "slt", 2, extra=extra)) + nodes
    program = LlvmProgram(llvm_tools.load(workers, text.encode()))
    assert re.findall(r"(load|store) .*!noalias", program.write(program.functions).decode()) == [
        "load",
        "store",
    ]
    functions, _ = unrolled(program, Unroll.FULL)
    assert re.findall(r"(load|store) .*!noalias", program.write(functions).decode()) == ["store", "store"]
