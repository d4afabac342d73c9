"""AMD's operations across the lanes of a wave: an exchange of values, and then arithmetic on them."""

from collections.abc import Callable
from dataclasses import dataclass

from regfuse.runtime.emulator.execution.memory import junk
from regfuse.runtime.emulator.host.ir_builder import (
    HostBuilder,
    HostValue,
    UntranslatableError,
    bits_of,
    constant,
    i32,
)

_NOWHERE = 64  # a source lane that doesn't exist
_ROW = 16
_RESERVED_CONTROLS = (0x100, 0x110, 0x120)  # DPP's shifts by nothing
_FIRST_LANES_BROADCAST_TO = {0x142: 16, 0x143: 32}  # AMD's manuals don't say what the lanes before get


@dataclass(frozen=True)
class Wave:
    """The size of a wave, and of the part that a permutation stays within."""

    lanes: int
    permuted_lanes: int  # on gfx10 and gfx11, `ds.bpermute` keeps to each half of a wide wave


def _lane(code: HostBuilder, wave: Wave) -> HostValue:
    return code.binary("and", code.call("i32", "regfuse.thread"), wave.lanes - 1)


class LaneExchange:
    """One cross-lane operation: each lane offers values, waits for its wave, and reads the others' offers."""

    def __init__(self, code: HostBuilder, wave: Wave, site: int, arguments: list[str]) -> None:
        self.code, self.wave = code, wave
        self._site, self._arguments = site, arguments
        self.lane = _lane(code, wave)
        self.members = constant("i64", 0)

    def immediate(self, position: int) -> int:
        text = self._arguments[position]
        return int(text == "true") if text in ("true", "false") else int(text)

    def offer(self, value: HostValue) -> None:
        if value.bits > 64:
            raise UntranslatableError(value.type)
        bits = self.code.resize(self.code.as_integer(value), 64)
        self.members = self.code.call("i64", "regfuse.meet_wave", i32(self._site), i32(self.wave.lanes), bits)

    def offer_of(self, lane: HostValue, if_absent: HostValue) -> HostValue:
        code, type_ = self.code, if_absent.type
        within = code.binary("and", lane, self.wave.lanes - 1)
        offer = code.call("i64", "regfuse.wave_offer", i32(self.wave.lanes), within)
        is_member = code.field(self.members, code.resize(within, 64), 1)
        is_present = code.binary("and", is_member, code.compare("eq", within, lane))
        return code.select(
            is_present, code.from_integer(code.resize(offer, bits_of(type_)), type_), if_absent
        )

    def look_up(self, entry: Callable[[int], int]) -> HostValue:
        """This lane's entry in a table of small numbers."""
        table = ", ".join(f"i8 {entry(lane)}" for lane in range(64))
        return self.code.resize(self.code.emit("i8", f"extractelement <64 x i8> <{table}>, {self.lane}"), 32)

    def filled(self, number: int) -> HostValue:
        type_ = self.code.result_type
        return self.code.from_integer(constant(f"i{bits_of(type_)}", number), type_)


def _read_first_lane(at: LaneExchange) -> HostValue:
    at.offer(value := at.code.parameters[0])
    return at.offer_of(at.code.resize(at.code.intrinsic("cttz", at.members, constant("i1", 0)), 32), value)


def _read_lane(at: LaneExchange) -> HostValue:
    value, lane = at.code.parameters
    at.offer(value)
    return at.offer_of(at.code.binary("and", lane, at.wave.lanes - 1), at.filled(junk(64)))


def _ballot(at: LaneExchange) -> HostValue:
    at.offer(at.code.parameters[0])
    votes = at.code.binary("and", at.code.call("i64", "regfuse.wave_ballot", i32(at.wave.lanes)), at.members)
    return at.code.resize(votes, bits_of(at.code.result_type))


def _gather(at: LaneExchange) -> HostValue:
    code, (address, value), span = at.code, at.code.parameters, at.wave.permuted_lanes
    at.offer(value)
    wanted = code.binary("and", code.binary("lshr", address, 2), span - 1)
    return at.offer_of(code.binary("or", code.binary("and", at.lane, -span), wanted), i32(0))


def _swizzle(at: LaneExchange) -> HostValue:
    pattern = at.immediate(1) & 0xFFFF
    if pattern >= 0xC000:  # rotations and FFT patterns
        raise UntranslatableError(f"the swizzle {pattern:#x}")

    def source(lane: int) -> int:
        if pattern & 0x8000:
            return _within_quad(lane, pattern)
        return lane & 32 | (lane & pattern | pattern >> 5) & 31 ^ pattern >> 10

    at.offer(at.code.parameters[0])
    return at.offer_of(at.look_up(source), i32(0))


def _data_parallel(at: LaneExchange) -> HostValue:
    """`update.dpp`, and `mov.dpp`, which has no old value to keep."""
    code = at.code
    control, rows, banks, zeroes_absent = (at.immediate(position) for position in range(-4, 0))
    old = code.parameters[0] if len(code.parameters) == 6 else at.filled(junk(64))
    at.offer(code.parameters[-5])
    source = at.look_up(lambda lane: _dpp_source(control, lane))
    moved = at.offer_of(source, at.filled(0) if zeroes_absent else old)
    if first := _FIRST_LANES_BROADCAST_TO.get(control):
        moved = code.select(code.compare("ult", at.lane, first), at.filled(junk(64)), moved)
    is_written = at.look_up(lambda lane: rows >> lane // _ROW & banks >> lane % _ROW // 4 & 1)
    return code.select(code.resize(is_written, 1), moved, old)


def _dpp_source(control: int, lane: int) -> int:
    row, place, amount = lane & -_ROW, lane % _ROW, control & 15
    if control <= 0xFF:
        return _within_quad(lane, control)
    places = {
        0x100: place + amount,
        0x110: place - amount,
        0x120: (place - amount) % _ROW,
        0x150: amount,
        0x160: place ^ amount,
    }
    if control - amount in places and control not in _RESERVED_CONTROLS:
        return row + places[control - amount] if 0 <= places[control - amount] < _ROW else _NOWHERE
    lanes = {
        0x130: lane + 1,
        0x134: (lane + 1) % 64,
        0x138: lane - 1,
        0x13C: (lane - 1) % 64,
        0x140: lane ^ 15,
        0x141: lane ^ 7,
        0x142: row - 1,
        0x143: (lane & 32) - 1,
    }
    if control not in lanes:
        raise UntranslatableError(f"the DPP control {control:#x}")
    return lanes[control] if lanes[control] >= 0 else _NOWHERE


def _within_quad(lane: int, selectors: int) -> int:
    return lane & -4 | selectors >> 2 * (lane % 4) & 3


def _across_rows(at: LaneExchange, other_row: int) -> HostValue:
    code, (old, value, low, high, *_) = at.code, at.code.parameters
    at.offer(value)
    shift = code.resize(code.binary("shl", code.binary("and", at.lane, _ROW - 1), 2), 64)
    place = code.resize(code.field(code.join([low, high]), shift, 4), 32)
    row = code.binary("xor", code.binary("and", at.lane, -_ROW), other_row)
    fetches_inactive, zeroes_absent = at.immediate(4), at.immediate(5)
    absent = at.filled(junk(64)) if fetches_inactive else at.filled(0) if zeroes_absent else old
    return at.offer_of(code.binary("or", row, place), absent)


def _count_below(code: HostBuilder, wave: Wave, half: int) -> HostValue:
    mask, addend = code.parameters
    below = code.binary("sub", code.binary("shl", constant("i64", 1), code.resize(_lane(code, wave), 64)), 1)
    counted = code.binary("and", code.field(below, 32 * half, 32), mask)
    return code.binary("add", code.intrinsic("ctpop", counted), addend)


def _write_lane(code: HostBuilder, wave: Wave) -> HostValue:
    value, lane, old = code.parameters
    return code.select(
        code.compare("eq", code.binary("and", lane, wave.lanes - 1), _lane(code, wave)), value, old
    )


EXCHANGES: dict[str, Callable[[LaneExchange], HostValue | None]] = {
    "readfirstlane": _read_first_lane,
    "readlane": _read_lane,
    "ballot": _ballot,
    "ds.bpermute": _gather,
    "ds.swizzle": _swizzle,
    "update.dpp": _data_parallel,
    "mov.dpp": _data_parallel,
    "permlane16": lambda at: _across_rows(at, 0),
    "permlanex16": lambda at: _across_rows(at, _ROW),
    "wave.barrier": lambda at: at.offer(i32(0)),
}
LANE_WISE: dict[str, Callable[..., HostValue]] = {
    "mbcnt.lo": lambda code, wave: _count_below(code, wave, 0),
    "mbcnt.hi": lambda code, wave: _count_below(code, wave, 1),
    "writelane": _write_lane,
    "wavefrontsize": lambda code, wave: i32(wave.lanes),
}
