"""Loop rerolling: undoes LLVM's unrolling, to ask the back end what a rolled loop would cost.

    for i += 2 { f(i) ; f(i + 1) }    =>    for i += 1 { f(i) }

Copies are matched by their lines and columns, which proves nothing. The result is compiled and thrown
away: it must never become an output.
"""

from collections import defaultdict
from collections.abc import Hashable

from regfuse.explanation.findings.loops import site_of, step_of
from regfuse.ssa.builder import Builder
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import PURE, Opcode, Trait
from regfuse.ssa.transforms.dead_code import remove_dead_values
from regfuse.ssa.values import Block, Operation, Value


def reroll(function: Function, block: Block, factor: int) -> bool:
    """Keeps the first of `factor` copies. False unless the loop is one block whose copies can be matched."""
    loop = ControlFlow(function).loop_headed_by(block)
    if not loop or len(loop.blocks) > 1:
        return False
    copies: defaultdict[Hashable, list[Operation]] = defaultdict(list)
    for operation in block.operations[len(block.phis) : -1]:
        copies[site_of(operation)].append(operation)

    def in_first_copy(operation: Operation) -> Operation | None:
        """The counterpart of an operation of any copy."""
        alike = copies[site_of(operation)]
        if operation not in alike or len(alike) % factor or not operation.location:
            return None
        return alike[alike.index(operation) % (len(alike) // factor)]

    replacements: dict[Value, Value] = {}
    steps = Builder([])
    for phi in block.phis:
        last, step = phi.incoming_value(block), step_of(phi, loop)
        if step is not None and step % factor == 0:
            replacements[last] = steps.add(phi, step // factor)
        elif isinstance(last, Operation) and (first := in_first_copy(last)):
            replacements |= {last: first} if first is not last else {}
        else:
            return False
    effects = [op for alike in copies.values() for op in alike if Trait.WRITES in op.traits]
    if not all(map(in_first_copy, effects)):
        return False
    block.operations[len(block.phis) : len(block.phis)] = steps.operations
    replacements |= {op: first for op in effects if (first := in_first_copy(op)) and first is not op}
    function.replace_uses(replacements)
    function.erase([op for op in effects if op in replacements])
    _remove_unused(function, block.operations)
    return True


def _remove_unused(function: Function, operations: list[Operation]) -> None:
    """Also the loads and float arithmetic of the other copies, which a cleanup has to leave alone."""
    users, unused = function.users(), set[Operation]()
    for operation in reversed(operations[:-1]):
        is_free = operation.opcode in PURE or operation.opcode in (Opcode.LOAD, Opcode.OPAQUE)
        if is_free and Trait.WRITES not in operation.traits and unused.issuperset(users[operation]):
            unused.add(operation)
    function.erase(unused)
    remove_dead_values(function)
