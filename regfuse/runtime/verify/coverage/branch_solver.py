"""Changes a launch so that a condition may come out the other way.

A wanted value is carried backwards from the comparison's constant, undoing each step, until it reaches an
argument, a buffer or the launch's shape: `k / 64 > 1` asks for `k = 128`. It is a guess, which a run tests.
"""

import contextlib
import math
import random

from regfuse.runtime.element_types import ELEMENT_TYPES, Number
from regfuse.runtime.verify.coverage.inputs import SIZES, LaunchInputs, Memory, Scalar, whole_part
from regfuse.runtime.verify.coverage.listing import (
    ArgumentOperand,
    GlobalAddress,
    ListedInstruction,
    Listing,
    LocalName,
    Operand,
)

_MOST_STEPS = 150  # that one guess follows


class BranchSolver:
    """Guesses inputs that flip a condition, by undoing the instructions that compute it."""

    def __init__(self, listing: Listing, inputs: LaunchInputs, rng: random.Random) -> None:
        self._listing = listing
        self._inputs = inputs
        self._rng = rng
        self._steps_left = _MOST_STEPS

    def want(self, operand: Operand, value: Number) -> None:
        """Changes the inputs so that the operand may get this value. For a condition, any value flips it."""
        self._steps_left -= 1
        if isinstance(operand, ArgumentOperand):
            for scalar in self._fields(operand)[:1]:
                self._inputs.set(scalar, value)
        elif isinstance(operand, str) and operand[-2:] in (".x", ".y", ".z") and "id." in operand:
            self._inputs.set_size(operand, whole_part(value) + (not operand.startswith("%n")))
        elif self._steps_left > 0 and (definitions := self._listing.definitions[operand]):
            with contextlib.suppress(ArithmeticError, ValueError):  # no value undoes that step
                self._undo(self._rng.choice(definitions), value)

    def compare(self, step: ListedInstruction, is_tie: bool = False) -> None:
        """Brings one side to the other, or just past it."""
        rng, sides = self._rng, step.operands[:2]
        constants = [_signed(each) for each in sides if isinstance(each, int | float)]
        variable = [each for each in sides if not isinstance(each, int | float)]
        bound = constants[0] if constants else rng.choice(SIZES)
        if isinstance(bound, float):
            near = [bound, bound * 2, bound / 2, bound + 1, bound - 1, bound + 100, bound - 100]
        else:
            near = [bound, bound + 1, bound - 1, bound + 1, bound + 2, 2 * bound + 1, rng.choice(SIZES)]
        rng.shuffle(variable)
        for side in variable[:1]:
            self.want(side, bound if is_tie else rng.choice(near))
        for side in variable[1 : rng.randint(1, 2)]:
            self.want(side, bound if is_tie else rng.choice([bound, 0, 1]))

    def _undo(self, step: ListedInstruction, value: Number) -> None:
        rng, operands = self._rng, step.operands
        variable = [each for each in operands if self._may_vary(each)]
        constants = [_signed(each) for each in operands if isinstance(each, int | float)]
        if step.reads is not None and not isinstance(step.reads, GlobalAddress):
            self.want(step.reads, value)
        elif step.kind == "compare":
            self.compare(step)
        elif step.kind in ("load", "atomic") and operands:
            self._load(step, value)
        elif step.kind == "store":  # to shared or local memory
            self.want(operands[-1], value)
        elif len(variable) == 1 and constants:
            self.want(variable[0], self._inverse(step, value, constants[0], operands[0] == variable[0]))
        elif step.kind in ("div", "rem") and len(variable) == 2:
            divisor = rng.choice([1, 2, 3, 8])
            self.want(variable[1], divisor if step.kind == "div" else value + divisor)
            self.want(variable[0], value * divisor if step.kind == "div" else value)
        elif variable:
            chosen = variable[0] if step.kind in ("shl", "shr", "sub", "shfl") else rng.choice(variable)
            self.want(chosen, value)
            neutral = {"mul": 1, "mad": 1, "add": 0, "sub": 0, "shl": 0, "shr": 0, "mulhi": 0}.get(step.kind)
            for other in variable:
                if other != chosen and rng.random() < 0.5:
                    self.want(other, value if neutral is None else neutral)

    def _may_vary(self, operand: Operand) -> bool:
        if isinstance(operand, LocalName):
            return any(step.kind != "label" for step in self._listing.definitions[operand])
        return isinstance(operand, ArgumentOperand) or (isinstance(operand, str) and operand.startswith("%"))

    def _inverse(self, step: ListedInstruction, value: Number, constant: Number, is_first: bool) -> Number:
        whole, bits = whole_part(value), whole_part(constant)
        match step.kind:
            case "add":
                return value - constant
            case "sub":
                return value + constant if is_first else constant - value
            case "mul" | "mad":
                return value / constant if isinstance(constant, float) else -(-whole // bits)
            case "mulhi":
                width = 8 * ELEMENT_TYPES[step.element].size
                return -(-(whole << width) // (bits % (1 << width)))
            case "div":
                return value * constant if is_first else constant // value
            case "shl" if is_first:
                return math.ceil(whole / (1 << bits % 64))
            case "shr" | "bfe" if is_first:
                return whole << bits % 64
            case "xor":
                return whole ^ bits
            case "and":  # a value that the mask lets through, and at times more beside it
                lowest = bits & -bits
                masked = whole if whole & bits == whole else (whole * lowest) & bits
                return masked | self._rng.choice([0, 0, (bits + lowest) % (1 << 12) & ~bits])
            case "rem":
                return whole + bits * self._rng.randrange(3)
        return value

    def _load(self, step: ListedInstruction, value: Number) -> None:
        rng, element = self._rng, ELEMENT_TYPES[step.element]
        staged = [each for each in step.operands[1:] if isinstance(each, LocalName) and step.kind == "load"]
        if staged and any(each.kind == "store" for each in self._listing.definitions[staged[-1]]):
            self.want(staged[-1], value)
            return
        if (key := self._memory_behind(step, value)) is not None:
            as_loaded = element if element.is_float or not isinstance(value, float) else None
            style = rng.randrange(4)
            if style == 0 and math.isfinite(value):
                self._inputs.spread(key, rng.choice([0, -value]), 2 * value + 1, as_loaded)
            else:
                others = ((), (value + 1, value - 1), (0, 1, 2, 3))[style - 1]
                self._inputs.fill(key, [value, *others], as_loaded)

    def _memory_behind(self, load: ListedInstruction, value: Number) -> Memory | None:
        """One of the buffers that it may read. If it reads a struct that was passed, a field is set."""
        if isinstance(load.reads, GlobalAddress):
            return self._inputs.variable(load.reads.name)
        steps = self._listing.feeding([load], lambda step: step.kind != "load" or ".param" in step.spelling)
        ordered = sorted(steps, key=lambda step: step.line)
        origins = list(dict.fromkeys(each for step in ordered for each in step.operands))
        self._rng.shuffle(origins)
        offset = next((each for each in load.operands if isinstance(each, int)), 0)
        for origin in origins:
            if isinstance(origin, GlobalAddress) and (key := self._inputs.variable(origin.name)):
                return key
            for scalar in self._fields(origin, offset) if isinstance(origin, ArgumentOperand) else []:
                if ".param" in load.spelling:
                    self._inputs.set(scalar, value)
                    return None
                if scalar[1].kind == "pointer":
                    return self._inputs.buffer(scalar)
        return None

    def _fields(self, argument: ArgumentOperand, offset: int = 0) -> list[Scalar]:
        """The one at its offset. Where only a struct's address is known, `offset` is a hint."""
        fields = [each for each in self._inputs.fields if each[0] == argument.position]
        at = argument.offset if argument.type else offset
        exact = [each for each in fields if each[1].offset <= at < each[1].offset + each[1].size]
        return (
            exact if argument.type or len(fields) == 1 else [*exact, *self._rng.sample(fields, len(fields))]
        )


def _signed(constant: Number) -> Number:
    """PTX may spell a small negative number as a large one."""
    wraps = (1 << bits for bits in (32, 64) if (1 << bits) - (1 << 16) < constant < 1 << bits)
    return constant - next(wraps, 0) if isinstance(constant, int) else constant
