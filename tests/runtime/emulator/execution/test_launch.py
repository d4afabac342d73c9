"""Grids, arguments, variables and promises: what goes into a run and what comes out."""

import itertools
import struct

import pytest

from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.faults import KernelFaultError
from regfuse.runtime.invocation import Buffer, Invocation
from regfuse.support.errors import CannotRunError, InputError
from tests.runtime.emulator.kernels import JUNK, kernel, launch, run, words_of


def test_every_thread_of_a_three_dimensional_grid_sees_its_own_registers(workers):
    names = [f"{part}.{axis}" for part in ("tid", "ctaid", "ntid", "nctaid") for axis in "xyz"]
    names += ["laneid", "warpsize", "dynamic_smem_size", "clusterid.y", "cluster.nctarank"]
    names += [f"lanemask.{which}" for which in ("eq", "lt", "le", "gt", "ge")]
    body = f"%row = atomicrmw add ptr @rows, i32 {len(names)} monotonic\n"
    body += "%first = getelementptr i32, ptr %out, i32 %row\n"
    for index, name in enumerate(names):
        body += f"""%{name} = call i32 @llvm.nvvm.read.ptx.sreg.{name}()
                    %at{index} = getelementptr i32, ptr %first, i32 {index}
                    store i32 %{name}, ptr %at{index}\n"""
    grid, block = (2, 3, 2), (5, 4, 3)
    expected = []
    for cz, cy, cx, z, y, x in itertools.product(*map(range, grid[::-1] + block[::-1])):
        lane = (x + 5 * y + 20 * z) % 32
        below, own = 2**lane - 1, 2**lane
        masks = (own, below, below + own, 2**32 - 2 * own, 2**32 - own)
        expected.append((x, y, z, cx, cy, cz, *block, *grid, lane, 32, 24, cy, 1, *masks))
    invocation = Invocation("k", grid, block, 24, (Buffer(bytes(4 * len(names) * len(expected))),))
    [outcome] = run_on_cpu(workers, kernel(body, "@rows = global i32 0"), [invocation])
    assert sorted(struct.iter_unpack(f"{len(names)}I", outcome.buffers[0])) == sorted(expected)


def test_arguments_of_every_kind_arrive_and_a_byval_struct_is_each_threads_own(workers):
    ir = """
    %Pair = type { i8, i64 }
    define ptx_kernel void @k(i1 zeroext %flag, i8 signext %small, ptr byval(%Pair) align 8 %pair, ptr %null,
                              { i16, [2 x i32] } %whole, <4 x float> %vector, double %real,
                              ptr addrspace(1) %out) {
      %second = getelementptr %Pair, ptr %pair, i32 0, i32 1
      %a = load i64, ptr %second
      store i64 0, ptr %second
      %b = sext i8 %small to i64
      %c.narrow = extractvalue { i16, [2 x i32] } %whole, 1, 1
      %c = zext i32 %c.narrow to i64
      %d.real = extractelement <4 x float> %vector, i32 3
      %d = fptosi float %d.real to i64
      %e = fptosi double %real to i64
      %f = ptrtoint ptr %null to i64
      %ab = add i64 %a, %b
      %cd = add i64 %c, %d
      %ef = add i64 %e, %f
      %abcd = add i64 %ab, %cd
      %sum = add i64 %abcd, %ef
      %result = select i1 %flag, i64 %sum, i64 0
      %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
      %slot = getelementptr i64, ptr addrspace(1) %out, i32 %t
      store i64 %result, ptr addrspace(1) %slot
      ret void
    }"""
    values = [
        ("?", True),
        ("b", -1),
        ("bq", 9, 20),
        ("Q", 0),
        ("h2i", 7, 8, 300),
        ("4f", 1, 2, 3, 4e3),
        ("d", 5e4),
    ]
    arguments = (*(struct.pack(*value) for value in values), Buffer(bytes(16)))
    [outcome] = run_on_cpu(workers, ir, [Invocation("k", (1, 1, 1), (2, 1, 1), 0, arguments)])
    assert outcome.buffers == {7: struct.pack("2q", 54319, 54319)}


def test_variables_start_afresh_and_only_writable_ones_are_reported(workers):
    outside = """
    @"a count; undef" = addrspace(1) global i32 5
    @zeros = internal addrspace(1) global [2 x i32] zeroinitializer
    @unused = addrspace(1) global [9 x i8] c"@k fast;\\22"
    @table = addrspace(4) externally_initialized global [2 x i32] [i32 10, i32 20]
    @link = private constant ptr addrspace(4) getelementptr (i32, ptr addrspace(4) @table, i32 1)"""
    body = """
      %entry.at = load ptr addrspace(4), ptr @link
      %step = load i32, ptr addrspace(4) %entry.at
      %old = atomicrmw add ptr addrspace(1) @"a count; undef", i32 %step seq_cst
      %generic = addrspacecast ptr addrspace(1) @zeros to ptr
      %unused = atomicrmw add ptr %generic, i32 1 syncscope("block") monotonic
      fence syncscope("device") seq_cst
      call void @llvm.nvvm.membar.gl()
      store i32 %old, ptr %slot"""
    first, second = run_on_cpu(workers, kernel(body, outside), [launch(3), launch(3)])
    assert first == second
    assert words_of(first) == [5, 25, 45]
    assert first.variables == {
        "a count; undef": struct.pack("i", 65),
        "zeros": struct.pack("2i", 3, 0),
        "unused": b'@k fast;"',
    }


def test_an_address_that_is_written_out_is_the_same_in_every_run(workers):
    ir = kernel("store ptr %out, ptr %out", "@x = global i32 0\n@p = global ptr @x")
    [first], [second] = (run_on_cpu(workers, ir, [launch(1, words=2)]) for _ in range(2))
    assert first == second
    assert any(first.buffers[0]) and any(first.variables["p"])


@pytest.mark.parametrize(
    "shared", ["internal addrspace(3) global [4 x i32] undef", "external addrspace(3) global [0 x i32]"]
)
def test_each_block_finds_junk_in_shared_memory(workers, shared):
    body = """
      %cell = getelementptr i32, ptr addrspace(3) @s, i32 %t
      %found = load i32, ptr addrspace(3) %cell
      store i32 0, ptr addrspace(3) %cell
      store i32 %found, ptr %slot"""
    assert run(workers, body, f"@s = {shared}", threads=4, blocks=2, shared_bytes=16) == [JUNK] * 4


def test_dynamic_shared_arrays_alias_and_have_32_bit_addresses(workers):
    outside = """
    target datalayout = "e-p3:32:32-i64:64-n16:32:64"
    @a = external addrspace(3) global [0 x i8], align 16
    @b = external addrspace(3) global [0 x i32]"""
    body = """
      %base = ptrtoint ptr addrspace(3) @a to i32
      %moved = add i32 %base, 4
      %cell = inttoptr i32 %moved to ptr addrspace(3)
      store i32 7, ptr addrspace(3) %cell
      %found = load i32, ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @b, i32 1)
      store i32 %found, ptr %slot"""
    assert run(workers, body, outside, threads=1, shared_bytes=8) == [7]


def test_a_broken_promise_ends_the_run_unless_checks_are_off(workers):
    body = """
      call void asm sideeffect "// regfuse.pack 5 kept $0", "r"(i32 %t)
      call void asm sideeffect "// regfuse.pack 3 small $0", "r"(i32 %t)
      %wide = sext i32 %t to i64
      %negative = sub i64 0, %wide
      call void asm sideeffect alignstack inteldialect "// regfuse.check 63 wide ${0}",
        "l,~{memory}"(i64 %negative)
      call void asm sideeffect "// regfuse.check 64 full $0", "l"(i64 %negative)
      store i32 %t, ptr %slot"""
    assert words_of(*run_on_cpu(workers, kernel(body), [launch(1)])) == [0]
    assert words_of(*run_on_cpu(workers, kernel(body), [launch(32)], check_promises=False)) == list(range(32))
    with pytest.raises(KernelFaultError, match=rf"thread \(1, 0, 0\) .* 'wide' .* 63 bits .* {2**64 - 1}"):
        run_on_cpu(workers, kernel(body), [launch(32)])


def test_what_only_other_kernels_use_does_not_matter(workers):
    outside = """
    declare void @elsewhere()
    @handler = global ptr @other
    define ptx_kernel void @other() {
      call void @elsewhere()
      ret void
    }"""
    assert run(workers, "store i32 1, ptr %slot", outside, threads=1) == [1]


@pytest.mark.parametrize(
    ("body", "outside", "named"),
    [
        (
            "call void @f()",
            "declare void @g()\ndefine void @f() {\ncall void @g()\nret void }",
            "f uses .* function g",
        ),
        ("store ptr @g, ptr %out", "declare void @g()", "external function g"),
        ("%x = load ptr, ptr @v", "declare void @g()\n@v = constant ptr @g", "v holds .* function g"),
        ("%x = load i32, ptr @v", "@v = external global i32", "variable v"),
        ("%x = call i64 @llvm.nvvm.read.ptx.sreg.clock64()", "", "sreg.clock64"),
        ("%x = call i32 @llvm.nvvm.activemask()", "", "activemask"),
        ("call void @llvm.nvvm.novel()", "declare void @llvm.nvvm.novel()", "llvm.nvvm.novel"),
        ('call void asm sideeffect "wgmma.fence.sync.aligned;", ""()', "", "wgmma.fence"),
        ('%x = call i32 asm sideeffect "add.novel.s32 $0, 1, 2;", "=r"()', "", "add.novel"),
        ('%x = call i32 asm sideeffect "add.s32 $0, 1, 2, 3;", "=r"()', "", "1, 2, 3"),
        ('%x = call i32 asm "mov.u32 $0, %smid;", "=r"()\nstore i32 %x, ptr %out', "", "%smid"),
        ('call void asm sideeffect "bra elsewhere;", ""()', "", "bra elsewhere"),
        ("store ptr addrspace(3) null, ptr %out", 'target datalayout = "e-p3:32:32"', "32-bit pointer"),
    ],
)
def test_what_cannot_run_is_named(workers, body, outside, named):
    with pytest.raises(CannotRunError, match=named):
        run(workers, body, outside)


@pytest.mark.parametrize(
    ("attribute", "fits", "refused", "message"),
    [
        ('"nvvm.reqntid"="8,2"', (8, 2, 1), (16, 1, 1), r"requires blocks of \(8, 2, 1\)"),
        ('"nvvm.maxntid"="8,2"', (16, 1, 1), (17, 1, 1), "at most 16 threads"),
        ("nounwind", (32, 32, 1), (32, 32, 2), "at most 1024 threads"),
        ("nounwind", (1, 1, 64), (0, 1, 1), "no GPU launches"),
    ],
)
def test_a_block_that_a_gpu_would_refuse_is_refused(workers, attribute, fits, refused, message):
    ir = f"define ptx_kernel void @k() {attribute} {{ ret void }}"
    assert len(run_on_cpu(workers, ir, [Invocation("k", (1, 1, 1), fits, 0, ())])) == 1
    with pytest.raises(CannotRunError, match=message):
        run_on_cpu(workers, ir, [Invocation("k", (1, 1, 1), refused, 0, ())])


@pytest.mark.parametrize(
    ("ir", "name", "arguments", "message"),
    [
        (kernel(""), "missing", (), "no kernel missing. Its kernels: k"),
        (kernel(""), "k", (), "takes 1 arguments, not 0"),
        (kernel(""), "k", (bytes(4),), "has 8 bytes, not 4"),
        ("not IR", "k", (), "not valid"),
    ],
    ids=["kernel", "count", "size", "text"],
)
def test_an_invocation_that_does_not_fit_is_bad_input(workers, ir, name, arguments, message):
    with pytest.raises(InputError, match=message):
        run_on_cpu(workers, ir, [Invocation(name, (1, 1, 1), (1, 1, 1), 0, arguments)])
