"""Constant folding for OpSpecConstantOp, once all of its operands are ordinary constants.

An operation that has no defined result, or that works on floats, is left for the driver.
"""

from dataclasses import replace

from regfuse.formats.spirv.binary.encoding import (
    SpirvInstruction,
    decode_number,
    encode,
    encode_number,
    instruction,
)
from regfuse.formats.spirv.binary.grammar import core_grammar
from regfuse.formats.spirv.module import SpirvModule
from regfuse.formats.spirv.reader.integers import read_integer
from regfuse.formats.spirv.types import IMPLIED_VALUES, UNDEFINED_LANE
from regfuse.ssa.builder import Builder
from regfuse.ssa.simplify import simplified
from regfuse.ssa.values import Constant, Value

_KNOWN = frozenset({*IMPLIED_VALUES, "OpConstant", "OpConstantComposite"})
_IDS_BEFORE_LITERALS = {"OpCompositeExtract": 1, "OpCompositeInsert": 2, "OpVectorShuffle": 2}


def fold_specialization(module: SpirvModule, instructions: list[SpirvInstruction]) -> bytes:
    """The folded module. `instructions` are its own, with some specialization constants made ordinary."""
    folder = _Folder(module)
    for item in instructions:
        if item.name == "OpSpecConstantComposite" and all(part in folder.known for part in item.words):
            item = instruction("OpConstantComposite", *item.words, type=item.type, result=item.result)
        elif item.name == "OpSpecConstantOp" and (folded := folder.fold(item)):
            item = replace(folded, type=item.type, result=item.result)
        folder.add(item)
    return encode(replace(module.header, bound=folder.bound), folder.output)


class _Folder:
    def __init__(self, module: SpirvModule) -> None:
        self.module = module
        self.types = module.types
        self.bound = module.header.bound
        self.known: dict[int, SpirvInstruction] = {}
        self.output: list[SpirvInstruction] = []

    def add(self, item: SpirvInstruction) -> None:
        self.output.append(item)
        if item.name in _KNOWN:
            self.known[item.result] = item

    def fold(self, item: SpirvInstruction) -> SpirvInstruction | None:
        name = core_grammar().instructions.name(item.words[0])
        count = _IDS_BEFORE_LITERALS.get(name, len(item.words))
        ids, literals = item.words[1 : count + 1], item.words[count + 1 :]
        if name == "OpSelect" and (flag := self._number(self.known.get(ids[0]))):
            return self.known.get(ids[1] if flag.value else ids[2])
        if not all(used in self.known for used in ids):
            return None
        operands = [self.known[used] for used in ids]
        if name == "OpCompositeExtract":
            return self._along(operands[0], literals)[-1]
        if name == "OpCompositeInsert":
            made, around = operands[0], self._along(operands[1], literals)[:-1]
            for whole, index in zip(around[::-1], literals[::-1], strict=True):
                if whole is None or not (parts := self._parts(whole)):
                    return None
                made = self._composite(whole.type, [*parts[:index], made, *parts[index + 1 :]])
            return made
        if name == "OpVectorShuffle":
            lanes = [lane for operand in operands for lane in self._parts(operand)]
            picked = [lanes[0 if index == UNDEFINED_LANE else index] for index in literals] if lanes else []
            return self._composite(item.type, picked) if picked else None
        layout = self.types.layouts.get(item.type)
        if layout is None or not layout.length:
            return self._scalar(name, item.type, operands)
        lanewise = zip(*map(self._parts, operands), strict=False)
        results = [lane for each in lanewise if (lane := self._scalar(name, layout.element, list(each)))]
        return self._composite(item.type, results) if len(results) == layout.length else None

    def _along(self, whole: SpirvInstruction, path: tuple[int, ...]) -> list[SpirvInstruction | None]:
        """The whole, and then what each index leads to."""
        found: list[SpirvInstruction | None] = [whole]
        for index in path:
            parts = self._parts(found[-1]) if found[-1] else []
            found.append(parts[index] if index < len(parts) else None)
        return found

    def _parts(self, whole: SpirvInstruction) -> list[SpirvInstruction]:
        layout = self.types.layouts.get(whole.type)
        if whole.name == "OpConstantNull" and layout:
            indices = range(layout.length or len(layout.members))
            return [instruction("OpConstantNull", type=layout.part(index)[1]) for index in indices]
        is_known = whole.name == "OpConstantComposite" and all(part in self.known for part in whole.words)
        return [self.known[part] for part in whole.words] if is_known else []

    def _composite(self, type_id: int, parts: list[SpirvInstruction]) -> SpirvInstruction:
        ids = []
        for part in parts:
            if not part.result:
                part, self.bound = replace(part, result=self.bound), self.bound + 1
                self.add(part)
            ids.append(part.result)
        return instruction("OpConstantComposite", *ids, type=type_id)

    def _number(self, item: SpirvInstruction | None) -> Constant | None:
        if item is None or not (type := self.types[item.type]).is_integer:
            return None
        return Constant(type, IMPLIED_VALUES.get(item.name, decode_number(item.words, type.bits)))

    def _scalar(self, name: str, type_id: int, operands: list[SpirvInstruction]) -> SpirvInstruction | None:
        type, numbers = self.types[type_id], [number for each in operands if (number := self._number(each))]
        if name == "OpSelect" and (flag := self._number(operands[0])):
            return operands[1 if flag.value else 2]
        if not type.is_integer or len(numbers) < len(operands):
            return None
        result: Value | None
        if name == "OpSMod":
            result = Constant(type, numbers[0].signed % numbers[1].signed) if numbers[1].value else None
        else:
            neutral = read_integer(instruction(name), type, [*numbers], Builder([]))
            result = simplified(neutral) if neutral else None
        if not isinstance(result, Constant):
            return None
        if type.bits == 1:
            return instruction(f"OpConstant{bool(result.value)}", type=type_id)
        value = result.signed if self.module.definitions[type_id].words[1] else result.value
        return instruction("OpConstant", *encode_number(value, type.bits), type=type_id)
