"""Finds the launch bound or register limit that makes a CUDA kernel spill, and compiles looser ones."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from regfuse.explanation.model import RegisterCap, Suggestion
from regfuse.search.cost_model.nvidia import CudaCostModel
from regfuse.search.summary import figures_of
from regfuse.ssa.function import Function
from regfuse.targets.backend import Resources
from regfuse.targets.nvidia.architectures import NvidiaArchitecture
from regfuse.targets.nvidia.occupancy import register_limit_for, register_steps, warps_for_registers

_MOST_COMPILES = 4
_UNUSED_REGISTERS = 8  # ptxas may spill with this many fewer than it is allowed


def register_cap(
    kernel: Function, model: CudaCostModel, used: Resources, measure: Callable[[Function], Resources | None]
) -> RegisterCap | None:
    """None unless the kernel spills at a limit that it states itself."""
    arch, threads, blocks = model.arch, kernel.launch.threads, model.constraints.least_blocks
    by_bounds = _allowed(arch, threads, blocks) if threads else arch.max_thread_registers
    limit = min(by_bounds, kernel.register_limit or by_bounds)
    if (
        not used.spill_bytes
        or limit == arch.max_thread_registers
        or used.registers <= limit - _UNUSED_REGISTERS
    ):
        return None
    if limit < by_bounds:
        cause = f"__maxnreg__({limit})"
        counts = (count for count in register_steps(arch) if limit < count <= by_bounds)
        variants = [(f"__maxnreg__({count})", replace(kernel, register_limit=count)) for count in counts]
    else:
        assert threads
        cause = f"__launch_bounds__({threads}{f', {blocks}' * (blocks > 1)})"
        variants = list(_with_fewer_blocks(kernel, arch, threads, blocks))
    looser = None
    for spelling, variant in variants[: _MOST_COMPILES - 1] + variants[_MOST_COMPILES - 1 :][-1:]:
        if (after := measure(variant)) and after.spill_bytes < used.spill_bytes:
            looser = Suggestion(
                what="a looser bound",
                before=figures_of(model, used),
                after=figures_of(model, after),
                in_source=spelling,
            )
            if not after.spill_bytes:
                break
    # Where a looser one spills as much, the bound is not to blame.
    return RegisterCap(cause=cause, registers=limit, looser=looser) if looser or not variants else None


def _allowed(arch: NvidiaArchitecture, threads: int, blocks: int) -> int:
    """The most registers with which this many blocks are resident. ptxas ignores a count that none allows."""
    warps = -(-threads // arch.warp_size) * blocks
    fitting = (count for count in register_steps(arch) if warps_for_registers(arch, count) >= warps)
    return max(fitting, default=register_limit_for(arch, threads))


def _with_fewer_blocks(
    kernel: Function, arch: NvidiaArchitecture, threads: int, blocks: int
) -> Iterator[tuple[str, Function]]:
    """The most blocks at each larger count of registers."""
    for fewer in range(blocks - 1, 0, -1):
        if _allowed(arch, threads, fewer) > _allowed(arch, threads, fewer + 1):
            yield f"__launch_bounds__({threads}, {fewer})", replace(kernel, least_blocks=fewer)
