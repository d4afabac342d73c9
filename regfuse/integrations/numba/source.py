"""Numba's IR as one module that means to LLVM what it meant to libNVVM.

Every fused multiply and add in the result is spelled out and no other may fuse, so nothing that LLVM or
regfuse does to it afterwards can change a rounding.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from regfuse.errors import CannotRunError
from regfuse.formats.llvm import toolchain
from regfuse.formats.llvm.module import LlvmModule
from regfuse.integrations.numba import native, ptx
from regfuse.integrations.numba.decision import KeepOriginalError
from regfuse.integrations.numba.facts import LaunchFacts
from regfuse.integrations.numba.fusing import spell_out_fusion
from regfuse.integrations.numba.original import Original
from regfuse.integrations.numba.unrolling import unroll_over_local_arrays
from regfuse.ssa.function import LaunchBounds
from regfuse.workers import Arguments, WorkerLostError, Workers

_WRAP_FLAGS = re.compile(r"(= (?:add|sub|mul|shl))(?: n[su]w)+ ")
_ORDERING = re.compile(r"(= (?:atomicrmw|cmpxchg) .*?) (monotonic|seq_cst|acq_rel)\b")
_VOLATILE_ASSEMBLY = re.compile(r'\basm sideeffect "[^"]*", "[^"]*"\s*\([^()\n]*\)')
_BLOCK_QUERY = re.compile(r"call i32 (@llvm\.nvvm\.read\.ptx\.sreg\.(n?)ctaid\.x\()")


@dataclass(frozen=True)
class Source:
    text: str
    entry: str
    integers: tuple[int, ...]  # the positions of the integer parameters that it reads
    has_arrays_in_registers: bool  # in Numba's build

    def given(self, facts: LaunchFacts) -> str:
        """The module with the facts written into it, for LLVM's passes as well as regfuse's."""
        text = self.text
        if most := facts.most_blocks:
            text = _BLOCK_QUERY.sub(
                lambda call: f"call range(i32 {len(call[2])}, {most + len(call[2])}) i32 {call[1]}", text
            )
        module = LlvmModule(text)
        kernel = module.functions[self.entry]
        if self.has_arrays_in_registers:
            unroll_over_local_arrays(kernel)
        if facts.block:
            kernel.launch = LaunchBounds(exact=facts.block)
        for position, limit in facts.limits:
            kernel.arguments[position].bounds = 0, limit
        return module.write({self.entry: kernel}).decode()


def read_source(original: Original) -> Source:
    """Raises KeepOriginalError where it can't be told how Numba's build rounds."""
    if original.is_fastmath and ptx.inexact_instructions(original.ptx):
        raise KeepOriginalError("with fastmath, libNVVM chooses how its float32 arithmetic rounds")
    entry, arch = original.entry, original.arch
    with Workers() as workers:
        modules = list(map(_as_libnvvm_takes_it, original.modules))
        text = _in_llvm(workers, native.joined, modules, entry, original.max_registers)
        text = toolchain.link_libdevice(workers, text, original.find_libdevice, arch)
        module = LlvmModule(_in_llvm(workers, native.flattened, text, entry, arch))
    if module.unreadable:
        raise CannotRunError(f"it uses {next(iter(module.unreadable.values()))}, which regfuse can't read")
    text, has_fused = spell_out_fusion(module)
    if ptx.leaves_fusing_open(original.ptx):
        raise KeepOriginalError("ptxas decides whether one of its multiplies fuses with an add")
    theirs, ours = ptx.functions(original.ptx), module.functions.keys() - {entry}
    if ours - theirs or (has_fused and theirs - ours):
        raise KeepOriginalError("libNVVM inlines other calls than LLVM does, which can change what fuses")
    kernel = module.functions[entry]
    users = kernel.users()
    read = ((n, each.type) for n, each in enumerate(kernel.arguments) if users[each])
    integers = tuple(position for position, type in read if type.is_integer and type.bits >= 32)
    return Source(text, entry, integers, not ptx.has_local_variables(original.ptx))


def _as_libnvvm_takes_it(module: str) -> str:
    # Numba promises that signed arithmetic never overflows, though hashes count on its wrapping.
    module = _WRAP_FLAGS.sub(r"\1 ", module)
    # `activemask` is plain assembly there, and LLVM would let two branches share one that each of them has.
    module = _VOLATILE_ASSEMBLY.sub(r"\g<0> convergent nomerge", module)
    # libNVVM makes any atomic a relaxed one within the device, where LLVM would order the whole system.
    return _ORDERING.sub(r'\1 syncscope("device") monotonic', module)


def _in_llvm(workers: Workers, step: Callable[[*Arguments], str], *arguments: *Arguments) -> str:
    try:
        return workers.call(step, *arguments)
    except (RuntimeError, WorkerLostError) as error:
        said = error.printed if isinstance(error, WorkerLostError) else str(error)
        raise CannotRunError(f"LLVM could not read Numba's IR: {' '.join(said.split())[:200]}") from None
