"""Loop policy, judged by the PTX and the machine code."""

import pytest

from bench.sass import count_instructions
from regfuse.formats.llvm.format import LLVM
from regfuse.formats.llvm.program import LlvmProgram
from regfuse.formats.llvm.tools import llvm_tools
from regfuse.search.directives.apply import apply_directives
from regfuse.search.directives.assumptions import Assumptions
from regfuse.search.directives.rolled_loops import llvm_loop_repairs, pin_llvm_loops
from regfuse.search.options import checked_options
from regfuse.search.scope import Scope
from regfuse.support.errors import InputError
from regfuse.targets.nvidia.llvm_backend import NvptxBackend
from tests.helpers.examples import IR
from tests.helpers.loops import LINES, assert_same_bytes, bodies, in_kernel, optimize, pragmas, remarks
from tests.helpers.nvvm import NvvmBackend

ROUTES = {
    "llc": NvptxBackend,
    "libNVVM": NvvmBackend,
    "nvJitLink": lambda workers: NvvmBackend(workers, link_time=True),
}
DISABLE = '!{!"llvm.loop.unroll.disable"}'
PRAGMA = r'call void asm sideeffect ".pragma \22nounroll\22;", ""()'
BRANCHING = "for (int i = 0; i < 16; i++) { BODY; if (__builtin_expect(i & 1, 0)) q[i] = 2; }"


def by_hand(*annotations, ending=None, latches=("loop",), body="", trips=8):
    ending = ending or "br i1 %more, label %loop, label %done, !llvm.loop !0"
    return f"""
target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k(ptr %p, ptr %q, i32 %n) {{
entry:
  %start = load float, ptr %p
  br label %loop
loop:
  %i = phi i32 [0, %entry]{"".join(f", [%next, %{latch}]" for latch in latches)}
  %x = phi float [%start, %entry]{"".join(f", [%y, %{latch}]" for latch in latches)}
  %y = call float asm sideeffect "ex2.approx.ftz.f32 $0, $1;", "=f,f"(float %x)
  {body}
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, {trips}
  {ending}
done:
  store float %y, ptr %p
  ret void
}}
!0 = distinct !{{{", ".join(["!0", *annotations])}}}
"""


def count(factor):
    return f'!{{!"llvm.loop.unroll.count", i32 {factor}}}'


@pytest.mark.parametrize(("name", "matrix_instructions"), [("k_loop.ll", 128), ("k_loop.rolled.ll", 32)])
def test_the_k_loop_is_unrolled_only_without_its_tag(workers, name, matrix_instructions):
    optimized, report = optimize(workers, IR / name)
    assert (report.arch, report.applied) == ("sm_89", ())
    assert count_instructions(optimized.cubin, "IMMA") == matrix_instructions


@pytest.mark.parametrize("route", ROUTES)
def test_a_branching_loop_stays_rolled_in_a_debug_build(workers, route):
    source = in_kernel(BRANCHING, "-O0", "-g")
    optimized, report = optimize(
        workers, source, ROUTES[route](workers), arch="sm_100", loops={"k.cu:1": "rolled"}
    )
    assert (report.applied, bodies(optimized)) == (("loops",), 1)


@pytest.mark.parametrize("route", ROUTES)
def test_a_tagged_loop_is_repaired_where_the_back_end_would_unroll_it(workers, route):
    source, backend = in_kernel(f"ROLLED {BRANCHING}", "-O3"), ROUTES[route](workers)
    assert count_instructions(backend.compile(source, "sm_100").cubin, "MUFU") == 16
    optimized, report = optimize(workers, source, backend, arch="sm_100")
    assert (report.applied, bodies(optimized)) == (("loops",), 1)


def test_a_repaired_loop_needs_no_second_repair(workers):
    first, _ = optimize(workers, in_kernel(BRANCHING, "-O0", LINES), loops={"k.cu:1": "rolled"})
    second, report = optimize(workers, first.ir, max_unroll=1)
    assert (report.applied, second.ptx) == ((), first.ptx)


@pytest.mark.parametrize("route", ["llc", "libNVVM"])
def test_a_loop_that_a_switch_closes_stays_rolled(workers, route):
    source = by_hand(DISABLE, ending="switch i32 %next, label %loop [i32 8, label %done], !llvm.loop !0")
    backend = ROUTES[route](workers)
    assert count_instructions(backend.compile(source, "sm_100").cubin, "MUFU") == 8
    optimized, report = optimize(workers, source, backend, arch="sm_100")
    assert (report.applied, bodies(optimized)) == (("loops",), 1)


@pytest.mark.parametrize("route", ["llc", "libNVVM"])
def test_a_loop_whose_latches_get_merged_stays_rolled(workers, route):
    ending = """br i1 %more, label %choose, label %done
choose:
  %large = fcmp ogt float %y, 3.0
  br i1 %large, label %a, label %b
a:
  store i32 1, ptr %q
  br label %loop, !llvm.loop !0
b:
  store volatile i32 2, ptr %p
  store i32 1, ptr %q
  br label %loop, !llvm.loop !0"""
    source = by_hand(DISABLE, ending=ending, latches="ab")
    optimized, _ = optimize(workers, source, ROUTES[route](workers), arch="sm_100")
    # ptxas puts one copy of whatever stands above a loop's test in front of the loop.
    assert pragmas(optimized) and bodies(optimized) <= 2
    assert_same_bytes(workers, source, optimized, [0])


@pytest.mark.parametrize("route", ROUTES)
def test_the_main_and_the_remainder_loop_both_stay_rolled(workers, route):
    source = in_kernel(BRANCHING.replace("16", "n"), "-O0", LINES)
    optimized, _ = optimize(workers, source, ROUTES[route](workers), arch="sm_100", loops={"k.cu:1": 3})
    assert bodies(optimized) == 3 + 1


@pytest.mark.parametrize("flags", [("-O0",), ("-O1", "-g"), ("-O2",), ("-O3", "-g")], ids=" ".join)
def test_a_tagged_nest_stays_rolled_and_is_not_touched(workers, flags):
    source = in_kernel(
        "ROLLED for (int i = 0; i < 4; i++) ROLLED for (int j = 0; j < 4; j++) { BODY; }", *flags
    )
    optimized, report = optimize(workers, source)
    assert (report.applied, pragmas(optimized), bodies(optimized)) == ((), 2, 1)


def test_the_remainder_that_llvm_made_is_left_alone(workers):
    backend, options = NvptxBackend(workers), checked_options()
    source = in_kernel("for (int i = 0; i < n; i++) if (__builtin_expect(q[i], 0)) p[i] = x;", "-O3")
    assert "llvm.loop.unroll.disable" in source
    optimized, report = optimize(workers, source)
    assert (report.applied, optimized.ptx) == ((), backend.to_ptx(source, "sm_90"))
    program = LlvmProgram(llvm_tools.load(workers, source.encode()))
    scope = Scope(program.functions, program.kernels, None)
    requested = pin_llvm_loops(
        apply_directives(LLVM, program, program, scope, options, Assumptions(), None),
        scope,
        options,
        False,
    )
    assert not requested.pending.then(llvm_loop_repairs(requested, scope, None)).functions


@pytest.mark.parametrize(
    "pragma",
    [
        PRAGMA,
        r'call void asm sideeffect "\0A\09.pragma   \22nounroll\22 ;\0A", ""()',
        r'call void asm sideeffect alignstack ".pragma \22nounroll\22;", "~{memory}"()',
    ],
    ids=["plain", "spaced", "with a clobber"],
)
def test_a_pragma_in_a_conditional_block_is_lifted(workers, pragma):
    body = f"""%odd = trunc i32 %i to i1
  br i1 %odd, label %then, label %latch
then:
  store i32 1, ptr %q
  {pragma}
  br label %latch
latch:"""
    source = by_hand(body=body, latches=["latch"])
    optimized, report = optimize(workers, source)
    assert (report.applied, pragmas(optimized), bodies(optimized)) == (("loops",), 1, 1)
    assert remarks(report, "%loop stays rolled.*lifted") and "nounroll" not in optimized.ir
    assert ("~{memory}" in optimized.ir) == ("~{memory}" in pragma)


def test_a_pragma_is_lifted_out_of_nested_helpers(workers):
    helpers = "DEVICE void hold() { NOUNROLL; } static __attribute__((device)) void wrap() { hold(); }"
    body = "for (int i = 0; i < 2; i++) for (int j = 0; j < 8; j++) { BODY; wrap(); }"
    optimized, report = optimize(workers, in_kernel(body, "-O0", outside=helpers))
    assert (report.applied, pragmas(optimized), bodies(optimized)) == (("loops",), 2, 2)
    assert "nounroll" not in optimized.ir and not remarks(report, "outside any loop")


@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_a_pragma_with_a_factor_holds_the_main_and_the_remainder_loop(workers, level):
    source = in_kernel('_Pragma("unroll 4") for (int i = 0; i < n; i++) { BODY; NOUNROLL; }', level)
    optimized, report = optimize(workers, source)
    assert (report.applied, pragmas(optimized), bodies(optimized)) == (("loops",), 2, 4 + 1)
    assert "nounroll" not in optimized.ir
    assert_same_bytes(workers, source, optimized)


def test_a_pragma_outside_any_loop_gets_one_remark(workers):
    source = in_kernel("for (int i = 0; i < 4; i++) { BODY; NOUNROLL; }", "-O3", LINES)
    optimized, report = optimize(workers, source)
    assert (report.applied, pragmas(optimized)) == ((), 4)
    assert len(remarks(report, "pragma at k.cu:1 is outside any loop.*unoptimized IR")) == 1


@pytest.mark.parametrize(
    ("tag", "trips", "copies", "loop_count"),
    [(count(3), "%n", 3 + 1, 2), (count(4), 12, 4, 1), ('!{!"llvm.loop.unroll.full"}', 40, 40, 0)],
    ids=["factor", "factor that divides", "full"],
)
def test_a_tag_that_was_left_in_optimized_ir_is_honoured(workers, tag, trips, copies, loop_count):
    source = by_hand(tag, trips=trips)
    optimized, report = optimize(workers, source)
    assert (report.applied, bodies(optimized), pragmas(optimized)) == (("loops",), copies, loop_count)
    assert_same_bytes(workers, source, optimized)


@pytest.mark.parametrize(
    ("tag", "policy", "copies"),
    [(count(4), "rolled", 1), (count(4), 2, 2), (DISABLE, "full", 8)],
    ids=["rolled", "2", "full"],
)
def test_an_option_outranks_a_tag(workers, tag, policy, copies):
    optimized, _ = optimize(workers, by_hand(tag), loops={"loop": policy})
    assert bodies(optimized) == copies


def test_a_factor_together_with_full_is_an_error(workers):
    with pytest.raises(InputError, match="both to unroll fully and by 4"):
        optimize(workers, by_hand(count(4), '!{!"llvm.loop.unroll.full"}'))
    with pytest.raises(InputError, match="different policies"):
        optimize(workers, by_hand(), loops={"loop": "full", "%loop": 4})


@pytest.mark.parametrize(("policy", "loop_count"), [("rolled", 1), (3, 2)])
def test_other_annotations_are_kept(workers, policy, loop_count):
    others = [
        '!{!"llvm.loop.mustprogress"}',
        '!{!"llvm.loop.vectorize.width", i32 1}',
        '!{!"llvm.loop.unroll.followup_all", !{!"llvm.loop.licm_versioning.disable"}}',
    ]
    optimized, _ = optimize(workers, by_hand(*others, count(8), trips="%n"), loops={"loop": policy})
    nodes = [line for line in optimized.ir.splitlines() if "= distinct" in line]
    assert [node.count(",") for node in nodes] == [len(others) + 1] * loop_count
    assert all(name in optimized.ir for name in ("mustprogress", "vectorize.width", "licm_versioning"))
    assert "unroll.count" not in optimized.ir


@pytest.mark.parametrize(
    ("annotations", "trips", "copies"),
    [
        ([], 8, 1),
        ([], 3, 3),
        ([count(8)], 16, 4),
        ([count(2)], 16, 2),
        (['!{!"llvm.loop.unroll.full"}'], 16, 4),
        (['!{!"llvm.loop.unroll.enable"}'], "%n", 1),
    ],
    ids=["untagged", "within the cap", "large factor", "small factor", "full", "wanted, with no count"],
)
def test_the_cap_outranks_everything(workers, annotations, trips, copies):
    optimized, _ = optimize(workers, by_hand(*annotations, trips=trips), max_unroll=4)
    assert bodies(optimized) == copies
