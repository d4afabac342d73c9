"""Chooses the toolchain for an input, by its format's default target."""

from regfuse.formats.registry import format_of
from regfuse.search.toolchains.cuda import CudaToolchain
from regfuse.search.toolchains.job import Job
from regfuse.search.toolchains.llvm import AmdgcnToolchain, NvptxToolchain
from regfuse.search.toolchains.ptx import PtxToolchain
from regfuse.search.toolchains.toolchain import AnyToolchain
from regfuse.search.toolchains.vulkan import VulkanToolchain

_TOOLCHAINS: dict[str, type[AnyToolchain]] = {
    "nvptx": NvptxToolchain,
    "amdgcn": AmdgcnToolchain,
    "ptx": PtxToolchain,
    "vulkan": VulkanToolchain,
}


def open_toolchain(job: Job) -> AnyToolchain:
    format = format_of(job.given.data)
    code = format.load(job.workers, job.given.data)
    kind = CudaToolchain if job.given.cuda else _TOOLCHAINS[format.default_target(code)]
    return kind(job, format, code)
