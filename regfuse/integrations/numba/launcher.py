"""Launches one of Numba's compiled kernels with whichever build suits the launch.

Guards are checked on the very values that go to the driver, at every launch. A kernel with nothing to
gain gets Numba's own `launch` back, and pays nothing from then on.
"""

import threading
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import Any

import cuda.core
from numba.cuda.cudadrv import devices

from regfuse.integrations.acceptance import MOST_SHORT_LAUNCHES, MOST_TIMINGS, TOO_SHORT
from regfuse.integrations.fallback import falling_back
from regfuse.integrations.numba.compiled import NumbaKernel
from regfuse.integrations.numba.decision import Decision
from regfuse.integrations.numba.guards import Dimensions, LaunchGuard, NumbaLaunch
from regfuse.integrations.numba.optimizer import NumbaOptimizer

_SHARED_BYTES_WITHOUT_OPT_IN = 48 * 1024
_FAILED = Decision(uses_regfuse=False, reason="regfuse failed, and a RegfuseWarning said how")
_ALWAYS_SHORT = Decision(uses_regfuse=False, reason="no launch has been long enough to time")


@dataclass(frozen=True)
class _Variant:
    guard: LaunchGuard
    function: Any  # loaded; Numba's own where that is the better build


@lru_cache
def _config(grid: Dimensions, block: Dimensions, shared_bytes: int) -> Any:
    """Numba makes one for each launch. Keeping it offsets some of the cost of checking guards."""
    return cuda.core.LaunchConfig(grid=grid, block=block, shmem_size=shared_bytes)


class Launcher:
    def __init__(self, kernel: Any, name: str, decisions: list[Decision], cache: Path | None) -> None:
        self._kernel, self._name, self._decisions, self._cache = kernel, name, decisions, cache
        self._argument_types = kernel.argument_types
        self._lock = threading.Lock()
        self._is_retired = False
        self._launches = 0
        # By Numba's loaded function, of which each device has its own.
        self._variants: dict[Any, list[_Variant]] = {}
        self._optimizers: dict[Any, NumbaOptimizer] = {}

    def launch(
        self, args: Any, griddim: Dimensions, blockdim: Dimensions, stream: Any = 0, sharedmem: int = 0
    ) -> None:
        kernel = self._kernel
        original = kernel.library.get_cufunc()
        if original not in self._variants:
            self._open(original)
        if self._is_retired:
            type(kernel).launch(kernel, args, griddim, blockdim, stream, sharedmem)
            return

        afterwards: list[Any] = []  # these copy host arrays back
        values: list[Any] = []
        for argument_type, argument in zip(self._argument_types, args, strict=False):
            kernel._prepare_args(argument_type, argument, stream, afterwards, values)
        for variant in self._variants[original]:
            if variant.guard.admits(griddim, blockdim, sharedmem, values):
                function = variant.function
                break
        else:
            launch = NumbaLaunch(devices.get_context().device, stream, griddim, blockdim, sharedmem, values)
            function = self._function_for(original, launch)
        self._launches += 1
        if self._launches == MOST_SHORT_LAUNCHES and not any(each.uses_regfuse for each in self._decisions):
            self._retire(_ALWAYS_SHORT)
        if sharedmem + function.attrs.shared > _SHARED_BYTES_WITHOUT_OPT_IN:
            function = original  # the only one that its user can have opted in

        config = _config(griddim, blockdim, sharedmem)
        try:
            cuda.core.launch(stream, config, function.kernel, *values)
        except Exception:
            if function is original:
                raise
            # Nothing has run. If Numba's build is refused too, the launch is at fault and the error is its.
            cuda.core.launch(stream, config, original.kernel, *values)
            self._retire(_FAILED)
            with falling_back(self._name):
                raise
        for step in afterwards:
            step()

    def _open(self, original: Any) -> None:
        with self._lock:
            if original in self._variants or self._is_retired:
                return
            decision: Decision | None = _FAILED
            with falling_back(self._name):
                optimizer = NumbaOptimizer(NumbaKernel(self._kernel, original), self._cache)
                decision = optimizer.decision_in_advance()
                self._optimizers[original] = optimizer
            if decision:
                self._retire(decision)
            self._variants[original] = []

    def _function_for(self, original: Any, launch: NumbaLaunch) -> Any:
        if not 0 < prod(launch.block) <= original.attrs.maxthreads:
            return original  # which the driver will refuse
        with self._lock:
            variants = self._variants[original]
            for variant in variants:  # another thread may have been here first
                if variant.guard.admits(launch.grid, launch.block, launch.shared_bytes, launch.values):
                    return variant.function
            if self._is_retired:
                return original
            with falling_back(self._name):
                optimizer, guard = self._optimizers[original], LaunchGuard()
                if len(variants) < MOST_TIMINGS:
                    guard = optimizer.guard_for(launch)
                    guard = guard.covering(variants[-1].guard) if variants else guard
                decision, cubin = optimizer.build(guard, launch)
                function = self._load(cubin) if cubin else original
                if cubin or variants or decision.reason.endswith(TOO_SHORT):  # a larger launch may be timed
                    self._decisions.append(decision)
                    variants.append(_Variant(guard, function))
                else:
                    self._retire(decision)
                return function
            self._retire(_FAILED)
            return original

    def _load(self, cubin: bytes) -> Any:
        module = devices.get_context().create_module_image(cuda.core.ObjectCode.from_cubin(cubin))
        function = module.get_function(self._kernel.entry_name)
        if (carveout := getattr(self._kernel, "shared_memory_carveout", None)) is not None:
            function.set_shared_memory_carveout(carveout)
        return function

    def _retire(self, decision: Decision) -> None:
        self._decisions.append(decision)
        self._is_retired = True
        vars(self._kernel).pop("launch", None)
