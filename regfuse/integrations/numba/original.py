"""Numba's own build of a kernel for the current device. All that is read from its internals is read here."""

from functools import cached_property
from pathlib import Path
from typing import Any

from numba.cuda.cudadrv import libs, nvvm

from regfuse.targets.backend import Resources
from regfuse.targets.nvidia.cubin import instruction_counts


class Original:
    def __init__(self, kernel: Any, function: Any) -> None:
        self._kernel, self._library, self._attributes = kernel, kernel.library, function.attrs
        self.entry: str = kernel.entry_name
        self.arch = "sm_" + "".join(map(str, self._library._ensure_cc(None)))
        self.max_registers: int | None = self._library._max_registers
        self.is_fastmath = bool(self._library._nvvm_options.get("fastmath"))

    @property
    def why_off_limits(self) -> str | None:
        if self._kernel.debug or not self._library._nvvm_options.get("opt"):
            return "it is a debug build, or an unoptimized one"
        if self._kernel.cooperative:
            return "its launch is cooperative"
        if self._library._linking_files:
            return "it links code that regfuse can't see"
        return None

    @cached_property
    def cubin(self) -> bytes:
        return bytes(self._library.get_cubin().code)

    @cached_property
    def resources(self) -> Resources:
        """The driver's figures, which count spills as stack."""
        return Resources(
            registers=self._attributes.regs,
            stack_bytes=self._attributes.local,
            shared_bytes=self._attributes.shared,
            instructions=instruction_counts(self.cubin).get(self.entry, 0),
        )

    @cached_property
    def modules(self) -> list[str]:
        """As libNVVM got them: the kernel's, and then those of the functions that it calls."""
        return [nvvm.llvm_replace(module) for module in self._library.llvm_strs]

    @staticmethod
    def find_libdevice() -> Path:
        """Numba's may be of another CUDA than regfuse's, and releases round some functions differently."""
        return Path(libs.get_libdevice())

    @cached_property
    def has_local_arrays(self) -> bool:
        return any("_cudapy_lmem" in module for module in self._library.llvm_strs)

    @cached_property
    def ptx(self) -> str:
        """What was assembled: with link-time optimization, that is not what `inspect_asm` shows."""
        return str(self._library.get_lto_ptx() if self._library._lto else self._library.get_asm_str())
