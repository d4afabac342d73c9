"""Store-to-load forwarding at fixed places in local memory, which ptxas may turn into copies."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from regfuse.formats.ptx.syntax import ADDRESS, integer_literal, lanes
from regfuse.targets.nvidia.rounding.ptx.body import PtxBody, ScopedName
from regfuse.targets.nvidia.rounding.reaching_definitions import ENTRY, ReachingDefinitions

_ACCESS = re.compile(r"(ld|st)(?:\.local)?(?:\.v\d)?\.[bsuf](\d+)")
_MAY_STORE = re.compile(r"call|(?:st|atom|red)\b(?!.*\.(?:global|shared|param))")


class LocalSlot(NamedTuple):
    """Bytes of a local variable."""

    variable: ScopedName
    offset: int
    size: int

    @property
    def each_byte(self) -> list["LocalSlot"]:
        return [LocalSlot(self.variable, self.offset + byte, 1) for byte in range(self.size)]


@dataclass
class StoreForwarding:
    body: PtxBody

    def moved(self, position: int) -> dict[LocalSlot, str]:
        """What a load or a store moves, if its address is fixed."""
        opcode, operands = self.body.instructions[position][1:3]
        if not self.body.local_variables or not (access := _ACCESS.fullmatch(opcode)):
            return {}
        (address, values), size = operands if access[1] == "st" else operands[::-1], int(access[2]) // 8
        if not (first := self._address(position, address)):
            return {}
        texts = enumerate(lanes(values) or [values])
        return {LocalSlot(first[0], first[1] + index * size, size): text for index, text in texts}

    def stores(self, slot: LocalSlot, load: int) -> frozenset[int]:
        """The stores whose value the load may read. Empty unless each of them wrote just this slot."""
        found = frozenset[int]().union(*(self._reaching.of(byte, load) for byte in slot.each_byte))
        return found if all(at != ENTRY and slot in self.moved(at) for at in found) else frozenset()

    def _address(self, position: int, address: str) -> tuple[ScopedName, int] | None:
        body, parts, seen = self.body, ADDRESS.fullmatch(address), set[int]()
        base, offset = (parts[1], integer_literal((parts[2] or "0").strip())) if parts else ("", None)
        while offset is not None:
            if (symbol := body.symbol(position, base)) and symbol in body.local_variables:
                return symbol, offset
            if (source := body.sole_definition(position, base)) is None or source in seen:
                break
            opcode, operands = body.instructions[source][1:3]
            if opcode.startswith("add.") and (added := integer_literal(operands[2])) is not None:
                offset += added
            elif not opcode.startswith(("mov.", "cvta.")):
                break
            seen.add(source)
            position, base = source, operands[1]
        return None

    @cached_property
    def _reaching(self) -> ReachingDefinitions:
        """Of each byte that is stored at a fixed address. Any other store may write it too."""
        stores = (at for at, each in enumerate(self.body.instructions) if _MAY_STORE.match(each.opcode))
        fixed = {at: [byte for slot in self.moved(at) for byte in slot.each_byte] for at in stores}
        every_byte = {byte for written in fixed.values() for byte in written}
        writes: list[list[Hashable]] = [list(results) for results in self.body.results]
        for position, written in fixed.items():
            writes[position] += written or every_byte
        return self.body.reaching_definitions(writes)
