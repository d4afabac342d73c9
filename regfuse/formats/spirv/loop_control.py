"""Translates between the control words of an OpLoopMerge and a loop policy.

Controls that don't speak of unrolling are kept as they were.
"""

from enum import IntFlag

from regfuse.formats.spirv.binary.encoding import Words
from regfuse.ssa.values import LoopPolicy, Unroll


class _Control(IntFlag):
    UNROLL = 0x1
    DONT_UNROLL = 0x2
    PEEL_COUNT = 0x80
    PARTIAL_COUNT = 0x100
    WITH_OPERAND = 0x1F8  # the bits up to here that add one operand each, in their order


def read_policy(control: Words) -> LoopPolicy | None:
    mask = control[0]
    if mask & _Control.DONT_UNROLL:
        return Unroll.ROLLED
    if mask & _Control.PARTIAL_COUNT and (factor := control[_position(mask, _Control.PARTIAL_COUNT)]) > 1:
        return factor
    return Unroll.WANTED if mask & _Control.UNROLL else None


def with_policy(control: Words, policy: LoopPolicy | None, version: tuple[int, int]) -> Words:
    if policy == read_policy(control):
        return control
    words = list(control)
    obsolete = [_Control.UNROLL, _Control.DONT_UNROLL, _Control.PARTIAL_COUNT]
    if policy is Unroll.ROLLED:
        obsolete.append(_Control.PEEL_COUNT)  # not allowed beside DontUnroll
    for bit in obsolete:
        if words[0] & bit & _Control.WITH_OPERAND:
            del words[_position(words[0], bit)]
        words[0] &= ~bit.value
    if isinstance(policy, Unroll):
        words[0] |= _Control.DONT_UNROLL.value if policy is Unroll.ROLLED else _Control.UNROLL.value
    elif policy and version >= (1, 4):  # earlier versions have no way to ask for a factor
        words.insert(_position(words[0], _Control.PARTIAL_COUNT), policy)
        words[0] |= _Control.PARTIAL_COUNT.value
    return tuple(words)


def _position(mask: int, bit: _Control) -> int:
    return 1 + (mask & _Control.WITH_OPERAND & bit - 1).bit_count()
