"""What kernels do when they run agrees with the ranges, trip counts and uniformity inferred for them."""

import os
import struct
from collections import Counter

import pytest

from bench.campaign.forms import FORMS
from bench.campaign.kernels.generator import MEDIUM, SMALL, generate
from bench.campaign.kernels.inputs import invocations
from regfuse.runtime.emulator.runner import run_on_cpu
from tests.property import inline_observer, observer


def numbers(count):
    """REGFUSE_KERNELS=1000:2000 picks others."""
    return range(*map(int, os.environ.get("REGFUSE_KERNELS", f"0:{count}").split(":")))


@pytest.mark.parametrize("name", ["nvptx", "nvptx-O3"])
def test_every_value_seen_was_foreseen(workers, name):
    form, counts, chosen = FORMS[name], Counter(), numbers(16)
    for number in chosen:
        module = form.make(workers, generate(number, size=MEDIUM).kernel)
        ir, expectations = observer.observed(form.read(module))
        tested = set()
        for outcome in run_on_cpu(workers, ir, invocations()):
            for expectation, record in zip(expectations, observer.records(outcome), strict=True):
                if record["runs"]:
                    assert expectation.is_met_by(record), f"kernel {number}: {expectation}, but saw {record}"
                    tested.add(expectation.kind)
        counts.update(tested)
    for kind in ("definition", "use", "trips", "uniform"):
        assert 2 * counts[kind] >= len(chosen), counts


@pytest.mark.parametrize("name", [*(name for name, form in FORMS.items() if form.is_shader), "ptx-direct"])
def test_every_value_seen_in_a_shader_or_in_ptx_was_foreseen(workers, name):
    form, counts = FORMS[name], Counter()
    for number in numbers(4 if form.is_shader else 10):
        module = form.make(workers, generate(number, name.partition("-")[0], size=SMALL).kernel)
        data, expectations = inline_observer.observed(
            form.read(module), "main" if form.is_shader else "kernel"
        )
        verdicts = list(struct.iter_unpack("<II", form.run(workers, form.verified(workers, data))))
        assert not {expectations[broken - 1] for broken, _ in verdicts if broken}, f"kernel {number}"
        kinds = enumerate(inline_observer.KINDS)
        counts.update(kind for bit, kind in kinds if any(met >> bit & 1 for _, met in verdicts))
    assert set(counts) == set(inline_observer.KINDS)
