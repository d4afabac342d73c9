"""Writes the PTX that stands for one instruction, with new registers where it needs them."""

from collections import Counter
from collections.abc import Collection

from regfuse.targets.nvidia.rounding.ptx.float_ops import TYPES, f32_text

Code = tuple[str, ...]  # an opcode and its operands


class ExpansionBuilder:
    def __init__(self, taken: Collection[str]) -> None:
        """For one function, which uses these names."""
        self._prefix = "%pinned"
        while any(name.startswith(self._prefix) for name in taken):
            self._prefix += "_"
        self._counts = Counter[str]()
        self.begin(None)

    @property
    def declarations(self) -> str:
        return "".join(
            f" .reg .{type_} {self._prefix}_{type_}_<{count}>;" for type_, count in self._counts.items()
        )

    def begin(self, guard: str | None) -> None:
        """Starts the expansion of an instruction with this guard."""
        self._guard = guard
        self.statements: list[str] = []

    def new(self, type_: str) -> str:
        self._counts[type_] += 1
        return f"{self._prefix}_{type_}_{self._counts[type_] - 1}"

    def emit(self, *code: str) -> None:
        """Adds a statement under the instruction's guard."""
        self.emit_under(self._guard, *code)

    def computed(self, opcode: str, *operands: str, type_: str = "f32") -> str:
        """Adds a statement that writes a new register, and so needs no guard. Returns the register."""
        self.emit_under(None, opcode, result := self.new(type_), *operands)
        return result

    def copy(self, type_: str, result: str, value: str) -> None:
        is_float = value[:2].lower() in ("0f", "0d") or (not value.startswith("%") and "." in value)
        self.emit(f"mov.{'f' if is_float else 'b'}{8 * TYPES[type_].size}", result, value)

    def constant(self, type_: str, literal: str) -> str:
        self.copy(type_, result := self.new(TYPES[type_].register), literal)
        return result

    def negate(self, type_: str, value: str, result: str | None = None) -> str:
        result = result or self.new(TYPES[type_].register)
        self.emit(
            *(self.by_lane("neg.f32", result, value) if type_ == "f32x2" else (f"neg.{type_}", result, value))
        )
        return result

    def by_lane(self, opcode: str, result: str, *pairs: str) -> Code:
        """An operation on pairs of floats, as two on single ones. Returns the last instruction."""
        lanes = [(self.new("f32"), self.new("f32")) for _ in pairs]
        for (low, high), pair in zip(lanes, pairs, strict=True):
            self.emit_under(None, "mov.b64", f"{{{low}, {high}}}", pair)
        low, high = (self.computed(opcode, *operands) for operands in zip(*lanes, strict=True))
        return "mov.b64", result, f"{{{low}, {high}}}"

    def opaque(self, value: str) -> str:
        """A copy of the float that ptxas can't see through, since it folds no fma."""
        return self.computed("fma.rn.f32", value, f32_text(1), f32_text(-0.0))

    def emit_under(self, guard: str | None, opcode: str, *operands: str) -> None:
        self.statements.append(f"{f'@{guard} ' if guard else ''}{opcode} {', '.join(operands)};")
