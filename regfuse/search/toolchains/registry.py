"""Opens an input for the target that its format names."""

from regfuse.formats.registry import format_of
from regfuse.search.toolchains.cuda import CudaToolchain
from regfuse.search.toolchains.llvm import AmdgcnToolchain, NvptxToolchain
from regfuse.search.toolchains.ptx import PtxToolchain
from regfuse.search.toolchains.toolchain import AnyToolchain, Job
from regfuse.search.toolchains.vulkan import VulkanToolchain

_TARGETS: dict[str, type[AnyToolchain]] = {
    "nvptx": NvptxToolchain,
    "amdgcn": AmdgcnToolchain,
    "ptx": PtxToolchain,
    "vulkan": VulkanToolchain,
}


def open_toolchain(job: Job) -> AnyToolchain:
    format = format_of(job.given.data)
    code = format.load(job.workers, job.given.data)
    kind = CudaToolchain if job.given.cuda else _TARGETS[format.default_target(code)]
    return kind(job, format, code)
