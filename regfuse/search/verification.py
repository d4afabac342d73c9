"""`verify`'s front end: opens two inputs with their toolchains, and hands them to the runtime's verifier."""

from pathlib import Path
from typing import Literal, cast

from regfuse.runtime.launch.file import LaunchSource
from regfuse.runtime.verify.kernels.modules import ModuleUnderTest
from regfuse.runtime.verify.verdict import Verification
from regfuse.runtime.verify.verifier import verify_modules
from regfuse.search.candidates.builder import Progress
from regfuse.search.inputs import Input, Source, blaming, read_pair
from regfuse.search.options import checked_options
from regfuse.search.toolchains.job import Job
from regfuse.search.toolchains.kernels import KernelToolchain
from regfuse.search.toolchains.registry import open_toolchain
from regfuse.support import writing
from regfuse.support.workers import Workers
from regfuse.targets.backend import Backend


def verify_sources(
    workers: Workers,
    old: Source,
    new: Source,
    launch: LaunchSource | None,
    kernel: str | None,
    device: Literal["auto", "cpu", "gpu"],
    arch: str | None,
    backend: Backend | None = None,
    progress: Progress | None = None,
    write_launch: Path | None = None,
) -> Verification:
    def under_test(given: Input) -> ModuleUnderTest | bytes:
        if write_launch:
            writing.check_destination(write_launch, [given.name])
        with blaming(given.name):
            job = Job(workers=workers, given=given, options=checked_options(arch=arch), backend=backend)
            toolchain = open_toolchain(job)
            toolchain.check_options()
            return (
                toolchain.under_test()
                if isinstance(toolchain, KernelToolchain)
                else cast(bytes, toolchain.code)
            )

    return verify_modules(
        workers,
        *map(under_test, read_pair(workers, old, new, arch)),
        launch=launch,
        kernel=kernel,
        device=device,
        arch=arch,
        progress=progress,
        write_launch=write_launch,
    )
