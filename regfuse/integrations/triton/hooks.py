"""Where regfuse meets Triton: the stage that makes LLVM IR, the cache keys, and a kernel's first launch."""

import functools
import threading
from collections.abc import Callable
from typing import Any

from triton import knobs
from triton.backends.nvidia.compiler import CUDABackend, get_ptxas
from triton.compiler import CompiledKernel
from triton.runtime import driver, jit

from regfuse.integrations.fallback import falling_back, warn_once
from regfuse.integrations.patches import wrap
from regfuse.integrations.triton import settings
from regfuse.integrations.triton.blueprint import Blueprint, flattened
from regfuse.integrations.triton.occasion import is_time_to_tune
from regfuse.integrations.triton.settings import AWAITS_TUNING, METADATA_FIELD, PTXAS_FIELD, Settings

Stage = Callable[[Any, dict[str, Any]], str]

_FAILED = "unchanged: regfuse could not work on it"

_lock = threading.Lock()
_hook: "_StagesHook | None" = None


def activate(wanted: Settings | None) -> None:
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
    """A hook that came later may or may not call ours, so its kernels are kept apart from the others."""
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
        if stages is not None and self is _hook and (current := settings.current()):
            if isinstance(backend, CUDABackend):
                stages["llir"] = functools.partial(_make_llir, stages["llir"], current)
            else:
                warn_once("regfuse left Triton's kernels unchanged: it works only on those for NVIDIA GPUs")
        return result


def _make_llir(stage: Stage, current: Settings, module: Any, metadata: dict[str, Any]) -> str:
    ir = stage(module, metadata)
    metadata[PTXAS_FIELD] = get_ptxas(metadata["target"].arch).path
    if metadata.get("instrumentation_mode"):
        metadata[METADATA_FIELD] = "unchanged: it is instrumented"
    elif current.tune:
        metadata[METADATA_FIELD] = AWAITS_TUNING
    else:
        metadata[METADATA_FIELD] = _FAILED
        blueprint = Blueprint(ir, metadata)
        with falling_back(blueprint.name):
            from regfuse.integrations.triton.choosing import optimized

            choice = optimized(blueprint, current.effort)
            ir, metadata[METADATA_FIELD] = choice.ir, choice.summary
    return ir


def _load_kernel(load: Callable[[Any], None], kernel: Any) -> None:
    if kernel.module is None:
        load(kernel)
        if getattr(kernel.metadata, METADATA_FIELD, None) == AWAITS_TUNING:
            kernel._run = _FirstLaunch(kernel)


class _FirstLaunch:
    """Stands in for a kernel's launcher until the kernel is tuned. Inductor keeps hold of it for longer."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._launcher = kernel._run
        self._lock = threading.Lock()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._launcher, name)

    def __call__(self, x: int, y: int, z: int, stream: int, _: int, *rest: Any) -> Any:
        if self._kernel._run is self and is_time_to_tune((x, y, z)):
            with self._lock:
                if self._kernel._run is self:
                    self._tune((x, y, z), stream, rest[4:])  # after the metadata and the launch hooks
        return self._launcher(x, y, z, stream, self._kernel.function, *rest)

    def _tune(self, grid: tuple[int, int, int], stream: int, values: tuple[Any, ...]) -> None:
        kernel, is_settled = self._kernel, True
        with falling_back(kernel.name):
            from regfuse.integrations.triton.first_call import Call, settle

            arguments = flattened(kernel.src.signature.values(), values)
            call = Call(driver.active.get_current_device(), stream, grid, arguments)
            is_settled = settle(Blueprint.of(kernel), call, functools.partial(self._adopt, call.device))
        if is_settled:
            kernel._run = self._launcher
            if getattr(kernel.metadata, METADATA_FIELD) == AWAITS_TUNING:
                kernel.metadata = kernel.metadata._replace(**{METADATA_FIELD: _FAILED})

    def _adopt(self, device: int, files: dict[str, Any]) -> None:
        """The old module stays loaded, since a CUDA graph may have captured it."""
        kernel, cubin = self._kernel, files["cubin"].read_bytes()
        texts = {form: files[form].read_text() for form in ("llir", "ptx")}
        loaded = driver.active.utils.load_binary(kernel.name, cubin, kernel.metadata.shared, device)
        kernel.module, kernel.function, kernel.n_regs, kernel.n_spills, kernel.n_max_threads = loaded
        kernel.kernel = cubin
        kernel.asm.update(texts, cubin=cubin)
        kernel.asm.pop("sass", None)
        kernel.metadata = kernel.metadata._replace(**{METADATA_FIELD: files["txt"].read_text()})
