"""Replaces calls by their callees' code, keeping control flow structured.

Early returns become breaks out of a switch with no cases. A call stays where that would not be valid:
in a loop's header, where a continue construct would gain a way out, and for a return that can't be moved
out of its loop or switch.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from regfuse.formats.spirv.binary.encoding import SpirvInstruction, instruction
from regfuse.formats.spirv.module import FunctionBody, SpirvModule
from regfuse.formats.spirv.payloads import origin
from regfuse.formats.spirv.transforms.early_returns import RETURNS, lift_returns, return_paths
from regfuse.formats.spirv.transforms.renaming import label_of, on_ids, renamed
from regfuse.formats.spirv.writer.additions import SpirvAdditions
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.types import integer
from regfuse.ssa.values import Block

_DONT_INLINE = 0x2
_MOST_INSTRUCTIONS = 100_000  # in a caller: calls that nest can double it at each level
_POSITIONS = {
    "OpLine": 0,
    "OpNoLine": 0,
    "DebugLine": 1,
    "DebugNoLine": 1,
    "DebugScope": 2,
    "DebugNoScope": 2,
}


class FunctionCode:
    """A function's code as inlining has left it, and what its control flow allows."""

    def __init__(self, module: SpirvModule, body: FunctionBody, flow: ControlFlow) -> None:
        self.body = body
        self.parameters = [item.result for item in body.opening if item.name == "OpFunctionParameter"]
        self._flow = flow
        self._blocks = {label_of(block): block for block in flow.order}
        exits = {block: origin(block.terminator) for block in flow.order if not block.successors}
        returns = [block for block, read in exits.items() if read and read.name in RETURNS]
        around = {block: self._headers_around(block) for block in returns}
        self.needs_switch = any(around.values()) or len(returns) > 1
        self.ways_out = return_paths(body, flow, around)
        type = body.opening[0].type
        self.result_type = 0 if module.definitions[type].name == "OpTypeVoid" else type
        can_hold_result = not self.result_type or type in module.types.layouts
        labels = sum(item.name == "OpLabel" for item in body.code)
        self.has_dead_end = len(returns) < len(exits) or len(flow.order) < labels
        self.can_be_inlined = (
            bool(returns)
            and not body.opening[0].words[0] & _DONT_INLINE
            and self.ways_out is not None
            and (can_hold_result or not self.ways_out.first)
            and all(module.decoration_names(each) <= {"RelaxedPrecision"} for each in self.parameters)
        )
        # A return that never runs has no value to offer.
        self.code: list[SpirvInstruction] = []
        label = 0
        for item in body.code:
            label = item.result if item.name == "OpLabel" else label
            is_dead = item.name in RETURNS and label not in self._blocks
            self.code.append(instruction("OpUnreachable") if is_dead else item)

    def can_take(self, callee: "FunctionCode", label: int) -> bool:
        block = self._blocks.get(label)
        if block is None or (block.construct and block.construct.continue_target):
            return False
        resumes = (
            header.construct and header.construct.continue_target for header in self._headers_around(block)
        )
        in_continue = any(
            each in self._flow.rank and self._flow.dominates(each, block) for each in resumes if each
        )
        return callee.can_be_inlined and not (in_continue and callee.has_dead_end)

    def _headers_around(self, block: Block) -> list[Block]:
        flow, found, current = self._flow, [], block
        while current is not flow.entry:
            current = flow.immediate_dominator[current]
            merge = current.construct.merge if current.construct else None
            if merge and not (merge in flow.rank and flow.dominates(merge, block)):
                found.append(current)
        return found


class Inliner:
    def __init__(self, module: SpirvModule, additions: SpirvAdditions) -> None:
        self.module = module
        self.additions = additions
        self.originals: dict[int, int] = {}  # the module's id that each new one is a copy of
        self.inlined: set[int] = set()
        self._code: list[SpirvInstruction] = []
        self._variables: list[SpirvInstruction] = []
        self._label = 0

    def copy_of(self, result: int) -> int:
        copy = self.additions.fresh_id()
        self.originals[copy] = self.originals.get(result, result)
        return copy

    def expand(self, caller: FunctionCode, routines: Mapping[int, FunctionCode]) -> bool:
        """Inlines the calls in one function. Returns whether there was any that could be."""
        self._code, self._variables, changed = [], [], False
        positions: dict[int, SpirvInstruction] = {}  # the line and the scope in force
        ends: dict[int, int] = {}  # the label under which each of the caller's blocks now ends
        label = 0
        last_use = {used: index for index, item in enumerate(caller.code) for used in item.ids}
        one_block_until = 0  # a sampled image can't be used outside its block
        for index, item in enumerate(caller.code):
            if item.name == "OpSampledImage":
                one_block_until = max(one_block_until, last_use.get(item.result, 0))
            elif item.name == "OpLabel":
                label, positions = item.result, {}
            elif item.name in _POSITIONS:
                positions[_POSITIONS[item.name]] = item
            callee = routines.get(item.words[0]) if item.name == "OpFunctionCall" else None
            if (
                callee
                and self._fits(item, callee, index < one_block_until)
                and caller.can_take(callee, label)
            ):
                self._inline(item, callee)
                self._code += (
                    replace(each, result=each.result and self.copy_of(0)) for each in positions.values()
                )
                caller.has_dead_end |= callee.has_dead_end
                ends[label], changed = self._label, True
            else:
                self._emit(item)
        own = {item.result for item in caller.code if item.name == "OpPhi"}
        code = [renamed(item, ends) if item.result in own else item for item in self._code]
        caller.code = [code[0], *self._variables, *code[1:]]
        return changed

    def _fits(self, call: SpirvInstruction, callee: FunctionCode, in_one_block: bool) -> bool:
        if in_one_block and any(item.name == "OpLabel" for item in callee.code[1:]):
            return False
        is_small = len(self._code) + len(callee.code) <= _MOST_INSTRUCTIONS
        return is_small and len(call.words) == 1 + len(callee.parameters)

    def _emit(self, item: SpirvInstruction) -> None:
        self._code.append(item)
        if item.name == "OpLabel":
            self._label = item.result

    def _inline(self, call: SpirvInstruction, callee: FunctionCode) -> None:
        self.inlined.add(callee.body.id)
        assert callee.ways_out
        code = lift_returns(callee.code, callee.ways_out, callee.result_type, self.additions)
        ids = {item.result: self.copy_of(item.result) for item in code if item.result}
        ids |= zip(callee.parameters, call.words[1:], strict=True)
        after, (entry, *rest) = self.additions.fresh_id(), code
        if callee.needs_switch:
            zero = self.additions.constant(0, 32, self.additions.type(integer(32)))
            self._emit(replace(instruction("OpSelectionMerge", after, 0), id_positions=(0,)))
            self._emit(on_ids("OpSwitch", zero, ids[entry.result]))
            self._emit(renamed(entry, ids))
        else:
            ids[entry.result] = self._label
        runs_on = not callee.needs_switch and rest[-1].name in RETURNS  # in the same block as the caller
        returned: list[int] = []
        for original in rest:
            item = renamed(original, ids)
            if item.name in RETURNS:
                returned += (*item.words, self._label)
                if not runs_on:
                    self._emit(on_ids("OpBranch", after))
            elif item.name == "OpVariable":
                self._declare(item)
            elif not _is_about_the_call(original, callee):
                self._emit(item)
        if not runs_on:
            self._emit(instruction("OpLabel", result=after))
        if callee.result_type:
            result = partial(on_ids, type=call.type, result=call.result)
            self._emit(
                result("OpPhi", *returned) if len(returned) > 2 else result("OpCopyObject", returned[0])
            )

    def _declare(self, variable: SpirvInstruction) -> None:
        """It starts afresh at each call, and must not seem to carry a value round the caller's loop."""
        self._variables.append(replace(variable, words=variable.words[:1], id_positions=()))
        pointer = self.module.types.pointers.get(variable.type)
        layout = self.module.types.layouts.get(pointer.pointee) if pointer else None
        if variable.ids:
            self._emit(on_ids("OpStore", variable.result, *variable.ids))
        elif pointer and layout and not layout.is_aggregate:
            self._emit(on_ids("OpStore", variable.result, self.additions.undefined(pointer.pointee)))


def _is_about_the_call(record: SpirvInstruction, callee: FunctionCode) -> bool:
    """Debug records that are valid only in the callee itself."""
    declares_parameter = record.name == "DebugDeclare" and record.words[3] in callee.parameters
    return declares_parameter or record.name == "DebugFunctionDefinition"
