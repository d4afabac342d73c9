import json
import re

import pytest
from markdown_it import MarkdownIt

from regfuse import InputError, compare
from regfuse.comparison.matching import match_files
from tests.comparison.reports import BACKEND, file, kernel, of_kernel, report


def verdicts(comparison):
    return {each.name: each.change for each in comparison.kernels}


@pytest.mark.parametrize(
    ("figures", "threshold", "enough"),
    [
        ({"spill_bytes": 8}, "max_spill_increase", 8),
        ({"scalar_spill_bytes": 8}, "max_spill_increase", 8),
        ({"stack_bytes": 64}, "max_stack_increase", 64),
        ({"occupancy": 0.7}, "max_occupancy_drop", 30),
    ],
)
def test_a_regression_fails_until_its_threshold_allows_it(figures, threshold, enough):
    old, new = of_kernel(), of_kernel(**figures)
    assert compare(old, new).kernels[0].regressions == tuple(figures)
    statuses = [
        compare(old, new, **{threshold: limit}).exit_status for limit in (0, enough - 1, enough, None)
    ]
    assert statuses == [1, 1, 0, 0]
    assert verdicts(compare(new, old)) == {"k": "improved"}


def test_registers_alone_fail_only_when_asked():
    old, new = of_kernel(registers=20), of_kernel(registers=30)
    assert (compare(old, new).exit_status, compare(old, new, max_register_increase=9).exit_status) == (0, 1)


@pytest.mark.parametrize("limit", [-1, float("nan"), "1"])
def test_a_threshold_must_be_a_number_from_0(limit):
    with pytest.raises(InputError, match="max occupancy drop"):
        compare(of_kernel(), of_kernel(), max_occupancy_drop=limit)


@pytest.mark.parametrize(
    ("new", "reason"),
    [
        (of_kernel(arch="sm_80", occupancy=0.5), "architectures differ"),
        (of_kernel(block=128, occupancy=0.5), "launches differ"),
        (report(file(kernel(occupancy=0.5), dynamic_shared_bytes=9)), "launches differ"),
        (report(file(kernel(occupancy=0.5), backend=BACKEND.replace("13.0", "13.5"))), "back ends differ"),
        (report(file(kernel(occupancy=0.5), backend="ptxas 13.0.8")), "back ends differ"),
    ],
)
def test_unlike_figures_neither_pass_nor_count_as_a_regression(new, reason):
    old = report(file(kernel(), dynamic_shared_bytes=0))
    comparison = compare(old, new)
    assert (verdicts(comparison), comparison.exit_status) == ({"k": "unlike"}, 2)
    assert reason in comparison.to_markdown()
    assert compare(old, new, allow_unlike=True).exit_status == 1


def test_spills_are_judged_whatever_the_block():
    assert compare(of_kernel(), of_kernel(block=64, spill_bytes=4)).kernels[0].regressions == ("spill_bytes",)


def test_a_guessed_block_gives_way_to_a_known_one():
    guessed, known = of_kernel(assumed=True), of_kernel(block=32, occupancy=0.5)  # an SM holds 32 blocks
    for comparison in compare(guessed, known), compare(known, guessed):
        assert (verdicts(comparison), comparison.kernels[0].before.occupancy) == ({"k": "same"}, 0.5)
    assert compare(guessed, guessed, block=32).kernels[0].after.occupancy == 0.5


def test_kernels_are_followed_across_files_and_signatures():
    old = report(
        file(kernel("gone"), kernel("moves"), kernel("_Z1fPi"), name="a.ll"),
        file(kernel("main"), name="x.spv"),
    )
    new = report(
        file(kernel("fresh"), kernel("_Z1fPii", stack_bytes=4), name="a.ll"),
        file(kernel("moves", stack_bytes=4), name="b.ll"),
    )
    assert verdicts(compare(old, new)) == {
        "fresh": "added",
        "_Z1fPii": "regressed",
        "gone": "removed",
        "moves": "regressed",
        "main": "removed",
    }
    assert verdicts(compare(old, new, kernel="f")) == {"_Z1fPii": "regressed"}
    with pytest.raises(InputError, match="there is no kernel 'g'"):
        compare(old, new, kernel="g")


def test_files_pair_by_the_ends_of_their_paths():
    old = ["src/k.spv", "src/a/k.spv", "src/m.cu", "src/m.ll", "src/p.ll", "src/gone.ll"]
    assert match_files(old, ["a/k.spv", "k.spv", "m.cu.ll", "p.opt.ptx", "new.ll"]) == {0: 1, 1: 0, 3: 4}
    assert match_files(["m.cu", "m.ll"], ["m.cu.ll", "m.ll"]) == {0: 0, 1: 1}


@pytest.mark.parametrize(
    "broken",
    [
        file(error="k.ll: no such file"),
        file(kernel(registers=None)),
        file(kernel() | {"estimated": True}),
    ],
)
def test_a_saved_failure_never_passes(broken):
    for comparison in compare(of_kernel(), report(broken)), compare(report(broken), of_kernel()):
        assert (verdicts(comparison), comparison.exit_status) == ({"k": "unchecked"}, 2)
    assert compare(of_kernel(), compare(of_kernel(), report(broken))).exit_status == 2


def test_a_saved_comparison_stands_for_its_new_side(tmp_path):
    old = report(file(kernel(), kernel("gone")), file(kernel("main"), name="gone.spv"))
    new = report(file(kernel(stack_bytes=8), kernel("fresh"), dynamic_shared_bytes=64, compile_seconds=2))
    saved = compare(old, new).to_json() | {"a later field": []}
    (tmp_path / "saved").write_text(json.dumps(saved), encoding="utf-16")
    again = compare(tmp_path / "saved", new)
    assert (verdicts(again), again.files[0].compile_seconds) == ({"k": "same", "fresh": "same"}, (2, 2))


def test_the_first_format_of_a_comparison_still_opens():
    figures = {"registers": 40, "spill_bytes": 4, "stack_bytes": 8, "shared_bytes": 0, "occupancy": 0.75}
    launch = {"arch": "sm_90", "block_threads": 256, "block_assumed": False, "dynamic_shared_bytes": None}
    kernels = [
        {"name": "k", "change": "added", "before": None, "after": figures, "old": None, **launch},
        {"name": "gone", "change": "removed", "before": figures, "after": None, **dict.fromkeys(launch)},
    ]
    saved = {"schema": 1, "kind": "compare", "files": [file(*kernels, compile_seconds=0.1, old=None)]}
    assert verdicts(compare(saved, of_kernel(**figures))) == {"k": "same"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"schema": 1,', "r.json:2: invalid JSON"),
        ("", "r.json: the input is empty"),
        ('{"schema": 2, "files": []}', "a later release"),
        ('{"schema": 1, "files": []}', "has no kernel"),
        ('{"schema": 1, "kernels": []}', "'files' is missing"),
        (json.dumps(of_kernel(occupancy=float("nan"))), "'occupancy' is missing or malformed"),
        (json.dumps(of_kernel(spill_bytes="0")), "'spill_bytes' is missing or malformed"),
    ],
)
def test_a_damaged_report_is_refused(tmp_path, text, message):
    (tmp_path / "r.json").write_text(text)
    with pytest.raises(InputError, match=message):
        compare(tmp_path / "r.json", of_kernel())


def test_names_stay_text_in_markdown():
    name = "`a|b\\|<img src=x> **c** [d](e) @f\n# g``"
    old = report(file(kernel(name), name=name), file(error=name, name="bad.ll"))
    new = report(file(kernel(name, stack_bytes=4), name=name))
    page = MarkdownIt().enable("table").render(compare(old, new).to_markdown())
    assert page.count("<td") == 9
    assert page.count("a|b\\|&lt;img src=x&gt; **c** [d](e) @f\\n# g``") == 3
    assert "@f" not in re.sub("<code>.*?</code>", "", page)


def test_markdown_fits_a_comment_and_puts_regressions_first():
    many = [kernel(f"kernel_{number}") for number in range(3000)]
    text = compare(of_kernel(), report(file(*many, kernel(stack_bytes=4)))).to_markdown()
    assert len(text) < 65_536
    assert text.index("regressed in stack") < text.index("kernel_0") < text.index("more are left out")
