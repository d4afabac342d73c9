"""amdgcn kernels on the CPU, against what AMD's manuals say that each lane gets."""

import struct

import pytest

from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.faults import KernelFaultError
from regfuse.runtime.invocation import Buffer, Invocation
from regfuse.support.errors import CannotRunError
from tests.helpers.amdgcn import kernel

LANE = """%low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %lane = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low)"""


def run(workers, body, arch="gfx90a", block=(128, 1, 1), grid=(1, 1, 1), arguments=(), **parts):
    invocation = Invocation("k", grid, block, 0, (Buffer(bytes(4 * block[0])), *arguments))
    (outcome,) = run_on_cpu(workers, kernel(body, **parts), [invocation], arch=arch)
    return list(struct.unpack(f"<{block[0]}i", outcome.buffers[0]))


def dpp(control, rows=15, banks=15, zeroes="false"):
    return f"update.dpp.i32(i32 -1, i32 %thread, i32 {control}, i32 {rows}, i32 {banks}, i1 {zeroes})"


@pytest.mark.parametrize(
    ("call", "arch", "expected"),
    [
        ("readfirstlane.i32(i32 %thread)", "gfx90a", lambda t: t // 64 * 64),
        ("readfirstlane.i32(i32 %thread)", "gfx1030", lambda t: t // 32 * 32),
        ("readlane.i32(i32 %thread, i32 40)", "gfx90a", lambda t: t // 64 * 64 + 40),
        ("writelane.i32(i32 -1, i32 3, i32 %thread)", "gfx1100", lambda t: -1 if t % 32 == 3 else t),
        ("ds.bpermute(i32 132, i32 %thread)", "gfx90a", lambda t: t // 64 * 64 + 33),
        ("ds.bpermute(i32 132, i32 %thread)", "gfx1030", lambda t: t // 32 * 32 + 1),
        ("ds.swizzle(i32 %thread, i32 16415)", "gfx90a", lambda t: t ^ 16),
        (dpp(0x1B), "gfx90a", lambda t: t ^ 3),
        (dpp(0x111), "gfx90a", lambda t: t - 1 if t % 16 else -1),
        (dpp(0x102, zeroes="true"), "gfx1030", lambda t: t + 2 if t % 16 < 14 else 0),
        (dpp(0x142, rows=10), "gfx90a", lambda t: t // 16 * 16 - 1 if t & 16 else -1),
        (dpp(0x140, banks=1), "gfx90a", lambda t: t ^ 15 if t % 16 < 4 else -1),
        (
            "permlanex16.i32(i32 0, i32 %thread, i32 u0x76543210, i32 u0xFEDCBA98, i1 false, i1 false)",
            "gfx1100",
            lambda t: t ^ 16,
        ),
        ("mbcnt.hi(i32 -1, i32 7)", "gfx90a", lambda t: 7 + max(0, t % 64 - 32)),
        ("wavefrontsize()", "gfx1100", lambda t: 32),
        ("ubfe.i32(i32 %thread, i32 2, i32 3)", "gfx90a", lambda t: t >> 2 & 7),
        ("sbfe.i32(i32 %thread, i32 2, i32 3)", "gfx90a", lambda t: (t >> 2 & 3) - (t >> 2 & 4)),
        ("mul.i24.i32(i32 %thread, i32 u0x1FFFFFF)", "gfx90a", lambda t: -t),
        ("alignbyte(i32 %thread, i32 u0x11223344, i32 3)", "gfx90a", lambda t: t << 8 | 0x11),
        ("perm(i32 %thread, i32 u0x8000, i32 u0x0C080D04)", "gfx90a", lambda t: 0xFFFF00 | t),
        ("sdot4(i32 %thread, i32 u0xFE, i32 5, i1 false)", "gfx90a", lambda t: 5 - 2 * t),
    ],
)
def test_each_lane_gets_its_value(workers, call, arch, expected):
    assert run(workers, f"%result = call i32 @llvm.amdgcn.{call}", arch) == list(map(expected, range(128)))


def test_a_broadcast_leaves_junk_in_the_rows_before_it(workers):
    found = run(workers, f"%result = call i32 @llvm.amdgcn.{dpp(0x143, zeroes='true')}", "gfx90a")
    assert found[32:64] == [31] * 32 and not set(found[:32]) & set(range(-1, 128))


def test_a_reserved_control_is_refused(workers):
    with pytest.raises(CannotRunError, match=r"update\.dpp"):
        run(workers, f"%result = call i32 @llvm.amdgcn.{dpp(0x110)}", "gfx90a")


def test_a_wide_wave_on_rdna_permutes_within_its_halves(workers):
    body = f"""{LANE}
  %moved = call i32 @llvm.amdgcn.ds.bpermute(i32 0, i32 %lane)
  %result = add i32 %moved, %lane"""
    found = run(workers, body, attributes='"target-cpu"="gfx1030" "target-features"="+wavefrontsize64"')
    assert found == [t % 64 + (t & 32) for t in range(128)]


def test_a_ballot_counts_only_the_lanes_that_exist(workers):
    body = """%odd = trunc i32 %thread to i1
  %votes = call i64 @llvm.amdgcn.ballot.i64(i1 %odd)
  %count = call i64 @llvm.ctpop.i64(i64 %votes)
  %result = trunc i64 %count to i32"""
    assert run(workers, body, block=(74, 1, 1)) == [32] * 64 + [5] * 10


def test_a_barrier_orders_shared_memory_and_private_memory_is_each_threads_own(workers):
    body = """%own = alloca i32, addrspace(5)
  store i32 %thread, ptr addrspace(5) %own
  %cell = getelementptr i32, ptr addrspace(3) @lds, i32 %thread
  store i32 %thread, ptr addrspace(3) %cell
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  %other = xor i32 %thread, 127
  %theirs = getelementptr i32, ptr addrspace(3) @lds, i32 %other
  %read = load i32, ptr addrspace(3) %theirs
  %flat = addrspacecast ptr addrspace(5) %own to ptr
  %kept = load i32, ptr %flat
  %result = sub i32 %read, %kept"""
    found = run(workers, body, rest="@lds = internal addrspace(3) global [128 x i32] undef")
    assert found == [127 - 2 * t for t in range(128)]


@pytest.mark.parametrize(
    ("record", "offset", "expected"),
    [
        ("implicitarg", 0, 5),
        ("implicitarg", 12, 8 | 2 << 16),
        ("dispatch", 4, 8 | 2 << 16),
        ("dispatch", 12, 40),
    ],
)
def test_the_launch_is_where_the_runtime_puts_it(workers, record, offset, expected):
    body = f"""%record = call ptr addrspace(4) @llvm.amdgcn.{record}.ptr()
  %field = getelementptr i8, ptr addrspace(4) %record, i64 {offset}
  %result = load i32, ptr addrspace(4) %field"""
    assert run(workers, body, block=(8, 2, 1), grid=(5, 1, 1)) == [expected] * 8


def test_a_struct_arrives_by_reference_and_the_library_knows_the_grid(workers):
    body = """%second = getelementptr i32, ptr addrspace(4) %pair, i64 1
  %value = load i32, ptr addrspace(4) %second
  %size = call i64 @_Z15get_global_sizej(i32 0)
  %threads = trunc i64 %size to i32
  %result = add i32 %value, %threads"""
    found = run(
        workers,
        body,
        grid=(3, 1, 1),
        arguments=[struct.pack("<2i", 1, 1000)],
        parameters=", ptr addrspace(4) byref({ i32, i32 }) %pair",
        rest="declare i64 @_Z15get_global_sizej(i32)",
    )
    assert found == [1384] * 128


def test_lanes_at_different_calls_stop_the_run(workers):
    body = """%odd = trunc i32 %thread to i1
  br i1 %odd, label %left, label %right
left:
  %a = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %thread)
  br label %join
right:
  %b = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %thread)
  br label %join
join:
  %result = phi i32 [ %a, %left ], [ %b, %right ]"""
    with pytest.raises(KernelFaultError, match="only a part of its wave"):
        run(workers, body)


@pytest.mark.parametrize(
    ("body", "parts", "cause"),
    [
        ("%result = call i32 @llvm.amdgcn.s.getreg(i32 0)", {}, "uses the intrinsic llvm.amdgcn.s.getreg"),
        ('%result = call i32 asm "v_mov_b32 $0, 1", "=v"()', {}, "uses the inline assembly"),
        ("%result = load i32, ptr addrspace(7) null", {}, "uses a buffer pointer"),
        ("%result = freeze i32 0", {"attributes": '"amdgpu-flat-work-group-size"="1,64"'}, "at most 64"),
        (
            "%result = freeze i32 0",
            {"attributes": "!reqd_work_group_size !0", "rest": "!0 = !{i32 64, i32 2, i32 1}"},
            r"requires blocks of \(64, 2, 1\)",
        ),
    ],
)
def test_what_cannot_run_is_refused(workers, body, parts, cause):
    with pytest.raises(CannotRunError, match=cause):
        run(workers, body, **parts)
