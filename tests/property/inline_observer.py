"""Makes a shader or a PTX kernel check its integers' inferred ranges, and write the verdict as its result.

It keeps no records in memory. Uniformity needs them, so it isn't checked here.
"""

from regfuse.analysis.manager import Analyses
from regfuse.ssa.builder import Builder
from regfuse.ssa.evaluate import SHIFTS
from regfuse.ssa.opcodes import Opcode, Predicate
from regfuse.ssa.transforms.mem2reg import Variable, promote
from regfuse.ssa.types import FLAG, integer
from regfuse.ssa.values import Constant
from tests.property.observer import Expectation, Observer

KINDS = ("definition", "use", "trips")
_WORD = integer(32)


def observed(program, name):
    """The module, and what it expects.

    A thread writes the number, from 1, of an expectation that it broke, and a bit for each kind that it met.
    """
    function, expectations = program.functions[name].copy(), []
    # Any other exit is a bare OpUnreachable.
    (block,) = (block for block in function.blocks if not block.successors and len(block.operations) > 1)
    stores = [operation for operation in block.operations if operation.opcode is Opcode.STORE]
    results = stores[-2:] if stores[-1].operands[1].type == _WORD else stores[-1:]
    verdict = _InlineObserver(Analyses(function), expectations).verdict
    builder, at = Builder([]), block.operations.index(results[0])
    words = [builder.load(variable, _WORD) for variable in verdict]
    if len(results) == 1:
        low, high = (builder.resize(word, integer(64)) for word in words)
        words = [builder.or_(low, builder.binary(Opcode.SHL, high, 32))]
    for store, word in zip(results, words, strict=True):
        store.operands[1] = word
    block.operations[at:at] = builder.operations
    promote(function, dict.fromkeys(verdict, Constant(_WORD, 0)))
    return program.write({name: function}), expectations


class _InlineObserver(Observer):
    def __init__(self, analyses, expectations):
        self.verdict = Variable("broken"), Variable("met")
        super().__init__(analyses, expectations)

    def _observe(self, kind, what, value, values, ignored, moment=None):
        if kind not in KINDS:
            return
        builder, (broken, met) = self._builder, self.verdict
        self._expectations.append(Expectation(kind, what, values))
        is_outside = Constant(FLAG, 0)
        for flag in self._ways_to_be_outside(builder.freeze(value), values):
            is_outside = builder.or_(is_outside, flag)
        is_broken = builder.and_(is_outside, builder.xor(ignored, 1))
        number = Constant(_WORD, len(self._expectations))
        builder.store(broken, builder.select(is_broken, number, builder.load(broken, _WORD)))
        bit = builder.select(ignored, Constant(_WORD, 0), 1 << KINDS.index(kind))
        builder.store(met, builder.or_(builder.load(met, _WORD), bit))

    def _ways_to_be_outside(self, value, values):
        builder = self._builder
        for least, most in dict.fromkeys([(values.umin, values.umax), (values.smin, values.smax)]):
            yield builder.compare(Predicate.UGT, builder.sub(value, least), most - least)
        yield builder.compare(Predicate.NE, builder.and_(value, values.zeros | values.ones), values.ones)

    def _broken_claims(self, operation):
        """PTX makes none. In SPIR-V a false one is undefined behaviour, and generated kernels have none."""
        if operation.opcode in SHIFTS:
            yield self._builder.compare(Predicate.UGE, operation.operands[1], operation.type.bits)
