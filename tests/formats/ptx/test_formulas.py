"""Each formula is evaluated beside its instruction. Its steps' ranges are tried in test_transfer.py."""

import random
from itertools import product

import numpy as np
import pytest

from regfuse.analysis.manager import Analyses
from regfuse.formats.ptx.program import PtxProgram
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.invocation import Buffer, Invocation
from regfuse.ssa.evaluate import evaluate
from regfuse.ssa.formulas import width
from regfuse.ssa.values import Constant, Leaf
from tests.analysis.concrete import signed
from tests.formats.ptx.modules import HEADER

EDGES = [0, 1, 5, 15, 16, 31, 32, 33, 63, 64, 127, 128, 255, 260, 2**15, 2**23, 2**31 - 1, 2**31, -129, -1]
INSTRUCTIONS = [
    *(
        f"{shift}{bits} %{r}4, %{r}0, %r1"
        for shift in ("shl.b", "shr.u", "shr.s")
        for bits, r in ((16, "h"), (64, "d"))
    ),
    *(f"shf.{side}.{mode}.b32 %r4, %r0, %r1, %r2" for side in "lr" for mode in ("wrap", "clamp")),
    *(f"prmt.b32 %r4, %r0, %r1, {selector}" for selector in ("0x3210", "0x4567", "0x8880", "0x1fa9c")),
    "prmt.b32 %r4, 0, %r1, 0x7604",
    *(f"bfe.{sign}{rest}" for sign in "us" for rest in ("32 %r4, %r0, %r1, %r2", "64 %d4, %d0, 60, 9")),
    "bfi.b32 %r4, %r0, %r1, %r2, %r3",
    "bfi.b64 %d4, %d0, %d1, 60, 9",
    *(f"bmsk.{mode}.b32 %r4, %r0, %r1" for mode in ("wrap", "clamp")),
    *(f"dp4a.{a}32.{b}32 %r4, %r0, %r1, %r2" for a, b in product("us", repeat=2)),
    *(f"mul24.{part}.{sign}32 %r4, %r0, %r1" for part in ("lo", "hi") for sign in "us"),
    "mad24.hi.s32 %r4, %r0, %r0, %r2",
    *(f"sad.{sign}{bits} %{r}4, %{r}0, %{r}1, %{r}2" for sign in "us" for bits, r in ((16, "h"), (32, "r"))),
    *(f"{name} %r4, %r0, %r1" for name in ("add.sat.s32", "sub.sat.s32", "add.cc.u32", "sub.cc.s32")),
    *(f"cvt.sat.{new}8.{old}32 %r4, %r0" for new, old in product("us", repeat=2)),
    *("cvt.sat.s16.u64 %h4, %d0", "cvt.sat.u32.s64 %r4, %d0", "cvt.sat.u64.s32 %d4, %r0"),
]
_BITS = {"h": 16, "r": 32, "d": 64}


def kernel(code):
    """Registers 0 to 3 of each width hold the thread's inputs, and `code` ends by writing a register 4."""
    result = code.rpartition(";")[2].split()[1].rstrip(",")
    loads = "".join(f"ld.u{bits} %{r}{n}, [%p+{8 * n}];" for r, bits in _BITS.items() for n in range(4))
    return f"""{HEADER}.visible .entry k(.param .u64 k_rows)
{{
.reg .b16 %h<5>; .reg .b32 %t, %r<5>; .reg .b64 %p, %d<5>; .reg .pred %c;
ld.param.u64 %p, [k_rows]; mov.u32 %t, %tid.x; mad.wide.u32 %p, %t, 40, %p; {loads}
{code};
st.u{_BITS[result[1]]} [%p+32], {result};
ret;
}}
"""


def result_in(function):
    return [op for op in function.operations() if op.name.endswith("4")][-1]


def value_of(formula, operands):
    if isinstance(formula, Leaf | Constant):
        return operands[formula.number] % 2**formula.bits if isinstance(formula, Leaf) else formula.value
    parts = [value_of(part, operands) for part in formula.operands]
    return evaluate(formula.opcode, formula.detail, parts, width(formula.operands[0]), formula.bits)


def by_formula(instruction, rows):
    operation = result_in(PtxProgram(kernel(instruction)).functions["k"])
    return [
        value_of(operation.formula, [row[int(each.name[1])] for each in operation.operands]) for row in rows
    ]


def sample_rows():
    rng = random.Random(0)
    return [
        [rng.choice((each, each, rng.getrandbits(64))) % 2**64 for each in (*rng.sample(EDGES, 2), *pair)][
            ::order
        ]
        for pair in rng.sample(list(product(EDGES, repeat=2)), 200)
        for order in (1, -1)
    ]


ROWS = sample_rows()


@pytest.mark.parametrize("instruction", INSTRUCTIONS)
def test_a_formula_gives_what_the_emulator_does(workers, instruction):
    data = Buffer(np.array([[*row, 0] for row in ROWS], "u8").tobytes())
    [outcome] = run_on_cpu(
        workers, kernel(instruction), [Invocation("k", (1, 1, 1), (len(ROWS), 1, 1), 0, (data,))]
    )
    assert by_formula(instruction, ROWS) == np.frombuffer(outcome.buffers[0], "u8")[4::5].tolist()


@pytest.mark.parametrize(
    ("opcode", "meaning"),
    [
        ("vmin.s32.u32.s32", lambda a, b: min(a, signed(b, 32))),
        ("vmax.u32.s32.s32.sat", lambda a, b: max(signed(a, 32), signed(b, 32), 0)),
        ("vabsdiff.s32.u32.s32.sat", lambda a, b: min(abs(a - signed(b, 32)), 2**31 - 1)),
        ("vadd.u32.u32.u32.sat", lambda a, b: min(a + b, 2**32 - 1)),
        ("vsub.u32.u32.u32", lambda a, b: a - b),
    ],
)
def test_a_video_instruction_extends_each_operand_by_its_own_type(opcode, meaning):
    expected = [meaning(row[0] % 2**32, row[1] % 2**32) % 2**32 for row in ROWS]
    assert by_formula(f"{opcode} %r4, %r0, %r1", ROWS) == expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("prmt.b32 %r4, %r0, 0, 0x7702", "0..65535"),
        ("and.b32 %r2, %r2, 7; bfe.u32 %r4, %r0, %r1, %r2", "0..127"),
        ("and.b32 %r0, %r0, 15; shr.u32 %r4, %r0, %r1", "0..15"),
        ("and.b32 %r0, %r0, 15; sad.u32 %r4, %r0, 9, 0", "0..9"),
        ("and.b32 %r0, %r0, 0x01010101; dp4a.u32.u32 %r4, %r0, %r1, 0", "0..1020"),
        ("rem.s32 %r0, %r0, 10; abs.s32 %r4, %r0", "0..9"),
        ("cvt.sat.s8.s32 %r4, %r0", "-128..127"),
        ("bfind.u32 %r4, %r0", "-1..31"),
        # A length of 257 is not one of 1 at this width.
        ("and.b32 %r2, %r2, 257; bfe.u64 %d3, %d0, 0, %r2; cvt.u32.u64 %r4, %d3", None),
        ("and.b32 %r2, %r2, 257; bfi.b64 %d3, %d0, 0, 0, %r2; cvt.u32.u64 %r4, %d3", None),
        # Neither a guard nor a selector on a register is passed over.
        (
            "setp.eq.u32 %c, %r1, 0; mov.b32 %r4, %r2; @%c prmt.b32 %r4, %r0, 0, 0x7770; add.u32 %r4, %r4, 1",
            None,
        ),
        ("vmin.u32.u32.u32 %r4.b1, %r0, 3, %r2; add.u32 %r4, %r4, 1", None),
    ],
)
def test_ranges(code, expected):
    function = PtxProgram(kernel(code)).functions["k"]
    assert str(Analyses(function).ranges.of(result_in(function))) == (expected or f"0..{2**32 - 1}")
