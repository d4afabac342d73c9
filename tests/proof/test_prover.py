"""What `prove` says, and what it then leaves out."""

import json

import pytest
from typer.testing import CliRunner

import regfuse
from regfuse.analysis.ranges.domain import Range
from regfuse.analysis.ranges.value_ranges import Ranges
from regfuse.cli.main import app
from regfuse.passes.arrays.narrow_cells import NarrowCells
from regfuse.passes.encoding import Encoding
from regfuse.proof import obligations
from regfuse.proof.prover import Prover
from regfuse.proof.smt import solver
from regfuse.search.candidates.pass_manager import run_pass
from regfuse.ssa.builder import Builder
from regfuse.ssa.machine import NVIDIA
from tests.helpers.examples import IR, deck_kernel, module
from tests.helpers.kernels.snippets import PAUSE, analyses_of, kernel, tag
from tests.helpers.lending import lent_workers as lent_workers

DECK = module(deck_kernel())
COUNTING = f"""
  br label %loop
loop:
  %k = phi i32 [0, %entry], [%k.next, %loop]
  %odd = phi i32 [0, %entry], [%odd.next, %loop]
  %bits = lshr i32 %x, %k
  %bit = and i32 %bits, 1
  %odd.next = add i32 %odd, %bit
  %k.next = add i32 %k, 1
  {PAUSE}
  %more = icmp ult i32 %k.next, 20
  br i1 %more, label %loop, label %done, !llvm.loop !0
done:
  %r = mul i32 %odd.next, %x"""


def pair(first, between=""):
    """%a and a four-bit %b, both live across a pause."""
    return f"{first}\n %b = lshr i32 %x, 28\n {between}\n {PAUSE} %m = mul i32 %a, %x\n %r = add i32 %m, %b"


def report(body, passes="pack", attributes="", **options):
    rolled = '!0 = distinct !{!0, !1}\n!1 = !{!"llvm.loop.unroll.disable"}'
    source = body if "define" in body else kernel(body, rolled, attributes)
    (made,) = regfuse.optimize(source, passes=[passes], force=True, prove=True, **options).report.kernels
    return made


def verdicts(made):
    return {proof.verdict for proof in made.proofs}


def test_a_sum_that_only_the_trip_count_bounds():
    made = report(COUNTING)
    assert (verdicts(made), made.applied) == ({"proved"}, ("pack",))
    assert any("%odd" in remark and "packed" in remark for remark in made.remarks)
    assert "proved 1 packing, assuming no promise" in made.remarks


def test_a_sum_that_starts_undefined():
    body = COUNTING.replace("[0, %entry], [%odd.next", "[undef, %entry], [%odd.next")
    made = report(body.replace("mul i32 %odd.next, %x", "and i32 %odd.next, 15"))
    assert verdicts(made) == {"proved"}
    assert any("%odd" in remark and "packed" in remark for remark in made.remarks)


@pytest.mark.parametrize(
    ("first", "between", "options", "promise"),
    [
        (
            "%a = mul i32 %x, %n",
            tag("%a", 5) + "\n" + tag("%b", 4),
            {},
            "%a is within 0..31, as its tag says",
        ),
        (
            "%a = mul i32 %x, %n\n %small = icmp ult i32 %a, 9\n call void @llvm.assume(i1 %small)",
            "",
            {},
            "the assumption %small holds",
        ),
        ("%a = load i32, ptr %slot, !range !{i32 3, i32 9}", "", {}, "%a is within 3..8"),
        ("%a = xor i32 %t, 1", "", {"block": 32}, "the block is 32x1x1"),
    ],
)
def test_a_proof_lists_the_promises_that_it_needs(first, between, options, promise):
    made = report(pair(first, between), **options)
    assert verdicts(made) == {"proved"}
    assert any(promise in each for proof in made.proofs for each in proof.assumed)


def test_a_range_declared_for_the_thread_index_is_a_promise():
    narrow = "%y = call range(i32 0, 8) i32 @llvm.nvvm.read.ptx.sreg.tid.y()\n %a = xor i32 %y, 1"
    assert [proof.assumed for proof in report(pair(narrow)).proofs] == [("%y is within 0..7",)]
    assert [proof.assumed for proof in report(pair(narrow.replace("8)", "1024)"))).proofs] == [()]


def test_a_tag_on_a_value_that_may_be_negative():
    first = "%y = mul i32 %x, %n\n %none = icmp eq i32 %n, 0\n %a = select i1 %none, i32 -1, i32 %y"
    made = report(pair(first, tag("%a", 5) + "\n" + tag("%b", 4)))
    assert verdicts(made) == {"proved"}
    assert any("%a is within -32..31" in each for proof in made.proofs for each in proof.assumed)


def test_a_range_that_is_no_invariant_is_refuted_and_not_packed(monkeypatch):
    def one_short(method):
        def claimed(*arguments):
            values = method(*arguments)
            return Range.within(32, (0, 15)) if 15 < values.umax <= 20 else values

        return claimed

    for name in "of", "at":
        monkeypatch.setattr(Ranges, name, one_short(getattr(Ranges, name)))
    made = report(COUNTING)
    refuted = [proof for proof in made.proofs if proof.verdict == "refuted"]
    assert "is within 0..15" in refuted[0].reason
    assert "16" in refuted[0].counterexample.values()
    assert not any(remark.startswith("packed") and "%odd" in remark for remark in made.remarks)
    assert any(remark.startswith("warning:") and "counterexample" in remark for remark in made.remarks)


def test_poison_that_would_spread_to_a_neighbour_is_refuted(monkeypatch):
    body = pair("%low = and i32 %x, 7\n %a = sub nuw i32 %low, 1")
    assert verdicts(report(body)) == {"proved"}
    monkeypatch.setattr(Builder, "freeze", lambda _, value: value)
    made = report(body)
    assert "poison" in made.proofs[-1].counterexample.values()
    assert (verdicts(made), made.applied) == ({"refuted"}, ())


def test_an_array_whose_cells_are_too_narrow_is_not_packed(monkeypatch):
    assert verdicts(made := report(DECK, "arrays")) == {"proved"}
    assert any("take 4 bits each" in remark for remark in made.remarks)
    monkeypatch.setattr(Encoding, "for_range", lambda _: Encoding(3))
    assert verdicts(made := report(DECK, "arrays")) == {"refuted"}
    assert not any("bits each" in remark for remark in made.remarks)


def test_what_the_solver_cannot_decide_is_not_packed(monkeypatch):
    monkeypatch.setattr(obligations, "_MOST_STEPS", -1)
    made = report(COUNTING)
    assert (verdicts(made), made.applied) == ({"unknown"}, ())


def test_without_z3_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr(solver, "find_spec", lambda _: None)
    with pytest.raises(regfuse.CannotRunError, match="pip install z3-solver"):
        report(COUNTING)


@pytest.mark.parametrize("example", ["shuffle_deck.ll", "shaders/array_64x2.spv"])
def test_the_command_reports_proofs_only_when_asked_and_writes_the_same(example, tmp_path):
    def run(output, *flags):
        arguments = ["optimize", str(IR / example), "-o", str(output), "--effort", "low", "--json", *flags]
        return json.loads(CliRunner().invoke(app, arguments).stdout)["files"][0]["kernels"][0]["proofs"]

    plain, checked = (tmp_path / f"{name}{(IR / example).suffix}" for name in ("plain", "checked"))
    assert run(plain) is None
    proof, *_ = run(checked, "--prove")
    assert list(proof) == ["packing", "verdict", "reason", "counterexample", "assumed"]
    assert proof["verdict"] == "proved"
    assert plain.read_bytes() == checked.read_bytes()


def test_a_proof_does_not_write_the_block_size_into_the_output():
    source = kernel(pair("%a = and i32 %t, 3", tag("%a", 2) + "\n" + tag("%b", 4)))
    plain, checked = (regfuse.optimize(source, passes=["pack"], block=32, prove=p) for p in (False, True))
    assert checked.report.kernels[0].proofs
    assert checked.ir == plain.ir


def test_no_array_gets_narrow_cells_without_a_proof(workers):
    function = analyses_of(workers, DECK, "deck").function
    assert not run_pass(NarrowCells(), function, NVIDIA, Prover(workers)).changed
    assert run_pass(NarrowCells(), function, NVIDIA, None).changed


def test_a_range_that_comes_from_a_formula():
    made = report(pair("%low = and i32 %x, 15\n %a = call i32 @llvm.usub.sat.i32(i32 %low, i32 %t)"))
    assert verdicts(made) == {"proved"}
    assert any("%a (" in remark and "packed" in remark for remark in made.remarks)
