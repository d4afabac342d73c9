import dataclasses

import pytest

from bench.planted.catalogue import ROOT, Bug, all_bugs
from bench.planted.proving import ProofCheck, flaws
from bench.planted.scratch import Scratch
from regfuse.support.errors import CannotRunError, InputError

BUG = Bug(
    name="sum",
    what="it subtracts",
    file="sums.py",
    old="a + b",
    new="a - b",
    first="tests/near/test_zero.py",
    folders=["tests/near"],
)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    test = "from regfuse.sums import add\ndef test_it():\n    assert add(2, {0}) == 2 + {0}\n"
    files = {
        "regfuse/__init__.py": "",
        "regfuse/sums.py": "def add(a, b):\n    return a + b\n",
        "tests/near/test_zero.py": test.format(0),
        "tests/near/test_one.py": test.format(1),
        "tests/proof/test_two.py": test.format(2),
        "tests/test_broken.py": "def test_it():\n    assert False\n",
    }
    for name, text in files.items():
        (tmp_path / "given" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "given" / name).write_text(text)
    return Scratch(tmp_path / "given", tmp_path)


def test_every_edit_still_applies():
    for bug in all_bugs():
        assert bug.edited(ROOT) != (ROOT / bug.path).read_text()
        assert all((ROOT / place).exists() for place in (bug.first, *bug.folders)), bug.name


@pytest.mark.parametrize("old", ["a * b", "b"])
def test_an_edit_must_apply_in_exactly_one_place(scratch, old):
    with pytest.raises(InputError, match="no longer applies"):
        dataclasses.replace(BUG, old=old).edited(scratch.root)


def test_a_bug_is_caught_only_by_a_test_that_passes_without_it(scratch):
    first, likely, rest = BUG.stages(scratch.root)
    assert (first, likely, rest) == ([BUG.first], ["tests/near/test_one.py"], ["tests/test_broken.py"])
    assert scratch.catch(BUG, first + likely).test == "tests/near/test_one.py::test_it"
    assert "a + b" in (scratch.root / BUG.path).read_text()
    with pytest.raises(CannotRunError, match="with no bug planted"):
        scratch.catch(BUG, rest)


@pytest.mark.parametrize(
    ("change", "flaw"),
    [
        ({"verdict": "unknown"}, "does not refute"),
        ({"left_out": 0}, "applies it all the same"),
        ({"run_unchecked": "equal"}, "doesn't show the bug"),
        ({"run_checked": "different"}, "should be right"),
    ],
)
def test_only_a_refutation_that_saves_the_output_counts(change, flaw):
    sound = ProofCheck(verdict="proved", reason=None, run_unchecked="equal", run_checked="equal")
    planted = dataclasses.replace(sound, verdict="refuted", left_out=1, run_unchecked="different")
    assert not list(flaws(BUG, sound, planted))
    [found] = flaws(BUG, sound, dataclasses.replace(planted, **change))
    assert flaw in found
