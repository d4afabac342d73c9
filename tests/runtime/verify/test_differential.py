"""Verdicts, on scripted devices: races and refusals don't come when a test wants them."""

import math
from dataclasses import replace
from types import SimpleNamespace

import pytest

from regfuse.runtime.element_types import ELEMENT_TYPES
from regfuse.runtime.faults import ChecksRefusedError, KernelFaultError, LaunchRefusedError
from regfuse.runtime.invocation import Outputs
from regfuse.runtime.launch.model import Launch, Tolerance, TypedBuffer
from regfuse.runtime.signature.model import KernelParameter, KernelSignature, ScalarField, Usage
from regfuse.runtime.verify import differential
from regfuse.runtime.verify.builds import BuildPair
from regfuse.runtime.verify.differential import DifferentialTest
from regfuse.runtime.verify.kernels import derived_launches
from regfuse.runtime.verify.kernels.derived_launches import derive_launches
from regfuse.support.errors import CannotRunError

F32 = ELEMENT_TYPES["f32"]
POINTER = KernelParameter(
    kind="pointer", size=8, fields=(ScalarField(0, 8, "ptr"),), usage=Usage(stored=frozenset({"f32"}))
)
SIGNATURE = KernelSignature(name="k", parameters=(POINTER,))
LAUNCH = Launch(
    kernel="k",
    grid=(1, 1, 1),
    block=(1, 1, 1),
    shared_bytes=0,
    timeout=1,
    arguments=(TypedBuffer(F32, 4, b"\0"),),
)
TOLERANT = replace(LAUNCH, tolerance=Tolerance(absolute=0.01, relative=0.1))


@pytest.fixture(autouse=True)
def small_buffers(monkeypatch):
    """Filling the roomy ones would be most of these tests' time."""
    monkeypatch.setattr(derived_launches, "_ALL_BUFFERS_BYTES", 2 << 20)


class Scripted:
    """Each run raises the next step, or writes it to the buffer's last element. The last step repeats."""

    def __init__(self, *steps):
        self.steps = list(steps)

    def run(self, invocations, timeout):
        return [self.outcome(invocation.arguments[0].data) for invocation in invocations]

    def outcome(self, data):
        step = self.steps.pop(0) if len(self.steps) > 1 else self.steps[0]
        if isinstance(step, Exception):
            raise step
        return Outputs({0: data[:-4] + F32.encode([step])}, {})


def verify_outputs(old, new, launch=LAUNCH):
    pair = BuildPair(device="gpu", old=Scripted(*old), new=Scripted(*new))
    return DifferentialTest(pair, "k", lambda: derive_launches(SIGNATURE), lambda _: None).run(launch)


FAULT, REFUSAL = KernelFaultError("it trapped"), LaunchRefusedError("too many registers")


@pytest.mark.parametrize(
    ("old", "new", "launch", "verdict", "said"),
    [
        ([1, 2], [1], LAUNCH, "nondeterministic", "can give a tolerance"),
        ([1, 1, 1, 2], [2], LAUNCH, "nondeterministic", "differs from itself"),
        ([1, 1, FAULT], [2], LAUNCH, "nondeterministic", "faults in some runs"),
        ([1, 2], [FAULT], LAUNCH, "different", "NEW faults: it trapped"),
        ([0.0], [-0.0], LAUNCH, "different", "0.0 (0x00000000) became -0.0 (0x80000000)"),
        ([FAULT], [FAULT], LAUNCH, "could_not_run", "OLD faults"),
        ([1], [CannotRunError("no such instruction")], LAUNCH, "could_not_run", "no such instruction"),
        ([1], [REFUSAL], LAUNCH, "different", "NEW doesn't: too many registers"),
        ([1], [ChecksRefusedError("no room")], LAUNCH, "could_not_run", "no room"),
        ([0], [0], LAUNCH, "equal", "changed no memory"),
        ([100, 105], [91], TOLERANT, "equal", "all within the tolerance"),
        ([100, 105], [89], TOLERANT, "different", "element 3 (f32): 100.0"),
        ([100, 120], [100], TOLERANT, "nondeterministic", "by more than the tolerance"),
        ([0], [0.005], TOLERANT, "equal", "within the tolerance"),
        ([math.nan], [-math.nan], TOLERANT, "equal", "within the tolerance"),
        ([1], [math.nan], TOLERANT, "different", "became nan"),
        ([math.inf], [1], TOLERANT, "different", "inf"),
        ([FAULT], [1], None, "could_not_run", "every derived launch: it trapped"),
        (
            [FAULT] * len(derive_launches(SIGNATURE)[0]) + [1],
            [1],
            None,
            "equal",
            "1 of 5 launches were dropped",
        ),
        ([1], [REFUSAL, 1], None, "equal", "NEW can't start a launch"),
        ([1], [REFUSAL], None, "could_not_run", "NEW can't start a launch"),
        ([1], [1, 1, 2], None, "different", "launch 2, argument 0, element 262143"),
        ([1, 2, 1], [1], None, "nondeterministic", "launch 0"),
    ],
)
def test_verdicts(old, new, launch, verdict, said):
    result = verify_outputs(old, new, launch)
    assert result.verdict == verdict
    assert said in " ".join([result.reason or "", *result.notes])


def test_a_derived_launch_that_reads_stray_memory_gives_way_to_a_gentler_one():
    pair = BuildPair(device="cpu", old=Scripted(7, 8, 1), new=Scripted(1), strays_unnoticed=True)
    result = DifferentialTest(pair, "k", lambda: derive_launches(SIGNATURE), lambda _: None).run(None)
    assert (result.verdict, result.launches) == ("equal", 5)


@pytest.mark.parametrize(
    ("hangs", "verdict", "timeouts"),
    [
        (99, "could_not_run", [10, 10, 10, 1, 1, 1, 1]),
        (4, "equal", [10, 10, 10, 1, 1, 10, 10]),
        (2, "equal", [10] * 7),
    ],
)
def test_an_original_that_has_only_hung_gets_less_time(monkeypatch, hangs, verdict, timeouts):
    given = []

    class Hanging(Scripted):
        def run(self, invocations, timeout):
            given.append(timeout)
            return super().run(invocations, timeout)

    monkeypatch.setattr(differential, "time", SimpleNamespace(monotonic=lambda: 2.5 * sum(given[:hangs])))
    pair = BuildPair(device="cpu", old=Hanging(*[FAULT] * hangs, 1), new=Scripted(1))
    launches = [[replace(LAUNCH, timeout=10)] * 5] * 5
    assert DifferentialTest(pair, "k", lambda: launches, lambda _: None).run(None).verdict == verdict
    assert given == timeouts


def test_a_tolerance_does_not_excuse_integers():
    integers = replace(TOLERANT, arguments=(TypedBuffer(ELEMENT_TYPES["u32"], 4, b"\0"),))
    assert verify_outputs([100], [101], integers).verdict == "different"


def test_the_first_difference_may_lie_far_into_a_buffer():
    large = replace(LAUNCH, arguments=(TypedBuffer(F32, 600_000, b"\0"),))
    difference = verify_outputs([1], [1.5], large).difference
    assert (difference.element, difference.differing_bytes) == (599_999, 1)


def test_a_launch_too_large_for_this_machine_is_not_tried():
    result = verify_outputs([1], [1], replace(LAUNCH, arguments=(TypedBuffer(F32, 1 << 45, b"\0"),)))
    assert (result.verdict, result.launches) == ("could_not_run", 0)
    assert "TiB of memory" in result.reason


@pytest.mark.parametrize(
    ("fault", "counts"),
    [
        ("a thread went out of bounds", [4, 8, 4, 2]),
        ("a thread used a misaligned address", [4, 4, 2]),
        ("it was still running after 1.5 s", [4, 4, 2]),
    ],
)
def test_larger_buffers_are_tried_only_where_they_may_help(fault, counts):
    tried = []

    class Faulting:
        def run(self, invocations, timeout):
            tried.append(len(invocations[0].arguments[0].data) // 4)
            raise KernelFaultError(fault)

    larger, gentlest = (replace(LAUNCH, arguments=(TypedBuffer(F32, count, b"\0"),)) for count in (8, 2))
    attempts = [LAUNCH, larger, replace(LAUNCH, block=(2, 1, 1)), gentlest]
    pair = BuildPair(device="cpu", old=Faulting(), new=Scripted(1))
    assert (
        DifferentialTest(pair, "k", lambda: [attempts], lambda _: None).run(None).verdict == "could_not_run"
    )
    assert tried == counts
