"""The traits and value ranges of `llvm.amdgcn.*`. One that isn't listed here is divergent and convergent.

Uniform means the same in a whole work-group, so what only a wave shares, such as a ballot, is divergent.
"""

import re

from regfuse.analysis.memory.addresses import address_of
from regfuse.formats.program import UnreadableError
from regfuse.ssa.function import Function
from regfuse.ssa.opcodes import Callee, Opcode, ThreadQuery, Trait
from regfuse.ssa.types import integer
from regfuse.ssa.values import Bounds, Constant, Operation, Value

PREFIX = "llvm.amdgcn."


def _family(names: str) -> re.Pattern[str]:
    return re.compile(rf"{re.escape(PREFIX)}(?:{names})(?:\.[\w.]+)?")


_GROUP_WIDE = _family(
    r"workgroup\.id|(?:dispatch|implicitarg|kernarg\.segment|queue)\.ptr|dispatch\.id|wavefrontsize"
)
_LANE_POSITIONS = _family(r"workitem\.id|mbcnt")
_ARITHMETIC = _family(
    r"alignbyte|class|cos|cvt\.(?:pk|f32)\w*|div\.(?:fixup|fmas|scale)|exp2|fdot2|fmed3|fract|frexp|ldexp"
    r"|lerp|log|make\.buffer\.rsrc|m?sad|mul(?:hi)?\.[iu]24|perm|rcp|rsq|sffbh|sin|sqrt|[su]bfe|[su]+dot[248]"
)
_BUFFER_ACCESSES = _family(r"(?:raw|struct)(?:\.ptr)?\.t?buffer\.(?:load|store)(?!\.lds)")
WAVE_WIDE = _family(r"readfirstlane|readlane|ballot|[if]cmp|wave\.(?:id|reduce)|s\.(?:getpc|getreg)")
# Whatever feeds these also runs in lanes that are switched off, whose other registers hold other values.
_WHOLE_WAVE = _family(r"(?:strict\.)?w[wq]m|softwqm|set\.inactive|init\.(?:exec|whole\.wave)")

# Where the work-group's size is kept: three 16-bit numbers from this offset on.
_DISPATCH_PACKET, _IMPLICIT_ARGUMENTS = Callee(f"{PREFIX}dispatch.ptr"), Callee(f"{PREFIX}implicitarg.ptr")
_SIZE_OFFSETS = {_DISPATCH_PACKET: 4, _IMPLICIT_ARGUMENTS: 12}
_FIRST_CODE_OBJECT_WITH_SIZES = 500


def describe(operation: Operation, callee: str, last_argument: Value | None) -> None:
    """Refines a call whose traits so far follow from its attributes alone."""
    if _WHOLE_WAVE.fullmatch(callee):
        raise UnreadableError(callee)
    if _GROUP_WIDE.fullmatch(callee):
        operation.traits = operation.traits & ~Trait.DIVERGENT | Trait.WELL_DEFINED
    elif _ARITHMETIC.fullmatch(callee):
        operation.traits &= ~Trait.DIVERGENT
    elif not (_LANE_POSITIONS.fullmatch(callee) or _BUFFER_ACCESSES.fullmatch(callee)):
        operation.traits |= Trait.CONVERGENT
    if axis := re.fullmatch(rf"{PREFIX}workitem\.id\.([xyz])", callee):
        operation.detail = ThreadQuery("xyz".index(axis[1]))
        operation.traits |= Trait.WELL_DEFINED
    operation.bounds = operation.bounds or _bounds(callee.removeprefix(PREFIX), last_argument)


def _bounds(name: str, addend: Value | None) -> Bounds | None:
    if name == "wavefrontsize":
        return 32, 64
    if not name.startswith("mbcnt."):
        return None
    # Each counts the lanes below this one, in its half of the wave, and adds its last argument.
    start = (addend.value, addend.value) if isinstance(addend, Constant) else getattr(addend, "bounds", None)
    if start is None or not 0 <= start[0] <= start[1] < 2**31:
        return None
    return start[0], start[1] + (32 if name == "mbcnt.lo" else 31)


def recognize_size_loads(function: Function, code_object_version: int) -> None:
    """Turns loads of the work-group's size into thread queries. No intrinsic gives that size."""
    for load in function.operations():
        if load.opcode is Opcode.LOAD and load.type == integer(16):
            address = address_of(load.operands[0])
            record = address.base.detail if isinstance(address.base, Operation) else None
            if address.terms or not isinstance(record, Callee) or record not in _SIZE_OFFSETS:
                continue
            is_there = record == _DISPATCH_PACKET or code_object_version >= _FIRST_CODE_OBJECT_WITH_SIZES
            if is_there and (offset := address.constant - _SIZE_OFFSETS[record]) in (0, 2, 4):
                load.opcode, load.detail = Opcode.OPAQUE, ThreadQuery(offset // 2, wants_size=True)
                load.traits = Trait.WELL_DEFINED
