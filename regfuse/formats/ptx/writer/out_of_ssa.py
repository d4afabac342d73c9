"""SSA destruction: instructions on virtual registers, dead code removal and copy coalescing.

Each phi and each tied operand starts as copies, which are coalesced wherever their two sides don't interfere.
Code that no pass has changed loses all of them, since its registers had those very lives before.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

from regfuse.formats.ptx.payloads import Loc
from regfuse.ssa.values import Block


@dataclass(eq=False, slots=True)
class VirtualRegister:
    bits: int  # 1 for a predicate


@dataclass(eq=False, slots=True)
class Line:
    """One instruction, label or directive, on virtual registers."""

    template: str  # numbers the results, and then the operands
    results: Sequence[VirtualRegister] = ()
    operands: Sequence[VirtualRegister | str] = ()
    place: Loc | None = None
    is_pure: bool = False
    is_copy: bool = False  # that the input didn't have
    kept: Sequence[VirtualRegister] = ()  # results that it may leave as they were

    @property
    def source(self) -> VirtualRegister:
        """What a copy reads."""
        return cast(VirtualRegister, self.operands[0])


@dataclass(eq=False)
class MachineBlock:
    lines: list[Line] = field(default_factory=list)
    successors: Sequence[Block] = ()


def type_name(bits: int) -> str:
    return "pred" if bits == 1 else f"b{bits}"


def copy(result: VirtualRegister, source: VirtualRegister | str, place: Loc | None) -> Line:
    is_copy = isinstance(source, VirtualRegister)
    if result.bits == 8:  # no `mov` takes bytes
        return Line("cvt.u8.u8 {0}, {1};", [result], [source], place, True, is_copy)
    return Line(f"mov.{type_name(result.bits)} {{0}}, {{1}};", [result], [source], place, True, is_copy)


def remove_dead_lines(blocks: Mapping[Block, MachineBlock]) -> None:
    writers = defaultdict[VirtualRegister | str, list[Line]](list)
    pending = []
    for block in blocks.values():
        for line in block.lines:
            if line.is_pure:
                for result in line.results:
                    writers[result].append(line)
            else:
                pending.append(line)
    needed = set(pending)
    while pending:
        line = pending.pop()
        for operand in (*line.operands, *line.kept):
            if operand in writers:
                needed.update(fresh := writers.pop(operand))
                pending += fresh
    for block in blocks.values():
        block.lines = [line for line in block.lines if line in needed]


def coalesce(blocks: Mapping[Block, MachineBlock]) -> dict[VirtualRegister, VirtualRegister]:
    """Drops the copies that need not be, and returns the register that stands for each one that was merged.

    `blocks` are in reverse postorder.
    """
    copies = [line for block in blocks.values() for line in block.lines if line.is_copy]
    related = dict.fromkeys(register for line in copies for register in (*line.results, line.source))
    bit = {register: 1 << number for number, register in enumerate(related)}
    conflicts = _interference(blocks, bit)
    members = {register: [register] for register in related}
    leader = {register: register for register in related}
    for line in reversed(copies):  # so that a loop's back edge comes before its entry
        first, second = leader[line.results[0]], leader[line.source]
        if first is not second and not (conflicts[first] & bit[second] or conflicts[second] & bit[first]):
            if len(members[first]) < len(members[second]):
                first, second = second, first
            conflicts[first] |= conflicts[second]
            bit[first] |= bit[second]
            leader.update(dict.fromkeys(members[second], first))
            members[first] += members.pop(second)
    for block in blocks.values():
        block.lines = [
            line
            for line in block.lines
            if not (line.is_copy and leader[line.results[0]] is leader[line.source])
        ]
    return leader


def _interference(
    blocks: Mapping[Block, MachineBlock], bit: Mapping[VirtualRegister, int]
) -> dict[VirtualRegister, int]:
    """For each of these registers, those that hold another value that is live when it is written."""
    steps = {block: list(_steps(code.lines, bit))[::-1] for block, code in blocks.items()}
    summary = {}
    for block, backwards in steps.items():
        needed = written = 0
        for _, writes, reads, _ in backwards:
            needed, written = needed & ~writes | reads, written | writes
        summary[block] = needed, written
    live_in, live_out = dict.fromkeys(blocks, 0), dict.fromkeys(blocks, 0)
    is_changed = True
    while is_changed:
        is_changed = False
        for block, (needed, written) in reversed(summary.items()):
            for successor in blocks[block].successors:
                live_out[block] |= live_in[successor]
            before, live_in[block] = live_in[block], needed | live_out[block] & ~written
            is_changed |= before != live_in[block]
    conflicts = dict.fromkeys(bit, 0)
    for block, backwards in steps.items():
        live = live_out[block]
        for line, writes, reads, equal in backwards:
            for result in filter(bit.__contains__, line.results):
                conflicts[result] |= (live | writes) & ~equal & ~bit[result]
            live = live & ~writes | reads
    return conflicts


def _steps(lines: Sequence[Line], bit: Mapping[VirtualRegister, int]) -> Iterator[tuple[Line, int, int, int]]:
    """Each line with the registers that it writes, that it reads, and that hold what it copies."""
    holders: dict[VirtualRegister, int] = {}  # of each source, in a run of copies
    are_unrelated = bit.keys().isdisjoint
    for line in lines:
        if are_unrelated(line.results) and are_unrelated(line.operands):
            continue
        writes = reads = equal = 0
        for register in line.results:
            writes |= bit.get(register, 0)
        for operand in (*line.operands, *line.kept):
            reads |= 0 if isinstance(operand, str) else bit.get(operand, 0)
        if writes and holders:
            holders = {source: held & ~writes for source, held in holders.items() if not bit[source] & writes}
        if line.is_copy:
            equal = holders.get(source := line.source, reads)
            holders[source] = equal | writes
        elif writes:
            holders = {}
        yield line, writes, reads, equal
