"""The entry point of `verify`, for kernels and for shaders: has each prepared, and then tested.

Bad input is refused before anything runs. After that, whatever happens to a kernel is in its verdict.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal

from regfuse.runtime.launch.file import LaunchSource
from regfuse.runtime.verify.builds import PreparedKernel, VerifyRequest
from regfuse.runtime.verify.differential import DifferentialTest
from regfuse.runtime.verify.kernels.modules import ModuleUnderTest
from regfuse.runtime.verify.kernels.preparation import prepare_kernels
from regfuse.runtime.verify.shaders.preparation import prepare_shaders
from regfuse.runtime.verify.verdict import KernelVerification, Verification
from regfuse.support import writing
from regfuse.support.errors import InputError
from regfuse.support.workers import Workers


def verify_modules(
    workers: Workers,
    old: ModuleUnderTest | bytes,
    new: ModuleUnderTest | bytes,
    *,
    launch: LaunchSource | None = None,
    kernel: str | None = None,
    device: Literal["auto", "cpu", "gpu"] = "auto",
    arch: str | None = None,
    progress: Callable[[str], None] | None = None,
    write_launch: Path | None = None,
) -> Verification:
    """Runs both modules and compares what they write: by default, in every kernel of OLD.

    Bytes are valid SPIR-V. On the GPU, an `arch` that it can't run gives way to its own. On the CPU, `arch`
    decides which of PTX's multiplies and adds are fused, or the size of an amdgcn kernel's wave.
    """
    request = VerifyRequest(launch=launch, kernel=kernel, device=device, arch=arch, write_launch=write_launch)
    verdicts = [
        _test(each, progress or (lambda _: None), write_launch) if isinstance(each, PreparedKernel) else each
        for each in _prepare(workers, old, new, request)
    ]
    return Verification(tuple(verdicts))


def _prepare(
    workers: Workers, old: ModuleUnderTest | bytes, new: ModuleUnderTest | bytes, request: VerifyRequest
) -> Iterator[PreparedKernel | KernelVerification]:
    """A kernel that can't be prepared comes as its verdict."""
    if isinstance(old, bytes) and isinstance(new, bytes):
        return prepare_shaders(workers, old, new, request)
    if isinstance(old, bytes) or isinstance(new, bytes):
        one, other = ("SPIR-V" if isinstance(each, bytes) else each.language for each in (old, new))
        raise InputError(f"one module is {one} and the other {other}", "Give two of one format.")
    return prepare_kernels(workers, old, new, request)


def _test(
    kernel: PreparedKernel, progress: Callable[[str], None], write_launch: Path | None
) -> KernelVerification:
    test = DifferentialTest(kernel.pair, kernel.name, kernel.derive, progress, kernel.coverage)
    result = test.run(kernel.given)
    if write_launch:
        text = kernel.launch_text(test.decisive_launch or kernel.derive()[0][0])
        writing.write_file(write_launch, text.encode())
    if result.verdict != "equal":
        return result
    if kernel.may_round_otherwise and kernel.coverage().differs:
        return replace(result, verdict="incomplete", reason="only a GPU can show that both round alike")
    return replace(result, notes=(*result.notes, *kernel.assumptions))
