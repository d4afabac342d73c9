"""Rewrites a function's float instructions with explicit roundings.

    mul.f32 p, a, b;        mov.b32 x, a; mov.b32 y, b; mul.rn.f32 p, a, b;
    add.f32 r, p, c;   ->   fma.rn.f32 r, x, y, c;

A product's factors are copied beside it at every step of its chain, so they are the right ones whatever is
written in between. What is added stays on the line of the instruction that it belongs to.

    in the build                                      in the pinned text
    a multiply and add that aren't fused              mul.rn, and add.rn or sub.rn
    the last multiply of div.approx, div.full         ptxas's own expansion, ending in fma.rn
      or rcp.approx, fused with a sum
    a * b * 0.5 as one scaled multiply                two adjacent mul.f32, which ptxas joins again
    a - b > 0 as a > b, or x * 1 as x                 the same
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from regfuse.targets.nvidia.rounding.contractions import ContractionCandidates, Contractions
from regfuse.targets.nvidia.rounding.ptx import division
from regfuse.targets.nvidia.rounding.ptx.body import ScopedName
from regfuse.targets.nvidia.rounding.ptx.builder import Code, ExpansionBuilder
from regfuse.targets.nvidia.rounding.ptx.float_ops import TYPES, FloatOp, f32_text
from regfuse.targets.nvidia.rounding.ptx.use_def_chains import ChainLink, Place, products

Edit = tuple[int, int, str]


def explicit_roundings(candidates: ContractionCandidates, chosen: Contractions) -> list[Edit]:
    """The edits to the module's text that spell out these contractions, and forbid all others."""
    return list(_Rewriter(candidates, chosen).edits())


class _Rewriter:
    def __init__(self, candidates: ContractionCandidates, chosen: Contractions) -> None:
        self._body, self._chains, self._hazards = candidates.body, candidates.chains, candidates.hazards
        self._chosen, self._code = chosen, ExpansionBuilder(self._body.words)
        self._pairs: dict[Hashable, tuple[str, str]] = {}
        self._steps: dict[int, dict[tuple[Place, FloatOp], ChainLink]] = defaultdict(dict)
        self._expanded = set(self._hazards.scalings)  # where a division's multiply has to be written out
        self._compared = set(chosen.comparisons.values())
        readers = [(at, side, self._body.floats[at].multiply) for at, side in chosen.fused.items()]
        readers += ((at, scale.side, scale.multiply) for at, scale in chosen.scaled.items())
        for position, side, multiply in readers:
            chain = self._chains.chain(position, side, multiply)
            self._expanded |= products(chain) - chosen.rounded
            for (writer, place), step in chain.items():
                self._steps[writer][place, multiply] = (
                    ChainLink("other") if writer in chosen.rounded else step
                )

    def edits(self) -> Iterator[Edit]:
        for position in sorted({*self._body.floats, *self._steps, *self._chosen.comparisons}):
            instruction, steps = self._body.instructions[position], self._steps[position].items()
            self._code.begin(instruction.guard)
            unchanged = instruction.opcode, *instruction.operands
            factors = self._factors(position)
            for (place, multiply), step in steps:
                if step.kind != "other":
                    self._carry(position, self._pair(place, multiply), multiply, step, factors)
            self._code.emit(*(explicit := self._explicit(position, factors) or unchanged))
            for (place, multiply), step in steps:
                if step.kind == "other" and isinstance(place, ScopedName):
                    self._copy(self._pair(place, multiply), (place.name, TYPES[multiply.type].one), multiply)
            if explicit != unchanged or len(self._code.statements) > 1:
                yield instruction.start, instruction.end, " ".join(self._code.statements)
        start = self._body.definition.body_start + 1
        yield start, start, self._code.declarations

    def _factors(self, position: int) -> Code:
        """Its operands, or those of the multiply that it ends in if that is written out."""
        operands, op = self._body.instructions[position].operands[1:], self._body.floats.get(position)
        if not op or not op.is_approximate:
            return operands
        is_constant = self._body.constant(position, operands[-1], op.type) is not None
        if position in self._hazards.foldable:
            operands = *operands[:-1], self._code.opaque(operands[-1])
        tests = division.needed_tests(self._body, position) if op.is_product else []
        if op.is_product and not is_constant and tests != division.usual_tests(op):
            self._expanded.add(position)  # in pinned text the assembler no longer sees which it may leave out
        return division.factors(self._code, op, operands, tests) if position in self._expanded else operands

    def _explicit(self, position: int, factors: Code) -> Code | None:
        """The instruction that gives the result, after any that lead up to it."""
        _, opcode, (result, *operands), *_ = self._body.instructions[position]
        if (sum_ := self._chosen.comparisons.get(position)) is not None:
            return opcode, result, *self._pair(sum_, self._body.floats[sum_]), *operands[2:]
        if not (op := self._body.floats.get(position)):
            return None
        if scale := self._chosen.scaled.get(position):
            # No PTX instruction multiplies and scales with one rounding. The assembler joins these two again.
            pair = self._pair(self._body.symbol(position, operands[scale.side - 1]), scale.multiply)
            self._code.emit(scale.multiply.spelled("mul", ""), product := self._code.new("f32"), *pair)
            return op.spelled("mul", ""), result, product, f32_text(scale.factor)
        if position in self._hazards.scalings:
            return op.spelled("fma"), result, *factors, f32_text(-0.0)  # the same value, and joins nothing
        if op.is_sum:
            return self._sum(position, op)
        if op.is_product and (copy := self._chains.copied(position)):
            # The assembler drops a multiply by 1, which would change a NaN's bits.
            name = "neg" if copy[1] else "cvt" if op.ftz else "mov"
            return op.spelled(name, "") + f".{op.type}" * (name == "cvt"), result, copy[0]
        if position in self._hazards.packed_products:
            return self._code.by_lane(op._replace(type="f32").spelled("mul"), result, *factors)
        is_multiply = op.is_contractible or position in self._expanded
        return op.spelled("mul") if is_multiply else opcode, result, *factors

    def _sum(self, position: int, op: FloatOp) -> Code | None:
        result, *terms = self._body.instructions[position].operands
        if position in self._compared:
            right = terms[1] if op.name == "sub" else self._code.negate(op.type, terms[1])
            self._copy(self._pair(position, op), (terms[0], right), op)
        if not (side := self._chosen.fused.get(position)):
            return (op.spelled(op.name), result, *terms) if op.is_contractible else None
        first, second = self._pair(self._body.symbol(position, terms[side - 1]), op.multiply)
        addend = terms[2 - side] if op.is_contractible else self._code.constant(op.type, "0")
        if op.name == "sub" and side == 1:
            addend = self._code.negate(op.type, addend)
        elif op.name == "sub" and self._ends_in_constant(position, side, op):  # as the assembler does it
            second = self._code.negate(op.type, second)
        elif op.name == "sub":
            first = self._code.negate(op.type, first)
        return op.spelled("fma"), result, first, second, addend

    def _ends_in_constant(self, position: int, side: int, op: FloatOp) -> bool:
        body, multiplies = self._body, products(self._chains.chain(position, side, op.multiply))
        return all(body.constant(at, body.instructions[at].operands[-1], op.type) for at in multiplies)

    def _carry(self, position: int, pair: Code, multiply: FloatOp, step: ChainLink, factors: Code) -> None:
        """A value that is no product is carried as itself times 1, which makes the fma a plain add."""
        type_ = TYPES[multiply.type]
        sources = [
            (self._code.constant(multiply.type, each), type_.one)
            if isinstance(each, str)
            else self._pair(each, multiply)
            for each in step.sources
        ]
        if step.kind == "select":
            condition = self._body.instructions[position].operands[3]
            for copy, if_true, if_false in zip(pair, *sources, strict=True):
                self._code.emit(f"selp.{type_.register}", copy, if_true, if_false, condition)
        else:
            self._copy(pair, factors if step.kind == "product" else sources[0], multiply)
        if step.kind == "negation":
            self._code.negate(multiply.type, pair[0], pair[0])
        for factor in pair if step.kind == "absolute" else ():
            self._code.emit(f"abs.{multiply.type}", factor, factor)

    def _pair(self, owner: Hashable, op: FloatOp) -> tuple[str, str]:
        """The registers for the factors of what a place holds, or for the terms of a sum."""
        if (owner, op) not in self._pairs:
            register = TYPES[op.type].register
            self._pairs[owner, op] = self._code.new(register), self._code.new(register)
        return self._pairs[owner, op]

    def _copy(self, pair: Code, values: Code, op: FloatOp) -> None:
        for copy, value in zip(pair, values, strict=True):
            self._code.copy(op.type, copy, value)
