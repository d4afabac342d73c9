"""Compiles the runtime's IR, once in each worker, and drives it through a grid one block at a time.

After a fault its state is left as it was for the report, and the process must not run another kernel.
"""

import contextlib
import ctypes
import itertools
import math
import re
import signal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from string import Template

import llvmlite.binding as llvm

from regfuse.runtime.emulator.amdgcn.launch import records
from regfuse.runtime.emulator.execution import memory
from regfuse.runtime.emulator.execution.memory import JUNK_BYTE, GuardedRegion, allow, libc, reserve
from regfuse.runtime.emulator.host import jit
from regfuse.runtime.emulator.host.abi import (
    MAX_THREADS,
    RECORD_BYTES,
    STACK_BYTES,
    STACK_STEP,
    FaultCode,
    Geometry,
)
from regfuse.runtime.invocation import Dimensions, Invocation

_SOURCES = ("scheduler.ll", "synchronization.ll", "waves.ll", "rounding.ll", "addresses.ll")
_CONSTANTS = {
    **{fault.name: fault.value for fault in FaultCode},
    "STACK_STEP": STACK_STEP,
    "RECORD_BYTES": RECORD_BYTES,
    "WINDOW_STEP": memory.WINDOW_STEP,
    "FIRST_LOCAL": memory.window_address(memory.LOCAL_WINDOW, 0),
    "SHARED_START": memory.SHARED_WINDOW.start,
    "CONSTANT_START": memory.CONSTANT_WINDOW.start,
    "CONSTANT_END": memory.CONSTANT_WINDOW.stop,
    "GENERIC_WINDOW": memory.GENERIC_WINDOW,
}
_FATAL_SIGNALS = ("SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGTRAP")
_SA_SIGINFO, _SA_ONSTACK, _SA_RESETHAND = 0x4, 0x0800_0000, 0x8000_0000
_SIGNAL_STACK_BYTES = 1 << 18


@dataclass(frozen=True)
class Stop:
    """Why a grid didn't finish, and where."""

    fault: FaultCode
    details: tuple[int, ...]  # for a deadlock: the operation and mask that `thread` waits with
    block: Dimensions
    thread: Dimensions


class _SignalAction(ctypes.Structure):
    _fields_ = (
        ("handler", ctypes.c_void_p),
        ("mask", ctypes.c_uint64 * 16),
        ("flags", ctypes.c_uint),
        ("restorer", ctypes.c_void_p),
    )


class _SignalStack(ctypes.Structure):
    _fields_ = (("base", ctypes.c_void_p), ("flags", ctypes.c_int), ("size", ctypes.c_size_t))


class Runtime:
    """The compiled scheduler, which runs each thread of a block on a stack of its own."""

    def __init__(self) -> None:
        jit.prepare_llvm()
        template = Template("".join(files(__package__).joinpath(name).read_text() for name in _SOURCES))
        text = template.substitute(_CONSTANTS)
        self._context = llvm.create_context()
        module = llvm.parse_assembly(jit.stack_switch_ir() + text, self._context)
        module.verify()
        self._engine = jit.create_engine(module, optimize=True)
        self._engine.finalize_object()

        exported = re.findall(r"^define (\w+ @((?:regfuse\.|__)[\w.]+)\(.*\)) \{$", text, re.MULTILINE)
        self.declarations = "".join(f"declare {signature}\n" for signature, _ in exported)
        for _, name in exported:
            llvm.add_symbol(name, self._engine.get_function_address(name))
        self._run_block = ctypes.CFUNCTYPE(None, ctypes.c_int)(self._engine.get_function_address("run_block"))

        self._signal_stack = ctypes.create_string_buffer(_SIGNAL_STACK_BYTES)
        self._usable_stacks = 0
        start = reserve(MAX_THREADS * STACK_STEP)
        self.stacks = range(start, start + MAX_THREADS * STACK_STEP)
        self._words("stacks", 1)[0] = start

    def run_grid(
        self, invocation: Invocation, entry: int, arguments: int, shared: Sequence[GuardedRegion]
    ) -> Stop | None:
        """Call `entry(arguments)` in every thread. Both integers are addresses."""
        threads = math.prod(invocation.block)
        self._provide_stacks(threads)
        for name, address in (("entry", entry), ("arguments", arguments)):
            self._words(name, 1)[0] = address
        fault = self._words("fault", 4)
        geometry = self._integers("geometry", 10)
        geometry[:] = [*invocation.block, 0, 0, 0, *invocation.grid, invocation.shared_bytes]
        ctypes.memmove(
            self._engine.get_global_value_address("launch_records"), records(invocation), RECORD_BYTES
        )
        with self._catching_signals():
            for block in _points(invocation.grid):
                geometry[Geometry.CTAID : Geometry.CTAID + 3] = list(block)
                for region in shared:
                    region.fill(JUNK_BYTE)
                self._run_block(threads)
                if fault[0]:
                    return self._stop(FaultCode(fault[0]), tuple(fault[1:]), block, invocation.block)
        return None

    def _stop(self, fault: FaultCode, details: tuple[int, ...], block: Dimensions, size: Dimensions) -> Stop:
        thread = self._integers("thread", 1)[0]
        in_waves = [index for index, site in enumerate(self._integers("wave_sites", MAX_THREADS)) if site]
        if fault is FaultCode.DEADLOCK and in_waves:
            fault, thread = FaultCode.DIVERGENT_WAVE, in_waves[0]
        elif fault is FaultCode.DEADLOCK:
            live = self._integers("live", 32)
            thread = next(index for index in range(MAX_THREADS) if live[index // 32] >> index % 32 & 1)
            details = divmod(self._words("awaited", MAX_THREADS)[thread], 1 << 32)
        return Stop(fault, details, block, next(itertools.islice(_points(size), thread, None)))

    def _provide_stacks(self, count: int) -> None:
        while self._usable_stacks < count:
            top = self.stacks.start + (self._usable_stacks + 1) * STACK_STEP
            allow(top - STACK_BYTES, STACK_BYTES)
            self._usable_stacks += 1

    @contextlib.contextmanager
    def _catching_signals(self) -> Iterator[None]:
        """Turn a crash into a return from `run_block`. Python's own handlers can't: they run too late."""
        stack = _SignalStack(ctypes.addressof(self._signal_stack), 0, _SIGNAL_STACK_BYTES)
        libc().sigaltstack(ctypes.byref(stack), None)
        handler = self._engine.get_function_address("on_signal")
        action = _SignalAction(handler=handler, flags=_SA_SIGINFO | _SA_ONSTACK | _SA_RESETHAND)
        previous = {signal.Signals[name].value: _SignalAction() for name in _FATAL_SIGNALS}
        for number, saved in previous.items():
            libc().sigaction(number, ctypes.byref(action), ctypes.byref(saved))
        try:
            yield
        finally:
            for number, saved in previous.items():
                libc().sigaction(number, ctypes.byref(saved), None)

    def _words(self, name: str, count: int) -> ctypes.Array[ctypes.c_uint64]:
        return (ctypes.c_uint64 * count).from_address(self._engine.get_global_value_address(name))

    def _integers(self, name: str, count: int) -> ctypes.Array[ctypes.c_uint32]:
        return (ctypes.c_uint32 * count).from_address(self._engine.get_global_value_address(name))


@cache
def this_workers_runtime() -> Runtime:
    return Runtime()


def _points(size: Dimensions) -> Iterator[Dimensions]:
    return ((x, y, z) for z in range(size[2]) for y in range(size[1]) for x in range(size[0]))
