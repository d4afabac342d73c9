"""Replaces structs, integer vectors and small arrays by their leaves, so that analyses see the integers.

    v = phi ivec2 ; use (extract v, 0)    =>    x = phi int ; y = phi int ; use x

Composites that are made from one another form a web, which is split as a whole or not at all. Whatever
still needs one in a piece gets it put together on the spot.
"""

from collections import defaultdict
from functools import reduce

import networkx as nx

from regfuse.formats.spirv.binary.encoding import SpirvInstruction
from regfuse.formats.spirv.payloads import Assembled, Part, origin
from regfuse.formats.spirv.reader.ids import IdTable
from regfuse.formats.spirv.reader.integers import WRAP_DECORATIONS, is_lanewise, read_integer
from regfuse.formats.spirv.transforms.composites import CompositeShapes
from regfuse.formats.spirv.types import UNDEFINED_LANE, Path
from regfuse.ssa.builder import Builder
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.types import Type
from regfuse.ssa.values import Operation, Symbol, Undefined, Value

_EXTRACT, _INSERT, _CONSTRUCT = "OpCompositeExtract", "OpCompositeInsert", "OpCompositeConstruct"
_COPIES = frozenset({"OpCopyObject", "OpCopyLogical", "OpBitcast"})
_MOVES = frozenset({_EXTRACT, _INSERT, _CONSTRUCT, "OpPhi", "OpSelect", *_COPIES})
_VOTES = {"OpAny": Opcode.OR, "OpAll": Opcode.AND}


def split_values(function: Function, scope: IdTable, shapes: CompositeShapes) -> None:
    splitter = _Splitter(function, scope, shapes)
    if chosen := splitter.worth_splitting():
        splitter.split(chosen)


def extracted_path(operation: Operation) -> Path | None:
    if isinstance(operation.payload, Part):
        return operation.payload.path
    read = origin(operation)
    return read.words[1:] if read and read.name == _EXTRACT else None


class _Splitter:
    def __init__(self, function: Function, scope: IdTable, shapes: CompositeShapes) -> None:
        self.function = function
        self.scope = scope
        self.shapes = shapes
        self.leaves: dict[Value, list[Value]] = {}
        self.before: defaultdict[Operation, list[Operation]] = defaultdict(list)
        self.after: defaultdict[Value, list[Operation]] = defaultdict(list)

    def worth_splitting(self) -> dict[Operation, str]:
        """Webs that an integer is taken out of, or that are computed on and carried through a phi."""
        kinds = {op: kind for op in self.function.operations() if (kind := self._kind(op))}
        webs: nx.Graph[Value] = nx.Graph()
        webs.add_edges_from(
            (op, operand)
            for op in kinds
            for operand in (op, *op.operands)
            if operand in kinds and self._is_small(operand)
        )
        chosen: set[Value] = set()
        for web in nx.connected_components(webs):
            members = [member for member in web if isinstance(member, Operation)]
            seen = {kinds[member] for member in members}
            is_read = any(member.type.is_integer for member in members)
            if is_read or ("OpPhi" in seen and not seen <= _MOVES):
                chosen |= web
        for op, kind in kinds.items():
            if kind == _EXTRACT and op.type.is_integer and not isinstance(op.operands[0], Operation):
                chosen.add(op)  # of a constant
        return {op: kind for op, kind in kinds.items() if op in chosen}

    def _is_small(self, value: Value) -> bool:
        return self.shapes.is_small(value.type.native)

    def _kind(self, operation: Operation) -> str | None:
        """The instruction's name, if it can be done leaf by leaf."""
        read, is_small = origin(operation), self._is_small(operation)
        if operation.opcode in (Opcode.PHI, Opcode.SELECT):
            is_plain = is_small and not (read and self.scope.module.decorations(read.result))
            return ("OpPhi" if operation.opcode is Opcode.PHI else "OpSelect") if is_plain else None
        if operation.opcode is not Opcode.OPAQUE:
            return None
        if read and not self.scope.module.decoration_names(read.result) <= WRAP_DECORATIONS.keys():
            return None
        if extracted_path(operation) is not None:
            return _EXTRACT if self._is_small(operation.operands[0]) else None
        if read is None:
            return _CONSTRUCT if is_small and isinstance(operation.payload, Assembled) else None
        if read.name in (_CONSTRUCT, _INSERT):
            return read.name if is_small else None
        if not all(map(self._is_small, operation.operands)):
            return None
        if read.name in _VOTES:
            return read.name
        if read.name in _COPIES:
            is_alike = is_small and self._types(operation) == self._types(*operation.operands)
            return read.name if is_alike else None
        is_move = read.name in ("OpSelect", "OpVectorShuffle")
        return read.name if is_small and (is_move or is_lanewise(read)) else None

    def _types(self, value: Value) -> list[Type]:
        return [self.scope.module.types[type_id] for type_id in self._shape(value).values()]

    def _shape(self, value: Value) -> dict[Path, int]:
        assert isinstance(value.type.native, int)
        return self.shapes.leaves(value.type.native)

    def split(self, chosen: dict[Operation, str]) -> None:
        function, replacements = self.function, dict[Value, Value]()
        for block in ControlFlow(function).order:
            for operation in filter(chosen.__contains__, block.operations):
                builder = Builder(self.before[operation], operation.location)
                leaves = self._compute(operation, chosen[operation], builder)
                self._name(operation, leaves)
                if self._is_small(operation):
                    self.leaves[operation] = leaves
                else:
                    replacements[operation] = leaves[0]
        for phi in (phi for phi in chosen if phi.opcode is Opcode.PHI):
            for leaf, *arriving in zip(self.before[phi], *map(self._of, phi.operands), strict=True):
                leaf.operands = list(arriving)
        self._reassemble(chosen)
        made = {new for group in (*self.before.values(), *self.after.values()) for new in group}
        for block in function.blocks:
            merged = [new for op in block.operations for new in (*self.before[op], op, *self.after[op])]
            block.operations = sorted(merged, key=lambda op: op.opcode is not Opcode.PHI)
        function.blocks[0].operations[:0] = [op for each in function.arguments for op in self.after[each]]
        function.replace_uses(replacements)
        function.erase(chosen)
        function.erase(_unused(function, made))

    def _compute(self, operation: Operation, kind: str, builder: Builder) -> list[Value]:
        operands, read = operation.operands, origin(operation)
        if kind == _EXTRACT:
            leaves = self._of(operands[0])
            span, within = self._locate(operands[0], extracted_path(operation) or ())
            return [self.shapes.extract(leaf, within, builder) for leaf in leaves[span]]
        if kind in _VOTES:
            return [reduce(lambda *pair: builder.binary(_VOTES[kind], *pair), self._of(operands[0]))]
        types = self._types(operation)
        if kind == "OpPhi":
            builder.operations += (
                Operation(Opcode.PHI, type, [], operation.targets.copy(), location=operation.location)
                for type in types
            )
            return list(builder.operations)
        parts = [self._of(operand) for operand in operands]
        joined = [leaf for part in parts for leaf in part]
        if kind == _CONSTRUCT or kind in _COPIES:
            return joined
        if kind == "OpSelect":
            flags = parts[0] * (len(types) // len(parts[0]))
            return [builder.select(*choice) for choice in zip(flags, *parts[1:], strict=True)]
        assert read
        if kind == _INSERT:
            return self._insert(operation, read, builder)
        if kind == "OpVectorShuffle":
            return [Undefined(types[0]) if at == UNDEFINED_LANE else joined[at] for at in read.words[2:]]
        lanes: list[Value] = []
        for lane in zip(*parts, strict=True):
            scalar = read_integer(read, types[0], list(lane), builder)
            if scalar is None:
                self.scope.reading = read
                raise self.scope.error("has operands of the wrong types")
            scalar.location = builder.location
            builder.operations.append(scalar)
            lanes.append(scalar)
        return lanes

    def _insert(self, operation: Operation, read: SpirvInstruction, builder: Builder) -> list[Value]:
        value, whole = operation.operands
        leaves = self._of(whole).copy()
        span, within = self._locate(whole, read.words[2:])
        if not within:
            leaves[span] = self._of(value)
            return leaves
        (old,) = leaves[span]
        leaves[span] = [self.shapes.insert(value, old, within, builder)]
        return leaves

    def _locate(self, whole: Value, path: Path) -> tuple[slice, Path]:
        """The leaves that a path leads to or into, and what is left of it there."""
        paths = list(self._shape(whole))
        found = [at for at, leaf in enumerate(paths) if leaf[: len(path)] == path[: len(leaf)]]
        if not found:
            raise self.scope.error("belongs to a function that indexes past the end of a composite")
        return slice(found[0], found[-1] + 1), path[len(paths[found[0]]) :]

    def _of(self, value: Value) -> list[Value]:
        """What is not split itself is taken apart right after its definition."""
        if not self._is_small(value):
            return [value]
        if value not in self.leaves:
            builder = Builder(self.after[value], value.location if isinstance(value, Operation) else None)
            shape = zip(self._shape(value), self._types(value), strict=True)
            self.leaves[value] = [self._leaf(value, path, type, builder) for path, type in shape]
            if isinstance(value, Symbol):
                self.before[self.function.blocks[0].operations[0]][:0] = builder.operations
        return self.leaves[value]

    def _leaf(self, whole: Value, path: Path, type: Type, builder: Builder) -> Value:
        if isinstance(whole, Undefined):
            return Undefined(type, whole.poison)
        known = self.scope.part(whole, path, type) if isinstance(whole, Symbol) else None
        return known or self.shapes.extract(whole, path, builder)

    def _name(self, whole: Operation, leaves: list[Value]) -> None:
        names, type_id = self.function.source_names, whole.type.native
        is_small = isinstance(type_id, int) and self._is_small(whole)
        for path, leaf in zip(self._shape(whole) if is_small else [()], leaves, strict=True):
            suffix = self.shapes.suffix(type_id, path) if isinstance(type_id, int) else ""
            if isinstance(leaf, Operation):
                leaf.name = leaf.name or whole.name + suffix
                if whole in names:
                    names.setdefault(leaf, names[whole] + suffix)

    def _reassemble(self, chosen: dict[Operation, str]) -> None:
        for user in self.function.operations():
            if user in chosen or user.opcode is Opcode.DEBUG:
                continue
            for position, whole in enumerate(user.operands):
                if whole in chosen and whole in self.leaves:
                    assert isinstance(whole.type.native, int)
                    place = user.targets[position].terminator if user.opcode is Opcode.PHI else user
                    builder = Builder(self.before[place], place.location)
                    user.operands[position] = self.shapes.assemble(
                        whole.type.native, self.leaves[whole], builder
                    )


def _unused(function: Function, made: set[Operation]) -> set[Operation]:
    pending = [op for op in function.operations() if op not in made and op.opcode is not Opcode.DEBUG]
    unused = set(made)
    while pending:
        for operand in pending.pop().operands:
            if isinstance(operand, Operation) and operand in unused:
                unused.remove(operand)
                pending.append(operand)
    return unused
