"""What `torch.compile` needs beyond Triton's hooks: Inductor has its own processes, caches and launcher.

Its kernels' source holds the hash of Triton's back end, so all that it keys by source follows that hash.
"""

import copy
import functools
import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from regfuse.integrations.fallback import falling_back
from regfuse.integrations.patches import when_imported, wrap
from regfuse.integrations.triton import hooks, settings
from regfuse.integrations.triton.compiled import TritonKernel
from regfuse.integrations.triton.dispatch import BuildDispatcher
from regfuse.integrations.triton.settings import AWAITS_TUNING, METADATA_FIELD, TritonSettings

_UNTUNED = "_regfuse_untuned"  # an attribute that travels with a launcher, from the pool and into the caches
_builds: "weakref.WeakKeyDictionary[Any, _StaticBuilds]" = weakref.WeakKeyDictionary()  # these must not


@functools.cache
def install() -> None:
    for name, patch in (
        ("codecache", _key_graphs),
        ("async_compile", _reach_the_pool),
        ("runtime.static_triton_launcher", _tune_static_launches),
    ):
        when_imported(f"torch._inductor.{name}", functools.partial(_apply, patch))


def forget_compiled_functions() -> None:
    """Clear Dynamo's caches, which hold kernels that were built under other settings."""
    with falling_back("what torch.compile has compiled so far"):
        if triton_facts := sys.modules.get("torch.utils._triton"):
            triton_facts.triton_hash_with_backend.cache_clear()
        if dynamo := sys.modules.get("torch._dynamo"):
            dynamo.reset_code_caches()


def _apply(patch: Callable[[ModuleType], None], module: ModuleType) -> None:
    with falling_back(module.__name__):
        patch(module)


def _key_graphs(codecache: ModuleType) -> None:
    """Whole graphs are cached, with their kernels, by a hash of this object's attributes."""

    def initialize(original: Callable[..., None], details: Any, *arguments: Any, **keywords: Any) -> None:
        original(details, *arguments, **keywords)
        if key := hooks.cache_key():
            details.regfuse = key

    wrap(codecache.FxGraphHashDetails, "__init__", initialize)


def _reach_the_pool(async_compile: Any) -> None:
    del async_compile._worker_compile_triton  # which fails, and so warns, if Inductor has renamed it
    async_compile._worker_compile_triton = _PoolTask()


class _PoolTask:
    """Takes the settings along with each kernel, since the pool may have started under others."""

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial, (_compile_in_pool, settings.current())

    def __call__(self, *arguments: Any) -> Any:
        return _compile_in_pool(settings.current(), *arguments)


def _compile_in_pool(wanted: TritonSettings | None, *arguments: Any) -> Any:
    from torch._inductor.runtime.compile_tasks import _worker_compile_triton

    hooks.activate(wanted)
    install()
    return _worker_compile_triton(*arguments)


def _tune_static_launches(launchers: ModuleType) -> None:
    """This launcher keeps only a kernel's cubin, and goes past Triton's runtime."""

    def initialize(original: Callable[..., None], static: Any, kernel: Any) -> None:
        original(static, kernel)
        if getattr(kernel.metadata, METADATA_FIELD, None) == AWAITS_TUNING:
            passed = (name for n, name in enumerate(static.arg_names) if n not in static.full_constexprs)
            types = [kernel.src.signature.get(name, "constexpr") for name in passed]
            setattr(
                static, _UNTUNED, (TritonKernel.of(kernel), [type for type in types if type != "constexpr"])
            )

    def run(original: Callable[..., None], static: Any, *arguments: Any) -> None:
        if _UNTUNED in static.__dict__:
            static = _build_for(static, *arguments)
        original(static, *arguments)

    wrap(launchers.StaticallyLaunchedTritonKernel, "__init__", initialize)
    wrap(launchers.StaticallyLaunchedTritonKernel, "run", run)


def _build_for(static: Any, x: int, y: int, z: int, stream: int, *values: Any) -> Any:
    if not (builds := _builds.get(static)):
        if not (untuned := vars(static).get(_UNTUNED)):
            return static  # another thread has found that there is nothing to gain
        builds = _builds[static] = _StaticBuilds(static, *untuned)
        builds.screen(static.n_regs, static.n_spills)
    twin = builds.for_launch((x, y, z), stream, values)
    if builds.is_final and not twin:
        vars(static).pop(_UNTUNED, None)
    return twin or static


class _StaticBuilds(BuildDispatcher):
    """Each build is a twin of Inductor's launcher."""

    def __init__(self, static: Any, compiled: TritonKernel, types: Sequence[str]) -> None:
        super().__init__(compiled, types)
        self._static = weakref.ref(static)

    def _device(self) -> int:
        import torch

        return int(torch.cuda.current_device())

    def _load(self, files: Mapping[str, Path], device: int) -> Any:
        twin: Any = copy.copy(self._static())  # which has loaded nothing
        twin.cubin_path = str(files["cubin"])
        twin.load_kernel(device)
        return twin

    def _describe(self, summary: str) -> None:
        """This launcher keeps no metadata."""
