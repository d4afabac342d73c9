"""What a differential test needs of one kernel or shader: its two builds on a device, and its launches.

`kernels/preparation.py` and `shaders/preparation.py` each turn a `VerifyRequest` into these.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal, Protocol, TypeVar

from regfuse.runtime.invocation import AnyInvocation, Invoked, Outputs
from regfuse.runtime.launch.file import LaunchSource
from regfuse.runtime.launch.model import AnyLaunch
from regfuse.runtime.signature.model import WritableVariable, list_kernels
from regfuse.runtime.verify.coverage.search import CoverageSearch
from regfuse.runtime.verify.verdict import DeviceName
from regfuse.support.errors import InputError

Accepted_contra = TypeVar("Accepted_contra", bound=AnyInvocation, contravariant=True)


@dataclass(frozen=True, kw_only=True)
class VerifyRequest:
    """The options of `verify`."""

    launch: LaunchSource | None
    kernel: str | None
    device: Literal["auto", "cpu", "gpu"]
    arch: str | None
    write_launch: Path | None

    def __post_init__(self) -> None:
        if self.device not in ("auto", "cpu", "gpu"):
            raise InputError(f"unknown device '{self.device}'", "Choose auto, cpu or gpu.")
        if self.write_launch and self.launch is not None:
            remedy = "Give --launch or --write-launch, not both."
            raise InputError("only a derived launch can be written", remedy)
        if self.write_launch and self.write_launch.is_file():  # it may hold the user's edits
            raise InputError("this file exists", "Remove it, or name another.", str(self.write_launch))

    def check_one_to_write(self, names: list[str]) -> None:
        """Refuses to write one launch file for several kernels."""
        if self.write_launch and len(names) > 1:
            remedy = f"Name it with --kernel. {list_kernels(names)}"
            raise InputError("a launch file is for one kernel", remedy)


class Executable(Protocol[Accepted_contra]):
    """One build, loaded on a device."""

    def run(self, invocations: Sequence[Accepted_contra], timeout: float) -> list[Outputs]:
        """Each run may take `timeout` seconds. Raises `KernelFaultError` or `CannotRunError`."""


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


@dataclass(frozen=True, kw_only=True)
class PreparedKernel:
    """One kernel or shader entry point, ready to be tested."""

    name: str
    pair: BuildPair[Any]
    given: AnyLaunch[Any] | None  # from a launch file
    derive: Callable[[], Sequence[Sequence[AnyLaunch[Any]]]]  # each launch as its attempts, boldest first
    coverage: Callable[[], CoverageSearch]
    launch_text: Callable[[Any], str]  # a derived launch as a launch file
    assumptions: Sequence[str] = ()  # what NEW takes for granted and OLD doesn't, as notes on "equal"
    may_round_otherwise: bool = False  # than on a GPU
