"""Whole modules through `optimize`: what changes, what keeps its text, and what is an error."""

import pytest

import regfuse
from regfuse.formats.ptx.outline import Outline
from tests.formats.ptx.modules import HEADER, caller, deck, from_nvcc

IDLE = "// Does nothing.\n.visible .entry idle()\n{\n  ret;   /* at once */\n}\n"
MODULE = HEADER + deck("first") + IDLE + deck("second")


def optimize(ptx, **options):
    return regfuse.optimize(ptx, **{"effort": "low", "passes": ["arrays"], **options})


def stacks(result):
    return {k.name: (k.before.stack_bytes, k.after.stack_bytes) for k in result.report.kernels}


def assert_same_results(old, new, kernel=None):
    assert regfuse.verify(old, new, kernel=kernel, device="cpu").exit_status == 0


def test_only_the_kernels_that_gain_are_rewritten():
    result = optimize(MODULE)
    assert stacks(result) == {"first": (64, 0), "idle": (0, 0), "second": (64, 0)}
    assert IDLE in result.ptx


def test_one_kernel_is_put_back_into_the_whole_module():
    result = optimize(MODULE, kernel="second")
    assert stacks(result) == {"second": (64, 0)}
    assert result.ptx.startswith(HEADER + deck("first") + IDLE)
    assert b".text.first" in result.cubin and b".text.second" in result.cubin
    assert_same_results(MODULE, result.ptx, "second")


def test_a_helper_that_other_code_calls_is_copied():
    ptx = HEADER + deck("helper", ".visible .func") + caller("ours", "helper") + caller("theirs", "helper")
    output = optimize(ptx, kernel="ours", force=True).ptx
    outline = Outline(output)
    (copy,) = outline.callees("ours")
    assert ".local" not in outline.source(copy) and ".visible" not in outline.source(copy)
    assert deck("helper", ".visible .func") in output and caller("theirs", "helper") in output
    assert_same_results(ptx, output)


@pytest.mark.parametrize(
    "save",
    [
        pytest.param(lambda text: text.encode() + b"\0", id="a final NUL"),
        pytest.param(lambda text: text.replace("\n", "\r\n").encode(), id="CRLF"),
        pytest.param(lambda text: text.encode("utf-16"), id="UTF-16"),
    ],
)
def test_a_file_as_it_is_saved_gives_the_same_output(save):
    ptx = HEADER + deck("k")
    assert optimize(save(ptx)).ptx == optimize(ptx).ptx


def test_a_debug_build_keeps_its_text():
    ptx = from_nvcc("histogram", "-G")
    result = optimize(ptx, force=True)
    assert result.ptx == ptx
    assert any("debug build" in remark for remark in result.report.kernels[0].remarks)


@pytest.mark.parametrize("kernel", [None, "second"])
@pytest.mark.parametrize(
    ("old", "new"),
    [("shr.u32 %r3", "shr.u33 %r3"), ("shr.u32 %r3", "shr.u32 %r99"), ("%r0, 28;", "%r0, 28 ~ ^;")],
)
def test_an_error_has_its_line_in_the_whole_module(kernel, old, new):
    start = MODULE.index(old, MODULE.index(".entry second"))
    broken = MODULE[:start] + MODULE[start:].replace(old, new)
    with pytest.raises(regfuse.InputError) as raised:
        optimize(broken, kernel=kernel)
    assert raised.value.line == MODULE.count("\n", 0, start) + 1


@pytest.mark.parametrize("last", [".param .u32 second", ".reg .b64", "@%p bra AG", "ret;"])
def test_a_truncated_module_is_an_error_at_its_end(last):
    cut = MODULE[: MODULE.rindex(last) + len(last)]
    with pytest.raises(regfuse.InputError, match="invalid PTX") as raised:
        optimize(cut)
    assert raised.value.line == cut.count("\n") + 1


def test_a_source_files_path_is_unescaped():
    files = '.file 1 "/home/jos\\303\\251/k.cu"\n.file 2 "C:\\\\101\\\\k.cu"\n'
    assert Outline(HEADER + files).files == {1: "/home/josé/k.cu", 2: "C:\\101\\k.cu"}


def test_a_module_that_calls_another_is_relocatable():
    imported = ".extern .func elsewhere(.param .u64 out, .param .u32 n);\n"
    result = optimize(HEADER + imported + deck("k") + caller("other", "elsewhere"), passes=None)
    assert stacks(result)["k"] == (64, 0)
    assert "--compile-only" in result.report.files[0].commands[0]
    assert any("no register budget" in remark for remark in result.report.kernels[0].remarks)
