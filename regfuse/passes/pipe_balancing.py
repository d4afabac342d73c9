"""Moves integer additions from the ALU pipe to the multiply-add pipe, in code that keeps only the ALU busy.

    s = add a, b    =>    s = add (mul a, one), b

An NVIDIA multiprocessor issues logic, shifts and additions to one pipe, at half rate, and multiply-adds to
another. `one` is 1 on every launch, but the back end can't know that, so it keeps the multiply.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from regfuse.passes.result import PassResult
from regfuse.ssa.builder import Builder
from regfuse.ssa.evaluate import SHIFTS
from regfuse.ssa.function import Function
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import GridQuery, Opcode, Trait
from regfuse.ssa.transforms.dead_code import remove_dead_values
from regfuse.ssa.types import integer
from regfuse.ssa.values import Block, Constant, Operation, Value, produced_by
from regfuse.support.wording import counted

_WORD = integer(32)  # 64-bit sums take too many multiply-adds to gain
_ON_THE_ALU = SHIFTS | {Opcode.ADD, Opcode.SUB, Opcode.AND, Opcode.OR, Opcode.XOR}
_LEAST_OPERATIONS, _LEAST_SHARE = 32, 0.6  # of a block, that must be on the ALU

Users = Mapping[Value, list[Operation]]


@dataclass(frozen=True, kw_only=True)
class BalancePipes:
    percent: int = 100  # of the sums that could move: the best share leaves both pipes equally busy
    force: bool = False  # also in code that isn't bound by the ALU

    def run(self, function: Function, machine: Machine) -> PassResult:
        blocks = function.blocks if machine.has_multiply_add_pipe else []
        blocks = [block for block in blocks if self.force or _is_bound_by_alu(block)]
        users = function.users() if blocks else {}
        sums = [each for block in blocks for each in _sums(block, users)]
        chosen = (
            each for n, each in enumerate(sums) if (n + 1) * self.percent // 100 > n * self.percent // 100
        )
        if not (moved := {addition for each in chosen for addition in each}):
            return PassResult()
        on_entry, replacements = Builder([]), dict[Value, Value]()
        one = _opaque_one(on_entry)
        for block in blocks:
            original, block.operations = block.operations, []
            for operation in original:
                if operation in moved and not isinstance(operation.operands[1], Constant):
                    builder = Builder(block.operations, operation.location)
                    left, right = operation.operands
                    replacements[operation] = builder.add(builder.mul(left, one), right)
                block.operations.append(operation)
        function.blocks[0].operations[:0] = on_entry.operations
        function.replace_uses(replacements)
        remove_dead_values(function)
        return PassResult(True, [f"{counted(len(moved), 'addition')} moved to the multiply-add pipe"])


def _is_bound_by_alu(block: Block) -> bool:
    work = [op for op in block.operations if op.opcode not in (Opcode.DEBUG, Opcode.PHI)]
    on_alu = sum(op.opcode in _ON_THE_ALU or Trait.BITWISE in op.traits for op in work)
    return on_alu >= max(_LEAST_OPERATIONS, _LEAST_SHARE * len(work))


def _sums(block: Block, users: Users) -> list[list[Operation]]:
    """The additions that cost the ALU something, by the sum that they are terms of.

    A sum moves whole or not at all, since one instruction adds three terms.
    """
    sums: dict[Value, list[Operation]] = {}
    for operation in block.operations:
        if operation.opcode is Opcode.ADD and operation.type == _WORD:
            if any(_is_added_for_free(each, users) for each in operation.operands):
                continue
            inner = (each for each in operation.operands if len(users.get(each, ())) == 1)
            sums[operation] = [*(op for each in inner for op in sums.pop(each, ())), operation]
    # A lone addition of a constant is mostly a counter's step or part of an address, which must stay plain.
    return [each for each in sums.values() if each[1:] or not isinstance(each[0].operands[1], Constant)]


def _is_added_for_free(term: Value, users: Users) -> bool:
    """One instruction can shift, rotate or multiply a value and add to it. Two shifts make a rotate."""
    if not isinstance(term, Operation) or len(users[term]) > 1:
        return False
    is_rotate = term.opcode in (Opcode.ADD, Opcode.OR) and all(
        produced_by(each, *SHIFTS) for each in term.operands
    )
    return term.opcode in (*SHIFTS, Opcode.MUL) or is_rotate or Trait.BITWISE in term.traits


def _opaque_one(builder: Builder) -> Value:
    """A grid's depth is 1..65535. These steps can stay in a uniform register, which needs no bank to read."""
    traits = Trait.SPECULATABLE | Trait.WELL_DEFINED
    size = Operation(Opcode.OPAQUE, _WORD, detail=GridQuery(2, wants_size=True), traits=traits)
    builder.operations.append(size)
    return builder.lshr(builder.add(size, 0xFFFF), 16)
