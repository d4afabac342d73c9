"""What an AMD kernel learns of its launch: its ids, the dispatch packet and the implicit arguments."""

import re
import struct
from collections.abc import Callable
from functools import partial

from regfuse.runtime.emulator.host.abi import RECORD_BYTES
from regfuse.runtime.emulator.host.ir_builder import HostBuilder, HostValue, constant, i32
from regfuse.runtime.emulator.ptx.special_registers import read_special_register
from regfuse.runtime.invocation import Invocation

FIRST_CODE_OBJECT_WITH_SIZES = 500  # before it, the implicit arguments begin with the grid's offsets

_PACKET, _IMPLICIT_ARGUMENTS, _ZEROS = 0, 64, 320  # where each starts among the records
_IDS = {"workitem": "tid", "workgroup": "ctaid"}
# HIP's and OpenCL's functions of an axis, each as a sum of products of special registers.
_LIBRARY_QUERIES = {
    "local_id": [["tid"]],
    "group_id": [["ctaid"]],
    "local_size": [["ntid"]],
    "num_groups": [["nctaid"]],
    "global_id": [["ctaid", "ntid"], ["tid"]],
    "global_size": [["nctaid", "ntid"]],
}


def records(invocation: Invocation) -> bytes:
    """The dispatch packet and the implicit arguments of an invocation.

    As the HSA runtime lays them out. Pointers to its services are null.
    """
    grid, block = invocation.grid, invocation.block
    threads = [blocks * size % 2**32 for blocks, size in zip(grid, block, strict=True)]
    axes = max((axis + 1 for axis, count in enumerate(threads) if count > 1), default=1)
    data = bytearray(RECORD_BYTES)
    struct.pack_into("<2xH3H2x3I", data, _PACKET, axes, *block, *threads)
    struct.pack_into("<3I3H46xH54xI", data, _IMPLICIT_ARGUMENTS, *grid, *block, axes, invocation.shared_bytes)
    return bytes(data)


def query(name: str, code_object_version: int) -> Callable[[HostBuilder], HostValue | None] | None:
    """The body of an intrinsic that reads an id or a size of the launch, if the name is one."""
    if found := re.fullmatch(r"(workitem|workgroup)\.id\.([xyz])", name):
        return partial(read_special_register, name=f"{_IDS[found[1]]}.{found[2]}")
    if name == "dispatch.ptr":
        return partial(_record, offset=_PACKET)
    if name == "implicitarg.ptr":
        has_sizes = code_object_version >= FIRST_CODE_OBJECT_WITH_SIZES
        return partial(_record, offset=_IMPLICIT_ARGUMENTS if has_sizes else _ZEROS)
    if name in ("s.barrier", "s.barrier.wait", "_Z7barrierj"):
        return _barrier
    found = re.fullmatch(r"__ockl_get_(\w+)|_Z\d+get_(\w+)j", name)
    products = _LIBRARY_QUERIES.get(found[1] or found[2]) if found else None
    return partial(_along_axis, products=products) if products else None


def _record(code: HostBuilder, offset: int) -> HostValue:
    start = code.emit("ptr", f"getelementptr i8, {code.call('ptr', 'regfuse.launch_records')}, i32 {offset}")
    return code.cast("addrspacecast", start, code.result_type)


def _barrier(code: HostBuilder) -> None:
    code.call("i32", "regfuse.barrier", i32(0), i32(0), constant("i1", 0), constant("i1", 1))


def _along_axis(code: HostBuilder, products: list[list[str]]) -> HostValue:
    result = constant("i64", products[-1][-1].startswith("n"))  # past the third, ids are 0 and sizes 1
    for number, axis in enumerate("xyz"):
        total = constant("i64", 0)
        for factors in products:
            product = constant("i64", 1)
            for factor in factors:
                product = code.binary(
                    "mul", product, code.resize(read_special_register(code, f"{factor}.{axis}"), 64)
                )
            total = code.binary("add", total, product)
        result = code.select(code.compare("eq", code.parameters[0], number), total, result)
    return result
