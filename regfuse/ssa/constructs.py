"""Structured control flow, as in SPIR-V: selection and loop constructs, and how they nest.

A construct is more than a natural loop or a dominated region: it also holds the code on its ways out,
and the merge blocks and continue targets of inner constructs that nothing reaches.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property

from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.types import Type, TypeKind
from regfuse.ssa.values import Block, Value


def has_constructs(function: Function) -> bool:
    return any(block.construct for block in function.blocks)


def continue_target(block: Block) -> Block | None:
    return block.construct.continue_target if block.construct else None


def merge_of(header: Block) -> Block:
    assert header.construct
    return header.construct.merge


def ends_of(block: Block) -> list[Block]:
    """The merge block and the continue target that a block declares."""
    construct = block.construct
    return [end for end in (construct.merge, construct.continue_target) if end] if construct else []


def body_of(header: Block, outer_ends: Collection[Block] = ()) -> dict[Block, None]:
    """A construct's blocks, the header first. Only a selection can be left for an end of an outer one."""
    merge, body, pending = merge_of(header), {header: None}, [header]
    while pending:
        block = pending.pop()
        for after in (*block.successors, *ends_of(block)):
            if after is not merge and after not in outer_ends and after not in body:
                body[after] = None
                pending.append(after)
    return body


def is_phi_type(type: Type) -> bool:
    """Whether a new phi may have this type. A shader has none of pointers, images and other handles."""
    return type.is_integer or (type.kind is TypeKind.OTHER and not type.is_handle)


class ConstructTree:
    """The nesting of the constructs. A snapshot, like `ControlFlow`."""

    def __init__(self, function: Function) -> None:
        self._function, entry = function, function.blocks[0]
        # The header of the innermost construct around each block. A header comes before what it holds.
        self.parent: dict[Block, Block | None] = {entry: None}
        self.in_continue: set[Block] = set()  # from a continue target on, where only the latch may leave
        pending = [entry]
        while pending:
            block = pending.pop()
            merge, continue_block = block.construct and block.construct.merge, continue_target(block)
            for after in (*ends_of(block), *block.successors):
                if after not in self.parent:
                    self.parent[after] = block if merge and after is not merge else self.parent[block]
                    if after is continue_block or block in self.in_continue:
                        self.in_continue.add(after)
                    pending.append(after)

    @cached_property
    def predecessors(self) -> defaultdict[Block, list[Block]]:
        """Each block's predecessors, reachable or not."""
        predecessors: defaultdict[Block, list[Block]] = defaultdict(list)
        for block in self._function.blocks:
            for after in block.successors:
                predecessors[after].append(block)
        return predecessors

    def leaks_handle(self, body: Collection[Block]) -> bool:
        """Whether other code uses a value from these blocks that no phi may merge with a copy of itself."""
        return any(user not in body for block in body for user in self._handle_users[block])

    @cached_property
    def _handle_users(self) -> defaultdict[Block, set[Block]]:
        blocks, users = self._function.blocks, defaultdict[Block, set[Block]](set)
        home: dict[Value, Block] = {op: b for b in blocks for op in b.operations if not is_phi_type(op.type)}
        for block in blocks:
            for user in (op for op in block.operations if op.opcode is not Opcode.DEBUG):
                for handle in filter(home.__contains__, user.operands):
                    users[home[handle]].add(block)
        return users

    def headers_around(self, block: Block) -> Iterator[Block]:
        """The headers of the constructs around a block, innermost first, without the block itself."""
        header = self.parent[block]
        while header:
            yield header
            header = self.parent[header]

    def loop_around(self, block: Block) -> Block | None:
        """The header of the innermost loop construct around a block."""
        return next(filter(continue_target, self.headers_around(block)), None)

    def ends_around(self, block: Block) -> set[Block]:
        """Where an edge may go that leaves the constructs around a block, or that closes their loop."""
        ends: set[Block] = set()
        for header in self.headers_around(block):
            ends.update(ends_of(header))
            if continue_target(header):
                return {*ends, header}
        return ends


def is_structured(function: Function) -> bool:
    """Whether constructs describe all of the control flow, as in a shader. In a kernel they are hints."""
    flow, constructs = ControlFlow(function), ConstructTree(function)
    ends = [end for block in flow.order for end in ends_of(block) if end is not block]
    if flow.irreducible or len(ends) != len(set(ends)):
        return False
    if any(not continue_target(loop.header) or len(loop.latches) > 1 for loop in flow.loops):
        return False
    for block in flow.order:
        scope = block if block.construct else constructs.parent[block]
        allowed = {*ends_of(block), block} if continue_target(block) else constructs.ends_around(block)
        onward = [after for after in block.successors if after not in allowed]
        if any(constructs.parent[after] is not scope and after not in ends_of(block) for after in onward):
            return False
        if not block.construct and (len(onward) > 1 or block.terminator.opcode is Opcode.SWITCH):
            return False
    return True
