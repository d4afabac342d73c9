"""A module's specialization constants, and the integers that follow from one choice of their values.

These size a launch and its buffers. No rewrite may rely on them: the application can choose others.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from regfuse.formats.spirv.binary.encoding import (
    SpirvInstruction,
    decode_number,
    encode_number,
    instruction,
    malformed,
)
from regfuse.formats.spirv.module import SpirvModule
from regfuse.formats.spirv.reflection.buffer_layout import Scalar, decorations_of, scalar_of
from regfuse.formats.spirv.transforms.constant_folding import fold_specialization
from regfuse.support.errors import CannotRunError


@dataclass(frozen=True, slots=True)
class SpecConstant:
    id: int  # GLSL's constant_id
    name: str
    scalar: Scalar
    default: int  # its bits, unsigned


class Specialized:
    """Evaluates a module's constants under one choice of its specialization constants."""

    def __init__(self, module: SpirvModule, chosen: Mapping[int, int]) -> None:
        self._module = module
        self._fixed: dict[int, SpirvInstruction] = {}
        self.constants: dict[int, SpecConstant] = {}  # by result id
        for item in module.all("OpSpecConstant", "OpSpecConstantTrue", "OpSpecConstantFalse"):
            if not (scalar := scalar_of(module.definitions[item.type])):
                raise malformed(item.offset, "a specialization constant is not a scalar")
            bits = decode_number(item.words, scalar.bits) if item.words else int(item.name.endswith("True"))
            if spec_id := decorations_of(module, item.result).get("SpecId"):
                name = module.names.get(item.result, "")
                self.constants[item.result] = SpecConstant(spec_id[0], name, scalar, bits)
                bits = chosen.get(spec_id[0], bits) % (1 << scalar.bits)
            fixed = (
                instruction("OpConstant", *encode_number(bits, scalar.bits))
                if item.words
                else instruction(f"OpConstant{bool(bits)}")
            )
            self._fixed[item.result] = replace(fixed, type=item.type, result=item.result)

    def value(self, constant: int) -> int:
        """The value of an integer constant."""
        if fixed := self._fixed.get(constant):
            return decode_number(fixed.words, 64)
        value = self._module.types.constant(constant)
        if value is None and (value := self._folded.types.constant(constant)) is None:
            raise CannotRunError(
                f"a size in the shader's interface, %{constant}, has no value as specialized",
                "Give the constants the values that the application uses.",
            )
        return value

    @cached_property
    def _folded(self) -> SpirvModule:
        instructions = [self._fixed.get(item.result, item) for item in self._module.instructions]
        return SpirvModule(fold_specialization(self._module, instructions))
