"""Single instructions in a module: some against known results, and a wide spread against the GPU."""

import itertools

import numpy as np
import pytest

from regfuse.runtime.cuda.runner import run_on_gpu
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.invocation import Buffer, Invocation
from regfuse.runtime.verify.kernels.executables import Gpu
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas
from tests.runtime.emulator.ptx.modules import HEADER, bits, run


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("shl.b32 %r0, 1, 32;", 0),
        ("mov.u32 %r1, 65536; shr.s16 %h0, -2, %r1; cvt.u32.u16 %r0, %h0;", 0xFFFF),
        ("add.s16x2 %r0, 0x0001FFFF, 0x00010001;", 0x0002_0000),
        ("max.s16x2.relu %r0, 0xFFFE0005, 0xFFFF0003;", 5),
        ("prmt.b32.b4e %r0, 0x33221100, 0x77665544, 5;", 0x6677_0011),
        ("slct.u32.f32 %r0, 1, 2, 0f80000000;", 1),
        ("setp.eq.u32 %p0, 0, 1; set.lt.or.u32.s32 %r0, -1, 0, %p0;", 2**32 - 1),
        ("testp.subnormal.f32 %p0, 0f00000001; selp.u32 %r0, 1, 0, %p0;", 1),
        ("max.f32 %r0, 1.0, 0f7FC00000, 3.0;", bits(3)),
        ("cvt.pack.sat.u8.s32.b32 %r0, 300, -4, 0xAABBCCDD;", 0xCCDD_FF00),
        ("cvt.rn.satfinite.e4m3x2.f32 %h0, -1000.0, 1.1875; cvt.u32.u16 %r0, %h0;", 0xFE3A),
        ("cvt.rn.satfinite.e5m2x2.f32 %h0, 0f7FC00000, 0f37800000; cvt.u32.u16 %r0, %h0;", 0x7F01),
        ("cvt.rn.f16x2.e4m3x2 %r0, 0xFE01;", 0xDF00_1800),
        (
            "mov.b64 %rd0, {0f3F800000, 0f40000000}; add.f32x2 %rd0, %rd0, %rd0; mov.b64 {_, %r0}, %rd0;",
            bits(4),
        ),
        ("red.global.add.f32 [%slot], 0f00000001; ld.global.u32 %r0, [%slot];", 0),
        (
            ".shared .f32 x; st.shared.u32 [x], 0;"
            "red.shared.add.f32 [x], 0f00000001; ld.shared.u32 %r0, [x];",
            1,
        ),
        # Apart, the product rounds to 1 + 2 ** -11; fused, it would leave 2 ** -24.
        ("mul.f32 %r1, 0f3F800800, 0f3F800800; sub.f32 %r0, %r1, 0f3F801000;", 0),
    ],
)
def test_known_results(workers, body, expected):
    assert run(workers, body, threads=1) == [expected]


def _each(template, *choices):
    return [template.format(*chosen) for chosen in itertools.product(*(each.split("|") for each in choices))]


# Each writes one of r (32 bits), h (16), d (64) and p, from a, b, c (32), ha, hb, hc (16) and da, db (64).
# The doubles x, y and z are never NaN, whose payload a GPU passes on and the CPU doesn't.
INTEGERS = [
    *_each("{}.{}32 r, a, b;", "add|sub|mul.lo|mul.hi|mul24.lo|mul24.hi|min|max|shr", "s|u"),
    *_each("{}.{}64 d, da, db;", "add|sub|mul.lo|mul.hi|min|max", "s|u"),
    *_each("{}.{}16 h, ha, hb;", "add|mul.lo|mul.hi|min", "s|u"),
    *_each("or.b32 r, b, 1; {}.{}32 r, a, r;", "div|rem", "s|u"),
    *_each("or.b64 d, db, 1; {}.{}64 d, da, d;", "div|rem", "s|u"),
    *_each("{}.{}32 r, a, b, c;", "mad.lo|mad.hi|sad|bfe", "s|u"),
    *_each("{}64 d, da, b;", "shl.b|shr.u|shr.s"),
    *_each("and.b32 r, b, 63; {}16 h, ha, r;", "shl.b|shr.u|shr.s"),
    *_each("mad.wide.{}32 d, a, b, da;", "s|u"),
    *_each("shf.{}.{}.b32 r, a, b, c;", "l|r", "wrap|clamp"),
    *_each("prmt.b32{} r, a, b, c;", "|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16"),
    *_each("{} r, a;", "popc.b32|clz.b32|brev.b32|bfind.s32|bfind.shiftamt.u32|abs.s32|cnot.b32"),
    *_each("{} r, a, b;", "shl.b32|add.sat.s32|add.s16x2|min.u16x2|max.s16x2.relu|min.s32.relu"),
    *_each(
        "{} r, a, b, c;", "dp4a.s32.u32|dp2a.hi.u32.s32|slct.u32.s32|slct.u32.f32|cvt.pack.sat.s8.s32.b32"
    ),
    *_each("{} r, a;", "cvt.s32.s8|cvt.u32.u16|cvt.sat.s8.s32|cvt.sat.u16.s32|cvt.sat.s32.u32"),
    "cvt.pack.sat.u16.s32 r, a, b;",
    "bfi.b32 r, a, b, c, 9;",
    "lop3.b32 r, a, b, c, 0x96;",
    "add.cc.u32 r, a, b; addc.cc.u32 r, c, r; addc.u32 r, r, 0;",
    "sub.cc.u32 r, a, b; subc.u32 r, c, 0;",
    "mad.lo.cc.u32 r, a, b, c; madc.hi.u32 r, a, b, r;",
    "setp.lt.s32 p, a, c; set.hi.xor.u32.u32 r, a, b, !p;",
]
FLOATS = [
    *_each("{}.{}{}.f32 r, a, b;", "add|mul|div", "rn|rz|rm|rp", "|.ftz"),
    *_each("fma.{}.f32 r, a, b, c;", "rn|rz|rm.ftz|rn.sat"),
    *_each("{}.{}.f32 r, a;", "sqrt|rcp", "rn|rz|rp.ftz"),
    *_each("{}.f32 r, a, b;", "min|max|min.NaN|max.ftz|copysign"),
    *_each("{}.{}.f64 d, x, y;", "add|mul|div", "rn|rz|rp"),
    *_each("fma.{}.f64 d, x, y, z;", "rn|rm"),
    *_each("setp.{}.f32 p, a, b;", "eq|neu|lt|geu|nan|gt.ftz"),
    *_each("testp.{}.f32 p, a;", "finite|infinite|number|notanumber|normal|subnormal"),
    *_each("cvt.{}.{}.f32 r, a;", "rni|rzi|rmi|rpi", "s32|u32|f32"),
    *_each("cvt.{}.f32.{} r, a;", "rn|rz|rp", "s32|u32"),
    *_each("cvt.{}.f32.{};", "rn|rm", "s64 r, da|u64 r, da|f64 r, x"),
    *_each("cvt.{}.{}.f32 h, a;", "rn|rz", "f16|bf16"),
    *_each("cvt.rn.{}.f32 r, a, b;", "f16x2|relu.f16x2|bf16x2"),
    *_each("cvt.rn.satfinite.{}.f32 h, a, b;", "e4m3x2|e5m2x2"),
    *_each("cvt.rn.f16x2.{} r, ha;", "e4m3x2|e5m2x2"),
    *_each("{}.{} r, a, b;", "add.rn|mul.rn|min", "f16x2|bf16x2"),
    *_each("fma.rn.{} h, ha, hb, hc;", "f16|ftz.f16|sat.f16|relu.f16|bf16"),
    "cvt.rzi.s64.f64 d, x;",
    "cvt.sat.f32.f32 r, a;",
]
THREADS_AND_MEMORY = [
    *_each("and.b32 r, b, 31; shfl.sync.{}.b32 r, a, r, {}, -1;", "down|bfly|idx", "31|0x181f"),
    *_each("redux.sync.{} r, a, -1;", "add.s32|min.s32|max.u32|xor.b32"),
    *_each("setp.lt.s32 p, a, b; {};", "vote.sync.ballot.b32 r, p, -1|bar.red.popc.u32 r, 0, p"),
    *_each(
        "st.{0}.b32 [{0}_at], a; atom.{0}.{1} r, [{0}_at], b; ld.{0}.b32 r, [{0}_at];",
        "shared|global",
        "add.f32|min.s32|inc.u32|dec.u32|add.noftz.f16x2",
    ),
    "match.any.sync.b32 r, a, -1;",
    "st.local.v2.u32 [depot], {a, b}; and.b64 d, db, 7;"
    "cvta.local.u64 at, depot; add.u64 d, d, at; ld.s8 r, [d]; mov.u64 d, 0;",
    "rem.u32 r, a, 3; to: .branchtargets A, B, C; brx.idx r, to; A: add.u32 r, r, b; B: not.b32 r, r; C:",
]
SPREAD = [*INTEGERS, *FLOATS, *THREADS_AND_MEMORY]
_EDGES = [0, 1, 31, 32, 64, 0x7F_FFFF, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF, 0x7C00_8001, 0x7F80_0000]
_EDGES += [bits(number) for number in (1, -1.5, 2.5, 3e9, 65520, 460, 0.003)]
_THREADS = 2048


def _spread_module():
    """Every case leaves 24 bytes for each thread, in a row of its own."""
    cases = "".join(
        f"""
  mov.b32 r, 0; mov.b16 h, 0; mov.b64 d, 0; setp.eq.u32 p, 0, 1;
  {{ {case} }}
  st.global.u64 [row], d; st.global.u32 [row+8], r; st.global.u16 [row+12], h; @p st.global.u32 [row+16], 1;
  add.u64 row, row, {24 * _THREADS};"""
        for case in SPREAD
    )
    return f"""{HEADER}
.visible .entry k(.param .u64 out, .param .u64 in) {{
  .local .align 8 .b8 depot[8];
  .shared .align 4 .b8 words[1024];
  .reg .pred p; .reg .b16 h, ha, hb, hc; .reg .b32 r, a, b, c, t, shared_at;
  .reg .b64 d, da, db, x, y, z, row, at, global_at;
  mov.u32 t, %tid.x; mov.u32 r, words; mad.lo.u32 shared_at, t, 4, r;
  mov.u32 r, %ctaid.x; mad.lo.u32 t, r, 256, t;
  ld.param.u64 row, [out]; mad.wide.u32 row, t, 24, row;
  ld.param.u64 at, [in]; mad.wide.u32 at, t, 48, at; add.u64 global_at, at, 12;
  ld.global.v4.b32 {{a, b, c, r}}, [at]; ld.global.v2.b64 {{x, y}}, [at+16]; ld.global.b64 z, [at+32];
  mov.b64 da, {{a, c}}; mov.b64 db, {{b, a}}; cvt.u16.u32 ha, a; cvt.u16.u32 hb, b; cvt.u16.u32 hc, c;
  {cases}
}}"""


def _spread_invocation():
    random = np.random.default_rng(0)
    words = random.integers(0, 2**32, (_THREADS, 12), "u4")
    pairs = np.array(list(itertools.product(_EDGES, repeat=2)), "u4")
    words[: len(pairs), :2], words[: len(pairs), 2] = pairs, random.choice(_EDGES, len(pairs))
    words[_THREADS // 2 :, :3] = random.normal(0, 30, (_THREADS // 2, 3)).astype("f4").view("u4")
    words[:, 4:10] = (
        random.normal(size=(_THREADS, 3)) * 2.0 ** random.integers(-40, 40, (_THREADS, 3))
    ).view("u4")
    buffers = Buffer(bytes(24 * _THREADS * len(SPREAD))), Buffer(words.tobytes())
    return Invocation("k", (_THREADS // 256, 1, 1), (256, 1, 1), 0, buffers)


def _rows(outcome):
    return np.frombuffer(outcome.buffers[0], "u4").reshape(len(SPREAD), _THREADS, 6)


def test_the_spread_is_real_ptx_and_each_case_gives_several_results(workers):
    assert Ptxas().compile(_spread_module(), "sm_90").cubin
    rows = _rows(run_on_cpu(workers, _spread_module(), [_spread_invocation()])[0])
    assert [case for case, row in zip(SPREAD, rows, strict=True) if (row == row[0]).all()] == []


@pytest.mark.gpu
def test_the_cpu_agrees_with_the_gpu(workers, gpu_arch):
    if int(gpu_arch.removeprefix("sm_")) < 90:
        pytest.skip("some of the instructions need sm_90")
    ptx, invocation = _spread_module(), _spread_invocation()
    cubin = Gpu(workers, Ptxas(), gpu_arch, None).compile(ptx)
    on_cpu, on_gpu = (
        _rows(run(workers, code, [invocation])[0]) for run, code in [(run_on_cpu, ptx), (run_on_gpu, cubin)]
    )
    inputs = np.frombuffer(invocation.arguments[1].data, "u4").reshape(_THREADS, 12)
    differences = [
        f"{case} differs in {len(wrong)} threads. a, b, c: {_hex(inputs[wrong[0], :3])}; "
        f"CPU: {_hex(cpu[wrong[0]])}; GPU: {_hex(gpu[wrong[0]])}"
        for case, cpu, gpu in zip(SPREAD, on_cpu, on_gpu, strict=True)
        if len(wrong := np.flatnonzero((cpu != gpu).any(axis=1)))
    ]
    assert not differences, "\n".join(differences)


def _hex(words):
    return " ".join(f"{word:x}" for word in words)
