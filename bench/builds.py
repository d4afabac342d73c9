"""The plain build that regfuse's output is held against."""

from pathlib import Path

from regfuse import Build
from regfuse.search.llvm import runnable_ir
from regfuse.targets.nvidia.backend import LlvmBackend
from regfuse.workers import Workers

ARCH = "sm_90"  # every target is stated for it


def plain_build(workers: Workers, source: Path, arch: str) -> Build:
    """What llc and ptxas make of a file, after LLVM's -O3 if it is unoptimized."""
    return LlvmBackend(workers).compile(runnable_ir(workers, source.read_bytes(), arch), arch)
