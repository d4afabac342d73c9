"""Merges adjacent loads, or adjacent stores, into one vector access where the address is known to be aligned.

    a = load p ; b = load p + 4 ; c = load p + 8 ; d = load p + 12    =>    a, b, c, d = load.v4 p

Nothing says how an argument is aligned, so this mostly acts in a kernel that was specialized on that.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from regfuse.analysis.manager import Analyses
from regfuse.analysis.memory.addresses import address_of
from regfuse.analysis.memory.alignment import LARGEST_ALIGNMENT, Alignments, address_operands
from regfuse.passes.result import PassResult
from regfuse.ssa.function import Function
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import Opcode, Projection, ScalarAccess, Trait, VectorAccess
from regfuse.ssa.transforms.dead_code import remove_dead_values, remove_unreachable_blocks
from regfuse.ssa.types import RESULTS, VOID, Type
from regfuse.ssa.values import Block, Operation, Value

_LANES = (4, 2)

Run = dict[int, Operation]  # accesses of one kind from one base, by their byte offsets


@dataclass(frozen=True, kw_only=True)
class VectorizeAccesses:
    def run(self, function: Function, machine: Machine) -> PassResult:
        remove_unreachable_blocks(function)
        runs = {block: found for block in function.blocks if (found := [*_runs(block)])}
        if not runs:
            return PassResult()
        analyses, count = Analyses(function), 0
        alignments = Alignments(analyses.flow, analyses.ranges)
        vectors = {
            block: [v for run in found for v in _vectors(run, alignments)] for block, found in runs.items()
        }
        replacements: dict[Value, Value] = {}
        for block, merged in vectors.items():
            count += sum(map(len, merged))
            replacements |= _merge(block, merged)
        function.replace_uses(replacements)
        remove_dead_values(function)
        return PassResult(True, [f"{count} memory accesses merged into vectors"]) if count else PassResult()


def bases_of_runs(function: Function) -> set[Value]:
    """The values whose alignment could let this pass act."""
    pending = [next(iter(run.values())).operands[0] for block in function.blocks for run in _runs(block)]
    seen = set(pending)
    while pending:
        if isinstance(value := pending.pop(), Operation):
            pending += set(address_operands(value)) - seen
            seen.update(address_operands(value))
    return seen


def _runs(block: Block) -> Iterator[Run]:
    """Each run has some adjacent accesses, and nothing between its members forbids bringing them together."""
    open_runs, closed = defaultdict[object, Run](dict), list[Run]()
    for operation in block.operations:
        key, offset = None, 0
        if isinstance(operation.detail, ScalarAccess):
            address = address_of(operation.operands[0])
            indices = tuple((term.value, term.stride) for term in address.terms)
            key, offset = (operation.detail, _lane_type(operation), address.base, indices), address.constant
        if operation.traits & (Trait.READS | Trait.WRITES | Trait.CONVERGENT):
            for other, run in [*open_runs.items()]:
                if offset in run if other == key else _conflicts(next(iter(run.values())), operation):
                    closed.append(open_runs.pop(other))
        if key:
            open_runs[key][offset] = operation
    for run in (*closed, *open_runs.values()):
        if any(offset + _size(access) in run for offset, access in run.items()):
            yield run


def _conflicts(access: Operation, other: Operation) -> bool:
    """Whether the access may not move past the other operation. Any two pointers may alias."""
    if access.opcode is Opcode.STORE:
        return not _is_invariant(other)
    return not _is_invariant(access) and bool(other.traits & (Trait.WRITES | Trait.CONVERGENT))


def _is_invariant(operation: Operation) -> bool:
    """Whether it loads from memory that doesn't change while the kernel runs."""
    return operation.traits & Trait.UNKNOWN == Trait.READS


def _vectors(run: Run, alignments: Alignments) -> Iterator[list[Operation]]:
    left = dict(sorted(run.items()))
    for offset in [*left]:
        for lanes in _LANES if offset in left else ():
            size, first = _size(left[offset]), left[offset]
            offsets = range(offset, offset + lanes * size, size)
            is_whole = lanes * size <= LARGEST_ALIGNMENT and all(each in left for each in offsets)
            if is_whole and alignments.of(first.operands[0]).is_multiple_of(lanes * size):
                yield [left.pop(each) for each in offsets]
                break


def _merge(block: Block, vectors: list[list[Operation]]) -> dict[Value, Value]:
    """A vector load stands where its first load stood, and a vector store where its last store did."""
    place = {operation: number for number, operation in enumerate(block.operations)}
    code, replacements = dict[Operation, list[Operation]](), dict[Value, Value]()
    for members in vectors:
        is_load = members[0].opcode is Opcode.LOAD
        anchor = (min if is_load else max)(members, key=place.__getitem__)
        assert isinstance(anchor.detail, ScalarAccess)
        vector = Operation(
            Opcode.OPAQUE,
            RESULTS if is_load else VOID,
            [anchor.operands[0], *(each for member in members for each in member.operands[1:])],
            detail=VectorAccess(
                anchor.detail, len(members), -members.index(anchor) * _size(anchor), _lane_type(anchor).bits
            ),
            traits=anchor.traits,
            location=anchor.location,
        )
        code |= {member: [] for member in members} | {anchor: [vector]}
        for lane, load in enumerate(members if is_load else ()):
            traits = Trait.SPECULATABLE | Trait.WELL_DEFINED
            result = Operation(
                Opcode.OPAQUE, load.type, [vector], [], Projection(lane), traits, load.bounds, load.name
            )
            code[anchor].append(result)
            replacements[load] = result
    block.operations = [each for operation in block.operations for each in code.get(operation, [operation])]
    return replacements


def _lane_type(access: Operation) -> Type:
    return access.operands[1].type if access.opcode is Opcode.STORE else access.type


def _size(access: Operation) -> int:
    assert isinstance(access.detail, ScalarAccess)
    return access.detail.size
