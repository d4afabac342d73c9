"""Files that a release wrote. They are never edited, and every later release must open them whole."""

import json
from pathlib import Path

import pytest

import regfuse
from regfuse.search.tuning_file import read_tuning
from tests.helpers.examples import ROOT

HERE = Path(__file__).parent
TUNINGS = sorted(HERE.glob("*.tuning.json"))
REPORTS = sorted(HERE.glob("*.report.json"))


def test_the_samples_are_there():
    assert (len(TUNINGS), len(REPORTS)) == (6, 2)


@pytest.mark.parametrize("path", TUNINGS, ids=lambda path: path.name)
def test_a_tuning_is_read_with_every_step_and_option(path):
    stored, again = json.loads(path.read_bytes()), json.loads(read_tuning(path).encoded())
    for old, new in zip(stored.pop("recipe"), again.pop("recipe"), strict=True):
        old.pop("may_change_rounding", None)  # no step may do that any more
        assert old.items() <= new.items()  # a step may have gained options
    assert again == stored


@pytest.mark.parametrize("name", ["histogram", "shuffle_deck"])
def test_a_tuning_still_applies(name):
    (kernel,) = regfuse.optimize(
        ROOT / "ir" / f"{name}.ll", tuning=HERE / f"{name}.tuning.json"
    ).report.kernels
    assert kernel.before.stack_bytes > kernel.after.stack_bytes == 0


@pytest.mark.parametrize("path", REPORTS, ids=lambda path: path.name)
def test_a_report_is_a_side_of_a_comparison(path):
    (stored,) = json.loads(path.read_bytes())["files"][0]["kernels"]
    (kernel,) = regfuse.compare(path, path).kernels
    assert (kernel.old.name, kernel.old.figures.registers) == (stored["name"], stored["after"]["registers"])
