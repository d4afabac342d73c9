"""Runs one kernel's two builds on its launches, and reaches a verdict.

"equal" needs both builds to finish, and "different" needs an original that is sound and agrees with itself.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, Protocol

from regfuse.runtime.cuda.driver import LaunchRefusedError
from regfuse.runtime.invocation import Invoked, KernelFaultError, Outputs
from regfuse.runtime.launch.model import AnyLaunch
from regfuse.runtime.signature.model import WritableVariable
from regfuse.runtime.verify.comparison import OutputComparison, compare, unmatched_variables
from regfuse.runtime.verify.kernels.derived_launches import DERIVED_TIMEOUT_SECONDS
from regfuse.runtime.verify.kernels.executables import ChecksRefusedError, Executable
from regfuse.runtime.verify.verdict import (
    DeviceName,
    Difference,
    KernelVerification,
    Unchecked,
    Verdict,
    describe_unchecked,
)
from regfuse.support.errors import CannotRunError

_PATIENCE_SECONDS = 40.0  # spent on attempts that fail; after that, each launch gets only its gentlest
_SHARE_AFTER_A_HANG = 0.1  # of a launch's time, for an original that has yet to finish even a gentlest one
_CONFIRMATIONS = 3  # a race can come out the same way twice, so the original runs again before NEW is blamed
_SLOWDOWN_ALLOWED = 10  # NEW has hung, rather than slowed, after this many times the original's time


class Coverage(Protocol[Invoked]):
    """What the launches so far have run of one kernel's two builds."""

    def add(self, launch: AnyLaunch[Invoked]) -> None:
        """Counts a launch on which the builds agreed."""

    def candidates(
        self, seeds: Sequence[AnyLaunch[Invoked]], has_output: Callable[[], bool]
    ) -> Iterator[AnyLaunch[Invoked]]:
        """Further launches worth a run. They grow from those added, or else from `seeds`."""

    def unchecked(self) -> list[Unchecked]: ...


@dataclass(frozen=True, kw_only=True)
class BuildPair(Generic[Invoked]):
    """OLD and NEW, on one device."""

    device: DeviceName
    old: Executable[Invoked]
    new: Executable[Invoked]
    variables: Sequence[WritableVariable] = ()  # OLD's
    initial_variables: Callable[[], Mapping[str, bytes]] = dict
    notes: Sequence[str] = ()
    needs_output: bool = False  # even a launch from a file must write something
    # The device has no races and lets a stray read pass, so such a read is what makes two runs differ.
    strays_unnoticed: bool = False
    # False if a stricter device shows that OLD goes out of bounds in a launch.
    is_sound: Callable[[Invoked], bool] = lambda _: True
    listed_as: Mapping[str, str] = field(default_factory=dict)  # whose lines OLD's and NEW's are


@dataclass(frozen=True)
class _Baseline(Generic[Invoked]):
    """A launch that the original has completed twice."""

    launch: AnyLaunch[Invoked]
    invocation: Invoked
    outcome: Outputs
    again: Outputs
    seconds: float


@dataclass(frozen=True)
class _Finding:
    verdict: Verdict
    reason: str | None = None
    difference: Difference | None = None


class DifferentialTest(Generic[Invoked]):
    """`derive` makes up launches where none is given, each as a list of attempts, boldest first."""

    def __init__(
        self,
        pair: BuildPair[Invoked],
        kernel: str,
        derive: Callable[[], Sequence[Sequence[AnyLaunch[Invoked]]]],
        progress: Callable[[str], None],
        measure: Callable[[], Coverage[Invoked]] | None = None,
    ) -> None:
        self.last_launch: AnyLaunch[Invoked] | None = (
            None  # that decided, or else the first to write anything
        )
        self._measure = measure
        self._agreed: list[AnyLaunch[Invoked]] = []
        self._unchecked: list[Unchecked] = []
        self._pair = pair
        self._kernel = kernel
        self._derive = derive
        self._progress = progress
        self._notes = list(pair.notes)
        self._launches = 0
        self._bytes_compared = 0
        self._wrote = False
        self._wasted_seconds = 0.0
        self._has_hung = False  # on a gentlest attempt
        self._unsteady: _Finding | None = None

    def judge(self, given: AnyLaunch[Invoked] | None) -> KernelVerification:
        try:
            finding = self._on_given_launch(given) if given else self._on_derived_launches()
        except CannotRunError as error:
            finding = _Finding("could_not_run", str(error))
        return KernelVerification(
            name=self._kernel,
            verdict=finding.verdict,
            device=self._pair.device,
            derived=given is None,
            launches=self._launches,
            bytes_compared=self._bytes_compared,
            reason=finding.reason,
            difference=finding.difference,
            unchecked=tuple(self._unchecked),
            notes=tuple(dict.fromkeys(self._notes)),
        )

    def _on_given_launch(self, launch: AnyLaunch[Invoked]) -> _Finding:
        self._progress(f"{launch.kernel}: running on the {self._pair.device.upper()}")
        try:
            baseline = self._run_original(launch)
        except KernelFaultError as fault:
            raise CannotRunError(f"OLD faults: {fault}", "Check the launch's sizes and contents.") from None
        try:
            finding = self._challenge(baseline) or self._unsteady
        except LaunchRefusedError as refusal:
            return _Finding("different", f"OLD starts and NEW doesn't: {refusal}")
        if not finding and not self._wrote:
            if self._pair.needs_output:
                raise CannotRunError("the launch gave no output to compare", "Check its sizes and contents.")
            self._notes.append("the kernel changed no memory in this launch, so the match shows little")
        if not finding and self._measure:
            coverage = self._measure()
            coverage.add(launch)
            self._notes += filter(None, [self._untested(coverage)])
        return finding or _Finding("equal")

    def _on_derived_launches(self) -> _Finding:
        launches = self._derive()
        dropped = []
        for number, attempts in enumerate(launches, 1):
            device = self._pair.device.upper()
            self._progress(f"{attempts[0].kernel}: launch {number} of {len(launches)} on the {device}")
            try:
                baseline = self._first_to_run(attempts)
            except (KernelFaultError, LaunchRefusedError) as failure:
                dropped.append(str(failure))
                continue
            if finding := self._on_derived(baseline):
                return finding
        coverage = self._measure() if self._measure and not self._unsteady else None
        if coverage and (finding := self._on_further_launches(coverage, [each[-1] for each in launches])):
            return finding
        if len(dropped) == len(launches) and not self._launches:
            raise CannotRunError(f"OLD fails on every derived launch: {dropped[0]}", "Give a launch file.")
        if dropped:
            self._notes.append(
                f"{len(dropped)} of {len(launches)} launches were dropped, since OLD fails: {dropped[0]}"
            )
        if not self._unsteady and not self._wrote:
            raise CannotRunError("no derived launch gave any output to compare", "Give a launch file.")
        if coverage and (untested := self._untested(coverage)):
            return _Finding("incomplete", f"{untested}. Give a launch file; --write-launch starts one.")
        return self._unsteady or _Finding("equal")

    def _on_derived(self, baseline: _Baseline[Invoked]) -> _Finding | None:
        had_written = self._wrote
        try:
            finding = self._challenge(baseline, DERIVED_TIMEOUT_SECONDS)  # however little OLD was given
        except (LaunchRefusedError, ChecksRefusedError) as refusal:
            self._launches -= 1  # not a difference: nothing says that anyone launches it in this shape
            self._notes.append(
                f"NEW can't start a launch that OLD can ({baseline.launch.summary}): {refusal}"
            )
            return None
        if finding or not had_written:
            self.last_launch = baseline.launch
        if finding:
            self._notes.append(
                f"launch {self._launches - 1} was derived: {baseline.launch.summary}; "
                "if the kernel isn't meant for that, give a launch file"
            )
        elif not self._unsteady:
            self._agreed.append(baseline.launch)
        return finding

    def _on_further_launches(
        self, coverage: Coverage[Invoked], seeds: Sequence[AnyLaunch[Invoked]]
    ) -> _Finding | None:
        """These are bolder, so one in which OLD races or goes out of bounds just counts for nothing."""
        while self._agreed:
            coverage.add(self._agreed.pop(0))
        for launch in coverage.candidates(seeds, lambda: self._wrote):
            self._progress(f"{launch.kernel}: launch {self._launches + 1}, for code that has yet to run")
            try:
                baseline = self._run_original(launch)
            except (KernelFaultError, LaunchRefusedError):
                continue
            before = self._launches, self._bytes_compared, self._wrote, self.last_launch, [*self._notes]
            finding = self._on_derived(baseline)
            if finding and self._pair.is_sound(baseline.invocation):
                return finding
            if self._agreed:
                coverage.add(self._agreed.pop())
            else:
                self._launches, self._bytes_compared, self._wrote, self.last_launch, self._notes = before
                self._unsteady = None
        return None

    def _untested(self, coverage: Coverage[Invoked]) -> str | None:
        self._unchecked = coverage.unchecked()
        return describe_unchecked(self._unchecked, self._pair.listed_as) if self._unchecked else None

    def _first_to_run(self, attempts: Sequence[AnyLaunch[Invoked]]) -> _Baseline[Invoked]:
        for launch in attempts[:-1]:
            if self._wasted_seconds > _PATIENCE_SECONDS:
                break
            started = time.monotonic()
            try:
                baseline = self._run_original(launch)
                if not self._pair.strays_unnoticed or baseline.outcome == baseline.again:
                    return baseline
            except (KernelFaultError, LaunchRefusedError):
                pass
            self._wasted_seconds += time.monotonic() - started
        gentlest, started = attempts[-1], time.monotonic()
        try:
            return self._run_original(gentlest)
        except KernelFaultError:
            self._has_hung |= time.monotonic() - started >= gentlest.timeout
            raise

    def _run_original(self, launch: AnyLaunch[Invoked]) -> _Baseline[Invoked]:
        invocation = launch.invocation()
        # Other arguments may still end its loop, so every launch is tried. Such a run ends at once.
        share = _SHARE_AFTER_A_HANG if self._has_hung and not self._launches else 1
        started = time.monotonic()
        outcome, again = self._pair.old.run([invocation, invocation], share * launch.timeout)
        return _Baseline(launch, invocation, outcome, again, (time.monotonic() - started) / 2)

    def _challenge(self, baseline: _Baseline[Invoked], least_seconds: float = 0.0) -> _Finding | None:
        """A finding that ends the trial, if this launch gives one."""
        number = self._launches
        self._launches += 1
        timeout = max(least_seconds, baseline.launch.timeout, _SLOWDOWN_ALLOWED * baseline.seconds)
        self._check_steadiness(baseline, baseline.again)
        try:
            (outcome,) = self._pair.new.run([baseline.invocation], timeout)
        except KernelFaultError as fault:
            return _Finding("different", f"launch {number}: OLD finishes and NEW faults: {fault}")
        comparison = self._compare(baseline, outcome)
        self._bytes_compared += comparison.bytes_compared
        self._wrote = self._wrote or self._changed_memory(baseline)
        for _ in range(_CONFIRMATIONS if comparison.difference else 0):
            if not self._unsteady:
                self._rerun_original(baseline)
        if self._unsteady:
            return None  # bytes prove nothing now, but a later launch may still fault or break a promise
        if comparison.difference:
            return _Finding("different", str(comparison.difference), comparison.difference)
        if comparison.differing_bytes:
            self._notes.append(f"{comparison.differing_bytes:,} bytes differ, all within the tolerance")
        return self._check_variables(baseline, outcome)

    def _rerun_original(self, baseline: _Baseline[Invoked]) -> None:
        try:
            (outcome,) = self._pair.old.run([baseline.invocation], baseline.launch.timeout)
        except KernelFaultError as fault:
            self._unsteady = _Finding("nondeterministic", f"OLD faults in some runs of one launch: {fault}")
        else:
            self._check_steadiness(baseline, outcome)

    def _check_steadiness(self, baseline: _Baseline[Invoked], again: Outputs) -> None:
        comparison = self._compare(baseline, again)
        if comparison.difference and not self._unsteady:
            if baseline.launch.tolerance:
                reason = f"OLD differs from itself by more than the tolerance ({comparison.difference})"
            else:
                reason = (
                    f"OLD differs from itself ({comparison.difference}). A launch file can give a tolerance."
                )
            self._unsteady = _Finding("nondeterministic", reason)
        elif comparison.differing_bytes and not comparison.difference:
            self._notes.append("OLD differs from itself, within the tolerance")

    def _compare(self, baseline: _Baseline[Invoked], other: Outputs) -> OutputComparison:
        elements = {variable.name: variable.element for variable in self._pair.variables}
        return compare(baseline.outcome, other, baseline.launch, self._launches - 1, elements)

    def _check_variables(self, baseline: _Baseline[Invoked], new: Outputs) -> _Finding | None:
        old = baseline.outcome
        visible = {variable.name for variable in self._pair.variables if variable.visible}
        for name in unmatched_variables(old, new):
            if old.variables[name] == self._at_start(baseline.launch, name):
                continue
            problem = f"OLD writes the variable {name}, and NEW has none of that name and size"
            if name in visible:
                return _Finding("different", problem)
            self._notes.append(f"{problem}; the host can't see it, so it wasn't compared")
        return None

    def _changed_memory(self, baseline: _Baseline[Invoked]) -> bool:
        outcome = baseline.outcome
        return any(
            buffer.data != outcome.buffers[number] for number, buffer in baseline.invocation.buffers.items()
        ) or any(
            self._at_start(baseline.launch, name) not in (None, contents)
            for name, contents in outcome.variables.items()
        )

    def _at_start(self, launch: AnyLaunch[Invoked], variable: str) -> bytes | None:
        initial, given = self._initial.get(variable), dict(launch.variables).get(variable)
        return given.filled().data + initial[given.size :] if given and initial else initial

    @cached_property
    def _initial(self) -> Mapping[str, bytes]:
        return self._pair.initial_variables()
