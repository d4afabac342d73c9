"""Small modules of PTX, written out or built by nvcc."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

from regfuse.formats.ptx.program import PtxProgram
from regfuse.targets.nvidia.toolkit import find_program
from tests.helpers.examples import IR, ROOT

HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"


@cache
def from_nvcc(example, *flags):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out.ptx")
        command = [find_program("nvcc"), "-ptx", "-arch=sm_90", f"-I{ROOT}/regfuse/include", *flags]
        subprocess.run([*command, IR / f"{example}.cu", "-o", output], check=True)
        return output.read_text()


def deck(name, head=".visible .entry"):
    """A function with sixteen four-bit cells on its stack, indexed at run time."""
    return f"""{head} {name}(.param .u64 {name}_out, .param .u32 {name}_n)
{{
.local .align 16 .b8 depot[64];
.reg .b32 %r<9>; .reg .b64 %rd<6>; .reg .pred %p;
mov.u64 %rd0, depot; mov.u32 %r0, %tid.x; mov.u32 %r1, 0; ld.param.u32 %r2, [{name}_n];
{"".join(f"st.local.v4.u32 [%rd0+{at}], {{%r1, %r1, %r1, %r1}};" for at in range(0, 64, 16))}
AGAIN:
.pragma "nounroll";
mad.lo.u32 %r0, %r0, 1664525, 1013904223; shr.u32 %r3, %r0, 28;
mul.wide.u32 %rd1, %r3, 4; add.s64 %rd2, %rd0, %rd1; ld.local.u32 %r4, [%rd2];
add.u32 %r0, %r0, %r4; and.b32 %r5, %r0, 15;
mul.wide.u32 %rd3, %r5, 4; add.s64 %rd4, %rd0, %rd3; st.local.u32 [%rd4], %r3;
add.u32 %r1, %r1, 1; setp.lt.s32 %p, %r1, %r2; @%p bra AGAIN;
ld.param.u64 %rd5, [{name}_out]; mov.u32 %r6, %tid.x; mad.wide.u32 %rd5, %r6, 4, %rd5; st.u32 [%rd5], %r0;
ret;
}}
"""


def caller(name, callee):
    return f""".visible .entry {name}(.param .u64 {name}_out, .param .u32 {name}_n)
{{
.reg .b32 %n; .reg .b64 %out;
ld.param.u64 %out, [{name}_out]; ld.param.u32 %n, [{name}_n];
{{ .param .b64 a; .param .b32 b; st.param.b64 [a], %out; st.param.b32 [b], %n; call.uni {callee}, (a, b); }}
ret;
}}
"""


def rewritten(text):
    """Through the reader and the writer, with no pass."""
    module = PtxProgram(text)
    assert not module.unreadable
    return module.write(module.functions).decode()
