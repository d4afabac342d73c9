"""Small PTX modules, written around a few instructions."""

import subprocess

import numpy as np

from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.targets.nvidia.toolkit import find_program
from tests.runtime.emulator.kernels import launch, words_of

HEADER = ".version 8.4\n.target sm_90\n.address_size 64\n"


def module(body, outside="", parameters=".param .u64 out", directives=""):
    """In `body`, %t is the thread's x index and %slot its own word of `out`, which gets %r0 at the end."""
    return f"""{HEADER}{outside}
.visible .entry k({parameters}) {directives}
{{
  .reg .pred %p<4>;
  .reg .b16 %h<4>;
  .reg .b32 %t, %r<8>;
  .reg .b64 %slot, %rd<8>;
  mov.u32 %t, %tid.x;
  ld.param.u64 %slot, [out];
  mad.wide.u32 %slot, %t, 4, %slot;
{body}
  st.global.u32 [%slot], %r0;
  ret;
}}
"""


def run(workers, body, outside="", threads=4, **shape):
    return words_of(run_on_cpu(workers, module(body, outside), [launch(threads, **shape)])[0])


def from_nvcc(folder, source, flag):
    (folder / "k.cu").write_text(source)
    subprocess.run([find_program("nvcc"), flag, "-ptx", "k.cu"], check=True, cwd=folder)
    return (folder / "k.ptx").read_text()


def bits(number):
    return int(np.float32(number).view("u4"))
