"""The worker's side: compiles a module for the host, gives it memory, and runs its invocations.

The last few programs stay compiled. Each maps its variables only to run, since all want the same addresses.
"""

import ctypes
import math
from collections.abc import Sequence
from contextlib import ExitStack

import llvmlite.binding as llvm

from regfuse.runtime.emulator.execution import memory
from regfuse.runtime.emulator.execution.faults import describe_stop, describe_stray_write
from regfuse.runtime.emulator.execution.isolation import run_in_fork
from regfuse.runtime.emulator.execution.memory import GuardedRegion
from regfuse.runtime.emulator.execution.runtime import this_workers_runtime
from regfuse.runtime.emulator.host import jit
from regfuse.runtime.emulator.host.abi import MAX_THREADS
from regfuse.runtime.emulator.host.module import HostVariable, VariableKind
from regfuse.runtime.emulator.llvm.translation import translate_ir
from regfuse.runtime.emulator.ptx.module import is_ptx
from regfuse.runtime.emulator.ptx.translation import translate_module
from regfuse.runtime.faults import KernelFaultError
from regfuse.runtime.invocation import Buffer, Invocation, Outputs
from regfuse.support.errors import CannotRunError, InputError

_DYNAMIC_SHARED_SLOT = 0
_LARGEST_BLOCK = (1024, 1024, 64)
_LARGEST_GRID = (2**31 - 1, 65535, 65535)
_PROGRAMS_KEPT = 4  # OLD and NEW, each with and without probes

_programs: dict[object, tuple["_Program", ExitStack]] = {}  # the most recently used comes last


def run_all(
    ir: str, invocations: Sequence[Invocation], seconds: float, check_promises: bool, arch: str | None
) -> list[Outputs]:
    """Runs each invocation. Its outputs leave out the buffers that it didn't change."""
    kernels = tuple(dict.fromkeys(each.kernel for each in invocations))
    key = ir, kernels, check_promises, arch
    if key not in _programs:
        with ExitStack() as resources:
            _programs[key] = _Program(*key, resources), resources.pop_all()
    program, _ = _programs[key] = _programs.pop(key)
    if len(_programs) > _PROGRAMS_KEPT:
        _programs.pop(next(iter(_programs)))[1].close()
    for invocation in invocations:
        program.check(invocation)
    return run_in_fork(program.run, invocations, seconds)


class _Program:
    def __init__(
        self, ir: str, kernels: Sequence[str], check_promises: bool, arch: str | None, resources: ExitStack
    ) -> None:
        self._runtime = this_workers_runtime()
        context = resources.enter_context(llvm.create_context())
        if is_ptx(ir):
            self._source = translate_module(ir, kernels, check_promises)
        else:
            self._source = translate_ir(_reprint(ir, context), kernels, check_promises, arch)
        try:
            self._module = llvm.parse_assembly(self._source.text + self._runtime.declarations, context)
            self._engine = resources.enter_context(jit.create_engine(self._module, optimize=False))
            self._module.verify()
        except RuntimeError as error:
            complaint = " ".join(str(error).split())
            raise CannotRunError(f"the kernel could not be translated for the CPU: {complaint}") from None
        self._variables: dict[HostVariable, GuardedRegion] = {}
        self._mappings: dict[HostVariable, int] = {}  # not those first asked for, if addresses are short
        with ExitStack() as memory_in_use:
            self._addresses = self._place_variables(memory_in_use)
        for variable, address in self._addresses.items():
            self._engine.add_global_mapping(self._module.get_global_variable(variable.symbol), address)
        self._engine.finalize_object()

    def check(self, invocation: Invocation) -> None:
        """Refuse what a GPU's driver would."""
        name, grid, block = invocation.kernel, invocation.grid, invocation.block
        kernel = self._source.kernels[name]
        most = min(kernel.max_threads or MAX_THREADS, MAX_THREADS)
        sizes = zip((*grid, *block), (*_LARGEST_GRID, *_LARGEST_BLOCK), strict=True)
        if not all(1 <= size <= limit for size, limit in sizes) or invocation.shared_bytes < 0:
            raise CannotRunError(
                f"no GPU launches a grid of {grid} with blocks of {block}"
                f" and {invocation.shared_bytes} bytes of shared memory"
            )
        if math.prod(block) > most:
            raise CannotRunError(f"{name} allows at most {most} threads in a block, not {math.prod(block)}")
        if kernel.required_block not in (None, tuple(block)):
            raise CannotRunError(f"{name} requires blocks of {kernel.required_block}, not {block}")
        if len(invocation.arguments) != len(kernel.parameters):
            raise InputError(
                f"{name} takes {len(kernel.parameters)} arguments, not {len(invocation.arguments)}"
            )
        for position, argument in enumerate(invocation.arguments):
            given = 8 if isinstance(argument, Buffer) else len(argument)
            expected = self._size_of(kernel.parameters[position])
            if given != expected:
                raise InputError(f"argument {position} of {name} has {expected} bytes, not {given}")

    def run(self, invocation: Invocation) -> Outputs:
        with ExitStack() as resources:
            if self._place_variables(resources) != self._addresses:
                raise CannotRunError("the addresses of the module's variables are no longer free on the CPU")
            given = dict(invocation.variables)
            for variable in self._stored_as(
                VariableKind.WRITABLE, VariableKind.READ_ONLY, VariableKind.CONSTANT
            ):
                self._initialize(variable, given.get(variable.name, b""))
            writable = self._stored_as(VariableKind.WRITABLE)
            buffers = {
                number: _place_buffer(number, invocation.name_of(number), buffer, resources)
                for number, buffer in invocation.buffers.items()
            }
            dynamic = memory.window_region(
                "the dynamic shared memory",
                invocation.shared_bytes,
                memory.SHARED_WINDOW,
                _DYNAMIC_SHARED_SLOT,
            )
            resources.callback(dynamic.close)
            self._execute(invocation, buffers, dynamic)
            before = invocation.buffers
            after = ((number, region.read()) for number, region in buffers.items())
            return Outputs(
                {number: data for number, data in after if data != before[number].data},
                {variable.name: self._variables[variable].read() for variable in writable},
            )

    def _execute(
        self, invocation: Invocation, buffers: dict[int, GuardedRegion], dynamic: GuardedRegion
    ) -> None:
        values = invocation.values({number: region.address for number, region in buffers.items()})
        storage, pointers = _lay_out(values)
        entry = self._engine.get_function_address(self._source.kernels[invocation.kernel].entry)
        shared = [dynamic, *(self._variables[variable] for variable in self._stored_as(VariableKind.SHARED))]
        stop = self._runtime.run_grid(invocation, entry, ctypes.addressof(pointers), shared)
        del storage  # the kernel has read its arguments from there until now

        regions = [*buffers.values(), dynamic, *self._variables.values()]
        if stop:
            raise KernelFaultError(describe_stop(stop, regions, self._runtime.stacks, self._source.tags))
        if stray_write := describe_stray_write(regions):
            raise KernelFaultError(stray_write)

    def _place_variables(self, resources: ExitStack) -> dict[HostVariable, int]:
        """In an order that two builds of one program share, so that their addresses agree."""
        self._variables = {}
        ordered = sorted(self._source.variables, key=lambda each: each.name)
        return {variable: self._place(variable, resources) for variable in ordered}

    def _place(self, variable: HostVariable, resources: ExitStack) -> int:
        if variable.storage is VariableKind.DYNAMIC_SHARED:
            return memory.window_address(memory.SHARED_WINDOW, _DYNAMIC_SHARED_SLOT)
        name, size = f"the {variable.storage.value} {variable.name}", self._size_of(variable.symbol)
        slot = len(self._stored_as(variable.storage))
        if variable.storage is VariableKind.SHARED:
            region = memory.window_region(name, size, memory.SHARED_WINDOW, _DYNAMIC_SHARED_SLOT + 1 + slot)
        elif variable.storage is VariableKind.CONSTANT:
            region = memory.window_region(name, size, memory.CONSTANT_WINDOW, slot)
        else:
            base = memory.VARIABLES_BASE if variable.storage is VariableKind.WRITABLE else memory.TABLES_BASE
            near = self._mappings.get(variable, base + slot * memory.GLOBAL_STEP)
            region = GuardedRegion(name, size, memory.GLOBAL_ALIGNMENT, near)
            self._mappings[variable] = region.mapping
        resources.callback(region.close)
        self._variables[variable] = region
        return region.address

    def _initialize(self, variable: HostVariable, given: bytes) -> None:
        region = self._variables[variable]
        if variable.initializer:
            region.write(self._engine.get_global_value_address(variable.initializer))
        ctypes.memmove(region.address, given, min(len(given), region.size))
        if variable.storage is not VariableKind.WRITABLE:
            region.make_read_only()

    def _stored_as(self, *storages: VariableKind) -> list[HostVariable]:
        return [variable for variable in self._variables if variable.storage in storages]

    def _size_of(self, symbol: str) -> int:
        type_ = self._module.get_global_variable(symbol).global_value_type
        return int(self._engine.target_data.get_abi_size(type_))


def _reprint(ir: str, context: llvm.ContextRef) -> str:
    """The text in LLVM's own layout, which is all that `ModuleText` reads."""
    try:
        with llvm.parse_assembly(ir, context) as module:
            module.verify()
            return str(module)
    except RuntimeError as error:
        raise InputError(f"the IR is not valid: {' '.join(str(error).split())}") from None


def _place_buffer(number: int, name: str, buffer: Buffer, resources: ExitStack) -> GuardedRegion:
    near = memory.BUFFERS_BASE + number * memory.GLOBAL_STEP
    region = GuardedRegion(f"the buffer in {name}", len(buffer.data), memory.GLOBAL_ALIGNMENT, near)
    resources.callback(region.close)
    region.write(buffer.data)
    return region


def _lay_out(values: list[bytes]) -> tuple[object, ctypes.Array[ctypes.c_void_p]]:
    """Memory that holds the values, each aligned for any type, and an array of pointers to them."""
    step = memory.GLOBAL_ALIGNMENT
    copies = [ctypes.create_string_buffer(len(value) + step) for value in values]
    addresses = [-(-ctypes.addressof(copy) // step) * step for copy in copies]
    for address, value in zip(addresses, values, strict=True):
        ctypes.memmove(address, value, len(value))
    return copies, (ctypes.c_void_p * len(values))(*addresses)
