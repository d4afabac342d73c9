"""Estimates how long a warp keeps its scheduler's units busy, straight from the bytes of its machine code.

A basic block takes as long as its busiest resource: the ALU pipe, the multiply-add pipe, or the issue port,
which waits while one register bank gives an instruction several operands. Blocks are weighted by loop depth,
with each branch counted as taken. A disassembler would take as long as the build did, and only opcodes,
source registers and branch targets are needed.
"""

import struct
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

_CAPABILITIES = range(80, 91)  # whose pipes and banks are as described here
_ASSUMED_TRIPS, _DEEPEST_WEIGHTED = 8, 4

# An opcode is an instruction's low 9 bits. The next three say which operands are registers.
_NOP, _BRA, _EXIT, _RET = 0x118, 0x147, 0x14D, 0x150
# MOV SEL FSEL FMNMX FSETP ISETP IADD3 LEA LOP3 IABS PRMT IMNMX SHF PLOP3 I2FP VIADDMNMX VIMNMX
_ALU_CYCLES = dict.fromkeys(bytes.fromhex("02 07 08 09 0b 0c 10 11 12 13 16 17 19 1c 45 46 48"), 2)
_MULTIPLY_ADD_CYCLES = {0x24: 2, 0x25: 4, 0x26: 2, 0x27: 4, 0x36: 2}  # IMAD IMAD.WIDE IDP IMAD.HI VIADD
# IADD3 LEA LOP3 PRMT SHF FFMA IMAD IMAD.WIDE IDP IMAD.HI HFMA2
_WITH_THREE_SOURCES = frozenset(bytes.fromhex("10 11 12 16 19 23 24 25 26 27 31"))
_ONLY_REGISTERS, _LAST_IS_NO_REGISTER = 1, (2, 3, 7)
_ZERO_REGISTER, _ALWAYS, _IF_DIVERGENT = 255, 7, 2


class Throughput(NamedTuple):
    """The fields of `Resources` that have these names."""

    issued: int = 0
    cycles: int | None = None
    loops: int = 0
    pipe_stalls: int = 0


class _Jump(NamedTuple):
    """A branch, or the end of a function."""

    target: int | None  # an instruction's index
    falls_through: bool
    is_for_divergence: bool


def throughput(code: bytes, capability: int) -> Throughput:
    """Of some functions' code. It is empty for an architecture that isn't modelled."""
    if not code or capability not in _CAPABILITIES:
        return Throughput()
    words = [low | high << 64 for low, high in struct.iter_unpack("<QQ", code)]
    jumps = {
        index: _jump(word, index, capability)
        for index, word in enumerate(words)
        if word & 0x1FF in (_BRA, _EXIT, _RET)
    }
    loops = _loops(jumps)
    issued = cycles = stalls = 0
    for block, weight in _weighted_blocks(len(words), jumps, loops):
        run = [word for word in words[block] if word & 0x1FF != _NOP]
        issue, pipe = len(run) + _bank_conflicts(run), _pipe_cycles(run)
        issued += weight * len(run)
        cycles += weight * max(issue, pipe)
        stalls += weight * max(0, pipe - issue)
    return Throughput(issued, cycles, len(loops), stalls)


def _jump(word: int, index: int, capability: int) -> _Jump:
    mode = word >> 32 & 3
    is_guarded = word >> 12 & 15 != _ALWAYS or word >> 87 & 15 != _ALWAYS
    if word & 0x1FF != _BRA:
        return _Jump(None, is_guarded, False)
    offset = (word >> 34 & (1 << 47) - 1) - (word >> 34 & 1 << 47)  # signed, in units of four bytes
    if capability >= 90:
        offset = offset << 8 | word >> 16 & 255
    return _Jump(index + 1 + offset // 4, is_guarded or mode != 0, mode == _IF_DIVERGENT)


def _loops(jumps: dict[int, _Jump]) -> dict[int, int]:
    """Each loop's first instruction, and its last. A jump back from beyond an exit only ends a detour."""
    loops, last_exit = {}, -1
    for index, jump in jumps.items():
        if jump.target is None:
            last_exit = last_exit if jump.falls_through else index
        elif last_exit < jump.target < index:
            loops[jump.target] = index
    return loops


def _weighted_blocks(
    size: int, jumps: dict[int, _Jump], loops: dict[int, int]
) -> Iterator[tuple[slice, int]]:
    """All but the detours for a warp that comes to a shuffle or a vote with its lanes apart."""
    targets = {jump.target for jump in jumps.values() if jump.target and 0 < jump.target < size}
    starts = sorted({0, size, *targets, *(index + 1 for index in jumps)})
    ends = {last + 1 for last in loops.values()}
    depths = accumulate((start in loops) - (start in ends) for start in starts)
    detours, is_detour = {jump.target for jump in jumps.values() if jump.is_for_divergence}, False
    for (start, end), depth in zip(pairwise(starts), depths, strict=False):
        if not (is_detour := is_detour or start in detours):
            yield slice(start, end), _ASSUMED_TRIPS ** min(depth, _DEEPEST_WEIGHTED)
        elif end - 1 in jumps:
            is_detour = jumps[end - 1].falls_through


def _pipe_cycles(block: Sequence[int]) -> int:
    opcodes = [word & 0x1FF for word in block]
    return max(sum(pipe.get(each, 0) for each in opcodes) for pipe in (_ALU_CYCLES, _MULTIPLY_ADD_CYCLES))


def _bank_conflicts(block: Sequence[int]) -> int:
    """Even and odd registers have a bank each, which gives one operand a cycle. A reused one isn't read."""
    conflicts, reused = 0, [_ZERO_REGISTER] * 3
    for word in block:
        if word & 0x1FF in _WITH_THREE_SOURCES:
            form, first, second, third = word >> 9 & 7, word >> 24 & 255, word >> 32 & 255, word >> 64 & 255
            if form != _ONLY_REGISTERS:
                second, third = (
                    (third, _ZERO_REGISTER) if form in _LAST_IS_NO_REGISTER else (_ZERO_REGISTER, third)
                )
            sources = first, second, third
            read = {new for new, old in zip(sources, reused, strict=True) if new != old} - {_ZERO_REGISTER}
            odd = sum(register & 1 for register in read)
            conflicts += max(1, odd, len(read) - odd) - 1
            reused = [each if word >> 122 + slot & 1 else _ZERO_REGISTER for slot, each in enumerate(sources)]
    return conflicts
