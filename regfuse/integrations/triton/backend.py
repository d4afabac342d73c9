"""Triton's own back end: its LLVM, and its ptxas with the kernel's flags. A build is what Triton would ship.

It runs in a worker, since LLVM ends the process on what it can't parse or select.
"""

import contextlib
import io
from collections.abc import Mapping
from typing import Any

from regfuse.integrations.triton.compiled import TritonKernel
from regfuse.integrations.triton.settings import PTXAS_FIELD
from regfuse.support.errors import CannotRunError
from regfuse.support.processes import how_it_ended
from regfuse.support.workers import WorkerLostError, Workers
from regfuse.targets.backend import Build
from regfuse.targets.llc import complaint
from regfuse.targets.nvidia.assemblers.resources import read_resources


class TritonBackend:
    def __init__(self, workers: Workers, compiled: TritonKernel) -> None:
        from triton._C.libtriton import get_cache_invalidating_env_vars

        self._workers = workers
        self._metadata = dict(compiled.metadata)
        # Triton's knobs may change between kernels. The mark keeps regfuse's own LLVM out of these workers.
        self._environment = {**get_cache_invalidating_env_vars(), "REGFUSE_WORKER": "triton"}

    @property
    def description(self) -> str:
        return f"Triton {self._metadata['triton_version']}"

    def compile(self, ir: str, arch: str) -> Build:
        """The architecture is the kernel's own target, whatever is asked for."""
        try:
            return self._workers.call(_compile, ir, self._metadata, environment=self._environment)
        except WorkerLostError as lost:
            said = complaint(lost) or how_it_ended(lost.status)
            raise CannotRunError(f"Triton's LLVM stopped: {said}") from None


def _compile(ir: str, metadata: Mapping[str, Any]) -> Build:
    from triton import knobs
    from triton._C.libtriton import llvm, nvidia
    from triton.compiler.compiler import make_backend

    # The stage that makes the IR leaves these settings in LLVM, and the next one counts on them.
    llvm.init_targets()
    if hasattr(nvidia, "set_short_ptr"):
        nvidia.set_short_ptr()
    knobs.nvidia.dump_ptxas_log, knobs.nvidia.dump_nvptx = True, False
    knobs.nvidia.ptxas = knobs.nvidia.ptxas_blackwell = metadata[PTXAS_FIELD]
    backend = make_backend(metadata["target"])
    # JSON has made lists of tuples. The count of warps no longer matters, and may now be no valid option.
    options = backend.parse_options(
        {name: tuple(value) if isinstance(value, list) else value for name, value in metadata.items()}
        | {"num_warps": 1}
    )
    try:
        with contextlib.redirect_stdout(io.StringIO()) as log:
            ptx = backend.make_ptx(ir, {}, options, backend.target.arch)
            cubin = backend.make_cubin(ptx, {}, options, backend.target.arch)
    except Exception as error:
        raise CannotRunError(f"Triton's back end failed: {' '.join(str(error).split())[:300]}") from None
    return Build(kernels=read_resources(log.getvalue(), cubin), ptx=ptx, cubin=cubin)
