"""What the reader learns from amdgcn IR, and what the writer puts into it."""

import re

import pytest

from regfuse.analysis.manager import Analyses
from regfuse.formats.llvm.program import LlvmProgram
from regfuse.formats.llvm.tools import llvm_tools
from regfuse.passes.addresses.offset_folding import FoldOffsets
from regfuse.passes.arrays.to_selects import ArraysToSelects
from regfuse.passes.arrays.to_shared import ArraysToShared
from regfuse.ssa.builder import Builder
from regfuse.ssa.function import LaunchBounds
from regfuse.ssa.machine import LLVM_AMD
from regfuse.ssa.opcodes import Opcode, Trait
from regfuse.ssa.types import integer
from regfuse.ssa.values import Operation
from regfuse.targets.amd.arch_selection import waves_by_registers
from regfuse.targets.amd.llvm_backend import AmdgpuBackend
from tests.helpers.amdgcn import kernel

CALLS = """%group = call i32 @llvm.amdgcn.workgroup.id.y()
  %low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %lane = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low)
  %offset_lane = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 %group)
  %first = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %thread)
  %votes = call i32 @llvm.amdgcn.ballot.i32(i1 true)
  %moved = call i32 @llvm.amdgcn.ds.bpermute(i32 0, i32 %group)
  %shifted = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %group, i32 273, i32 15, i32 15, i1 false)
  %field = call i32 @llvm.amdgcn.ubfe.i32(i32 %group, i32 1, i32 2)
  %unknown = call i32 @llvm.amdgcn.from.the.future(i32 %group) memory(none)
  %implicit = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %at = getelementptr i8, ptr addrspace(4) %implicit, i64 12
  %size = load i16, ptr addrspace(4) %at
  %flat = load i32, ptr %anywhere
  %result = freeze i32 0"""
CODE_OBJECT = '!llvm.module.flags = !{!9}\n!9 = !{i32 1, !"amdhsa_code_object_version", i32 VERSION}\n'
UNKNOWN = "declare i32 @llvm.amdgcn.from.the.future(i32)\n"
ANY_WORD = (0, 2**32 - 1)


def read(workers, ir):
    return LlvmProgram(llvm_tools.load(workers, ir.encode()), waves_by_registers(ir, "gfx1030"))


def written(workers, module, function):
    return llvm_tools.verified(workers, module.write({"k": function}).decode())


def named(function, name):
    return next(operation for operation in function.operations() if operation.name == name)


def calls(workers, version):
    rest = UNKNOWN + CODE_OBJECT.replace("VERSION", str(version))
    ir = kernel(CALLS, ", ptr %anywhere", '"amdgpu-flat-work-group-size"="1,256"', rest)
    return read(workers, ir).functions["k"]


@pytest.mark.parametrize(
    ("name", "bounds", "is_uniform", "is_convergent"),
    [
        ("thread", (0, 255), False, False),
        ("group", ANY_WORD, True, False),
        ("size", (1, 256), True, False),
        ("lane", (0, 63), False, False),
        ("offset_lane", ANY_WORD, False, False),
        ("field", ANY_WORD, True, False),
        ("flat", ANY_WORD, False, False),
        *((name, ANY_WORD, False, True) for name in ("first", "votes", "moved", "shifted", "unknown")),
    ],
)
def test_ranges_uniformity_and_convergence(workers, name, bounds, is_uniform, is_convergent):
    analyses = Analyses(calls(workers, 600))
    value = named(analyses.function, name)
    assert analyses.ranges.of(value).unsigned == bounds
    assert analyses.uniformity.is_uniform(value) == is_uniform
    assert (Trait.CONVERGENT in value.traits) == is_convergent


def test_an_older_code_object_keeps_something_else_where_the_size_is(workers):
    analyses = Analyses(calls(workers, 400))
    assert analyses.ranges.of(named(analyses.function, "size")).unsigned == (0, 65535)


def test_code_that_runs_in_switched_off_lanes_passes_through(workers):
    module = read(workers, kernel("%result = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %thread)"))
    assert module.unreadable == {"k": "it uses llvm.amdgcn.strict.wwm.i32"}


READ_LANE = "call i32 @llvm.amdgcn.readlane.i32(i32 %{}, i32 5)"


def branching(condition, inside="freeze i32 0", after="freeze i32 0", back="false"):
    return kernel(
        f"""%held = and i32 %thread, 7
  %odd = trunc i32 %thread to i1
  %first = call i1 @llvm.amdgcn.readfirstlane.i1(i1 %odd)
  br i1 {condition}, label %some, label %all
some:
  %fresh = add i32 %held, 1
  %same = freeze i32 %held
  %moved = {inside}
  br i1 {back}, label %some, label %all
all:
  %result = {after}"""
    )


@pytest.mark.parametrize(
    ("ir", "is_refused"),
    [
        (branching("%odd", READ_LANE.format("held")), True),
        (branching("%odd", READ_LANE.format("same")), True),
        (branching("%odd", 'call i32 asm "v_readlane_b32 $0, $1, 5", "=s,v"(i32 %held)'), True),
        (branching("%first", READ_LANE.format("held"), back="%odd"), True),
        (branching("%odd", READ_LANE.format("fresh")), False),
        (branching("%first", READ_LANE.format("held")), False),
        (branching("%odd", after=READ_LANE.format("held"), back="%odd"), False),
    ],
    ids=["branch", "copy", "assembly", "loop", "computed there", "whole wave", "after the join"],
)
def test_a_read_of_a_lane_that_may_be_switched_off_passes_through(workers, ir, is_refused):
    """Unpacked where it is read, the value would be missing from that lane."""
    assert ("k" in read(workers, ir).unreadable) == is_refused


@pytest.mark.parametrize("constraint", ["s", "r", "{s20}", "0"])
def test_a_scalar_operand_of_assembly_stays_scalar(workers, constraint):
    body = f"""%group = call i32 @llvm.amdgcn.workgroup.id.x()
  %result = call i32 asm "s_not_b32 $0, $2", "=s,v,{constraint},~{{scc}}"(i32 %thread, i32 %group)"""
    module = read(workers, kernel(body))
    function = module.functions["k"].copy()
    use, unpacked = named(function, "result"), Builder([])
    word = unpacked.add(unpacked.mul(named(function, "thread"), 65536), use.operands[1])
    use.operands[1] = unpacked.resize(unpacked.resize(unpacked.pin(word), integer(16)), integer(32))
    operations = function.blocks[0].operations
    operations[operations.index(use) : operations.index(use)] = unpacked.operations
    assembly = AmdgpuBackend(workers).to_assembly(written(workers, module, function), "gfx90a")
    assert re.search(r"s_not_b32 s\d+, s\d+", assembly)


def test_a_scalar_operand_that_differs_between_lanes_passes_through(workers):
    """LLVM gives it a vector register, and some instructions take either."""
    module = read(workers, kernel('%result = call i32 asm "v_mov_b32 $0, $1", "=v,s"(i32 %thread)'))
    assert "scalar operand" in module.unreadable["k"]


def test_buffer_pointers_are_never_taken_for_addresses(workers):
    body = """%held = alloca [2 x ptr addrspace(8)], addrspace(5)
  %which = and i32 %thread, 1
  %cell = getelementptr ptr addrspace(8), ptr addrspace(5) %held, i32 %which
  store ptr addrspace(8) %buffer, ptr addrspace(5) %cell
  %word = load i32, ptr addrspace(5) %held
  %fat = addrspacecast ptr addrspace(8) %buffer to ptr addrspace(7)
  %a = getelementptr i32, ptr addrspace(7) %fat, i32 %thread
  %next = add nuw nsw i32 %thread, 1
  %b = getelementptr i32, ptr addrspace(7) %fat, i32 %next
  store i32 %word, ptr addrspace(7) %a
  %result = load i32, ptr addrspace(7) %b"""
    function = read(workers, kernel(body, ", ptr addrspace(8) %buffer")).functions["k"].copy()
    assert not FoldOffsets().run(function, LLVM_AMD).changed
    assert not ArraysToSelects().run(function, LLVM_AMD).changed


def test_a_wide_integer_is_aligned_as_amd_aligns_it(workers):
    body = """%second = getelementptr { i8, i128 }, ptr addrspace(1) %out, i32 0, i32 1
  %result = load i32, ptr addrspace(1) %second"""
    assert named(read(workers, kernel(body)).functions["k"], "second").detail.constant == 8


def test_only_what_differs_within_a_wave_is_pinned(workers):
    body = """%first = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %thread)
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %byte = trunc i32 %thread to i8
  %result = freeze i32 0"""
    module = read(workers, kernel(body))
    function = module.functions["k"].copy()
    values = [named(function, name) for name in ("first", "group", "byte")]
    function.blocks[0].operations[-1:-1] = [Operation(Opcode.PIN, value.type, [value]) for value in values]
    assert values[-1].type == integer(8)
    text = written(workers, module, function)
    assert text.count(" asm ") == text.count('call i32 asm sideeffect "", "=v,0"') == 1
    assert AmdgpuBackend(workers).compile(text, "gfx1100").kernels.keys() == {"k"}


@pytest.mark.parametrize(
    ("stated", "expected"), [("", "12"), ("2", "12"), ("14", "14"), ("2,10", "10,10"), ("2,16", "12,16")]
)
def test_a_budget_is_a_number_of_waves_within_the_users_own(workers, stated, expected):
    attribute = f'"amdgpu-waves-per-eu"="{stated}"' if stated else ""
    module = read(workers, kernel("%result = freeze i32 0", attributes=attribute))
    function = module.functions["k"].copy()
    function.register_limit = 80
    assert f'{{ "amdgpu-waves-per-eu"="{expected}" }}' in written(workers, module, function)


def test_a_block_size_is_written_and_the_indices_that_a_pass_reads_are_asked_for(workers):
    body = """%cells = alloca [4 x float], addrspace(5)
  %which = and i32 %thread, 3
  %cell = getelementptr float, ptr addrspace(5) %cells, i32 %which
  store float 1.0, ptr addrspace(5) %cell
  %result = load i32, ptr addrspace(5) %cells"""
    attributes = '"amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z" "amdgpu-flat-work-group-size"="1,256"'
    module = read(workers, kernel(body, attributes=attributes))
    assert module.kernels == {"k": LaunchBounds(max_threads=256)}
    function = module.functions["k"].copy()
    function.launch = LaunchBounds(exact=(32, 4, 1))
    assert ArraysToShared(most_bytes=4096).run(function, LLVM_AMD).changed
    text = written(workers, module, function)
    assert read(workers, text).kernels == {"k": function.launch}
    assembly = AmdgpuBackend(workers).to_assembly(text, "gfx1030")
    for line in "system_vgpr_workitem_id 1", "group_segment_fixed_size 2048", "max_flat_workgroup_size: 128":
        assert line in assembly


def test_storing_three_lanes_writes_twelve_bytes(workers):
    body = "store <3 x i32> zeroinitializer, ptr addrspace(1) %out\n  %result = freeze i32 0"
    store = next(
        op for op in read(workers, kernel(body)).functions["k"].operations() if op.opcode is Opcode.STORE
    )
    assert store.operands[1].contents == bytes(12)
