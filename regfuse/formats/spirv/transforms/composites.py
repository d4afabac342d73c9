"""Decomposes a struct, a vector or an array into its leaves, and assembles it from them.

Only what holds integers comes apart. Floats stay in their vectors and arrays, and so do the lanes of a
vector of small integers, which share a register.
"""

from collections.abc import Sequence

from regfuse.formats.spirv.module import SpirvModule
from regfuse.formats.spirv.payloads import Assembled, Part, WithPart
from regfuse.formats.spirv.types import Path
from regfuse.ssa.builder import Builder
from regfuse.ssa.opcodes import Opcode, Trait
from regfuse.ssa.values import Operation, Value

MOST_LEAVES = 256


class CompositeShapes:
    """The leaves of each composite type, and the operations that extract, insert and assemble them."""

    def __init__(self, module: SpirvModule) -> None:
        self._module = module
        self._types = module.types
        self._leaves: dict[int, dict[Path, int]] = {}

    def comes_apart(self, type_id: object) -> bool:
        layout = self._types.layouts.get(type_id) if isinstance(type_id, int) else None
        return layout is not None and layout.has_integers and bool(layout.length or layout.members)

    def is_small(self, type_id: object) -> bool:
        """Whether it comes apart, into few enough leaves to handle each one."""
        if not isinstance(type_id, int) or not self.comes_apart(type_id):
            return False
        return self._types.layouts[type_id].leaf_count <= MOST_LEAVES

    def leaves(self, type_id: int) -> dict[Path, int]:
        """The path and the type of each leaf, in order. A type that doesn't come apart is its own leaf."""
        if type_id not in self._leaves:
            found = self._leaves[type_id] = {}
            pending: list[tuple[Path, int]] = [((), type_id)]
            while pending:
                path, current = pending.pop()
                if self.comes_apart(current):
                    layout = self._types.layouts[current]
                    indices = reversed(range(layout.length or len(layout.members)))
                    pending += (((*path, index), layout.part(index)[1]) for index in indices)
                else:
                    found[path] = current
        return self._leaves[type_id]

    def suffix(self, type_id: int, path: Sequence[int | None]) -> str:
        """What the source would write after a variable's name. Nothing stands for a run-time index."""
        text = ""
        for index in path:
            layout = self._types.layouts[type_id]
            if index is not None and layout.members:
                text += f".{self._module.member_names.get((type_id, index)) or index}"
            elif index is not None:
                text += f"[{index}]" if layout.is_aggregate or index > 3 else f".{'xyzw'[index]}"
            type_id = layout.part(index or 0)[1]
        return text

    def extract(self, whole: Value, path: Path, builder: Builder) -> Value:
        if not path:
            return whole
        assert isinstance(whole.type.native, int)
        type_id = self._types.at(whole.type.native, path)
        return self._emit(type_id, [whole], Part(type_id, path), builder)

    def insert(self, value: Value, whole: Value, path: Path, builder: Builder) -> Value:
        if not path:
            return value
        assert isinstance(whole.type.native, int)
        return self._emit(whole.type.native, [value, whole], WithPart(whole.type.native, path), builder)

    def assemble(self, type_id: int, leaves: Sequence[Value], builder: Builder) -> Value:
        if not self.comes_apart(type_id):
            return leaves[0]
        return self._emit(type_id, leaves, Assembled(type_id, tuple(self.leaves(type_id))), builder)

    def _emit(self, type_id: int, operands: Sequence[Value], payload: object, builder: Builder) -> Operation:
        operation = Operation(
            Opcode.OPAQUE, self._types[type_id], list(operands), traits=Trait.SPECULATABLE | Trait.RELAYS
        )
        operation.location, operation.payload = builder.location, payload
        builder.operations.append(operation)
        return operation
