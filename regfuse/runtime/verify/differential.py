"""The differential test of one kernel: chooses the launches that the oracle judges, and reaches a verdict.

A launch file gives one launch. Without one, the derived launches come first, and then those that the
coverage search proposes. "equal" needs both builds to finish, some output, and all code that differs to run.
"""

import time
from collections.abc import Callable, Sequence
from typing import Generic

from regfuse.runtime.faults import ChecksRefusedError, KernelFaultError, LaunchRefusedError
from regfuse.runtime.invocation import Invoked
from regfuse.runtime.launch.model import DERIVED_TIMEOUT_SECONDS, AnyLaunch
from regfuse.runtime.verify.builds import BuildPair
from regfuse.runtime.verify.coverage.search import CoverageSearch
from regfuse.runtime.verify.oracle import Conclusion, Evidence, Oracle, ReferenceRun
from regfuse.runtime.verify.verdict import KernelVerification, Unchecked, describe_unchecked
from regfuse.support.errors import CannotRunError

_PATIENCE_SECONDS = 40.0  # spent on attempts that fail; after that, each launch gets only its gentlest
_SHARE_AFTER_A_HANG = 0.1  # of a launch's time, for an original that has yet to finish even a gentlest one


class DifferentialTest(Generic[Invoked]):
    """Tests one kernel, once. `derive` makes up launches, each as a list of attempts, boldest first."""

    def __init__(
        self,
        pair: BuildPair[Invoked],
        kernel: str,
        derive: Callable[[], Sequence[Sequence[AnyLaunch[Invoked]]]],
        progress: Callable[[str], None],
        coverage: Callable[[], CoverageSearch] | None = None,
    ) -> None:
        self.decisive_launch: AnyLaunch[Invoked] | None = None  # or else the first to write anything
        self._pair = pair
        self._kernel = kernel
        self._derive = derive
        self._progress = progress
        self._coverage = coverage
        self._oracle = Oracle(pair)
        self._agreed: list[AnyLaunch[Invoked]] = []  # that the coverage search has yet to hear of
        self._unchecked: list[Unchecked] = []
        self._wasted_seconds = 0.0
        self._has_hung = False  # on a gentlest attempt

    @property
    def _evidence(self) -> Evidence:
        return self._oracle.evidence

    def run(self, given: AnyLaunch[Invoked] | None) -> KernelVerification:
        try:
            conclusion = self._on_given_launch(given) if given else self._on_derived_launches()
        except CannotRunError as error:
            conclusion = Conclusion("could_not_run", str(error))
        return KernelVerification(
            name=self._kernel,
            verdict=conclusion.verdict,
            device=self._pair.device,
            derived=given is None,
            launches=self._evidence.launches,
            bytes_compared=self._evidence.bytes_compared,
            reason=conclusion.reason,
            difference=conclusion.difference,
            unchecked=tuple(self._unchecked),
            notes=tuple(dict.fromkeys(self._evidence.notes)),
        )

    def _on_given_launch(self, launch: AnyLaunch[Invoked]) -> Conclusion:
        self._progress(f"{launch.kernel}: running on the {self._pair.device.upper()}")
        try:
            reference = self._run_reference(launch)
        except KernelFaultError as fault:
            raise CannotRunError(f"OLD faults: {fault}", "Check the launch's sizes and contents.") from None
        try:
            if conclusion := self._oracle.check_new(reference) or self._evidence.nondeterminism:
                return conclusion
        except LaunchRefusedError as refusal:
            return Conclusion("different", f"OLD starts and NEW doesn't: {refusal}")
        if not self._evidence.has_output:
            if self._pair.needs_output:
                raise CannotRunError("the launch gave no output to compare", "Check its sizes and contents.")
            self._evidence.notes.append(
                "the kernel changed no memory in this launch, so the match shows little"
            )
        if self._coverage:
            coverage = self._coverage()
            coverage.add(launch)
            if untested := self._untested(coverage):
                self._evidence.notes.append(untested)
        return Conclusion("equal")

    def _on_derived_launches(self) -> Conclusion:
        launches, device = self._derive(), self._pair.device.upper()
        dropped = []
        for number, attempts in enumerate(launches, 1):
            self._progress(f"{attempts[0].kernel}: launch {number} of {len(launches)} on the {device}")
            try:
                reference = self._first_to_run(attempts)
            except (KernelFaultError, LaunchRefusedError) as failure:
                dropped.append(str(failure))
                continue
            if conclusion := self._check_derived(reference):
                return conclusion
        coverage = self._coverage() if self._coverage and not self._evidence.nondeterminism else None
        if coverage and (conclusion := self._on_searched_launches(coverage, [each[-1] for each in launches])):
            return conclusion
        evidence = self._evidence
        if len(dropped) == len(launches) and not evidence.launches:
            raise CannotRunError(f"OLD fails on every derived launch: {dropped[0]}", "Give a launch file.")
        if dropped:
            evidence.notes.append(
                f"{len(dropped)} of {len(launches)} launches were dropped, since OLD fails: {dropped[0]}"
            )
        if not evidence.nondeterminism and not evidence.has_output:
            raise CannotRunError("no derived launch gave any output to compare", "Give a launch file.")
        if coverage and (untested := self._untested(coverage)):
            return Conclusion("incomplete", f"{untested}. Give a launch file; --write-launch starts one.")
        return evidence.nondeterminism or Conclusion("equal")

    def _on_searched_launches(
        self, coverage: CoverageSearch, seeds: Sequence[AnyLaunch[Invoked]]
    ) -> Conclusion | None:
        """These are bolder, so one in which OLD races or goes out of bounds just counts for nothing."""
        while self._agreed:
            coverage.add(self._agreed.pop(0))
        for launch in coverage.candidates(seeds, lambda: self._evidence.has_output):
            number = self._evidence.launches + 1
            self._progress(f"{launch.kernel}: launch {number}, for code that has yet to run")
            try:
                reference = self._run_reference(launch)
            except (KernelFaultError, LaunchRefusedError):
                continue
            before = self._evidence.copy(), self.decisive_launch
            conclusion = self._check_derived(reference)
            if conclusion and self._pair.is_sound(reference.invocation):
                return conclusion
            if self._agreed:
                coverage.add(self._agreed.pop())
            else:
                self._oracle.evidence, self.decisive_launch = before
        return None

    def _check_derived(self, reference: ReferenceRun[Invoked]) -> Conclusion | None:
        evidence, launch = self._evidence, reference.launch
        had_output = evidence.has_output
        try:
            conclusion = self._oracle.check_new(reference, DERIVED_TIMEOUT_SECONDS)  # however little OLD had
        except (LaunchRefusedError, ChecksRefusedError) as refusal:
            evidence.launches -= 1  # not a difference: nothing says that anyone launches it in this shape
            evidence.notes.append(f"NEW can't start a launch that OLD can ({launch.summary}): {refusal}")
            return None
        if conclusion or not had_output:
            self.decisive_launch = launch
        if conclusion:
            evidence.notes.append(
                f"launch {evidence.launches - 1} was derived: {launch.summary}; "
                "if the kernel isn't meant for that, give a launch file"
            )
        elif not evidence.nondeterminism:
            self._agreed.append(launch)
        return conclusion

    def _untested(self, coverage: CoverageSearch) -> str | None:
        self._unchecked = coverage.unchecked()
        return describe_unchecked(self._unchecked, self._pair.listed_as) if self._unchecked else None

    def _first_to_run(self, attempts: Sequence[AnyLaunch[Invoked]]) -> ReferenceRun[Invoked]:
        """The boldest attempt that OLD completes. Raises what the gentlest does, if there is none."""
        hopeless: AnyLaunch[Invoked] | None = None  # with buffers of any size
        for launch in attempts[:-1]:
            if self._wasted_seconds > _PATIENCE_SECONDS:
                break
            if hopeless and launch.differs_only_in_sizes(hopeless):
                continue
            started = time.monotonic()
            try:
                reference = self._run_reference(launch)
                if not self._pair.strays_unnoticed or reference.outputs == reference.again:
                    return reference
            except KernelFaultError as fault:
                hopeless = launch if fault.is_hang or fault.is_misalignment else None
            except LaunchRefusedError:
                hopeless = launch
            self._wasted_seconds += time.monotonic() - started
        gentlest, started = attempts[-1], time.monotonic()
        try:
            return self._run_reference(gentlest)
        except KernelFaultError:
            self._has_hung |= time.monotonic() - started >= gentlest.timeout
            raise

    def _run_reference(self, launch: AnyLaunch[Invoked]) -> ReferenceRun[Invoked]:
        # Other arguments may still end its loop, so every launch is tried. Such a run ends at once.
        share = _SHARE_AFTER_A_HANG if self._has_hung and not self._evidence.launches else 1
        return self._oracle.run_reference(launch, share * launch.timeout)
