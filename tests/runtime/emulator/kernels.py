"""Small kernels written around a few lines of IR, and their results as arrays."""

import numpy as np

from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.invocation import Buffer, Invocation

JUNK = 0xCDCDCDCD
STORAGE = {"i16": "u2", "i32": "u4", "i64": "u8", "half": "u2", "bfloat": "u2", "float": "u4", "double": "u8"}


def kernel(body, outside=""):
    """In `body`, %t is the thread's x index and %slot its own word of the buffer %out."""
    return f"""
target triple = "nvptx64-nvidia-cuda"
{outside}
define ptx_kernel void @k(ptr %out) {{
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %slot = getelementptr i32, ptr %out, i32 %t
{body}
  ret void
}}"""


def launch(threads=32, words=None, blocks=1, shared_bytes=0):
    size = 4 * (threads if words is None else words)
    return Invocation("k", (blocks, 1, 1), (threads, 1, 1), shared_bytes, (Buffer(bytes(size)),))


def words_of(outcome, position=0):
    return np.frombuffer(outcome.buffers[position], "u4").tolist()


def run(workers, body, outside="", **shape):
    return words_of(run_on_cpu(workers, kernel(body, outside), [launch(**shape)])[0])


def mapping_kernel(body, result_type, input_types, outside=""):
    """Each thread loads %a, %b... from its place in the inputs, and stores the %r that `body` defines."""
    columns = list(zip("abcde", input_types, strict=False))
    parameters = "".join(f", ptr %{name}.all" for name, _ in columns)
    loads = "".join(
        f"  %{name}.at = getelementptr {type_}, ptr %{name}.all, i32 %t\n"
        f"  %{name} = load {type_}, ptr %{name}.at\n"
        for name, type_ in columns
    )
    return f"""
target triple = "nvptx64-nvidia-cuda"
{outside}
define ptx_kernel void @k(ptr %out{parameters}) {{
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
{loads}{body}
  %r.at = getelementptr {result_type}, ptr %out, i32 %t
  store {result_type} %r, ptr %r.at
  ret void
}}"""


def run_mapping(workers, ir, result_type, input_types, rows):
    """The bits of each thread's result, given the bits of its inputs."""
    columns = zip(input_types, zip(*rows, strict=True), strict=True)
    inputs = [Buffer(np.array(column, STORAGE[type_]).tobytes()) for type_, column in columns]
    output = Buffer(np.zeros(len(rows), STORAGE[result_type]).tobytes())
    [outcome] = run_on_cpu(workers, ir, [Invocation("k", (1, 1, 1), (len(rows), 1, 1), 0, (output, *inputs))])
    return np.frombuffer(outcome.buffers[0], STORAGE[result_type]).tolist()


def apply(workers, body, result_type, input_types, rows):
    return run_mapping(
        workers, mapping_kernel(body, result_type, input_types), result_type, input_types, rows
    )


def call(workers, operation, result_type, input_types, rows):
    """`operation` is the name of an nvvm intrinsic, or assembly that writes $0 and reads $1, $2..."""
    arguments = ", ".join(f"{type_} %{name}" for name, type_ in zip("abcde", input_types, strict=False))
    callee = (
        f'asm "{operation}", "=r{",r" * len(input_types)}"' if "$" in operation else f"@llvm.nvvm.{operation}"
    )
    return apply(workers, f"%r = call {result_type} {callee}({arguments})", result_type, input_types, rows)
