"""Guesses how a kernel uses each parameter, by following it through llvmlite's view of the module.

A guess only chooses what derived launches pass, so a wrong one costs coverage and never a wrong verdict.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from regfuse.runtime.signature.model import Usage
from regfuse.support.graphs import reachable

if TYPE_CHECKING:
    from llvmlite.binding import ModuleRef, TypeRef, ValueRef

_FLOATS = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}
_INTEGER_ELEMENTS = {"i8": "u8", "i16": "u16", "i32": "u32", "i64": "u64", "i128": "u64"}
_DIVISIONS = frozenset({"udiv", "sdiv", "urem", "srem"})
_COPIES = frozenset(
    {"phi", "select", "freeze", "bitcast", "addrspacecast", "trunc", "zext", "sext"}
    | {"extractvalue", "insertvalue", "extractelement", "insertelement", "shufflevector"}
)
_ADDRESSING = _COPIES | {"getelementptr", "ptrtoint", "inttoptr", "add"}


def scalar_name(type_: "TypeRef") -> str | None:
    """The type as a `ScalarField` names it, if it is a scalar."""
    kind = type_.type_kind.name
    return f"i{type_.type_width}" if kind == "integer" else "ptr" if kind == "pointer" else _FLOATS.get(kind)


def element_name(type_: "TypeRef") -> str | None:
    """The one element type that the type is made of, if there is one."""
    names = set()
    pending = [type_]
    while pending:
        part = pending.pop()
        if part.is_struct or part.is_array or part.is_vector:
            pending += part.elements
        else:
            name = scalar_name(part) or ""
            names.add(name if name in _FLOATS.values() else _INTEGER_ELEMENTS.get(name))
    return names.pop() if len(names) == 1 else None


class LlvmUsageAnalysis:
    """Follows def-use chains from a parameter to the loads, stores and divisions that it feeds."""

    def __init__(self, module: "ModuleRef") -> None:
        # A value's users, each with the operand's position. A callee's parameter uses the call's argument.
        self._users: defaultdict[ValueRef, list[tuple[ValueRef, str, int]]] = defaultdict(list)
        parameters = {each: list(each.arguments) for each in module.functions if not each.is_declaration}
        returned: defaultdict[ValueRef, list[ValueRef]] = defaultdict(list)
        calls = []
        for function in parameters:
            for instruction in (each for block in function.blocks for each in block.instructions):
                opcode, operands = instruction.opcode, list(instruction.operands)
                if opcode == "ret":
                    returned[function] += operands
                elif opcode == "call" and operands[-1] in parameters:
                    calls.append((instruction, operands[-1]))
                    for operand, parameter in zip(operands, parameters[operands[-1]], strict=False):
                        self._users[operand].append((parameter, "phi", 0))
                else:
                    for position, operand in enumerate(operands):
                        self._users[operand].append((instruction, opcode, position))
        for call, callee in calls:
            for value in returned[callee]:
                self._users[value].append((call, "phi", 0))

    def usage(self, parameter: "ValueRef") -> Usage:
        used = parameter in self._users
        if not parameter.type.is_pointer:
            uses = self._uses(self._reached([parameter], _COPIES))
            return Usage(used=used, divisor=any(opcode in _DIVISIONS and at == 1 for _, opcode, at in uses))
        loads, stored = set(), set()
        for user, opcode, position in self._uses(self._reached([parameter], _ADDRESSING)):
            if opcode in ("load", "atomicrmw", "cmpxchg", "call"):  # a call: an intrinsic or inline assembly
                loads.add(user)
            elif opcode == "store" and position == 1:
                stored.add(element_name(next(iter(user.operands)).type))
        return Usage(
            used=used,
            loaded=frozenset(filter(None, map(self._loaded_element, loads))),
            stored=frozenset(filter(None, stored)),
        )

    def _loaded_element(self, load: "ValueRef") -> str | None:
        """Floats often travel as integers, and are cast afterwards."""
        copies = self._reached([load], _COPIES - {"phi", "select"})
        floats = sorted(set(_FLOATS.values()) & {element_name(copy.type) for copy in copies})
        return floats[0] if floats else element_name(load.type)

    def _reached(self, roots: list["ValueRef"], through: frozenset[str]) -> set["ValueRef"]:
        def users(value: "ValueRef") -> Iterator["ValueRef"]:
            for user, opcode, position in self._uses([value]):
                is_index = opcode == "getelementptr" and position > 0
                if opcode in through and not is_index:
                    yield user

        return reachable(roots, users)

    def _uses(self, values: Iterable["ValueRef"]) -> Iterator[tuple["ValueRef", str, int]]:
        for value in values:
            yield from self._users.get(value, ())
