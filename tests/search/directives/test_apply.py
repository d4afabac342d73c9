"""The user's word on loops, from a front end's IR to the report."""

import re

import pytest

from bench.sass import count_instructions
from regfuse.formats.llvm.tools import llvm_tools
from regfuse.support.errors import InputError
from tests.helpers.examples import IR
from tests.helpers.loops import LINES, assert_same_bytes, bodies, cuda, in_kernel, optimize, pragmas, remarks

PIPELINE = """BEGIN(k)
UNROLL for (int i = 0; i < 6; i++) { BODY; }
UNROLL for (int i = 0; i < 20; i++) { barrier(); BODY; }
UNROLL for (int i = 0; i < 8; i++) { BODY; }
END"""
SHARED_HELPER = """__attribute__((device)) float helper(float x, int n) {
_Pragma("clang loop unroll(full)") for (int i = 0; i < n; i++) { BODY; }
return x; }
BEGIN(first) x = helper(x, 6); END
BEGIN(second) x = helper(x, 5); x = helper(x, n); END"""
# As Numba writes a loop: typed pointers, every variable in memory, a 64-bit counter, and no annotations.
IN_MEMORY = """
target triple = "nvptx64-nvidia-cuda"
define void @k(float* %p, i32* %q, i32 %n) {
entry:
  %i = alloca i64
  %stop = sext i32 %n to i64
  store i64 0, i64* %i
  br label %B20
B20:
  %now = load i64, i64* %i
  %more = icmp slt i64 %now, %stop
  br i1 %more, label %B22, label %B40
B22:
  %at = getelementptr float, float* %p, i64 %now
  %x = load float, float* %at
  %y = call float @llvm.nvvm.ex2.approx.ftz.f(float %x)
  store float %y, float* %at
  %next = add nsw i64 %now, 1
  store i64 %next, i64* %i
  br label %B20
B40:
  ret void
}
declare float @llvm.nvvm.ex2.approx.ftz.f(float)
!nvvm.annotations = !{!0}
!0 = !{void (float*, i32*, i32)* @k, !"kernel", i32 1}
"""


def test_the_ring_buffer_gets_three_copies_and_a_remainder(workers):
    optimized, report = optimize(workers, IR / "ring_buffer.O0.ll", loops={"ring_buffer.cu:9": 3})
    assert report.applied == ("loops",)
    assert remarks(report, "ring_buffer.cu:9 is unrolled to 3 copies; with a remainder")
    assert [count_instructions(optimized.cubin, name) for name in ("BAR", "FFMA")] == [4, 4 * 256]
    assert report.after.registers < report.before.registers and not report.after.stack_bytes


@pytest.mark.parametrize("debug", [LINES, "-g"])
def test_a_prologue_a_main_loop_and_an_epilogue_are_each_capped(workers, debug):
    source = cuda(PIPELINE, "-O0", debug)
    optimized, _ = optimize(workers, source, loops={"k.cu:2": 3, "./k.cu:3": 2, "/src/k.cu:4": "rolled"})
    assert (bodies(optimized), pragmas(optimized)) == (3 + 2 + 1, 3)
    assert ("#dbg_value" in optimized.ir) == (debug == "-g")
    assert_same_bytes(workers, source, optimized, [0])


@pytest.mark.parametrize(("cap", "copies"), [(1, 3), (2, 2 + 2 + 2), (10, 6 + 10 + 8), (20, 6 + 20 + 8)])
def test_the_cap_holds_for_every_loop(workers, cap, copies):
    optimized, report = optimize(workers, cuda(PIPELINE, "-O0", LINES), max_unroll=cap)
    assert (report.applied, bodies(optimized)) == (("loops",), copies)


@pytest.mark.parametrize(("trips", "copies"), [("n", 3 + 1), ("20", 3 + 1), ("n + thread_id()", 3)])
def test_a_factor_is_honoured_with_a_barrier_in_the_body(workers, trips, copies):
    source = in_kernel(
        f'_Pragma("unroll 3") for (int i = 0; i < (int)({trips}); i++) {{ BODY; barrier(); }}', "-O0"
    )
    optimized, report = optimize(workers, source)
    assert (report.applied, optimized.ptx.count("ex2")) == (("loops",), copies)
    assert_same_bytes(workers, source, optimized)


def test_a_bare_unroll_pragma_is_left_to_llvm(workers):
    optimized, report = optimize(workers, cuda(PIPELINE, "-O0", LINES))
    assert (report.applied, report.after, bodies(optimized)) == ((), report.before, 6 + 20 + 8)


@pytest.mark.parametrize(("policy", "copies"), [("rolled", 1), (3, 3 + 1)])
def test_a_loop_is_named_by_its_header(workers, policy, copies):
    optimized, _ = optimize(workers, IN_MEMORY, loops={"B20": policy})
    assert bodies(optimized) == copies
    assert_same_bytes(workers, IN_MEMORY, optimized)


def test_a_helper_is_unrolled_and_reported_where_it_is_inlined(workers):
    source = cuda(SHARED_HELPER, "-O0", LINES)
    optimized, first = optimize(workers, source)
    second = optimized.kernels[1]
    assert remarks(first, "fully, to 6 copies") and not remarks(first, "warning")
    assert remarks(second, "fully, to 5 copies") and len(remarks(second, "warning")) == 1
    assert_same_bytes(workers, source, optimized)


@pytest.mark.parametrize(
    "options",
    [{"kernel": "first", "max_unroll": 2}, {"passes": ["pack"], "pack": {"i": (3, "g")}}],
    ids=["one kernel", "without the loops pass"],
)
def test_no_loop_stays_withheld(workers, options):
    optimized, _ = optimize(workers, cuda(SHARED_HELPER, "-O0", "-g"), **options)
    second = re.search(r"@second\(.*?^}", optimized.ir, re.DOTALL | re.MULTILINE)[0]
    assert second.count("ex2") >= 5 + 1


def test_no_mark_is_left_on_a_cycle_that_is_no_longer_a_loop(workers, monkeypatch):
    def with_second_entry(workers, text, arch):
        if "side:" in text or "regfuse.withheld" not in text:
            return llvm_tools.verified(workers, text)
        two_ways = "%early = icmp eq i32 %n, 9\n  br i1 %early, label %side, label %B20\n"
        sideways = text.replace("br label %B20\n", two_ways, 1).replace(
            "br label %B20, !llvm.loop", "br label %side\nside:\n  br label %B20, !llvm.loop"
        )
        assert "side:" in sideways
        return llvm_tools.verified(workers, sideways)

    monkeypatch.setattr(llvm_tools, "run_o3", with_second_entry)
    optimized, _ = optimize(workers, IN_MEMORY, loops={"B20": 3})
    assert "llvm.loop.unroll.disable" in optimized.ir


def test_naming_a_loop_that_was_unrolled_away_asks_for_unoptimized_ir(workers):
    with pytest.raises(InputError, match=r"no loop k.cu:2.*unoptimized IR") as raised:
        optimize(workers, cuda(PIPELINE, "-O3", LINES), loops={"k.cu:2": "rolled"})
    assert "debug information" not in str(raised.value)


def test_a_wrong_name_is_answered_with_the_right_ones(workers):
    with pytest.raises(InputError, match=r"loops here are k.cu:2, k.cu:3, k.cu:4\.$"):
        optimize(workers, cuda(PIPELINE, "-O0", LINES), loops={"ak.cu:2": "rolled"})
    with pytest.raises(InputError, match=r"%B20.*needs debug information"):
        optimize(workers, IN_MEMORY, loops={"k.py:2": "rolled"})


def test_naming_a_loop_that_llvm_unrolled_in_part_gets_a_warning(workers):
    source = in_kernel("for (int i = 0; i < n; i++) x = x * p[i] + 1;", "-O3", LINES)
    _, report = optimize(workers, source, loops={"k.cu:1": "rolled"})
    assert len(remarks(report, "warning: .* already unrolled the loop at k.cu:1.*unoptimized IR")) == 1


@pytest.mark.parametrize(("index", "warnings"), [("j", 1), ("q[j] & 31", 0)], ids=["counter", "data"])
def test_rolling_an_array_into_local_memory_gets_a_warning(workers, index, warnings):
    source = f"""BEGIN(k) float row[32];
    UNROLL for (int i = 0; i < 32; i++) row[i] = p[i];
    for (int j = 0; j < 32; j++) {{ p[j] = x; x = x * row[{index}] + 1; }} END"""
    _, report = optimize(workers, cuda(source, "-O0", "-g"), loops={"k.cu:3": "rolled"})
    assert report.after.stack_bytes and bool(report.before.stack_bytes) == (not warnings)
    assert (
        len(remarks(report, "warning: keeping the loop at k.cu:3 rolled puts array row in local")) == warnings
    )
