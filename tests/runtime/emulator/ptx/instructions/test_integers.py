"""Integer intrinsics and inline assembly, against bit-by-bit models on Python's integers."""

import random

import pytest

from tests.runtime.emulator.kernels import call

EDGES = [0, 1, 2, 7, 8, 24, 31, 32, 33, 64, 255, 256, 2**31 - 1, 2**31, 2**32 - 1, 2**63, 2**64 - 1]


def signed(value, bits=32):
    value %= 1 << bits
    return value - (value >> bits - 1 << bits)


def from_bits(bits, width=1):
    return sum(int(bit) % (1 << width) << width * index for index, bit in enumerate(bits))


def parts(word, width=8, is_signed=False):
    fields = [word >> start & (1 << width) - 1 for start in range(0, 32, width)]
    return [signed(field, width) for field in fields] if is_signed else fields


def pairs(left, right):
    return zip(left, right, strict=True)


def prmt(a, b, c):
    pool = parts(a) + parts(b)
    return from_bits((-(pool[n & 7] >> 7) if n & 8 else pool[n] for n in parts(c, 4)[:4]), 8)


def bfe(a, start, length, is_signed):
    start, length = start & 255, length & 255
    fill = is_signed and length and a >> min(start + length - 1, 31) & 1
    return from_bits(a >> start + i & 1 if i < length and start + i < 32 else fill for i in range(32))


def bfi(a, b, start, length):
    start, length = start & 255, length & 255
    return from_bits(a >> i - start & 1 if start <= i < start + length else b >> i & 1 for i in range(32))


def lop3(a, b, c, table):
    return from_bits(table >> from_bits([c >> i & 1, b >> i & 1, a >> i & 1]) & 1 for i in range(32))


WORDS = {
    "prmt": prmt,
    "mulhi.i": lambda a, b: signed(a) * signed(b) >> 32,
    "mulhi.ui": lambda a, b: a * b >> 32,
    "mul24.i": lambda a, b: signed(a, 24) * signed(b, 24),
    "mul24.ui": lambda a, b: a % 2**24 * (b % 2**24),
    "sad.i": lambda a, b, c: abs(signed(a) - signed(b)) + c,
    "sad.ui": lambda a, b, c: abs(a - b) + c,
    "idp4a.s.u": lambda a, b, c: c + sum(x * y for x, y in pairs(parts(a, 8, True), parts(b))),
    "idp4a.u.s": lambda a, b, c: c + sum(x * y for x, y in pairs(parts(a), parts(b, 8, True))),
    "fshl.clamp.i32": lambda a, b, c: (a << 32 | b) << min(c, 32) >> 32,
    "fshr.clamp.i32": lambda a, b, c: (a << 32 | b) >> min(c, 32),
    "bmsk.clamp": lambda a, b: from_bits(a <= i < a + b for i in range(32)),
    "bmsk.wrap": lambda a, b: from_bits(a % 32 <= i < a % 32 + b % 32 for i in range(32)),
    "sext.clamp": lambda a, b: b and signed(a, min(b, 32)),
    "zext.wrap": lambda a, b: a % 2 ** (b % 32),
    "add.s32 $0, $1, -0x10;": lambda a: a - 16,
    "add.u32 $0, ${1}, 010U; // eight; in octal": lambda a: a + 8,
    "sub.sat.s32 $0, $1, $2;": lambda a, b: max(-(2**31), min(2**31 - 1, signed(a) - signed(b))),
    "mad.lo.s32 $0, $1, $2, $3;": lambda a, b, c: a * b + c,
    "mad.hi.u32 $0, $1, $2, $3;": lambda a, b, c: (a * b >> 32) + c,
    "mul24.hi.s32 $0, $1, $2;": lambda a, b: signed(a, 24) * signed(b, 24) >> 16,
    "rem.u32 $0, $1, $2;": lambda a, b: a % b if b else -1,
    "min.s32 $0, $1, $2; max.u32 $0, $0, $3;": lambda a, b, c: max(min(a, b, key=signed), c),
    "abs.s32 $0, $1; neg.s32 $0, $0;": lambda a: -abs(signed(a)),
    "and.b32 $0, $1, $2; or.b32 $0, $0, 5; xor.b32 $0, $0, $3; not.b32 $0, $0;": lambda a, b, c: (
        ~((a & b | 5) ^ c)
    ),
    "cnot.b32 $0, $1;": lambda a: a == 0,
    "lop3.b32 $0, $1, $2, $3, 0xD8;": lambda a, b, c: lop3(a, b, c, 0xD8),
    "lop3.b32 $0, $1, $2, $3, $4;": lop3,
    "shl.b32 $0, $1, $2;": lambda a, b: a << min(b, 32),
    "shr.u32 $0, $1, $2;": lambda a, b: a >> b,
    "shr.s32 $0, $1, $2;": lambda a, b: signed(a) >> b,
    "shf.l.wrap.b32 $0, $1, $2, $3;": lambda a, b, c: (b << 32 | a) << c % 32 >> 32,
    "bfe.u32 $0, $1, $2, $3;": lambda a, b, c: bfe(a, b, c, False),
    "bfe.s32 $0, $1, $2, $3;": lambda a, b, c: bfe(a, b, c, True),
    "bfi.b32 $0, $1, $2, $3, $4;": bfi,
    "bfind.s32 $0, $1;": lambda a: max(signed(a), ~signed(a)).bit_length() - 1,
    "bfind.shiftamt.u32 $0, $1;": lambda a: 32 - a.bit_length() if a else -1,
    "brev.b32 $0, $1; clz.b32 $0, $0;": lambda a: (a & -a).bit_length() - 1 if a else 32,
    "cvt.sat.u8.s32 $0, $1;": lambda a: max(0, min(255, signed(a))),
    "cvt.s32.s8 $0, $1;": lambda a: signed(a, 8),
    "dp2a.hi.s32.u32 $0, $1, $2, $3;": lambda a, b, c: (
        c + sum(x * y for x, y in pairs(parts(a, 16, True), parts(b)[2:]))
    ),
    "vsub4.s32.s32.s32.sat $0, $1, $2, $3;": lambda a, b, c: from_bits(
        (max(-128, min(127, x - y)) for x, y in pairs(parts(a, 8, True), parts(b, 8, True))), 8
    ),
    "vabsdiff2.u32.u32.u32.add $0, $1, $2, $3;": lambda a, b, c: (
        c + sum(abs(x - y) for x, y in pairs(parts(a, 16), parts(b, 16)))
    ),
    "vset4.u32.u32.lt $0, $1, $2, $3;": lambda a, b, c: from_bits(
        (x < y for x, y in pairs(parts(a), parts(b))), 8
    ),
    "set.lo.u32.u32 $0, $1, $2;": lambda a, b: -(a < b),
    "slct.b32.s32 $0, $1, $2, $3;": lambda a, b, c: a if signed(c) >= 0 else b,
    "{ .reg .pred p, q; setp.lt.s32 p|q, $1, $2; selp.b32 $0, 1, 2, p; @!q add.s32 $0, $0, $3; }": (
        lambda a, b, c: 1 + c if signed(a) < signed(b) else 2
    ),
    "{ .reg .b16 h<2>; mov.b32 {h0, h1}, $1; { .reg .b16 h0; mov.b16 h0, 0; } mov.b32 $0, {h1, h0}; }": (
        lambda a: a >> 16 | a << 16
    ),
}
DOUBLE_WORDS = {
    "mulhi.ll": lambda a, b: signed(a, 64) * signed(b, 64) >> 64,
    "mulhi.ull": lambda a, b: a * b >> 64,
    "popc.b64 $0, $1;": lambda a: a.bit_count(),
    "shr.s64 $0, $1, $2;": lambda a, b: signed(a, 64) >> b % 2**32,
    "mad.wide.s32 $0, $1, $2, $3;": lambda a, b, c: signed(a) * signed(b) + c,
    "add.cc.u64 $0, $1, $2; addc.u64 $0, $3, 0;": lambda a, b, c: c + (a + b >> 64),
    "sub.cc.u64 $0, $1, $2; subc.cc.u64 $0, $3, 0; subc.u64 $0, 0, 0;": lambda a, b, c: -((c << 64 | a) < b),
    "mad.lo.cc.u64 $0, $1, $2, $3; madc.hi.u64 $0, $1, $2, 0;": lambda a, b, c: a * b + c >> 64,
}


@pytest.mark.parametrize("operation", [*WORDS, *DOUBLE_WORDS])
def test_against_a_model(workers, operation):
    model, bits = (WORDS[operation], 32) if operation in WORDS else (DOUBLE_WORDS[operation], 64)
    rng, count = random.Random(operation), model.__code__.co_argcount

    def operand():
        return rng.choice([rng.choice(EDGES), rng.randrange(36), rng.getrandbits(64)]) % 2**bits

    rows = [[operand() for _ in range(count)] for _ in range(400)]
    found = call(workers, operation, f"i{bits}", [f"i{bits}"] * count, rows)
    assert found == [model(*row) % 2**bits for row in rows]
