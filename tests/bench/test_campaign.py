"""The campaign finds what is planted for it, blames the right tool, shrinks, and keeps a true record."""

import json
from contextlib import nullcontext
from dataclasses import dataclass

import pytest

from bench.campaign import steps
from bench.campaign.__main__ import main
from bench.campaign.cases import Case
from bench.campaign.differential import (
    CRASH,
    DRIVER_ON_BOTH,
    DRIVER_ON_OUTPUT,
    INPUT,
    INVALID,
    ROUNDING,
    WRONG,
    run_case,
)
from bench.campaign.forms import FORMS, Llvm, Ptx, expected_of
from bench.campaign.kernels.generator import TINY, generate
from bench.campaign.kernels.spirv import STYLES, to_assembly, to_spirv
from bench.campaign.records import Run
from bench.campaign.shrinking import shrink
from bench.campaign.translation import run_translated
from regfuse.formats.spirv.tools.assembly import load_spirv
from regfuse.passes.narrowing import Narrow
from regfuse.passes.result import PassResult
from regfuse.runtime.faults import KernelFaultError
from regfuse.ssa.opcodes import Opcode
from tests.helpers.kernels.snippets import kernel

CASE = Case(600, "nvptx")


@dataclass(frozen=True)
class Planted:
    harm: object

    def run(self, function, _machine):
        for operation in function.operations():
            if operation.opcode is Opcode.MUL and operation.type.bits == 64:
                self.harm(operation)
        return PassResult(changed=True)


def adds(product):
    product.opcode = Opcode.ADD


def uses_itself(product):
    product.operands[0] = product


def raises(product):
    raise KeyError(product)


@pytest.fixture(autouse=True)
def name_planted(monkeypatch):
    monkeypatch.setitem(steps.NAMES, Planted, "planted")


@pytest.mark.parametrize("form", ["nvptx", "spirv-rust"])
@pytest.mark.parametrize(("harm", "kind"), [(adds, WRONG), (uses_itself, INVALID), (raises, CRASH)])
def test_a_planted_fault_is_found(workers, form, harm, kind):
    assert run_case(workers, Case(CASE.number, form), steps=[Planted(harm)]).finding.kind == kind


def test_a_failure_shrinks_to_a_case_that_its_name_repeats(workers):
    def run(case):
        return run_case(workers, case, steps=[Narrow(), Planted(adds)])

    whole = run(CASE)
    small = shrink(whole, run, seconds=600)
    assert small.tried == ["planted"]
    assert 2 * len(small.given) < len(whole.given)
    assert run(Case.parse(str(small.case))) == small


@pytest.mark.parametrize(
    ("method", "spares_input", "kind"),
    [("run_on", True, DRIVER_ON_OUTPUT), ("run_on", False, DRIVER_ON_BOTH), ("run", False, INPUT)],
)
def test_another_tools_fault_is_counted_apart(workers, monkeypatch, method, spares_input, kind):
    sound = run_case(workers, CASE, steps=[steps.Pack(force=True)])
    expected = expected_of(workers, CASE.generate().kernel)

    def faulty(_form, _workers, module, *_):
        return expected if spares_input and module == sound.given else expected[::-1]

    monkeypatch.setattr(Llvm, method, faulty)
    assert run_case(workers, CASE, "gpu", [steps.Pack(force=True)]).finding.kind == kind


def test_a_planted_fault_is_found_in_ptx(workers):
    result = run_case(workers, Case(CASE.number, "ptx-direct"), steps=[steps.Reselect(), Planted(adds)])
    assert (result.finding.kind, result.is_equal) == (WRONG, False)


def test_ptxas_takes_a_generated_widening_whatever_the_types_of_its_registers(workers):
    case = Case.parse("2053/ptx-direct/1fa000007399b001f")
    given = FORMS[case.form].make(workers, case.generate().kernel)
    assert b"cvt.f32.bf16" in given and FORMS[case.form].assembled(given, "sm_90")


def test_on_a_gpu_only_the_unpinned_input_says_which_products_fuse(workers, monkeypatch):
    case = Case(500, "ptx-loose")
    given = FORMS[case.form].make(workers, case.generate().kernel)

    def fusing_otherwise(form, workers, module, _device):
        return form.run(workers, module)[:: -1 if module == given else 1]

    monkeypatch.setattr(Ptx, "run_on", fusing_otherwise)
    assert run_case(workers, case, "gpu", [steps.Loops(())]).finding.kind == ROUNDING


@pytest.mark.parametrize("style", STYLES)
def test_a_driver_and_the_translation_agree_with_the_llvm_twin(workers, style):
    twin = generate(STYLES.index(style), "spirv", size=TINY).kernel
    form, shader = FORMS[f"spirv-{style}"], to_spirv(twin, style)
    assert form.run_on(workers, shader, "cpu") == form.run(workers, shader) == expected_of(workers, twin)


def test_the_translation_traps_on_a_false_claim(workers):
    text = to_assembly(generate(0, "spirv", size=TINY).kernel, "variables")
    hashed = [line.split()[0] for line in text.splitlines() if "OpIMul %i64" in line]
    claims = "".join(f"OpDecorate {product} NoUnsignedWrap\n" for product in hashed)
    text = text.replace("%void = ", f"{claims}%void = ", 1)
    with pytest.raises(KernelFaultError, match="trapped"):
        run_translated(workers, load_spirv(f"; SPIR-V\n{text}".encode()))


@pytest.mark.parametrize(
    ("body", "is_harmful"),
    [
        ("%p = sub nuw i32 %t, 1\n %r = and i32 %p, 0", True),
        ("%p = sub nuw i32 %t, 1\n %f = freeze i32 %p\n %r = and i32 %f, 0", False),
        ("%p = sub nuw i32 %t, 1\n %c = icmp eq i32 %t, 0\n %r = select i1 %c, i32 0, i32 %p", False),
        ("%r = shl i32 0, %x", True),
        ("%r = lshr exact i32 %t, 1", True),
        ("%r = or disjoint i32 %t, 32", False),
        ("%r = or disjoint i32 %t, 16", True),
        ("%p = trunc nsw i32 %t to i5\n %r = zext i5 %p to i32", True),
        ("%p = trunc nuw i32 %t to i5\n %r = zext i5 %p to i32", False),
        ("br label %next\nnext:\n %r = phi i32 [undef, %entry]", True),
    ],
)
def test_poison_traps_only_where_it_decides_something(workers, body, is_harmful):
    form = FORMS["nvptx"]
    with pytest.raises(KernelFaultError, match="trapped") if is_harmful else nullcontext():
        assert form.run(workers, form.verified(workers, kernel(body).encode()))


def test_numbers_are_kept_as_stretches():
    run = Run("commit", "cpu")
    for number in (5, 9, 7, 4, 8):
        run.add(number)
    assert run.numbers == [[4, 5], [7, 9]]


def test_records_join_unless_they_share_a_kernel(tmp_path, capsys):
    one, other, whole = (str(tmp_path / name) for name in ("one.json", "other.json", "whole.json"))
    options = ["--first", "600", "--count", "2", "--forms", "nvptx", "--jobs", "1", "--save", str(tmp_path)]
    assert main([*options, "--json", one]) == 0
    record = json.loads((tmp_path / "one.json").read_text())
    assert (record["runs"][0]["numbers"], record["counts"]["tried"]["nvptx"]) == ([[600, 601]], 2)
    record["runs"][0]["numbers"] = [[602, 603]]
    record["findings"] = [{"kind": WRONG, "commit": "c", "repeat": "the command"}]
    (tmp_path / "other.json").write_text(json.dumps(record))

    assert main(["--join", one, other, "--json", whole]) == 1
    printed = capsys.readouterr().out
    assert "4 distinct kernels on the cpu" in printed and "the command" in printed
    assert main(["--join", whole, one]) == 2
    assert "kernel 600 is in an earlier record too" in capsys.readouterr().err


def test_a_run_resumes_with_the_kernels_that_its_record_lacks(tmp_path):
    options = [
        "--forms",
        "ptx-d*",
        "--jobs",
        "1",
        "--save",
        str(tmp_path),
        "--json",
        str(tmp_path / "r.json"),
    ]
    assert main([*options, "--first", "601", "--count", "1", "--resume"]) == 0
    assert main([*options, "--first", "600", "--count", "3", "--resume"]) == 0
    record = json.loads((tmp_path / "r.json").read_text())
    assert [run["numbers"] for run in record["runs"]] == [[[601, 601]], [[600, 600], [602, 602]]]
    assert record["counts"]["equal"]["ptx-direct"] == 3


@pytest.mark.gpu
@pytest.mark.parametrize("form", ["nvptx-O3", "ptx-loose"])
def test_a_gpu_gives_the_cpus_bytes(workers, form):
    results = [run_case(workers, Case(number, form), "gpu") for number in range(6)]
    assert [(result.is_compiled, result.finding) for result in results] == [(True, None)] * len(results)
