"""Where the example kernels are, and small modules that several test files share."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
IR = ROOT / "ir"
TRIPLE = 'target triple = "nvptx64-nvidia-cuda"\n'


def deck_kernel(name="deck", attributes="", convention="ptx_kernel"):
    """A function with sixteen four-bit cells on its stack, indexed at run time."""
    return f"""
define {convention} void @{name}(ptr %out, i32 %n) {attributes} {{
entry:
  %cells = alloca [16 x i32], align 4
  call void @llvm.memset.p0.i64(ptr %cells, i8 0, i64 64, i1 false)
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  br label %loop
loop:
  %k = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = phi i32 [ %tid, %entry ], [ %mixed, %loop ]
  %scaled = mul i32 %x, 1664525
  %random = add i32 %scaled, 1013904223
  %from = lshr i32 %random, 28
  %source = getelementptr i32, ptr %cells, i32 %from
  %card = load i32, ptr %source, align 4
  %mixed = add i32 %random, %card
  %to = and i32 %mixed, 15
  %target = getelementptr i32, ptr %cells, i32 %to
  store i32 %from, ptr %target, align 4
  %next = add i32 %k, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %done, !llvm.loop !0
done:
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %base = shl i32 %block, 10
  %id = add i32 %base, %tid
  %slot = getelementptr i32, ptr %out, i32 %id
  store i32 %mixed, ptr %slot, align 4
  ret void
}}
"""


def module(*functions):
    rolled = '!0 = distinct !{!0, !1}\n!1 = !{!"llvm.loop.unroll.disable"}\n'
    return TRIPLE + "".join(functions) + rolled


def from_clang(example, *flags):
    device = "-x cuda --cuda-device-only --cuda-gpu-arch=sm_90 -nocudainc -nocudalib -emit-llvm -o -"
    command = ["clang-22", *device.split(), f"-I{ROOT}/regfuse/include", *flags, IR / example]
    return subprocess.run(command, check=True, capture_output=True).stdout


def without_comments(ir):
    """LLVM lists a block's predecessors in an order that depends on how the module was built."""
    return re.sub(r" +; preds = .*", "", ir)
