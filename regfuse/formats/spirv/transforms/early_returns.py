"""Moves a function's returns out of its loops and switches, so that inlining can make breaks of them.

    loop { if (c) return x; }    =>    loop { if (c) { r = x; done = true; break; } } if (done) return r;

Such a return notes its value and breaks. Each merge block on the way out first tests for that, so a thread
that has returned runs nothing more, and the others come together where they did.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, zip_longest

import networkx as nx

from regfuse.formats.spirv.binary.encoding import SpirvInstruction, instruction
from regfuse.formats.spirv.binary.grammar import enumerant
from regfuse.formats.spirv.module import FunctionBody
from regfuse.formats.spirv.payloads import origin
from regfuse.formats.spirv.transforms.renaming import label_of, on_ids, renamed
from regfuse.formats.spirv.writer.additions import SpirvAdditions
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.constructs import continue_target, merge_of
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.types import FLAG
from regfuse.ssa.values import Block

RETURNS = ("OpReturn", "OpReturnValue")


@dataclass(frozen=True, slots=True)
class ReturnPaths:
    """The merge blocks that each nested return has to break through."""

    first: Mapping[int, int]  # the merge block that each return, by its offset, breaks to
    onward: Mapping[int, int]  # the next one after each of those, or 0 where it can return


def return_paths(
    body: FunctionBody, flow: ControlFlow, around: Mapping[Block, Sequence[Block]]
) -> ReturnPaths | None:
    """The way out for each return, or None if a break would not be valid.

    `around` has the headers around each return, innermost first.
    """
    first: dict[int, int] = {}
    onward: dict[int, int] = {}
    left: set[Block] = set()
    place = {item.result: index for index, item in enumerate(body.code) if item.name == "OpLabel"}
    for block, headers in around.items():
        breakable = [h for h in headers if continue_target(h) or h.terminator.opcode is Opcode.SWITCH]
        merges = [label_of(merge_of(header)) for header in breakable]
        if any(place[source] > place[target] for source, target in pairwise([label_of(block), *merges])):
            return None
        if merges and (read := origin(block.terminator)):
            first[read.offset] = merges[0]
            onward.update(zip_longest(merges, merges[1:], fillvalue=0))
            left.update(breakable)
    can_break = all(_takes_breaks(flow, h, body.code[place[label_of(merge_of(h))] + 1 :]) for h in left)
    return ReturnPaths(first, onward) if can_break else None


def _takes_breaks(flow: ControlFlow, header: Block, from_merge: list[SpirvInstruction]) -> bool:
    """A new edge must skip no definition that later code needs. Unoptimized code keeps those in variables."""
    merge = merge_of(header)
    if merge not in flow.rank:
        code = (item for item in from_merge if not item.name.endswith(("Line", "Scope")))
        return next(code).name in ("OpUnreachable", *RETURNS)
    if merge.phis or continue_target(merge) or merge in map(continue_target, flow.order):
        return False
    later = {merge, *nx.descendants(nx.restricted_view(flow.graph, [header], []), merge)}
    inside = (block for block in flow.order if block not in later and flow.dominates(header, block))
    skipped = {operation for block in inside if block is not header for operation in block.operations}
    for block in later:
        arriving = (phi.incoming_value(block) for after in block.successors for phi in after.phis)
        if not skipped.isdisjoint([*arriving, *(value for op in block.operations for value in op.operands)]):
            return False
    return True


def lift_returns(
    code: list[SpirvInstruction], ways: ReturnPaths, type: int, additions: SpirvAdditions
) -> list[SpirvInstruction]:
    """The code with each nested return made a break. `type` is the result's, or 0 if there is none."""
    if not ways.first:
        return code
    flag_type, returned, result = additions.type(FLAG), additions.fresh_id(), additions.fresh_id()
    lifted = [code[0], _variable(returned, flag_type, additions.constant(0, 1, flag_type), additions)]
    lifted += [_variable(result, type, additions.null(type), additions)] if type else []
    resumed = {merge: additions.fresh_id() for merge in ways.onward}
    for item in code[1:]:
        if item.name in RETURNS and item.offset in ways.first:
            lifted += (on_ids("OpStore", result, value) for value in item.words)
            lifted.append(on_ids("OpStore", returned, additions.constant(1, 1, flag_type)))
            lifted.append(on_ids("OpBranch", ways.first[item.offset]))
            continue
        lifted.append(renamed(item, resumed) if item.name == "OpPhi" else item)
        if rest := resumed.get(item.result):
            flag, leaving, value = (additions.fresh_id() for _ in range(3))
            lifted += [
                on_ids("OpLoad", returned, type=flag_type, result=flag),
                replace(instruction("OpSelectionMerge", rest, 0), id_positions=(0,)),
                on_ids("OpBranchConditional", flag, leaving, rest),
                instruction("OpLabel", result=leaving),
            ]
            if onward := ways.onward[item.result]:
                lifted.append(on_ids("OpBranch", onward))
            elif type:
                lifted += on_ids("OpLoad", result, type=type, result=value), on_ids("OpReturnValue", value)
            else:
                lifted.append(instruction("OpReturn"))
            lifted.append(instruction("OpLabel", result=rest))
    return lifted


def _variable(result: int, type: int, initial: int, additions: SpirvAdditions) -> SpirvInstruction:
    storage, pointer = enumerant("StorageClass", "Function"), additions.function_pointer_type(type)
    return replace(
        instruction("OpVariable", storage, initial, type=pointer, result=result), id_positions=(1,)
    )
