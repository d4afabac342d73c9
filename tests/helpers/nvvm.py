"""A back end through libNVVM, the optimizer and code generator of nvcc, and optionally nvJitLink.

Unlike `llc`, libNVVM optimizes the module again. It reads LLVM 22's IR only for sm_100 and later.
"""

import importlib
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

from regfuse.support.errors import CannotRunError, InputError
from regfuse.support.workers import WorkerLostError, Workers
from regfuse.targets.backend import Build
from regfuse.targets.llc import verified_module
from regfuse.targets.nvidia.architectures import architecture
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas
from regfuse.targets.nvidia.assemblers.resources import read_resources
from regfuse.targets.nvidia.diagnostics import llvm_failure
from regfuse.targets.nvidia.llvm_codegen import TRIPLE

_FIRST_CAPABILITY = 100
_DATA_LAYOUT = (
    "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64"
    "-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
)
_EXPORTED_KERNEL = re.compile(
    r'^define (?!internal|private)[^@\n]*\bptx_kernel [^@\n]*(@"[^"]*"|@[^(]+)', re.M
)
_DEBUG_KIND = re.compile(r"^(!\d+ = .*\bemissionKind: )(?:FullDebug|LineTablesOnly)", re.MULTILINE)


class NvvmBackend:
    def __init__(self, workers: Workers, link_time: bool = False) -> None:
        """With `link_time`, libNVVM stops at LTO IR, and nvJitLink optimizes and assembles that."""
        self._workers = workers
        self._ptxas = None if link_time else Ptxas()

    @cached_property
    def description(self) -> str:
        libnvvm = self._workers.call(_libnvvm_release)
        if self._ptxas:
            return f"libNVVM {libnvvm}, ptxas {self._ptxas.version}"
        return f"libNVVM {libnvvm} -gen-lto, nvJitLink {self._workers.call(_nvjitlink_release)} -lto"

    def compile(self, ir: str, arch: str) -> Build:
        if architecture(arch).capability < _FIRST_CAPABILITY:
            raise InputError(
                f"libNVVM reads only LLVM 7's IR for {arch}",
                f"Use the default back end, or sm_{_FIRST_CAPABILITY} or later.",
            )
        try:
            if self._ptxas:
                build = self._ptxas.compile(self._workers.call(_to_ptx, ir, arch), arch)
                return replace(build, commands=())  # libNVVM has no command line
            cubin, log = self._workers.call(_to_cubin, ir, arch)
        except WorkerLostError as lost:
            raise llvm_failure(lost, arch) from None
        return Build(kernels=read_resources(log, cubin), cubin=cubin)


def _to_ptx(ir: str, arch: str) -> str:
    return _run_libnvvm(ir, arch).rstrip(b"\0").decode()


def _to_cubin(ir: str, arch: str) -> tuple[bytes, str]:
    lto_ir = _run_libnvvm(ir, arch, "-gen-lto")
    # A build from the cache would come without ptxas's report.
    options = [f"-arch={arch}", "-lto", "-verbose", "-Xptxas=-v", "-no-cache"]
    linker = _load("nvjitlink")
    link = linker.create(len(options), options)
    try:
        linker.add_data(link, linker.InputType.LTOIR, lto_ir, len(lto_ir), "kernel")
        linker.complete(link)
        log = _fetch(link, linker.get_info_log_size, linker.get_info_log).decode(errors="replace")
        return _fetch(link, linker.get_linked_cubin_size, linker.get_linked_cubin), log
    except linker.nvJitLinkError as error:
        said = _first_error(_fetch(link, linker.get_error_log_size, linker.get_error_log)) or error
        raise InputError(f"nvJitLink rejects the module for {arch}: {said}") from None
    finally:
        linker.destroy(link)


def _run_libnvvm(ir: str, arch: str, *extra_options: str) -> bytes:
    options = [f"-arch={arch.replace('sm_', 'compute_')}", *extra_options]
    nvvm = _load("nvvm")
    source = _as_nvvm_ir(ir, nvvm.ir_version()).encode()
    program = nvvm.create_program()
    try:
        nvvm.add_module_to_program(program, source, len(source), "kernel.ll")
        nvvm.compile_program(program, len(options), options)
        return _fetch(program, nvvm.get_compiled_result_size, nvvm.get_compiled_result)
    except nvvm.nvvmError as error:
        said = _first_error(_fetch(program, nvvm.get_program_log_size, nvvm.get_program_log)) or error
        raise InputError(
            f"libNVVM rejects the module for {arch}: {said}", "The default back end may accept it."
        ) from None
    finally:
        nvvm.destroy_program(program)


def _as_nvvm_ir(ir: str, version: tuple[int, ...]) -> str:
    """Add what libNVVM insists on, and mark the kernels used, or link-time optimization deletes them."""
    from llvmlite import binding as llvm

    with llvm.create_context() as context, verified_module(ir, context, TRIPLE, _DATA_LAYOUT) as module:
        canonical = str(module)
        kernels = _EXPORTED_KERNEL.findall(canonical)
        additions = [f'target triple = "{TRIPLE}"', f'target datalayout = "{_DATA_LAYOUT}"']
        if kernels:
            used = ", ".join(f"ptr {kernel}" for kernel in kernels)
            additions += [f"declare ptx_kernel void {kernel}()" for kernel in kernels]
            additions += [
                f'@llvm.used = appending global [{len(kernels)} x ptr] [{used}], section "llvm.metadata"'
            ]
        if "\n!nvvmir.version = " not in canonical:
            additions += ["!nvvmir.version = !{!0}", f"!0 = !{{{', '.join(f'i32 {n}' for n in version)}}}"]
        module.link_in(llvm.parse_assembly("\n".join(additions), context))
        # Any more than line directives, and nvJitLink's assembler stops optimizing.
        return _DEBUG_KIND.sub(r"\1DebugDirectivesOnly", str(module))


def _fetch(handle: int, get_size: Callable[[int], int], get: Callable[[int, bytearray], None]) -> bytes:
    buffer = bytearray(get_size(handle))
    if buffer:
        get(handle, buffer)
    return bytes(buffer)


def _first_error(log: bytes) -> str:
    lines = [line.strip() for line in log.decode(errors="replace").replace("\0", "").splitlines()]
    return next((line for line in lines if line and not re.search(r"\b(?:warning|info)\s*:", line)), "")


def _libnvvm_release() -> str:
    # The library reports only its interface's version, but it signs its PTX with the release.
    release = re.search(r"\bV(\d+(?:\.\d+)+)", _to_ptx("", f"sm_{_FIRST_CAPABILITY}"))
    return release[1] if release else "(unknown release)"


def _nvjitlink_release() -> str:
    return ".".join(map(str, _load("nvjitlink").version()))


def _load(library: str) -> Any:
    try:
        binding = importlib.import_module(f"cuda.bindings.{library}")
        binding.version()  # the shared library is opened on first use
    except Exception:  # what a missing one raises differs between releases of cuda-bindings
        raise CannotRunError(
            f"NVIDIA's {library} library could not be loaded",
            f"Run `pip install cuda-bindings nvidia-{library}`.",
        ) from None
    return binding
