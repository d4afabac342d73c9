"""A checker that hands the real one new code with a slip in it."""

from dataclasses import dataclass

from regfuse.proof.prover import Prover
from regfuse.ssa.opcodes import PURE, Opcode
from regfuse.ssa.values import Constant

_SLIPS = {
    Opcode.ADD: Opcode.SUB,
    Opcode.SUB: Opcode.ADD,
    Opcode.AND: Opcode.OR,
    Opcode.OR: Opcode.AND,
    Opcode.XOR: Opcode.OR,
    Opcode.LSHR: Opcode.ASHR,
    Opcode.SHL: Opcode.LSHR,
    Opcode.ZEXT: Opcode.SEXT,
    Opcode.SEXT: Opcode.ZEXT,
}


class Slipping:
    """Alters one new operation, the first time that it is asked."""

    def __init__(self, prover: Prover, random):
        self.prover, self.random, self.slip = prover, random, None

    def begin_check(self, function, ranges):
        return _Examination(
            self, function, set(function.operations()), self.prover.begin_check(function, ranges)
        )


@dataclass
class _Examination:
    checker: Slipping
    function: object
    old: set
    real: object

    def of_words(self, claims):
        self._slip()
        return self.real.of_words(claims)

    def of_arrays(self, claims):
        self._slip()
        return self.real.of_arrays(claims)

    def _slip(self):
        random = self.checker.random
        new = [op for op in self.function.operations() if op not in self.old and op.opcode in PURE]
        constants = [(op, n) for op in new for n, v in enumerate(op.operands) if isinstance(v, Constant)]
        others = [(op, None) for op in new if op.opcode in _SLIPS]
        if self.checker.slip or not constants + others:
            return
        operation, position = random.choice(constants + others)
        if position is None:
            operation.opcode = _SLIPS[operation.opcode]
        else:
            old = operation.operands[position]
            flipped = old.value ^ 1 << random.randrange(min(old.type.bits, random.choice((3, 32))))
            operation.operands[position] = Constant(old.type, flipped)
        self.checker.slip = operation
