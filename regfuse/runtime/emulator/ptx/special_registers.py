"""The special registers whose values follow from the launch alone.

Clocks, and where the hardware placed a thread (`smid`, `warpid`), have no right answer and are refused.
"""

from regfuse.runtime.emulator.host.abi import Geometry
from regfuse.runtime.emulator.host.ir_builder import HostBuilder, HostValue, UntranslatableError, i32

# Each lane mask is a pattern shifted up to the thread's lane, or the complement of that.
_LANE_MASKS = {"eq": (1, False), "ge": (-1, False), "gt": (-2, False), "lt": (-1, True), "le": (-2, True)}


def read_special_register(code: HostBuilder, name: str) -> HostValue:
    match name.replace("lanemask_", "lanemask.").split("."):
        case ["tid", "x" | "y" | "z" as axis]:
            index = code.call("i32", "regfuse.thread")
            for inner in range("xyz".index(axis)):
                index = code.binary("udiv", index, _geometry(code, Geometry.NTID + inner))
            return code.binary("urem", index, _geometry(code, Geometry.NTID + "xyz".index(axis)))
        case ["ntid" | "ctaid" | "nctaid" as part, "x" | "y" | "z" as axis]:
            return _geometry(code, Geometry[part.upper()] + "xyz".index(axis))
        case ["tid" | "ntid" | "ctaid" | "nctaid", "w"]:
            return i32(0)
        # A kernel that asks for clusters is refused, and without them each block is its own.
        case ["clusterid" | "nclusterid" as part, axis]:
            return read_special_register(code, f"{part.replace('cluster', 'cta')}.{axis}")
        case ["cluster_ctaid", "x" | "y" | "z"] | ["cluster_ctarank"]:
            return i32(0)
        case ["cluster_nctaid", "x" | "y" | "z"] | ["cluster_nctarank"]:
            return i32(1)
        case ["laneid"]:
            return lane(code)
        case ["lanemask", which] if which in _LANE_MASKS:
            pattern, inverted = _LANE_MASKS[which]
            mask = code.binary("shl", i32(pattern), lane(code))
            return code.invert(mask) if inverted else mask
        case ["dynamic_smem_size"]:
            return _geometry(code, Geometry.DYNAMIC_SHARED_BYTES)
    raise UntranslatableError(name)


def lane(code: HostBuilder) -> HostValue:
    return code.binary("and", code.call("i32", "regfuse.thread"), 31)


def _geometry(code: HostBuilder, index: int) -> HostValue:
    return code.call("i32", "regfuse.geometry", i32(index))
