"""What `torch.compile` needs beyond Triton's hooks: Inductor has its own processes, caches and launcher.

Its kernels' source holds the hash of Triton's back end, so all that it keys by source follows that hash.
"""

import copy
import functools
import sys
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

from regfuse.integrations.fallback import RegfuseWarning, falling_back, warn_once
from regfuse.integrations.patches import when_imported, wrap
from regfuse.integrations.triton import hooks, settings
from regfuse.integrations.triton.blueprint import Argument, Blueprint
from regfuse.integrations.triton.occasion import is_time_to_tune
from regfuse.integrations.triton.pool import POOL
from regfuse.integrations.triton.settings import AWAITS_TUNING, METADATA_FIELD, Settings

# Attributes that travel with Inductor's objects, from its pool and into its caches.
_WARNINGS, _UNTUNED = "_regfuse_warnings", "_regfuse_untuned"


@functools.cache
def install() -> None:
    for name, patch in (
        ("codecache", _key_graphs),
        ("async_compile", _reach_the_pool),
        ("runtime.triton_heuristics", _pass_on_warnings),
        ("runtime.static_triton_launcher", _tune_static_launches),
    ):
        when_imported(f"torch._inductor.{name}", functools.partial(_apply, patch))


def forget_compiled_functions() -> None:
    """They hold kernels that were built under other settings."""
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


def _compile_in_pool(wanted: Settings | None, *arguments: Any) -> tuple[Any, int]:
    from torch._inductor.runtime.compile_tasks import _worker_compile_triton

    hooks.activate(wanted)
    install()
    POOL.at_once = 1  # there is a process like this one for each core
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RegfuseWarning)
        autotuner, microseconds = _worker_compile_triton(*arguments)
    for other in (each for each in caught if each.category is not RegfuseWarning):
        warnings.showwarning(other.message, other.category, other.filename, other.lineno)
    if messages := [str(each.message) for each in caught if each.category is RegfuseWarning]:
        setattr(autotuner, _WARNINGS, messages)
    return autotuner, microseconds


def _pass_on_warnings(heuristics: ModuleType) -> None:
    def precompile(original: Callable[..., Any], autotuner: Any, *arguments: Any, **keywords: Any) -> Any:
        for message in vars(autotuner).pop(_WARNINGS, ()):
            warn_once(message)
        return original(autotuner, *arguments, **keywords)

    wrap(heuristics.CachingAutotuner, "precompile", precompile)


def _tune_static_launches(launchers: ModuleType) -> None:
    """This launcher keeps only a kernel's cubin, and goes past Triton's runtime."""

    def initialize(original: Callable[..., None], static: Any, kernel: Any) -> None:
        original(static, kernel)
        if getattr(kernel.metadata, METADATA_FIELD, None) == AWAITS_TUNING:
            passed = (name for n, name in enumerate(static.arg_names) if n not in static.full_constexprs)
            types = [kernel.src.signature.get(name, "constexpr") for name in passed]
            setattr(static, _UNTUNED, (Blueprint.of(kernel), [type for type in types if type != "constexpr"]))

    def run(original: Callable[..., None], static: Any, *arguments: Any) -> None:
        if _UNTUNED in static.__dict__ and is_time_to_tune(arguments[:3]):
            _tune(static, *arguments)
        original(static, *arguments)

    wrap(launchers.StaticallyLaunchedTritonKernel, "__init__", initialize)
    wrap(launchers.StaticallyLaunchedTritonKernel, "run", run)


def _tune(static: Any, x: int, y: int, z: int, stream: int, *values: Any) -> None:
    if not (untuned := vars(static).pop(_UNTUNED, None)):
        return  # another thread has taken it
    blueprint, types = untuned
    with falling_back(static.name):
        import torch

        from regfuse.integrations.triton.first_call import Call, settle

        arguments = [Argument(*pair) for pair in zip(types, values, strict=True)]
        call = Call(torch.cuda.current_device(), stream, (x, y, z), arguments)
        if not settle(blueprint, call, functools.partial(_adopt, static, call.device)):
            setattr(static, _UNTUNED, untuned)


def _adopt(static: Any, device: int, files: dict[str, Any]) -> None:
    """The old module stays loaded, since a CUDA graph may have captured it."""
    twin = copy.copy(static)  # which has loaded nothing
    twin.cubin_path = str(files["cubin"])
    twin.load_kernel(device)
    static.function, static.n_regs, static.n_spills = twin.function, twin.n_regs, twin.n_spills
    static.module, twin.module = getattr(twin, "module", None), None  # its owner unloads it
