"""Small shaders, and ways to look at what they wrote."""

from functools import cache

import numpy as np

from regfuse.runtime.invocation import Buffer
from tests.formats.spirv.modules import glsl


@cache
def compute(body, declarations="", threads=8):
    """`data` is the buffer at binding 0, and `i` the thread's index."""
    return glsl(f"""{declarations}
        layout(local_size_x = {threads}) in;
        void main() {{ uint i = gl_GlobalInvocationID.x; {body} }}""")


@cache
def stage(kind, source):
    return glsl(source, stage=kind)


def words(*values, type="u4"):
    return Buffer(np.array(values, type).tobytes())


def read(outcome, number, type="u4"):
    return np.frombuffer(outcome.buffers[number], type).tolist()
