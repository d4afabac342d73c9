"""Small kernels for the tests of `verify`, built around a body of a few lines."""

import numpy as np

from regfuse.runtime.invocation import Buffer, Invocation
from regfuse.runtime.verify.kernels.modules import LlvmUnderTest
from regfuse.runtime.verify.verifier import verify_modules

COPY = """
  %from = getelementptr i32, ptr %in, i32 %id
  %x = load i32, ptr %from
  %y = {}
  %to = getelementptr i32, ptr %out, i32 %id
  store i32 %y, ptr %to
"""


def kernel(body, parameters="ptr %in, ptr %out, i32 %n", attributes="", before="", name="k"):
    """A module with one kernel, in which `%tid` and `%id` are the thread's local and global numbers."""
    return f"""
target triple = "nvptx64-nvidia-cuda"
{before}
define ptx_kernel void @{name}({parameters}) {attributes} {{
entry:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %threads = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %first = mul i32 %block, %threads
  %id = add i32 %first, %tid
{body}
  ret void
}}
"""


def mapping(expression, **options):
    """`out[id] = expression`, of `%x = in[id]` and `%n`."""
    return kernel(COPY.format(expression), **options)


def tag(operand, bits, group="state"):
    return f'  call void asm sideeffect "// regfuse.pack {bits} {group} $0", "r"({operand})'


# As `pack` leaves a counter that is tagged with two bits: with `%n` over 4, the loop never ends.
WRAPPING_COUNTER = f"""
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
{tag("i32 %i", 2)}
  %field = and i32 %i, 3
  %next = add i32 %field, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %done
done:
"""


def verify_ir(workers, old, new, **options):
    return verify_modules(workers, LlvmUnderTest(old), LlvmUnderTest(new), **options)


def words(values):
    return Buffer(np.array(values, "<u4").tobytes())


def invocation(*arguments, block=64, grid=1, shared_bytes=0):
    """Integers are passed as i32."""
    passed = tuple(
        each.to_bytes(4, "little", signed=True) if isinstance(each, int) else each for each in arguments
    )
    return Invocation("k", (grid, 1, 1), (block, 1, 1), shared_bytes, passed)
