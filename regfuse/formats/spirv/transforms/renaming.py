"""Builds instructions and renames their ids, for the transforms that run before `ssa`."""

from collections.abc import Mapping
from dataclasses import replace

from regfuse.formats.spirv.binary.encoding import SpirvInstruction, instruction
from regfuse.ssa.values import Block


def label_of(block: Block) -> int:
    assert isinstance(block.payload, SpirvInstruction)
    return block.payload.result


def renamed(item: SpirvInstruction, ids: Mapping[int, int]) -> SpirvInstruction:
    words = list(item.words)
    for position in item.id_positions:
        words[position] = ids.get(words[position], words[position])
    return replace(item, result=ids.get(item.result, item.result), words=tuple(words))


def on_ids(name: str, *ids: int, type: int = 0, result: int = 0) -> SpirvInstruction:
    """A new instruction that can be renamed in its turn."""
    return replace(instruction(name, *ids, type=type, result=result), id_positions=tuple(range(len(ids))))
