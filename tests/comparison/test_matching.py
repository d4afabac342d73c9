"""Which kernels go together, and what becomes of those that have no partner."""

import json

import pytest

from regfuse import InputError, compare
from regfuse.comparison.model import BUILT_BY
from tests.comparison.reports import file, kernel, of_kernel, report


def side(stacks):
    return report(file(*(kernel(name, stack_bytes=stack) for name, stack in stacks.items())))


def built(*kernels, release="13.0"):
    return report(file(*kernels, backend=f"{BUILT_BY} {release}"))


def instance(*arguments, parameters="Pf"):
    return f"_Z1kI{''.join(arguments)}Ev{parameters}"


A, B, YES, NO = "Li128E", "Li256E", "Lb1E", "Lb0E"
RENAMINGS = {
    "a parameter": ([instance(n) for n in (A, B)], [instance(n, parameters="Pfi") for n in (A, B)]),
    "a template parameter last": ([instance(A), instance(B)], [instance(A, B), instance(B, A)]),
    "one first, with the value of another": ([instance(A), instance(B)], [instance(B, A), instance(B, B)]),
    "one fewer": ([instance("f", A), instance("f", B)], [instance(A), instance(B)]),
    "another type of number": ([instance(A), instance(B)], [instance("Lj128E"), instance("Lj256E")]),
    "clang's static": ([instance(A), instance(B)], [f"_ZL1kI{n}EvPf" for n in (A, B)]),
    "static in relocatable code": (
        [f"__nv_static_16__f7541878_4_k_cu_{instance(n)}" for n in (A, B)],
        [f"_ZL1kI{n}EvPf__intern__3f9a" for n in (A, B)],
    ),
    "an anonymous namespace elsewhere": (
        [f"_ZN27_GLOBAL__N__f7541878_4_k_cu1kI{n}EEvPf" for n in (A, B)],
        [f"_ZN27_GLOBAL__N__0badcafe_4_k_cu1kI{n}EEvPf" for n in (A, B)],
    ),
}


@pytest.mark.parametrize(("old", "new"), RENAMINGS.values(), ids=RENAMINGS)
def test_each_instance_is_judged_against_its_own(old, new):
    """The stacks change places, so the removed kernels would account for the added ones."""
    comparison = compare(side({old[0]: 0, old[1]: 64}), side({new[1]: 0, new[0]: 64}))
    found = [(each.old.name, each.name, each.change) for each in comparison.kernels]
    assert found == [(old[1], new[1], "improved"), (old[0], new[0], "regressed")]


def test_a_kernel_that_became_several_is_judged_in_each():
    new = report(file(kernel(instance(YES)), kernel(instance(NO), occupancy=0.5)))
    comparison = compare(of_kernel("_Z1kPf"), new)
    assert [each.change for each in comparison.kernels] == ["same", "regressed"]
    assert [each.name for each in compare(of_kernel("_Z1kPf"), new, kernel="k<false>").kernels] == [
        instance(NO)
    ]


@pytest.mark.parametrize(
    ("old", "new", "regressed"),
    [
        ({"a": 0}, {"a": 0, "b": 0}, []),
        ({"a": 64}, {"a": 64, "b": 8}, ["b"]),
        ({"a": 64}, {"b": 64}, []),
        ({"a": 64}, {"b": 72}, ["b"]),
        ({"a": 64}, {"b": 8, "c": 64}, ["b"]),
        ({"a": 64, "d": 8}, {"b": 8, "c": 64}, []),
    ],
)
def test_a_new_kernels_stack_needs_a_removed_kernel_of_its_own(old, new, regressed):
    comparison = compare(side(old), side(new))
    assert [each.name for each in comparison.kernels if each.regressions == ("stack_bytes",)] == regressed
    assert comparison.exit_status == len(regressed)


def test_a_new_kernels_spills_count_too_and_thresholds_apply():
    old, new = of_kernel("a", stack_bytes=64), of_kernel("b", stack_bytes=8, spill_bytes=8)
    assert [compare(old, new, max_spill_increase=limit).exit_status for limit in (0, 8)] == [1, 0]


def test_one_of_several_copies_cannot_regress_unseen():
    comparison = compare(built(kernel()), built(kernel(), kernel(), kernel(occupancy=0.5), release="13.5"))
    assert [each.change for each in comparison.kernels] == ["same", "regressed"]


def test_a_kernel_is_followed_to_another_form_of_its_architecture():
    old = built(kernel(arch="sm_80"), kernel())
    new = built(kernel(arch="sm_80"), kernel(arch="sm_90a", occupancy=0.5))
    assert [each.change for each in compare(old, new).kernels] == ["same", "regressed"]


def test_the_one_kernel_asked_for_must_still_be_there():
    with pytest.raises(InputError, match=r"the new side has no kernel 'a'.*b"):
        compare(side({"a": 0}), side({"b": 64}), kernel="a")


def test_regfuses_own_ptxas_must_be_the_builds():
    statuses = [compare(of_kernel(), built(kernel(), release=each)).exit_status for each in ("13.0", "12.8")]
    assert statuses == [0, 2]


def test_barriers_count_when_occupancy_is_worked_out_again():
    old, new = (report(file(kernel(assumed=True) | {"barriers": count})) for count in (1, 8))
    for each in new, json.loads(json.dumps(compare(new, new).to_json())):
        (change,) = compare(old, each, block=32).kernels
        assert (change.before.occupancy, change.after.occupancy, change.change) == (0.5, 0.125, "regressed")


@pytest.mark.parametrize(
    ("unknown", "before", "after", "status"),
    [
        ("spill_bytes", {}, {}, 0),
        ("spill_bytes", {}, {"code_hash": "other"}, 2),
        ("spill_bytes", {}, kernel(stack_bytes=8), 1),
        ("occupancy", kernel(registers=40), {"code_hash": "other"}, 0),
        ("occupancy", {}, kernel(registers=40), 2),
    ],
)
def test_an_unknown_figure_passes_only_where_it_cannot_be_worse(unknown, before, after, status):
    plain = kernel() | {"unknown": [unknown], "code_hash": "one"}
    comparison = compare(built(plain | before), built(plain | after))
    assert comparison.exit_status == status
    assert comparison.to_json()["files"][0]["kernels"][0]["after"][unknown] is None
    assert compare(comparison, comparison).exit_status == 0


@pytest.mark.parametrize(
    ("old", "new", "regressed"),
    [
        ({"a": 1}, {"b": 0.5}, ["b"]),
        ({"a": 0.5}, {"b": 1}, []),
        ({"a": 1}, {"a": 1, "b": 0.5}, []),
        ({"a": 1}, {"b": 1, "c": 0.5}, []),
        ({"a": 0.75}, {"b": 1, "c": 0.5}, ["c"]),
        ({"a": 1, "d": 0.25}, {"b": 0.5, "c": 0.75}, ["c"]),
        ({"a": 0.75, "d": 0.25}, {"b": 1, "c": 0.5}, []),
    ],
)
def test_a_renamed_kernel_cannot_lose_occupancy_unseen(old, new, regressed):
    old, new = (report(file(*(kernel(n, occupancy=o) for n, o in each.items()))) for each in (old, new))
    comparison = compare(old, new)
    assert [each.name for each in comparison.kernels if each.regressions == ("occupancy",)] == regressed
    assert comparison.exit_status == len(regressed)
    assert compare(old, new, max_occupancy_drop=50).exit_status == 0


def test_an_architecture_that_is_no_longer_built_does_not_pass():
    old = built(kernel(arch="sm_80"), kernel(), kernel("other", arch="sm_80"), kernel("other"))
    for new in (
        built(kernel(), kernel("other")),
        built(kernel(), kernel("other", arch="sm_80"), kernel("other")),
    ):
        assert "no build of it for sm_80" in compare(old, new).to_markdown()
        options = {}, {"arch": "sm_90"}, {"allow_unlike": True}
        assert [compare(old, new, **each).exit_status for each in options] == [2, 0, 0]
    assert compare(old, built(kernel(arch="sm_80"), kernel())).exit_status == 0


@pytest.mark.parametrize(
    ("new", "status"),
    [
        ({"a.o": "a", "b.o": "b"}, 2),
        ({"a.o": "a", "b.o": "b", "lib.so": "ab"}, 0),
        ({"a.o": "a", "b.o": "bc"}, 0),
        ({"a.o": "a"}, 0),
    ],
    ids=["stopped early", "linked without it", "moved", "one file"],
)
def test_a_build_that_stopped_early_does_not_pass(new, status):
    old, new = (
        report(*(file(*map(kernel, names), name=path, backend=BUILT_BY) for path, names in files.items()))
        for files in ({"a.o": "a", "b.o": "b", "c.o": "c", "lib.so": "abc"}, new)
    )
    assert (compare(old, new).exit_status, compare(old, new, allow_unlike=True).exit_status) == (status, 0)
