import json

import pytest

from regfuse.support.errors import CannotRunError
from regfuse.targets.nvidia.llvm_backend import NvptxBackend
from tests.explanation.sources import cuda, printed, registers_by_kind, shader
from tests.helpers.examples import IR, from_clang

BUILDS = ["-O3 -g", "-O3 -gline-tables-only", "-O0 -g"]


@pytest.fixture(scope="module")
def rolled_by_hand(workers, tmp_path_factory):
    text = (IR / "dense_layer.cu").read_text().replace("unroll 5", "unroll 1")
    ir = cuda(tmp_path_factory.mktemp("rolled"), text, "-O3").read_text()
    return NvptxBackend(workers).compile(ir, "sm_90").kernels["dense_layer"].registers


@pytest.mark.parametrize("flags", BUILDS)
def test_dense_layer_peaks_in_its_loop_nest(explain, flags, rolled_by_hand):
    explanation = explain(from_clang("dense_layer.cu", "-c", *flags.split()))
    (kernel,) = explanation.kernels
    assert (str(kernel.peak.place), kernel.peak.loops) == (
        "dense_layer.cu:13",
        ("dense_layer.cu:12", "dense_layer.cu:13"),
    )
    sums = kernel.peak.live[0]
    assert (sums.kind, sums.name, sums.registers) == ("accumulators", "sums", 10)
    loops = {loop.place.line: (loop.in_ir, loop.copies, loop.back_end_unrolls) for loop in kernel.loops}
    assert loops[12] == ("unrolled", 5, None)
    assert loops[13] == ("unrolled fully", 50, None)
    assert loops[5] == ("rolled", 1, True)

    # Whether the loop was cut back or never unrolled, the figure is the one that the pragma gives.
    (advice,) = kernel.suggestions
    assert advice.after.registers == rolled_by_hand < advice.before.registers
    assert (advice.in_source, advice.caveat is None) == ("#pragma unroll 1", "-O0" in flags)
    assert (advice.command or "").endswith("--loop=dense_layer.cu:12=rolled") == ("-O0" in flags)
    text = printed(explanation)
    assert f"dense_layer.cu:12 rolled: {kernel.figures.registers} to {rolled_by_hand} registers" in text
    assert f"is regfuse's estimate; the back end uses {kernel.figures.registers}" in text


@pytest.mark.parametrize("flags", BUILDS)
def test_shuffle_deck_is_in_local_memory_for_its_indices(explain, flags):
    (kernel,) = explain(from_clang("shuffle_deck.cu", "-S", *flags.split()), effort="low").kernels
    (deck,) = kernel.arrays
    assert (deck.name, deck.bytes, deck.in_local_memory, deck.cells) == ("deck", 64, True, (0, 15))
    assert [(str(index.place), index.text, index.range, index.cause) for index in deck.indices] == [
        ("shuffle_deck.cu:8", text, (0, 15), "depends on loaded data") for text in ("deck[i]", "deck[j]")
    ]
    advice = kernel.suggestions[0]
    assert (advice.before.stack_bytes, advice.after.stack_bytes) == (64, 0)
    assert advice.command == "regfuse optimize INPUT --effort=low"


def test_without_lines_it_uses_the_names_of_the_ir_and_says_how_to_get_them(explain):
    explanation = explain(IR / "shuffle_deck.ll", effort="low")
    (kernel,) = explanation.kernels
    assert (kernel.peak.place, kernel.peak.loops, kernel.arrays[0].name) == (None, ("%32",), "%4")
    assert "-gline-tables-only" in printed(explanation)
    document = json.loads(json.dumps(explanation.to_json()))
    assert document == explanation.to_json() and document["schema"] == 1
    assert document["kernels"][0]["arrays"][0]["indices"][0]["range"] == [0, 15]
    assert not any(name.startswith("_") for name in (*document, *document["kernels"][0]))


def test_without_a_back_end_there_is_an_estimate_and_no_advice(explain, monkeypatch):
    def missing(*_):
        raise CannotRunError("ptxas was not found")

    monkeypatch.setattr("regfuse.search.toolchains.llvm.NvptxBackend", missing)
    explanation = explain(IR / "lane_state.ll")
    (kernel,) = explanation.kernels
    assert (kernel.figures, kernel.suggestions, kernel.next_step) == (None, (), None)
    assert registers_by_kind(kernel.peak)["accumulators"] == 40
    assert "ptxas was not found" in printed(explanation)


def test_amd_keeps_an_array_in_a_vector(explain):
    (kernel,) = explain(IR / "amd/shuffle_deck.ll", effort="low").kernels
    assert kernel.arch == "gfx90a" and kernel.figures.waves
    assert registers_by_kind(kernel.peak)["arrays"] >= 16


@pytest.mark.parametrize("flag", ["-g", "-gVS"])
def test_a_shader_is_explained_from_the_source_that_it_carries(explain, flag, tmp_path):
    explanation = explain(shader("array_64x2", flag, folder=tmp_path))
    (kernel,) = explanation.kernels
    (cells,) = kernel.arrays
    assert (cells.name, cells.in_local_memory, cells.indices[0].text) == ("cells", False, "cells[from]")
    assert registers_by_kind(kernel.peak)["arrays"] == 64
    assert kernel.peak.loops == ("array_64x2.comp:17",)
    assert {loop.place.line: loop.back_end_unrolls for loop in kernel.loops} == {14: True, 17: None}
    assert kernel.figures.occupancy < kernel.next_step.occupancy
    assert kernel.next_step.registers < kernel.figures.registers
    source = (IR / "shaders/array_64x2.comp").read_text()
    assert explanation._sources == {"array_64x2.comp": tuple(source.splitlines())}
