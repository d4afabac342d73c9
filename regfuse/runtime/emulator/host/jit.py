"""What depends on the host's processor: its code generator, and the switch between two stacks.

Only x86-64 and AArch64 Linux are known; anywhere else, kernels can't run on the CPU.
"""

import contextlib
import platform
import sys

import llvmlite.binding as llvm

from regfuse.support.errors import CannotRunError

_X86_REGISTERS = ["rbp", "rbx", "r12", "r13", "r14", "r15"]
_X86_SAVE = [*(f"push %{name}" for name in _X86_REGISTERS), "mov %rsp, (%rdi)", "mov %rsi, %rsp"]
_X86_RESTORE = [*(f"pop %{name}" for name in reversed(_X86_REGISTERS)), "ret"]

_ARM_PAIRS = [f"x{n}, x{n + 1}" for n in range(19, 31, 2)] + [f"d{n}, d{n + 1}" for n in range(8, 16, 2)]
_ARM_SAVE = [*(f"stp {pair}, [sp, #-16]!" for pair in _ARM_PAIRS), "mov x9, sp", "str x9, [x0]", "mov sp, x1"]
_ARM_RESTORE = [*(f"ldp {pair}, [sp], #16" for pair in reversed(_ARM_PAIRS)), "ret"]

# switch_to(save, stack) resumes a saved stack; start_on(save, stack, function) calls on a fresh one.
_STACK_SWITCHES = {
    "x86_64": ["switch_to:", *_X86_SAVE, *_X86_RESTORE, "start_on:", *_X86_SAVE, "call *%rdx"],
    "aarch64": ["switch_to:", *_ARM_SAVE, *_ARM_RESTORE, "start_on:", *_ARM_SAVE, "blr x2"],
}

# Not all that the host has: AVX-512's bfloat conversion, for one, flushes subnormals.
_EXACT_FEATURES = ("avx", "avx2", "cx16", "f16c", "fma", "sse4.1")


def prepare_llvm() -> None:
    if sys.platform != "linux" or platform.machine() not in _STACK_SWITCHES:
        raise CannotRunError(
            f"kernels can't run on the CPU under {platform.system()} on {platform.machine()}",
            "Use Linux on x86-64 or AArch64, or run them on a GPU.",
        )
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    with contextlib.suppress(RuntimeError):  # only 128-bit division and some half conversions need it
        llvm.load_library_permanently("libgcc_s.so.1")


def stack_switch_ir() -> str:
    lines = [".text", ".globl switch_to", ".globl start_on", *_STACK_SWITCHES[platform.machine()]]
    return "".join(f'module asm "{line}"\n' for line in lines)


def create_engine(module: llvm.ModuleRef, optimize: bool) -> llvm.ExecutionEngine:
    """A JIT that owns `module`. It runs no IR passes; `optimize` is for the code generator alone."""
    available = llvm.get_host_cpu_features()
    features = ",".join(f"+{name}" for name in _EXACT_FEATURES if available.get(name))
    module.triple = llvm.get_process_triple()
    target = llvm.Target.from_triple(module.triple)
    machine = target.create_target_machine(features=features, opt=int(optimize), jit=True)
    module.data_layout = str(machine.target_data)
    return llvm.create_mcjit_compiler(module, machine)
