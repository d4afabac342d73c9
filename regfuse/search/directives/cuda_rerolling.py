"""Asks nvcc for a kernel again with its untagged loops kept rolled, for the pass `Reroll`."""

from dataclasses import replace

from regfuse.analysis.loops.counter_dependence import loops_indexing
from regfuse.formats.ptx.debug_info import without_lines
from regfuse.formats.ptx.outline import Outline, edited
from regfuse.formats.ptx.payloads import FunctionPreamble
from regfuse.formats.ptx.program import PtxProgram
from regfuse.search.directives.cuda_build import PtxLoop, SourceBuild
from regfuse.search.directives.full_contraction import is_fully_contracted, may_fold_if_unrolled
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Opcode
from regfuse.support.errors import InputError
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas
from regfuse.targets.nvidia.nvcc.compilation import Compilation
from regfuse.targets.nvidia.nvcc.tagging import TaggedSource
from regfuse.targets.nvidia.rounding.pinning import pin_roundings


def rolled_version(cuda: Compilation, ptx: str, kernel: Function) -> Function | None:
    """None unless it provably rounds as `kernel` does, which is one of this PTX, with pinned roundings."""
    module = Outline(ptx)
    if "call" in module.words(kernel.name) or not is_fully_contracted(kernel):
        return None
    try:
        build = _rolled_build(cuda, kernel.name)
        text = build and _with_kernel_from(build, module, kernel.name)
        rolled = _pinned(cuda, text).functions.get(kernel.name) if text else None
    except InputError:  # inline assembly may need a counter to be a constant
        return None
    # By now the kernel's own tags have been carried out, and this body's never would be.
    if not rolled or rolled.has(Opcode.TAG):
        return None
    if not is_fully_contracted(rolled) or may_fold_if_unrolled(rolled):
        return None
    for block in rolled.blocks:  # the writer then sees to it that ptxas heeds each mark
        block.marks = replace(block.marks, payload=None)
    assert isinstance(rolled.payload, FunctionPreamble) and isinstance(kernel.payload, FunctionPreamble)
    rolled.payload = rolled.payload._replace(definition=kernel.payload.definition)
    return rolled


def _pinned(cuda: Compilation, ptx: str) -> PtxProgram:
    pinned = pin_roundings(ptx, cuda.steps.arch, Ptxas(cuda.steps.ptxas, cuda.steps.ptxas_flags))
    return PtxProgram(ptx, pinned.text, pinned.refused)


def _rolled_build(cuda: Compilation, kernel: str) -> SourceBuild | None:
    """A loop that indexes a local array is left to nvcc: rolled, it would put the array on the stack."""
    source = TaggedSource(cuda.preprocessed, (), {})
    loops = [loop for loop in source.loops if loop.factor is None]
    while loops:
        text = cuda.with_lines(source.with_factors(dict.fromkeys(loops, "1")))
        build = SourceBuild(text, [kernel], source.loops)
        kept = [loop for loop in loops if not any(map(_indexes_array, build.loops[loop]))]
        if kept == loops:
            return build if any(build.loops[loop] for loop in loops) else None
        loops = kept
    return None


def _indexes_array(found: PtxLoop) -> bool:
    analyses, loop = found
    pointers = (access.pointer for aliases in analyses.alias_sets.all for access in aliases.accesses)
    return any(loop in (loops_indexing(analyses.flow, pointer) or ()) for pointer in pointers)


def _with_kernel_from(build: SourceBuild, module: Outline, kernel: str) -> str | None:
    """None if the new code calls a function, or names a variable that the old code doesn't."""
    words, definition = build.outline.words(kernel), module.definitions[kernel]
    if "call" in words or not words & build.outline.variables.keys() <= module.words(kernel):
        return None
    text = without_lines(build.outline.source(kernel))
    return Outline(edited(module.text, [(definition.start, definition.end, text)])).extract([kernel])
