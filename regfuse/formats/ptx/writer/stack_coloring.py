"""Lays local arrays out in `.local` variables, so that those that are never live together share bytes.

ptxas gives each variable its own part of the stack. Only an array that is indexed at run time joins
another, since ptxas can keep any other in registers as long as it is a variable by itself.
"""

from dataclasses import dataclass, field

from regfuse.analysis.memory.escape import AliasSet, AliasSets, promised_alignment, size_of
from regfuse.analysis.memory.lifetimes import first_fit, interference_graph
from regfuse.formats.ptx.payloads import DepotSlot
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.values import Operation

_WIDEST_NEW_ACCESS = 8


@dataclass
class LocalVariable:
    size: int
    alignment: int
    offsets: dict[Operation, int] = field(default_factory=dict)  # of its arrays


def color_stack(flow: ControlFlow) -> list[LocalVariable]:
    """In the order of the arrays that set their sizes."""
    alias_sets = AliasSets(flow).all
    set_of = {storage: aliases for aliases in alias_sets for storage in aliases.starts}
    indexed = [aliases for aliases in alias_sets if aliases.is_indexed and not aliases.obstacle]
    interference, variables = interference_graph(flow, indexed), dict[Operation, LocalVariable]()
    for storage in sorted(set_of, key=size_of, reverse=True):
        aliases, size, alignment = set_of[storage], size_of(storage), _alignment(storage, set_of[storage])
        for first, variable in variables.items() if aliases in interference else ():
            taken = (
                range(offset, offset + size_of(other))
                for other, offset in variable.offsets.items()
                if set_of[other] is aliases or interference.has_edge(aliases, set_of[other])
            )
            offset = first_fit(taken, size, alignment)
            if set_of[first] in interference and offset + size <= variable.size:
                variable.offsets[storage], variable.alignment = offset, max(variable.alignment, alignment)
                break
        else:
            variables[storage] = LocalVariable(size, alignment, {storage: 0})
    return [variables[operation] for operation in flow.position if operation in variables]


def _alignment(storage: Operation, aliases: AliasSet) -> int:
    if isinstance(storage.payload, DepotSlot):
        return storage.payload.alignment
    return max([_WIDEST_NEW_ACCESS, *(promised_alignment(access.operation) for access in aliases.accesses)])
