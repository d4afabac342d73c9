"""Rules that bring a test back to the condition which decides it, where a tag or a flag stood between.

Each rewrites only the blocks given, says whether it did, and leaves the folding to its caller.
"""

from collections.abc import Collection

from regfuse.analysis import conditions
from regfuse.analysis.known import Known
from regfuse.passes.control_flow.jump_threading import drop_poison_flags, is_speculatable
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.constructs import ConstructTree, merge_of
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import ARITHMETIC, Opcode
from regfuse.ssa.transforms.constant_folding import remove_other_edges, taken_successor
from regfuse.ssa.transforms.edges import split_off_terminator, split_predecessors
from regfuse.ssa.transforms.structured_folding import wrap_in_switch
from regfuse.ssa.types import FLAG, VOID
from regfuse.ssa.values import Block, Constant, Construct, Operation, Undefined, Value, produced_by

_MOST_HOISTED = 2  # operations of one arm, for a selection to become selects
_MOST_SEARCHED = 12  # values behind a test, for a flag that decides it
_NAMING = (Opcode.DEBUG, Opcode.TAG, Opcode.CHECK)  # these speak of the operand itself, not of its value


def propagate_conditions(flow: ControlFlow, blocks: Collection[Block], known: dict[Block, Known]) -> bool:
    """Replace each use of a flag or a select that the branches above it have decided."""
    changes: list[tuple[Operation, int, Value]] = []
    for block in blocks:
        for user in block.operations[len(block.phis) :]:
            for position, value in enumerate(() if user.opcode in _NAMING else user.operands):
                decided = known[block].constant(value) if user.opcode is Opcode.SWITCH else None
                changes.append((user, position, decided or _decided(known[block], value)))
        for target in (after for after in block.successors if after.phis):
            on_edge = known[block].also(conditions.on_edge(block, target))
            for phi in target.phis:
                changes.append((phi, phi.incoming_index(block), _decided(on_edge, phi.incoming_value(block))))
    changes = [
        (user, position, value) for user, position, value in changes if value != user.operands[position]
    ]
    for user, position, value in changes:
        user.operands[position] = value
    return bool(changes) or _drop_undefined_choices(flow, blocks)


def _decided(known: Known, value: Value) -> Value:
    return (known.constant(value) if value.type == FLAG else None) or known.chosen(value)


def _drop_undefined_choices(flow: ControlFlow, blocks: Collection[Block]) -> bool:
    """A choice between one value and none may as well be that value, wherever it exists."""
    is_changed = False
    for operation, (block, _) in flow.position.items():
        if operation.opcode in (Opcode.PHI, Opcode.SELECT) and block in blocks:
            first = operation.opcode is Opcode.SELECT
            choices = operation.operands[first:]
            defined = {value for value in choices if not isinstance(value, Undefined)} - {operation}
            if len(defined) == 1 and any(isinstance(value, Undefined) for value in choices):
                value = defined.pop()
                home = flow.block_of(value) if isinstance(value, Operation) else flow.entry
                if first or (home is not block and flow.dominates(home, block)):
                    operation.operands[first:], is_changed = [value] * len(choices), True
    return is_changed


def fold_branches(function: Function, flow: ControlFlow, blocks: Collection[Block]) -> bool:
    """Where one flag decides a test of a tag that was made from it, branch on the flag."""
    nesting, is_changed = ConstructTree(function), False
    for block in blocks:
        branch = block.terminator
        for flag in _flags_behind(branch.operands[0]) if len(block.successors) > 1 else ():
            guesses = (Known().also(conditions.implied_by(flag, outcome)) for outcome in (True, False))
            selectors = [guess.constant(branch.operands[0]) for guess in guesses]
            targets = [taken_successor(branch, selector) for selector in selectors if selector]
            if len(set(targets)) < 2:
                continue
            if branch.opcode is Opcode.BRANCH:
                branch.payload = branch.payload if targets == branch.targets else None  # its weights
                branch.operands, branch.targets = [flag], targets
            elif block in nesting.continuing or any(
                len(flow.predecessors[target]) > 1 for target in targets if target is not merge_of(block)
            ):
                continue
            else:
                _switch_to_branch(function, block, flag, targets)
            is_changed = True
            break
    return is_changed


def _flags_behind(selector: Value) -> list[Value]:
    """The furthest first."""
    behind = [selector]
    for value in behind:
        if len(behind) < _MOST_SEARCHED and produced_by(value, Opcode.SELECT, *ARITHMETIC):
            assert isinstance(value, Operation)
            behind += [operand for operand in value.operands if not isinstance(operand, Constant)]
    return [value for value in behind[:0:-1] if value.type == FLAG]


def _switch_to_branch(function: Function, block: Block, flag: Value, targets: list[Block]) -> None:
    """Code may break out of a switch from any depth, so its scope stays until folding finds it idle."""
    test = split_off_terminator(function, block)
    wrap_in_switch(block, test, merge_of(block))
    remove_other_edges(test, targets)
    test.operations[-1] = Operation(Opcode.BRANCH, VOID, [flag], targets, location=test.terminator.location)
    test.construct = Construct(split_predecessors(function, [], block))


def convert_to_selects(flow: ControlFlow, blocks: Collection[Block]) -> bool:
    """Flatten each selection that does next to nothing but record its outcome as a constant."""
    is_changed = False
    for block in blocks:
        if not block.construct or block.terminator.opcode is not Opcode.BRANCH:
            continue
        merge, flag = merge_of(block), block.terminator.operands[0]
        sources = [block if target is merge else target for target in block.terminator.targets]
        arms = [source for source in sources if source is not block]
        if set(flow.predecessors.get(merge, ())) != set(sources) or not all(map(_is_slight, arms)):
            continue
        phis = merge.phis
        records = any(all(isinstance(value, Constant) for value in phi.operands) for phi in phis)
        if not records or not all(phi.type.is_integer for phi in phis):
            continue
        for arm in arms:
            for operation in filter(is_speculatable, arm.operations):
                drop_poison_flags(operation)
                block.operations.insert(-1, operation)
            del arm.operations[:-1]
        for phi in phis:
            phi.operands = [flag, *map(phi.incoming_value, sources)]
            phi.opcode, phi.targets, phi.payload = Opcode.SELECT, [], None
        block.terminator.operands, is_changed = [Constant(FLAG, 1)], True
    return is_changed


def _is_slight(arm: Block) -> bool:
    work = [operation for operation in arm.operations[:-1] if operation.opcode is not Opcode.DEBUG]
    is_plain = arm.terminator.opcode is Opcode.JUMP and not arm.construct
    return is_plain and len(work) <= _MOST_HOISTED and all(map(is_speculatable, work))
