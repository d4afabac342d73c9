"""PTX kernels with two arrays in one `.local` variable, as nvcc lays them out, and ways to check them."""

import re

from regfuse.formats.ptx.program import PtxProgram
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.invocation import Buffer, Invocation
from regfuse.ssa.function import LaunchBounds
from regfuse.ssa.machine import PTXAS
from tests.formats.ptx.modules import HEADER
from tests.passes.single_pass import NOISE

THREADS = 4


def depot(trip, size=256):
    """Runs `trip` for each `%i` under `%n`, first without its loads, and then without its stores.

    The arrays start at `%a` and `%b`. `%x` to `%w` hold fresh noise, and are output afterwards.
    """

    def loop(label, body):
        return f"""mov.u32 %i, 0; mov.u64 %p, %a;
{label}:
ld.global.v4.u32 {{%x, %y, %z, %w}}, [%in];
{body}
st.global.v4.u32 [%out], {{%x, %y, %z, %w}}; add.s64 %in, %in, 16; add.s64 %out, %out, 16;
bar.sync 0; add.s32 %i, %i, 1; setp.lt.s32 %more, %i, %n; @%more bra {label};
"""

    return f"""{HEADER}.visible .entry k(.param .u64 in, .param .u64 out, .param .u32 n)
{{
.local .align 16 .b8 depot[{size}];
.reg .b32 %i, %n, %x, %y, %z, %w, %t; .reg .b64 %in, %out, %base, %a, %b, %p, %q, %d, %e, %f;
.reg .pred %more;
mov.u64 %base, depot; add.u64 %a, %base, 0; add.u64 %b, %base, {size // 2};
ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; ld.param.u32 %n, [n]; mov.u32 %t, %tid.x;
mad.wide.u32 %in, %t, 4096, %in; mad.wide.u32 %out, %t, 4096, %out;
{loop("WRITE", re.sub(r"ld.local[^;]*;|ld.u32[^;]*;", "", trip))}
{loop("READ", re.sub(r"st.local[^;]*;|st.u32[^;]*;", "", trip))}
ret;
}}
"""


WORDS = """mul.wide.s32 %d, %i, 4; add.s64 %e, %a, %d; add.s64 %f, %b, %d;
st.local.u32 [%e], %x; st.local.u32 [%f], %y; ld.local.u32 %z, [%e]; ld.local.u32 %w, [%f];"""


def rewritten(text, *steps):
    program = PtxProgram(text)
    function = program.functions["k"].copy()
    function.launch = LaunchBounds((THREADS, 1, 1))
    for step in steps:
        assert step.run(function, PTXAS).changed
    return program.write({"k": function}).decode()


def sizes(text, space):
    return [int(size) for size in re.findall(rf"\.{space} \.align.*\[(\d+)\]", text)]


def assert_same_bytes(workers, before, after, *counts):
    buffers = Buffer(NOISE), Buffer(bytes(len(NOISE)))
    runs = [
        Invocation("k", (1, 1, 1), (THREADS, 1, 1), 0, (*buffers, n.to_bytes(4, "little"))) for n in counts
    ]
    assert run_on_cpu(workers, after, runs) == run_on_cpu(workers, before, runs)
