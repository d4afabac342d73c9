"""The commands that build, count and time shaders. None of ggml's is needed."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

import regfuse
from bench.corpus import shaders
from bench.corpus.__main__ import main as build_corpus
from bench.shader_examples import EXAMPLES
from bench.shader_speed.__main__ import main as time_shaders
from bench.shader_speed.measuring import enlarged_launch
from bench.shaders.__main__ import corpus_misses
from bench.shaders.__main__ import main as count_shaders
from bench.shaders.rows import RIVAL, Row, problems
from regfuse.formats.spirv.reflection.entry_points import entry_points
from regfuse.runtime.vulkan.benchmark import open_benchmark
from regfuse.search.report import FileReport
from regfuse.search.results import Figures, KernelReport
from tests.formats.spirv.modules import glsl

ARRAY_64, ARRAY_128 = EXAMPLES[:2]


def test_an_old_glslc_is_refused_with_a_way_to_get_another(tmp_path, monkeypatch, capsys):
    (tmp_path / "glslc").write_text("#!/bin/sh\necho shaderc 2023.2-1\n")
    (tmp_path / "glslc").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert build_corpus(["--shaders", "--cache", str(tmp_path / "cache")]) == 3
    error = capsys.readouterr().err
    assert "glslc is shaderc 2023.2" in error and "conda-forge shaderc=" in error
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("declarations", "threads"),
    [
        ("layout(local_size_x_id = 0) in; layout(constant_id = 1) const uint N = 32;", 64),
        ("layout(local_size_x_id = 0) in; layout(constant_id = 0) const uint N = 32;", 32),
        ("layout(local_size_x = 8) in; layout(constant_id = 0) const uint N = 32;", 8),
    ],
)
def test_an_open_workgroup_gets_a_usable_size(declarations, threads):
    body = "layout(binding = 0) buffer Out { uint o[]; }; void main() { o[0] = N + gl_WorkGroupSize.x; }"
    data = shaders.with_usable_workgroup(glsl(f"{declarations}\n{body}"))
    assert entry_points(data)["main"].workgroup_size == (threads, 1, 1)


def test_missing_shaders_are_an_error_and_not_a_smaller_run(tmp_path, capsys):
    assert len(shaders.VARIANTS) == 58
    assert count_shaders(["--cache", str(tmp_path)]) == 3
    assert "python -m bench.corpus --shaders" in capsys.readouterr().err


def test_an_example_is_counted_and_labelled_static(tmp_path, capsys):
    file = tmp_path / "figures.json"
    assert count_shaders(["ours/array_64x2", "--cache", str(tmp_path), "--json", str(file)]) == 0
    assert "static figures" in capsys.readouterr().out
    (row,) = json.loads(file.read_text())["shaders"]
    assert row["built"]["input"]["waves"] == row["built"][RIVAL]["waves"] < row["built"]["plain"]["waves"]


def test_a_loss_and_a_false_report_are_found():
    given = regfuse.Resources(registers=40, waves=24)
    figures = Figures(
        registers=40, spill_bytes=0, stack_bytes=0, shared_bytes=0, occupancy=0.75, limited_by=(), waves=24
    )
    kernel = KernelReport(name="main", arch="gfx1030", applied=(), remarks=(), before=figures, after=figures)
    report = regfuse.Report((FileReport(input=None, kernels=(kernel,)),))
    result = SimpleNamespace(ir=b"old", report=report)
    assert list(problems(result, b"old", given, given, may_lose=False)) == []
    assert list(problems(result, b"other", given, replace(given, waves=20), may_lose=False)) == [
        "the output's waves are reported as 24, and it builds to 20",
        "nothing was rewritten, yet the module differs",
        "it is worse in waves",
    ]


def test_the_rival_must_be_beaten_on_both_counts():
    def row(ours, theirs, seconds=1.0):
        waves = {"input": 8, "plain": 8 + ours, RIVAL: 8 + theirs}
        built = {by: regfuse.Resources(registers=1, waves=count) for by, count in waves.items()}
        return Row(name="", built=built, seconds=seconds)

    assert list(corpus_misses([row(2, 2), row(2, 0)])) == []
    assert list(corpus_misses([row(2, 4), row(2, -2)])) == [f"4 waves are gained, and 4 with {RIVAL}"]
    assert list(corpus_misses([row(8, 2, seconds=2.5)])) == [
        f"1 shaders gain waves, and 1 do with {RIVAL}",
        "the median shader takes 2.50 s, not under 2",
    ]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_a_launch_grows_to_a_size_worth_timing(workers, tmp_path, example):
    threads, text = enlarged_launch(example, 1 << 20)
    assert threads == (1 << 18 if "table_walk" in example.name else 1 << 20)
    (tmp_path / "large.toml").write_text(text)
    benchmark = open_benchmark(workers, example.module.read_bytes(), tmp_path / "large.toml", None, "cpu")
    assert benchmark.kernel == "main"


def test_a_wrong_or_missing_build_costs_only_its_own_cell(tmp_path):
    (tmp_path / ARRAY_64.module.name).write_bytes(ARRAY_128.module.read_bytes())
    file = tmp_path / "times.json"
    options = ["--only", "array", "--device", "cpu", "--threads", "64", "--tune-seconds", "0.01"]
    assert time_shaders([str(tmp_path), *options, "--json", str(file)]) == 1
    wrong, missing = json.loads(file.read_text())["shaders"]
    assert list(wrong["times"]) == list(missing["times"]) == ["original"]
    assert wrong["problems"] == [
        "tune ran out of time",
        "optimize's output: other results than the original's",
    ]
    assert missing["problems"][0].startswith("optimize failed")
