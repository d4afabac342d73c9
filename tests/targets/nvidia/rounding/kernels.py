"""Kernels written as one line of PTX, with inputs ready in registers. `OUT x` stores a result."""

import re
from itertools import count

import numpy as np

from regfuse.runtime.invocation import Buffer, Invocation

THREADS = 64
HALF, ONE, THREE = "0f3F000000", "0f3F800000", "0f40400000"
_WORDS = 32  # of each thread; results start halfway
_BITS = {"h": 32, "g": 16, "w": 64}
_PROLOGUE = f"""
    .reg .f32 a, b, c, d, p, q, r; .reg .f64 A, B, C, P, R; .reg .b16 g<6>; .reg .b32 h<6>, i, n;
    .reg .b64 w<6>, at; .reg .pred low, t;
    ld.param.u64 at, [data]; ld.param.u32 n, [count]; cvta.to.global.u64 at, at;
    mov.u32 i, %tid.x; mad.wide.u32 at, i, {4 * _WORDS}, at; setp.lt.u32 low, i, {THREADS // 2};
    ld.global.f32 a, [at]; ld.global.f32 b, [at+4]; ld.global.f32 c, [at+8]; ld.global.f32 d, [at+12];
    ld.global.f64 A, [at+16]; ld.global.f64 B, [at+24]; ld.global.f64 C, [at+32];
    ld.global.b32 h1, [at+40]; ld.global.b32 h2, [at+44]; ld.global.b32 h3, [at+48];
    ld.global.b16 g1, [at+52]; ld.global.b16 g2, [at+56]; ld.global.b16 g3, [at+60];
    mov.b64 w1, A; mov.b64 w2, B; mov.b64 w3, C;
"""

INPUTS = np.random.default_rng(1).uniform(0.5, 2, (THREADS, _WORDS)).astype(np.float32)


def module(kernels, arch="sm_90", functions=""):
    texts = (_kernel(name, code) for name, code in kernels.items())
    return "\n".join([".version 8.7", f".target {arch}", ".address_size 64", functions, *texts])


def _kernel(name, code):
    offsets = count(2 * _WORDS, 8)

    def store(found):
        bits = _BITS.get(found[1][0], 64 if found[1].isupper() else 32)
        return f"st.global.b{bits} [at+{next(offsets)}], {found[1]}"

    body = re.sub(r"OUT (\w+)", store, code).replace("; ", ";\n    ")
    return (
        f".visible .entry {name}(.param .u64 data, .param .u32 count)\n{{{_PROLOGUE}    {body};\n    ret;\n}}"
    )


def launch(kernel, trips=3):
    arguments = Buffer(INPUTS.tobytes()), trips.to_bytes(4, "little")
    return Invocation(kernel, (1, 1, 1), (THREADS, 1, 1), 0, arguments)


def results(outcome):
    """Of single precision, a row for each `OUT`."""
    return np.frombuffer(outcome.buffers[0], np.float32).reshape(THREADS, _WORDS)[:, _WORDS // 2 :: 2].T
