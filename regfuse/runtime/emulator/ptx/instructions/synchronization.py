"""PTX instructions through which threads wait for each other or end: barriers, shuffles, votes, traps.

Each is a meeting in the runtime, followed by plain arithmetic on what the members offered.
"""

import zlib
from collections.abc import Callable

from regfuse.runtime.emulator.execution.memory import junk
from regfuse.runtime.emulator.host.abi import BARRIERS, FaultCode
from regfuse.runtime.emulator.host.ir_builder import HostBuilder, HostValue, constant, i32
from regfuse.runtime.emulator.ptx.special_registers import lane
from regfuse.runtime.emulator.ptx.statement import PRED, U32, Statement


def _meet(op: Statement, variant: str, offer: HostValue) -> HostValue:
    """Wait for the lanes in the last operand's mask, and return those that haven't exited."""
    op.choice("sync")
    operation = i32(zlib.crc32(f"{op.opcode}.{variant}".encode()) | BARRIERS)  # only like meets like
    mask = op.read(op.operand_count - 1, U32)
    op.code.call("i1", "regfuse.meet", operation, mask, op.code.resize(offer, 64))
    return op.code.call("i32", "regfuse.members")


def _members_offering(code: HostBuilder, offer: HostValue) -> HostValue:
    return code.call("i32", "regfuse.members_offering", code.resize(offer, 64))


def _barrier(op: Statement) -> None:
    code = op.code
    if op.option("warp"):
        _meet(op, "warp", i32(0))
        return
    op.ignore("cta|aligned")
    mode = op.choice("sync|arrive|red")
    reduction = op.choice("popc|and|or") if mode == "red" else None
    first, end = (1, op.operand_count - 1) if reduction else (0, op.operand_count)
    count = op.read(first + 1, U32) if end - first == 2 else i32(0)
    vote = op.read(end, PRED) if reduction else constant("i1", 0)
    vote = code.invert(vote) if reduction == "and" else vote
    votes = code.call(
        "i32", "regfuse.barrier", op.read(first, U32), count, vote, constant("i1", mode != "arrive")
    )
    if reduction:
        op.type("u|pred")
        op.write(
            votes if reduction == "popc" else code.compare("eq" if reduction == "and" else "ne", votes, 0)
        )


def _shuffle(op: Statement) -> None:
    code, mode = op.code, op.choice("up|down|bfly|idx")
    value, operand, limits = op.sources(op.type("b"), 3)
    op.operand(4)
    _meet(op, mode, value)
    own, operand = lane(code), code.binary("and", operand, 31)
    segment = code.binary("and", code.binary("lshr", limits, 8), 31)
    within = code.binary("xor", segment, 31)
    base = code.binary("and", own, segment)
    bound = code.binary("or", base, code.binary("and", limits, within))
    if mode == "idx":
        source = code.binary("or", base, code.binary("and", operand, within))
    else:
        source = code.binary({"up": "sub", "down": "add", "bfly": "xor"}[mode], own, operand)
    in_range = code.compare("sge" if mode == "up" else "sle", source, bound)
    op.write(
        code.call("i32", "regfuse.offer_of", code.select(in_range, source, own), i32(junk(32))), in_range
    )


def _vote(op: Statement) -> None:
    code, mode = op.code, op.choice("all|any|uni|ballot")
    op.type("b|pred")
    vote = op.read(1, PRED)
    op.operand(2)
    members = _meet(op, mode, vote)
    agreeing = _members_offering(code, vote if mode == "uni" else i32(1))
    if mode == "ballot":
        op.write(agreeing)
    else:
        op.write(code.compare("ne", agreeing, 0) if mode == "any" else code.compare("eq", agreeing, members))


def _match(op: Statement) -> None:
    code, mode = op.code, op.choice("any|all")
    value = op.read(1, op.type("b"))
    members = _meet(op, f"{mode}.{value.type}", value)
    agreeing = _members_offering(code, value)
    unanimous = code.compare("eq", agreeing, members)
    op.write(agreeing if mode == "any" else code.select(unanimous, members, i32(0)), unanimous)


def _reduce(op: Statement) -> None:
    code, mode, type_ = op.code, op.choice("add|min|max|and|or|xor"), op.type("b|u|s")
    own = op.read(1, type_)
    _meet(op, f"{mode}.{type_.kind}", own)
    neutral = i32(0) if mode in ("add", "xor") else own
    total = neutral
    for index in range(32):
        offer = code.call("i32", "regfuse.offer_of", i32(index), neutral)
        if mode in ("min", "max"):
            total = code.intrinsic(type_.kind + mode, total, offer)
        else:
            total = code.binary(mode, total, offer)
    op.write(total)


def _elect(op: Statement) -> None:
    leader = op.code.intrinsic("cttz", _meet(op, "", i32(0)), constant("i1", 0))
    op.write(leader, op.code.compare("eq", leader, lane(op.code)))


def _sleep(op: Statement) -> None:
    op.read(0, op.type("u"))
    op.code.call("void", "regfuse.pause")


def _exit(op: Statement) -> None:
    op.code.call("void", "regfuse.exit")


INSTRUCTIONS: dict[str, Callable[[Statement], None]] = {
    "bar": _barrier,
    "barrier": _barrier,
    "shfl": _shuffle,
    "vote": _vote,
    "match": _match,
    "redux": _reduce,
    "elect": _elect,
    "nanosleep": _sleep,
    "exit": _exit,
    "trap": lambda op: op.code.fault(FaultCode.TRAP),
    "brkpt": lambda op: op.code.fault(FaultCode.TRAP),
}
