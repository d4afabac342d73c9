"""Builds webs, the live ranges that packing allocates: small values, coalesced through phis.

No two members of a web are ever live at once, so its field always holds the one that is needed. A
value that would widen its web stays out, and is stored on the edge into the phi, where more is known.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from regfuse.analysis.frequency import loop_weight
from regfuse.analysis.manager import Analyses
from regfuse.analysis.ranges.domain import Range
from regfuse.analysis.registers.point_set import PointSet
from regfuse.analysis.registers.pressure import RegisterClass, register_class
from regfuse.passes.encoding import Encoding
from regfuse.passes.pack.tags import range_at_uses
from regfuse.ssa.loops import Loop
from regfuse.ssa.machine import Machine
from regfuse.ssa.opcodes import Opcode, PackTag, Trait
from regfuse.ssa.types import all_ones
from regfuse.ssa.values import Block, Constant, Operation, Unroll, Value, produced_by

# A value is worth keeping in a register for this many operations, rather than extracting it again.
NEAR = 8


@dataclass(eq=False)
class Web:
    """Values that take turns in one bitfield."""

    members: list[Value]
    values: Range
    demanded: int
    points: PointSet  # where it is live
    tag: PackTag | None = None
    # Phis that are never stored, because the one member's bit decides them; the member's own is here too.
    choices: dict[Value, Encoding] = field(default_factory=dict)
    kind: RegisterClass = RegisterClass.PER_LANE
    least_bits: int = 0  # of its field
    cost: int = 0  # extractions and insertions, weighed by loop depth
    rounding_loop: Loop | None = None  # a loop whose float rounding a rewrite could change
    unrolled_loop: Loop | None = None  # a loop that a driver is asked to unroll, and can't if this is hidden

    @property
    def encoding(self) -> Encoding:
        if self.choices:
            return self.choices[self.members[0]]
        narrowest = _encoding(self.values, self.demanded)
        return replace(narrowest, bits=self.least_bits) if self.least_bits else narrowest

    @property
    def drops_bits(self) -> bool:
        """Whether the field keeps only the demanded bits."""
        return not self.choices and self.demanded < Encoding.for_range(self.values).bits

    @property
    def readable(self) -> list[Value]:
        """The values that are extracted from its field."""
        return list(self.choices) or self.members


def _encoding(values: Range, demanded: int) -> Encoding:
    by_range = Encoding.for_range(values)
    return by_range if by_range.bits <= demanded else Encoding(max(1, demanded))


def find_webs(analyses: Analyses, machine: Machine, tags: dict[Value, PackTag]) -> list[Web]:
    """The webs of the tagged values, and of all other small integers that stay live for a while."""
    liveness = analyses.liveness
    webs = [web for block in analyses.flow.order for web in _two_way_choices(analyses, block, tags)]
    chosen = {value for web in webs for value in web.choices}
    products = analyses.contraction.integer_products
    web_of: dict[Value, Web] = {}
    for value in [*analyses.function.arguments, *liveness.point]:
        uses = liveness.uses.get(value)
        if not value.type.is_integer or not uses or value in chosen:
            continue
        if isinstance(value, Operation) and Trait.PACKED in value.traits:
            continue  # a word inside a word would take two extractions for each use
        if value in products and value not in tags:
            continue  # out of a field, it could no longer fuse with its sum
        if value in analyses.folded_into_floats and value not in tags:
            continue  # a driver would no longer see that it is a constant, and round otherwise
        if (
            value in tags
            or is_long_lived(analyses, value)
            or any(use.user.opcode is Opcode.PHI for use in uses)
        ):
            values, demanded = range_at_uses(analyses, value), analyses.demanded[value]
            is_small = _encoding(values, demanded).bits < machine.register_bits + (value in tags)
            if is_small and (value in tags or (values.umin < values.umax and demanded)):
                web_of[value] = Web([value], values, demanded, liveness.points(value), tags.get(value))

    for block in sorted(analyses.flow.order, key=analyses.flow.depth, reverse=True):
        for phi in filter(web_of.__contains__, block.phis):
            for value in filter(web_of.__contains__, phi.operands):
                web, other = web_of[phi], web_of[value]
                if _should_merge(web, other):
                    _merge(web, other)
                    web_of.update(dict.fromkeys(other.members, web))

    webs += (
        web
        for web in dict.fromkeys(web_of.values())
        if web.tag or any(is_long_lived(analyses, m) for m in web.members)
    )
    sensitive = {block: loop for loop in reversed(analyses.rounding_sensitive_loops) for block in loop.blocks}
    for web in webs:
        _classify(analyses, web, sensitive)
    return webs


def awaits_unrolling(loop: Loop) -> bool:
    """Whether a driver is asked to unroll the loop after regfuse. LLVM has heeded its own marks already."""
    return bool(loop.header.construct) and loop.header.marks.policy not in (None, Unroll.ROLLED)


def is_long_lived(analyses: Analyses, value: Value) -> bool:
    """Whether the value sits in a register for a while, rather than being used up at once."""
    home, born = analyses.liveness.birth(value)
    is_far = (use.block is not home or use.point - born > NEAR for use in analyses.liveness.uses[value])
    return any(is_far) or bool(produced_by(value, Opcode.PHI))


def _two_way_choices(analyses: Analyses, block: Block, tags: dict[Value, PackTag]) -> Iterator[Web]:
    """Phis that pick between two constants on the same edges. An optimizer makes a two-trip counter these."""
    alike: dict[tuple[bool, ...], dict[Value, Encoding]] = {}
    for phi in block.phis:
        constants = [phi.incoming_value(source) for source in analyses.flow.predecessors[block]]
        numbers = [constant.value for constant in constants if isinstance(constant, Constant)]
        if (
            len(numbers) == len(constants)
            and len(set(numbers)) == 2
            and (analyses.liveness.uses[phi] or phi in tags)
            and Trait.PACKED not in phi.traits
            and (phi in tags or phi not in analyses.folded_into_floats)
        ):
            first, second = dict.fromkeys(numbers)
            encoding = Encoding(1, first, (second - first) & all_ones(phi.type.bits))
            alike.setdefault(tuple(number == first for number in numbers), {})[phi] = encoding
    for choices in alike.values():
        leader, points = max(choices, key=lambda phi: phi.type.bits), PointSet()
        for value in choices:
            points |= analyses.liveness.points(value)
        tag = next((tags[value] for value in choices if value in tags), None)
        if points:
            yield Web([leader], analyses.ranges.of(leader), leader.type.bits, points, tag, choices)


def _should_merge(web: Web, other: Web) -> bool:
    if (
        web is other
        or web.points.overlaps(other.points)
        or (web.tag and other.tag and web.tag.group != other.tag.group)
    ):
        return False
    bits = _encoding(web.values.join(other.values), max(web.demanded, other.demanded)).bits
    if limits := [each.tag.bits for each in (web, other) if each.tag]:
        return bits <= max(
            web.encoding.bits if web.tag else 0, other.encoding.bits if other.tag else 0, min(limits)
        )
    has_phi = any(produced_by(member, Opcode.PHI) for member in other.members)
    return bits <= max(web.encoding.bits, other.encoding.bits if has_phi else 0)


def _merge(web: Web, other: Web) -> None:
    web.members += other.members
    web.values = web.values.join(other.values)
    web.demanded = max(web.demanded, other.demanded)
    web.points |= other.points
    web.tag = web.tag or other.tag


def _classify(analyses: Analyses, web: Web, sensitive: dict[Block, Loop]) -> None:
    """Set a web's register class, its cost, and the loops that forbid packing it untagged."""
    values, liveness = web.readable, analyses.liveness
    kinds = {register_class(value, analyses.uniformity) for value in values}
    web.kind = next(kind for kind in RegisterClass if kind in kinds)
    touched = [liveness.birth(member)[0] for member in web.members]
    inside: set[Value] = set(web.members)
    touched += [use.block for value in values for use in liveness.uses[value] if use.user not in inside]
    web.cost = sum(loop_weight(analyses.flow, block) for block in touched)
    headed = (
        analyses.flow.loop_headed_by(liveness.birth(v)[0]) for v in values if produced_by(v, Opcode.PHI)
    )
    web.unrolled_loop = next((loop for loop in headed if loop and awaits_unrolling(loop)), None)
    touched += [
        source for member in web.members if isinstance(member, Operation) for source in member.targets
    ]
    endangered = filter(None, map(sensitive.get, touched))
    web.rounding_loop = min(endangered, key=lambda loop: analyses.flow.rank[loop.header], default=None)
