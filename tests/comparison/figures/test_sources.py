import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from typer.testing import CliRunner

import regfuse
from regfuse.cli.main import app
from tests.comparison.reports import of_kernel
from tests.formats.spirv.modules import glsl
from tests.helpers.examples import IR, deck_kernel, module


@pytest.fixture
def compare(tmp_path, monkeypatch):
    """In threads, which start sooner than processes."""
    monkeypatch.chdir(tmp_path)
    with ThreadPoolExecutor(1) as executor:
        yield lambda *sides, **options: regfuse.compare(*sides, executor=executor, **options)


@pytest.mark.parametrize(
    ("example", "options"),
    [
        ("shaders/array_64x2.spv", {"arch": "gfx1010"}),
        ("amd/shuffle_deck.ll", {}),
        ("histogram.ll", {"block": 64}),
    ],
)
def test_the_figures_are_those_that_optimize_starts_from(compare, example, options):
    result = regfuse.optimize(IR / example, passes=[], **options)
    (change,) = compare(result, IR / example).kernels  # the report supplies the architecture and the block
    assert (change.change, change.after) == ("same", result.report.kernels[0].before)


def test_ptx_is_judged_against_ir_and_keeps_its_launch_bounds(compare):
    ir = module(deck_kernel(attributes='"nvvm.reqntid"="32,2"'))
    ptx = regfuse.optimize(ir, arch="sm_80", effort="low").ptx
    comparison = compare(ptx.replace(".reqntid", "// .reqntid 1\n.reqntid"), ir, block=128)
    (change,) = comparison.kernels
    assert (change.regressions, change.unlike, comparison.exit_status) == (("stack_bytes",), (), 1)
    assert (change.old.block_threads, change.new.arch) == (64, "sm_80")
    assert comparison.files[0].compile_seconds is None  # ptxas alone against llc and ptxas


def test_one_kernel_is_found_by_its_old_name(compare):
    def ptx(more, body):
        kernels = (f".entry _Z1kILi{n}E{more}Evv() {{ {body} ret; }}\n" for n in (1, 2))
        return ".version 8.0\n.target sm_90\n.address_size 64\n" + "".join(kernels)

    comparison = compare(ptx("", ""), ptx("Lb1E", "bar.sync 15;"), kernel="k<2>")
    assert [(comparison.demangled[k.name], k.change) for k in comparison.kernels] == [
        ("k<2, true>", "regressed")
    ]


def test_one_ptxas_assembles_both_sides(compare, tmp_path, monkeypatch):
    """The user's own knows only the old side's PTX."""
    Path("bin").mkdir()
    Path("bin/ptxas").write_text("#!/bin/sh\necho \"V12.0.1, current version is '8.0'\"\n")
    Path("bin/ptxas").chmod(0o755)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    old, new = (f".version {n}\n.target sm_90\n.address_size 64\n.entry k() {{ ret; }}\n" for n in (8.0, 8.7))
    assert [each.change for each in compare(old, new).kernels] == ["same"]


def test_constants_apply_to_the_shaders_that_have_them(compare):
    shader = glsl("layout(local_size_x_id = 3) in;\nvoid main() {}\n")
    assert compare(shader, shader, spec={3: 128}).kernels[0].new.block_threads == 128
    with pytest.raises(regfuse.InputError, match="no module has specialization constant 4"):
        compare(shader, shader, spec={4: 128})


def test_a_file_that_does_not_build_fails_the_gate_and_stops_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder, text in ("old", module(deck_kernel("emptied"))), ("new", ""):
        Path(folder).mkdir()
        Path(folder, "a.ll").write_text(text)
        Path(folder, "b.ll").write_text(module(deck_kernel("b")))
    Path("new/c.ptx").write_text(".version 8.0\n.target sm_90\nnonsense\n")
    shutil.copy(IR / "histogram.cu", "new/d.spv")
    result = CliRunner().invoke(app, ["compare", "old", "new", "--json", "-j1"], catch_exceptions=False)
    files = json.loads(result.stdout)["files"]
    assert result.exit_code == 2
    assert [[k["change"] for k in file["kernels"]] for file in files] == [["unchecked"], ["same"], [], []]
    assert [line.split(": ")[2] for line in result.stderr.splitlines()] == [
        "new/a.ll",
        "new/c.ptx:3",
        "new/d.spv",
    ]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("old.json new.json", 1, "[red]k\\x1b: regressed in stack (stack bytes 0 -> 8)"),
        ("old.json new.json --max-stack-increase 8", 0, "1 kernel: 1 changed"),
        ("old.json new.json --markdown", 1, "**0 → 8**"),
        ("old.json other.json", 2, "judge them anyway with --allow-unlike"),
        ("old.json missing.ll", 2, "missing.ll: no such file"),
        ("old.json .", 2, "this folder has no input"),
        ("old.json new.json --json --markdown", 2, "Give one of them"),
        ("old.json new.json -DN=1", 2, "no .cu file"),
        ("old.json new.json -j0", 2, "can't run 0 jobs"),
    ],
)
def test_the_command(tmp_path, monkeypatch, arguments, status, message):
    monkeypatch.chdir(tmp_path)
    for name, figures in {"old": {}, "new": {"stack_bytes": 8}, "other": {"arch": "sm_80"}}.items():
        Path(f"{name}.json").write_text(json.dumps(of_kernel("[red]k\x1b", **figures)))
    result = CliRunner().invoke(app, ["compare", *arguments.split()], catch_exceptions=False)
    assert (result.exit_code, message in result.output) == (status, True), result.output


def test_a_stage_that_nothing_measures_is_listed_and_the_rest_is_judged(compare):
    source = "layout(points) in; layout(points, max_vertices = 1) out; void main() {}"
    Path("set").mkdir()
    Path("set/points.spv").write_bytes(glsl(source, stage="geom"))
    with pytest.raises(regfuse.CannotRunError, match=r"nothing can be compared: .* Geometry shader"):
        compare("set", "set")
    shutil.copy(IR / "shaders/array_64x2.spv", "set")
    comparison = compare("set", "set")
    for each in comparison, compare(comparison, comparison):
        assert ([k.change for k in each.kernels], each.exit_status) == (["same", "unchecked"], 0)
    assert "no back end measures a Geometry shader" in comparison.to_markdown()
    Path("set/points.spv").write_bytes(glsl(source.replace("= 1", "= 2"), stage="geom"))
    assert [compare(comparison, "set", allow_unlike=each).exit_status for each in (False, True)] == [2, 0]


def test_a_file_may_have_no_kernel_unless_it_lost_one(compare):
    empty = ".version 8.0\n.target sm_90\n.address_size 64\n"
    Path("set").mkdir()
    Path("set/main.ptx").write_text(empty)
    assert compare("set", "set").exit_status == 2
    for name in "a", "b":
        Path(f"set/{name}.ptx").write_text(f"{empty}.entry {name}() {{ ret; }}\n")
    saved = compare("set", "set")
    Path("set/b.ptx").write_text(empty)
    assert (saved.exit_status, compare(saved, "set").errors[0][:29]) == (0, "set/b.ptx: there is no kernel")
