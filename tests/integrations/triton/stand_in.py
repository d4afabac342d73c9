"""An H100 that isn't there. Tensors are in host memory; launches are recorded, and don't run.

Times are decided by a script. What regfuse runs to compare outputs does run, on the CPU.
"""

from types import SimpleNamespace
from typing import ClassVar, NamedTuple

import triton
from triton.backends.compiler import GPUTarget

from regfuse.formats.llvm.tools import llvm_tools
from regfuse.integrations.triton.backend import TritonBackend
from regfuse.integrations.triton.worker_pool import POOL
from regfuse.runtime.cuda.benchmark import CudaBenchmark
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.faults import KernelFaultError
from regfuse.runtime.timing import Timing
from regfuse.targets.nvidia.binaries.cubin import register_counts
from tests.integrations.stand_in import CudaDriver

TARGET = GPUTarget("cuda", 90, 32)


class Launched(NamedTuple):
    cubin: bytes
    grid: tuple
    arguments: tuple


class Driver:
    """Triton's side. A loaded function is its cubin."""

    launches: ClassVar[list] = []

    def __init__(self):
        self.utils = SimpleNamespace(
            get_device_properties=lambda _: {"max_shared_mem": 232448, "multiprocessor_count": 132},
            load_binary=lambda name, cubin, shared, device: (object(), cubin, registers_of(cubin), 0, 1024),
            unload_module=lambda _: None,
        )

    @staticmethod
    def is_active():
        return True

    def launcher_cls(self, source, metadata):
        def launch(x, y, z, stream, function, packed, launch_metadata, on_entry, on_exit, *arguments):
            self.launches.append(Launched(function, (x, y, z), arguments))

        return launch

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 7

    def get_current_target(self):
        return TARGET


def install_driver():
    nvidia = triton.backends.backends["nvidia"]
    triton.backends.backends["nvidia"] = type(nvidia)(nvidia.compiler, Driver)
    triton.runtime.driver.set_active(Driver())


class Gpu(CudaDriver):
    """regfuse's side. `seconds(build)` says how long a build takes, or None if it faults."""

    def __init__(self, monkeypatch):
        super().__init__(monkeypatch)
        self.is_deterministic = True
        self.seconds = lambda build: figures(build).registers / 1000
        self.first_seconds = 0.001
        self.measurements, self.runs, self.builds = [], [], {}
        compile = TritonBackend.compile

        def noting_compile(backend, ir, arch):
            build = compile(backend, ir, arch)
            self.builds[build.cubin] = ir, build
            return build

        monkeypatch.setattr(TritonBackend, "compile", noting_compile)
        monkeypatch.setattr(CudaBenchmark, "_time", lambda *arguments: self._time(*arguments))
        monkeypatch.setattr(CudaBenchmark, "_run", lambda *arguments: self._run(*arguments))

    def _time(self, benchmark, cubins, rounds, timeout):
        self.measurements.append(benchmark._invocation)
        timings = []
        for number, cubin in enumerate(cubins):
            # The original is timed once before regfuse has built anything.
            seconds = self.seconds(self.builds[cubin][1]) if cubin in self.builds else self.first_seconds
            if seconds is None:
                raise KernelFaultError("the kernel touched memory that it doesn't own")
            timings.append(
                Timing((seconds,) * rounds, (0,), "same" if self.is_deterministic else str(number))
            )
        return timings

    def _run(self, benchmark, cubin):
        with POOL.borrowed() as workers:
            ir = llvm_tools.load(workers, self.builds[cubin][0].encode())
            self.runs += run_on_cpu(workers, ir, [benchmark._invocation])
        return self.runs[-1]


def figures(build):
    (used,) = build.kernels.values()
    return used


def registers_of(cubin):
    """Some cases stand any bytes in for a cubin."""
    return max(register_counts(cubin).values()) if cubin.startswith(b"\x7fELF") else 0
