"""Copies of read-only memory leave the stack, and every result stays what it was."""

from functools import cache
from pathlib import Path
from random import Random

import pytest

import regfuse
from bench.builds import nvcc_ptx
from bench.campaign.steps import rewritten
from regfuse.formats.ptx.program import PtxProgram
from regfuse.passes.arrays.copy_forwarding import ForwardCopies
from regfuse.passes.inlining import InlineCalls
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.invocation import Buffer, Invocation
from regfuse.ssa.machine import PTXAS
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas
from tests.formats.ptx.modules import HEADER
from tests.passes import single_pass
from tests.passes.ptx_kernels import after, kernel, launch

FORWARD = ForwardCopies(small_bytes=0)
SOURCE = ".const .align 16 .b32 source[8] = {11, 22, 33, 44, 55, 66, 77, 88};\n"
COPY = """ld.const.v4.u32 {%r10, %r11, %r12, %r13}, [source]; st.local.v4.u32 [%d0], {%r10, %r11, %r12, %r13};
ld.const.v4.u32 {%r10, %r11, %r12, %r13}, [source+16]; st.local.v4.u32 [%d0+16], {%r10, %r11, %r12, %r13};"""
LOOP = """mov.u64 %d1, source; mov.u64 %d2, %d0; mov.u32 %r5, 0;
COPY: ld.const.u32 %r6, [%d1]; st.local.u32 [%d2], %r6; {}
add.s64 %d1, %d1, 4; add.s64 %d2, %d2, 4; add.u32 %r5, %r5, 1; setp.lt.u32 %c, %r5, {}; @%c bra COPY;"""


@cache
def from_nvcc():
    return nvcc_ptx(Path(__file__).with_name("copies.cu"), "sm_90")


def reading(writes, source=SOURCE):
    """Each of eight threads reads its own cell of an array, and the third."""
    body = f""".local .align 16 .b8 depot[32]; mov.u64 %d0, depot; mov.u32 %r7, 0;
{writes}
and.b32 %r2, %t, 7; mul.wide.u32 %d3, %r2, 4; add.s64 %d3, %d0, %d3;
ld.local.u32 %r3, [%d3]; ld.local.u32 %r4, [%d0+8]; st.global.v4.u32 [%p], {{%r3, %r4, %r7, %r7}};"""
    return kernel(body).replace(HEADER, HEADER + source)


def forwarded(workers, text, step=FORWARD):
    return after(workers, text, [step], launch(n=8, block=8), launch(n=9, block=8))


def test_what_nvcc_copies_or_passes_leaves_the_stack(workers):
    module = PtxProgram(text := from_nvcc())
    functions, _ = rewritten(module, [InlineCalls(), ForwardCopies()], PTXAS)
    output = module.write(functions).decode()
    assert all("__local_depot" in module.outline.source(name) for name in module.kernels)
    stacks = {name: used.stack_bytes for name, used in Ptxas().compile(output, "sm_90").kernels.items()}
    assert stacks == dict.fromkeys(module.kernels, 0)

    noise = Random(0).randbytes
    arguments = Buffer(noise(256)), Buffer(bytes(256)), (5).to_bytes(4, "little"), noise(208)
    runs = [Invocation(name, (1, 1, 1), (64, 1, 1), 0, arguments) for name in module.kernels]
    results, expected = ([run.buffers for run in run_on_cpu(workers, each, runs)] for each in (output, text))
    assert results == expected


@pytest.mark.parametrize("name", ["tables", "nested_calls"])
def test_optimize_removes_the_stack(name):
    (report,) = regfuse.optimize(from_nvcc(), kernel=name, effort="low").report.kernels
    assert report.before.stack_bytes > report.after.stack_bytes == 0


def test_without_a_timing_threads_never_read_different_cells_of_the_constant_bank():
    name = "two_arrays_and_a_clamped_count"
    (report,) = regfuse.optimize(from_nvcc(), kernel=name, effort="low").report.kernels
    assert report.before.stack_bytes == report.after.stack_bytes > 0


@pytest.mark.parametrize(
    "writes",
    [
        COPY,
        COPY + "st.local.u32 [%d0+8], %t;",
        COPY + "st.local.u8 [%d0+9], %t;",
        COPY + "setp.eq.u32 %c, %n, 8; @%c bra SKIP; st.local.u32 [%d0+8], 5; SKIP:",
        "st.local.u32 [%d0+8], %t;" + COPY,
        LOOP.format("", 8) + "ld.local.u32 %r7, [%d0+28]; st.local.u32 [%d0+28], %n;",
        LOOP.format("add.u32 %r7, %r7, %r6;", 8),
        LOOP.format("st.global.u32 [%p+16], %r6;", 8),
    ],
    ids=["whole", "word", "byte", "on one path", "before", "after a read", "with a result", "with an effect"],
)
def test_cells_that_change_are_seen_by_every_read(workers, writes):
    assert ".local" not in forwarded(workers, reading(writes))


def test_a_loop_that_only_copies_goes(workers):
    assert "COPY" not in (output := forwarded(workers, reading(LOOP.format("", 8))))
    assert "bra" not in output


def test_a_loop_that_copies_one_array_keeps_its_last_write_to_another(workers):
    other = ".local .align 16 .b8 other[32]; mov.u64 %d9, other;" + COPY.replace("%d0", "%d9")
    read = "and.b32 %r2, %t, 7; mad.wide.u32 %d8, %r2, 4, %d9; ld.local.u32 %r7, [%d8];"
    writes = other + LOOP.format("st.local.u32 [%d9+4], %r5;", 8) + read
    assert ".local" not in forwarded(workers, reading(writes))


def test_a_cell_beyond_the_source_is_not_read_from_it(workers):
    writes = LOOP.format("", 6) + "st.local.v2.u32 [%d0+24], {%t, %n};"
    source = ".const .align 4 .b32 source[6] = {11, 22, 33, 44, 55, 66};\n"
    assert "min.u32" in forwarded(workers, reading(writes, source))


@pytest.mark.parametrize(
    "text",
    [
        reading(COPY + "and.b32 %r5, %n, 7; mad.wide.u32 %d1, %r5, 4, %d0; st.local.u32 [%d1], %t;"),
        reading(COPY + "cvta.local.u64 %d1, %d0; st.u64 [%p+16], %d1; st.u64 [%p+16], 0;"),
        reading(COPY + "min.u32 %r8, %n, 8;" + LOOP.format("", "%r8")),
        reading(LOOP.format("ld.local.u32 %r7, [%d0];", 8)),
        reading(
            COPY.replace("ld.const", "ld.global") + "bar.sync 0; st.global.u32 [source], %n; bar.sync 0;",
            SOURCE.replace("const", "global"),
        ),
        reading(
            "".join(f"ld.const.u8 %h0, [source+{n + 1}]; st.local.u8 [%d0+{n}], %h0;" for n in range(31))
            + "st.local.u8 [%d0+31], %h0;"
        ),
    ],
    ids=["indexed write", "escape", "unknown length", "read while copied", "source changes", "misaligned"],
)
def test_a_copy_stays_where_its_source_cannot_stand_for_it(text):
    assert not FORWARD.run(PtxProgram(text).functions["k"], PTXAS).changed


def test_a_global_table_stands_in_if_its_loads_promise_that_it_is_fixed(workers):
    text = reading(LOOP.format("", 8).replace("ld.const", "ld.global.nc"), SOURCE.replace("const", "global"))
    assert ".local" not in forwarded(workers, text)


@pytest.mark.parametrize(
    "update",
    [
        "st.global.u32 [source+4], %n;",
        "st.u32 [source+4], %n;",
        "mov.u64 %d5, source; mad.wide.u32 %d5, %t, 4, %d5; red.global.add.u32 [%d5], 1;",
        "call.uni update;",
    ],
)
def test_a_snapshot_of_a_global_that_is_then_updated_stays(update):
    writes = COPY.replace("ld.const", "ld.global.nc") + f"bar.sync 0; {update}"
    source = SOURCE.replace("const", "global") + ".func update() { st.global.u32 [source], 1; ret; }\n"
    assert not FORWARD.run(PtxProgram(reading(writes, source)).functions["k"], PTXAS).changed


def test_a_small_copy_is_forwarded_only_where_threads_read_the_same_cell(workers):
    assert ".local" in forwarded(workers, reading(COPY), ForwardCopies())
    assert ".local" not in forwarded(workers, reading(COPY).replace("%t, 7", "%n, 7"), ForwardCopies())


def test_an_output_with_a_table_can_be_rewritten_again(workers):
    text = reading("".join(f"st.local.u32 [%d0+{4 * n}], {n * n};" for n in range(8)))
    once = forwarded(workers, text)
    assert once.count(".global .align") == 1 and ".local" not in once
    assert after(workers, once, [], launch(block=8)).count(".global .align") == 1


def test_llvm_gets_a_constant_table(workers):
    body = """
  %a = alloca [32 x i32], align 16
  call void @llvm.memset.p0.i64(ptr align 16 %a, i8 1, i64 128, i1 false)
  store <4 x i32> <i32 3, i32 1, i32 4, i32 1>, ptr %a, align 16
  %second = getelementptr i32, ptr %a, i32 1
  store i32 %tid, ptr %second, align 4
  %cell = getelementptr i32, ptr %a, i32 %tid
  %x = load i32, ptr %cell, align 4
  %slot = getelementptr i32, ptr %out, i32 %tid
  store i32 %x, ptr %slot"""
    result = single_pass.rewrite(workers, single_pass.kernel(body), ForwardCopies())
    assert "alloca" not in result.after and "addrspace(1) constant [128 x i8]" in result.after
    single_pass.assert_same_bytes(workers, result, block=(32, 1, 1))
    assert single_pass.resources(workers, result.after).stack_bytes == 0

    body += "\n%f = uitofp i32 %x to float\n%y = call float @llvm.nvvm.ex2.approx.ftz.f(float %f)"
    assert not single_pass.rewrite(workers, single_pass.kernel(body), ForwardCopies()).pass_result.changed
