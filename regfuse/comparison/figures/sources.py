"""Builds a source as it stands, as `optimize` builds its baseline, for its figures and compile time."""

import hashlib
from dataclasses import dataclass, replace

from regfuse.comparison.model import MeasuredKernel, MeasuredModule
from regfuse.formats.kernel_names import matching_kernels
from regfuse.search.inputs import Input, declared_arch, ptx_outline
from regfuse.search.options import Options
from regfuse.search.scope import selected_kernels
from regfuse.search.summary import figures_of
from regfuse.search.toolchains.job import Job
from regfuse.search.toolchains.registry import open_toolchain
from regfuse.support.workers import Workers


@dataclass(frozen=True)
class Counterpart:
    """What the module on the other side says of how to build this one."""

    arch: str | None = None  # for a module that names none
    ptx_version: int = 0  # one ptxas is to assemble both


def measure(
    options: Options, other: Counterpart, workers: Workers, given: Input
) -> tuple[MeasuredModule, frozenset[str]]:
    """The module's figures, and which of the options' specialization constants it has."""
    # In PTX, one kernel can be assembled alone. It may also have another name here, or be in another file.
    outline = ptx_outline(given.data) if options.kernel else None
    matches = matching_kernels(outline.kernels, options.kernel or "") if outline else []
    options = replace(options, kernel=matches[0] if len(matches) == 1 else None)
    default = None if declared_arch(given.data) else other.arch
    built = open_toolchain(
        Job(
            workers=workers,
            given=given,
            options=options,
            default_arch=default,
            least_ptx_version=other.ptx_version,
        )
    ).plain_build()
    selected_kernels([*built.cost_models, *built.unmeasured], None)  # raises if there is none
    kernels = (
        MeasuredKernel(
            name=name,
            input=given.name,
            figures=figures_of(built.cost_models[name], built.build.kernels[name]),
            arch=built.arch,
            backend=built.backend,
            block_threads=built.cost_models[name].threads,
            block_assumed=built.cost_models[name].assumes_block,
            block_guessed=built.cost_models[name].launch.threads is None,
            dynamic_shared_bytes=built.shared_bytes,
        )
        for name in built.cost_models
    )
    module = MeasuredModule(
        input=given.name,
        kernels=tuple(kernels),
        unmeasured=built.unmeasured,
        file_hash=hashlib.sha256(given.data).hexdigest()[:16] if built.unmeasured else None,
        backend=built.backend,
        compile_seconds=round(built.seconds, 4) if built.cost_models else None,
    )
    return module, built.constants
