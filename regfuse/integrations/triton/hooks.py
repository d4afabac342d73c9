"""Where regfuse meets Triton: the stage that makes LLVM IR, the cache keys, and a kernel's first launch."""

import functools
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from triton import knobs
from triton.backends.nvidia.compiler import CUDABackend, get_ptxas
from triton.compiler import CompiledKernel
from triton.runtime import driver, jit

from regfuse.integrations.fallback import falling_back, warn_once
from regfuse.integrations.patches import wrap
from regfuse.integrations.triton import settings
from regfuse.integrations.triton.compiled import TritonKernel
from regfuse.integrations.triton.dispatch import BuildDispatcher
from regfuse.integrations.triton.settings import AWAITS_TUNING, METADATA_FIELD, PTXAS_FIELD, TritonSettings

Stage = Callable[[Any, dict[str, Any]], str]

_lock = threading.Lock()
_hook: "_StagesHook | None" = None


def activate(wanted: TritonSettings | None) -> None:
    global _hook
    with _lock:
        _wrap_triton()
        installed = knobs.runtime.add_stages_inspection_hook
        if wanted and (_hook is None or installed is not _hook):
            _hook = knobs.runtime.add_stages_inspection_hook = _StagesHook(installed)
        elif not wanted and _hook:
            if installed is _hook:
                knobs.runtime.add_stages_inspection_hook = _hook.previous
            _hook = None
        settings.set_current(wanted)


def cache_key() -> str:
    """The suffix for Triton's cache keys. A later hook may not call ours, so it gets keys of its own."""
    if (current := settings.current()) is None:
        return ""
    return current.key if knobs.runtime.add_stages_inspection_hook is _hook else f"{current.key}-displaced"


@functools.cache
def _wrap_triton() -> None:
    """Triton 3.6 leaves its hook out of every key, and later releases leave it out of the autotuner's."""

    def keyed(original: Callable[..., str], *arguments: Any) -> str:
        return original(*arguments) + cache_key()

    wrap(CUDABackend, "hash", keyed)  # on disk
    wrap(jit, "compute_cache_key", keyed)  # in memory
    wrap(CompiledKernel, "_init_handles", _load_kernel)


class _StagesHook:
    """Lets the hook that was there go first, so that regfuse is the last to touch the IR."""

    def __init__(self, previous: Any) -> None:
        self.previous = previous

    def __call__(self, *arguments: Any) -> Any:
        """Releases after 3.6 also call it with no arguments, for a key and that key's hash."""
        result = self.previous(*arguments) if self.previous else ("", "")
        # One that was left behind under another's hook only passes calls on.
        backend, stages, *_ = *arguments, None, None
        if stages is not None and self is _hook and settings.current():
            if isinstance(backend, CUDABackend):
                stages["llir"] = functools.partial(_make_llir, stages["llir"])
            else:
                warn_once("regfuse left Triton's kernels unchanged: it works only on those for NVIDIA GPUs")
        return result


def _make_llir(stage: Stage, module: Any, metadata: dict[str, Any]) -> str:
    """Leaves the IR as it is. Triton has no local arrays, so no rewrite may be kept without a timing."""
    ir = stage(module, metadata)
    metadata[PTXAS_FIELD] = get_ptxas(metadata["target"].arch).path
    is_instrumented = metadata.get("instrumentation_mode")
    metadata[METADATA_FIELD] = "unchanged: it is instrumented" if is_instrumented else AWAITS_TUNING
    return ir


def _load_kernel(load: Callable[[Any], None], kernel: Any) -> None:
    if kernel.module is None:
        load(kernel)
        if getattr(kernel.metadata, METADATA_FIELD, None) == AWAITS_TUNING:
            with falling_back(kernel.name):
                launcher = _Launcher(kernel)
                if launcher.builds.screen(kernel.n_regs, kernel.n_spills):
                    kernel._run = launcher


class _Launcher:
    """Stands in for a kernel's launcher while the build depends on the launch.

    Inductor keeps hold of it for longer.
    """

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._launcher = kernel._run
        self.builds = _KernelBuilds(kernel)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._launcher, name)

    def __call__(self, x: int, y: int, z: int, stream: int, _: int, *rest: Any) -> Any:
        builds = self.builds
        function = builds.for_launch((x, y, z), stream, rest[4:])  # after the metadata and the launch hooks
        if builds.is_final:
            self._kernel._run = self._launcher
        return self._launcher(x, y, z, stream, function or builds.original, *rest)


class _KernelBuilds(BuildDispatcher):
    def __init__(self, kernel: Any) -> None:
        super().__init__(TritonKernel.of(kernel), list(kernel.src.signature.values()))
        self._kernel = kernel
        self.original = kernel.function

    def _device(self) -> int:
        return int(driver.active.get_current_device())

    def _load(self, files: Mapping[str, Path], device: int) -> Any:
        """The old module stays loaded, for other sizes of grid, and for a CUDA graph that has captured it."""
        kernel, cubin = self._kernel, files["cubin"].read_bytes()
        texts = {form: files[form].read_text() for form in ("llir", "ptx")}
        loaded = driver.active.utils.load_binary(kernel.name, cubin, kernel.metadata.shared, device)
        kernel.module, kernel.function, kernel.n_regs, kernel.n_spills, kernel.n_max_threads = loaded
        kernel.kernel = cubin
        kernel.asm.update(texts, cubin=cubin)
        kernel.asm.pop("sass", None)
        return kernel.function

    def _describe(self, summary: str) -> None:
        self._kernel.metadata = self._kernel.metadata._replace(**{METADATA_FIELD: summary})
