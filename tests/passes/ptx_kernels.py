"""A PTX kernel around a few lines, and runs of it before and after some passes."""

import struct
from random import Random

from regfuse.formats.ptx.program import PtxProgram
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.invocation import Buffer, Invocation
from regfuse.ssa.machine import PTXAS
from tests.formats.ptx.modules import HEADER

_BYTES_A_THREAD = 128


def kernel(body):
    """`%p` is the thread's own 128 bytes, `%n` a scalar argument, and `k_s` a struct of eight bytes."""
    return f"""{HEADER}.visible .entry k(.param .u64 k_out, .param .u32 k_n, .param .align 8 .b8 k_s[8])
{{
.reg .b32 %n, %t, %r<200>; .reg .b16 %h<4>; .reg .b64 %p, %q, %d<200>; .reg .pred %c;
ld.param.u64 %p, [k_out]; cvta.to.global.u64 %p, %p; ld.param.u32 %n, [k_n];
mov.u32 %t, %ctaid.x; mov.u32 %r0, %ntid.x; mov.u32 %r1, %tid.x; mad.lo.u32 %t, %t, %r0, %r1;
mul.wide.u32 %q, %t, {_BYTES_A_THREAD}; add.s64 %p, %p, %q;
{body}
ret;
}}
"""


def launch(n=0, fields=bytes(8), grid=1, block=4, depth=1):
    data = Buffer(Random(0).randbytes(_BYTES_A_THREAD * (grid * block + 1)))
    return Invocation("k", (grid, 1, depth), (block, 1, 1), 0, (data, struct.pack("<i", n), fields))


def after(workers, text, steps, *launches):
    """The text after these passes, which must write the same bytes on each launch."""
    program = PtxProgram(text)
    function = program.functions["k"]
    for step in steps:
        copy = function.copy()
        function = copy if step.run(copy, PTXAS).changed else function
    new = program.write({"k": function}).decode()
    results, expected = ([run.buffers for run in run_on_cpu(workers, t, launches, 20)] for t in (new, text))
    assert results == expected
    return new
