"""CUDA kernels around a loop, and ways to see how many copies of its body came out. Needs clang-22."""

import functools
import re
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

from bench.sass import count_instructions
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.invocation import Buffer, Invocation
from regfuse.search.inputs import Input
from regfuse.search.options import checked_options
from regfuse.search.toolchains.job import Job
from regfuse.search.toolchains.registry import open_toolchain
from tests.helpers.examples import IR
from tests.helpers.sessions import search

# Each BODY is one ex2 in PTX and one MUFU in machine code. The kernels' text starts at line 1 of k.cu.
_PRELUDE = r"""
#include "prelude.h"
#define BODY asm volatile("ex2.approx.ftz.f32 %0, %0;" : "+f"(x)); x *= 0.25f
#define NOUNROLL asm volatile(".pragma \"nounroll\";")
#define BEGIN(name) KERNEL void name(float *p, int *q, int n) { float x = p[thread_id()];
#define END p[thread_id()] = x; }
#line 1 "k.cu"
"""
LINES = "-gline-tables-only"


@functools.cache
def cuda(source, *flags):
    assert shutil.which("clang-22"), "these tests need clang-22"
    device = "-x cuda --cuda-device-only --cuda-gpu-arch=sm_90 -nocudainc -nocudalib -S -emit-llvm -o -"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.cu").write_text(_PRELUDE + source)
        command = [
            "clang-22",
            *device.split(),
            "--cuda-feature=+ptx83",
            "--cuda-path=.",
            f"-I{IR}",
            *flags,
            "k.cu",
        ]
        return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True).stdout


def in_kernel(body, *flags, outside=""):
    return cuda(f"{outside} BEGIN(k) {body} END", *flags)


def optimize(workers, source, backend=None, **options):
    """The result and its first kernel's report. Unless passes are named: loop policy, and no search."""
    options = checked_options(
        **({} if "passes" in options else {"passes": ["loops"], "force": True}), **options
    )
    optimized = search(workers, source, options, backend)
    assert "regfuse.withheld" not in optimized.ir
    return optimized, optimized.kernels[0]


def bodies(optimized):
    return count_instructions(optimized.cubin, "MUFU")


def pragmas(optimized):
    return optimized.ptx.count('.pragma "nounroll"')


def remarks(report, pattern):
    return [remark for remark in report.remarks if re.search(pattern, remark)]


def assert_same_bytes(workers, source, optimized, counts=(0, 1, 2, 3, 4, 7)):
    buffers = Buffer(struct.pack("64f", *range(-32, 32))), Buffer(struct.pack("64i", *[1, 0, 0, 2] * 16))
    runs = [
        Invocation(kernel.name, (1, 1, 1), (1, 1, 1), 0, (*buffers, struct.pack("i", n)))
        for kernel in optimized.kernels
        for n in counts
    ]
    original = open_toolchain(
        Job(workers=workers, given=Input(source.encode()), options=checked_options(arch="sm_90"))
    ).code
    assert run_on_cpu(workers, optimized.ir, runs) == run_on_cpu(workers, original, runs)
