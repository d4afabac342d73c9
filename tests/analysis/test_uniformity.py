import pytest

from regfuse.analysis.manager import Analyses
from regfuse.ssa.values import Block
from tests.analysis.annotated import by_name, check_annotations, read_function

CASES = {
    "sources": """
      %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()      ; uniform
      %scaled = mul i32 %block, %n                              ; uniform
      %own = add i32 %scaled, %tid                              ; divergent
      %shared = load i32, ptr %p                                ; uniform
      %at = getelementptr i32, ptr %p, i32 %tid
      %each = load i32, ptr %at                                 ; divergent
      %stack = alloca i32
      %private = load i32, ptr %stack                           ; divergent
      %ticket = atomicrmw add ptr %p, i32 1 monotonic           ; divergent
      %changing = load volatile i32, ptr %p                     ; divergent
      %unknown = call i32 asm "mov.u32 $0, %laneid;", "=r"()    ; divergent
      ret void""",
    "joins": """
      br i1 %apart, label %left, label %right
    left:
      br i1 %together, label %side, label %inner
    side:
      br label %inner
    inner:
      %within = phi i32 [ 1, %left ], [ 2, %side ]              ; uniform
      br label %join
    right:
      br label %join
    join:
      %which = phi i32 [ 1, %inner ], [ 2, %right ]             ; divergent
      %same = phi i32 [ %n, %inner ], [ %n, %right ]            ; uniform
      br i1 %together, label %extra, label %last
    extra:
      br label %last
    last:
      %after = phi i32 [ 1, %join ], [ 2, %extra ]              ; uniform
      ret void""",
    "a switch joins in several places": """
      switch i32 %tid, label %c [ i32 0, label %a  i32 1, label %b ]
    a:
      br label %b
    b:
      %first = phi i32 [ 1, %entry ], [ 2, %a ]                 ; divergent
      br label %c
    c:
      %second = phi i32 [ 1, %entry ], [ 2, %b ]                ; divergent
      ret void""",
    "threads leave on different trips": """
      br label %loop
    loop:                                                       ; divergent
      %i = phi i32 [ 0, %entry ], [ %next, %loop ]              ; uniform
      %next = add i32 %i, 1                                     ; uniform
      %more = icmp ult i32 %next, %tid
      br i1 %more, label %loop, label %second
    second:                                                     ; divergent
      %j = phi i32 [ 0, %loop ], [ %j.next, %second ]           ; uniform
      %count = add i32 %next, 0                                 ; divergent
      %j.next = add i32 %j, 1
      %again = icmp ult i32 %j, %next
      br i1 %again, label %second, label %done
    done:
      ret void""",
    "a branch that rejoins before the exit": """
      br label %loop
    loop:                                                       ; uniform
      %i = phi i32 [ 0, %entry ], [ %next, %latch ]             ; uniform
      br i1 %apart, label %some, label %latch
    some:
      br label %latch
    latch:
      %next = add i32 %i, 1
      %more = icmp ult i32 %next, %n
      br i1 %more, label %loop, label %done
    done:
      %count = add i32 %next, 0                                 ; uniform
      ret void""",
    "a uniform exit that only some threads reach": """
      br label %loop
    loop:                                                       ; divergent
      %i = phi i32 [ 0, %entry ], [ 1, %loop ], [ 2, %test ]    ; divergent
      br i1 %apart, label %loop, label %test
    test:
      br i1 %together, label %loop, label %done
    done:
      ret void""",
    "a way out of two loops": """
      br label %outer
    outer:                                                      ; divergent
      %i = phi i32 [ 0, %entry ], [ %next, %latch ]             ; uniform
      br label %inner
    inner:                                                      ; divergent
      br i1 %apart, label %done, label %test
    test:
      br i1 %together, label %inner, label %latch
    latch:
      %next = add i32 %i, 1
      br i1 %together, label %outer, label %done
    done:
      %how = phi i32 [ 1, %inner ], [ 2, %latch ]               ; divergent
      %when = add i32 %i, 0                                     ; divergent
      ret void""",
    "an inner loop's threads meet again in the outer one": """
      br label %outer
    outer:                                                      ; uniform
      %i = phi i32 [ 0, %entry ], [ %next, %latch ]             ; uniform
      br label %inner
    inner:                                                      ; divergent
      br i1 %apart, label %inner, label %latch
    latch:
      %next = add i32 %i, 1
      br i1 %together, label %outer, label %done
    done:
      %count = add i32 %i, 0                                    ; uniform
      ret void""",
    "an irreducible cycle": """
      br i1 %apart, label %left, label %right
    left:
      br label %right
    right:
      %side = phi i32 [ 1, %entry ], [ 2, %left ]               ; divergent
      br i1 %together, label %left, label %done
    done:
      %plain = add i32 %n, 1                                    ; uniform
      ret void""",
}


def kernel(body):
    return f"""
    define ptx_kernel void @k(i32 %n, i1 %together, ptr %p) {{
    entry:
      %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
      %apart = icmp ult i32 %tid, 5
      {body}
    }}"""


def describe(analyses, value):
    if isinstance(value, Block):
        is_uniform = analyses.uniformity.has_uniform_trips(analyses.flow.loop_headed_by(value))
    else:
        is_uniform = analyses.uniformity.is_uniform(value)
    return "uniform" if is_uniform else "divergent"


@pytest.mark.parametrize("case", CASES)
def test_comments(workers, case):
    check_annotations(workers, kernel(CASES[case]), describe)


def test_a_counter_is_uniform_only_as_seen_from_inside_its_divergent_loop(workers):
    function = read_function(workers, kernel(CASES["threads leave on different trips"]))
    uniformity, named = Analyses(function).uniformity, by_name(function)
    assert uniformity.is_uniform(named["i"], where=named["loop"])
    assert not uniformity.is_uniform(named["i"], where=named["done"])


def test_a_device_function_may_get_other_arguments_in_each_thread(workers):
    text = """
    define i32 @f(i32 %n) {
      %next = add i32 %n, 1    ; divergent
      ret i32 %next
    }"""
    check_annotations(workers, text, describe)
