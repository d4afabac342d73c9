from pathlib import Path

import pytest

from regfuse import CudaSource, InputError
from regfuse.search.batch.input_files import find_inputs
from regfuse.search.batch.output_paths import output_paths


@pytest.fixture(autouse=True)
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [
        "in/k.ll",
        "in/k.cu",
        "in/k.opt.ll",
        "in/a/k.bc",
        "in/notes.txt",
        "in/.git/x.ll",
        "none/x.txt",
    ]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("")
    Path("in/a/circle").symlink_to(tmp_path / "in")


def named(inputs, output):
    return [str(path) for path in output_paths(find_inputs(inputs), output)]


def test_a_folder_keeps_its_relative_names():
    assert named(["in"], "out") == ["out/a/k.bc", "out/k.cu.ptx", "out/k.ll"]
    assert named(["in"], True) == ["in/a/k.opt.ll", "in/k.opt.ptx", "in/k.opt.ll"]


def test_an_output_folder_inside_the_input_is_never_searched():
    first = named(["in"], "in/out")
    Path("in/out/k.ll").write_text("")
    assert named(["in"], "in/out") == first
    assert len(named(["in"], "elsewhere")) == len(first)
    assert named(["in/out"], "again") == ["again/k.ll"]


def test_clangs_options_reach_only_the_source():
    sources = [found.source for found in find_inputs([CudaSource("in", define={"N": 1})])]
    assert sources == [Path("in/a/k.bc"), CudaSource(Path("in/k.cu"), define={"N": 1}), Path("in/k.ll")]


@pytest.mark.parametrize(
    ("inputs", "output", "message"),
    [
        (["in"], "in", "mixed with the inputs"),
        (["in"], "in/a", "mixed with the inputs"),
        (["in"], "out.ll", "can't be written to one file"),
        (["in", "in/k.ll"], "out", "several inputs would be written here"),
        (["in", "none"], "out", "none: this folder has no input"),
    ],
)
def test_a_refusal_creates_nothing(inputs, output, message):
    before = sorted(Path().iterdir()), sorted(Path("in/a").iterdir())
    with pytest.raises(InputError, match=message):
        named(inputs, output)
    assert (sorted(Path().iterdir()), sorted(Path("in/a").iterdir())) == before
