"""Turns each hand-written `nounroll` pragma in LLVM IR into the policy of the innermost loop around it.

    for (...) { if (c) asm(".pragma nounroll") }    =>    [rolled] for (...) { if (c) ; }

ptxas heeds the pragma only in a loop's header, and LLVM's unroller nowhere. One that stands outside any
loop of its function is meant for the loop that calls that function. With no such loop it is left in place.
"""

from collections import defaultdict
from collections.abc import Iterable, Set
from dataclasses import dataclass

import networkx as nx

from regfuse.passes.result import PassResult
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.function import Function
from regfuse.ssa.loops import Loop
from regfuse.ssa.opcodes import Callee, Opcode
from regfuse.ssa.values import Operation, Unroll


def functions_reaching_pragmas(functions: Iterable[Function]) -> frozenset[str]:
    """The functions through which a loop's call reaches a pragma, with no other loop in between."""
    functions = list(functions)
    if not any(function.has(Opcode.KEEP_ROLLED) for function in functions):
        return frozenset()
    any_loop, any_pragma = object(), object()
    leads_to: nx.DiGraph[object] = nx.DiGraph()
    leads_to.add_nodes_from([any_loop, any_pragma])
    for function in functions:
        flow = ControlFlow(function)
        for operation, (block, _) in flow.position.items():
            source = any_loop if block in flow.innermost_loop else function.name
            if isinstance(operation.detail, Callee):
                leads_to.add_edge(source, operation.detail.name)
            elif operation.opcode is Opcode.KEEP_ROLLED:
                leads_to.add_edge(source, any_pragma)
    return frozenset(map(str, nx.descendants(leads_to, any_loop) & nx.ancestors(leads_to, any_pragma)))


@dataclass(frozen=True, kw_only=True)
class HoistPragmas:
    callees: Set[str] = frozenset()  # a call to one of these counts as a pragma
    # Callees that keep their pragma, because they also have callers that it isn't hoisted into.
    keeping: Set[str] = frozenset()

    def run(self, function: Function) -> PassResult:
        flow, result = ControlFlow(function), PassResult()
        found: defaultdict[Loop | None, list[Operation]] = defaultdict(list)
        for operation, (block, _) in flow.position.items():
            calls_pragma = isinstance(operation.detail, Callee) and operation.detail.name in self.callees
            if operation.opcode is Opcode.KEEP_ROLLED or calls_pragma:
                found[flow.innermost_loop.get(block)].append(operation)

        hoisted = _pragmas(found.pop(None, []))
        if function.name not in self.callees:
            places = dict.fromkeys(f" at {pragma.location}" if pragma.location else "" for pragma in hoisted)
            result.declined += (
                f"the nounroll pragma{place} is outside any loop and is left there; "
                "if its loop was unrolled away, give unoptimized IR"
                for place in places
            )
        if function.name not in self.callees or function.name in self.keeping:
            hoisted = []
        for loop, operations in found.items():
            assert loop
            hoisted += _pragmas(operations)
            result.done.append(_mark_rolled(loop, len(_pragmas(operations))))
        function.erase(hoisted)
        result.changed = bool(hoisted or found)
        return result


def _pragmas(operations: list[Operation]) -> list[Operation]:
    return [operation for operation in operations if operation.opcode is Opcode.KEEP_ROLLED]


def _mark_rolled(loop: Loop, copies: int) -> str:
    if isinstance(factor := loop.header.marks.policy, int):
        return f"{loop} stays rolled after unrolling by {factor}: its hand-written pragma was lifted"
    loop.header.set_policy(Unroll.ROLLED)
    remark = f"{loop} stays rolled: a hand-written pragma was lifted to its header"
    hint = f"; there were {copies} of them, and if unrolling made those, unoptimized IR avoids it"
    return remark + hint if copies > 1 else remark
