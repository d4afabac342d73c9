"""Addresses are rebuilt from linear forms, and must come out the same for every input."""

import re
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regfuse.formats.llvm.program import LlvmProgram
from regfuse.formats.llvm.tools import llvm_tools
from regfuse.passes.addresses.offset_folding import FoldOffsets
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.invocation import Buffer, Invocation
from regfuse.ssa.machine import MESA_AMD, NVIDIA
from tests.helpers.examples import TRIPLE
from tests.passes import single_pass
from tests.passes.single_pass import assert_same_bytes, rewrite


def kernel(lines, indices):
    """Writes out how far each index moves a pointer. The last store makes two addresses share a base."""
    reports = [
        f"""%p{n} = getelementptr {element}, ptr %out, {index}
        %a{n} = ptrtoint ptr %p{n} to i64
        %d{n} = sub i64 %a{n}, %start
        %o{n} = getelementptr i64, ptr %mine, i64 {n}
        store i64 %d{n}, ptr %o{n}"""
        for n, (element, index) in enumerate(indices)
    ]
    body = "\n".join([*lines, *reports])
    return f"""{TRIPLE}define ptx_kernel void @k(ptr %out, i32 %x) {{
      %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
      %start = ptrtoint ptr %out to i64
      %mine = getelementptr [32 x i64], ptr %out, i32 %t
      {body}
      %last = getelementptr i64, ptr %mine, i64 31
      store i64 1, ptr %last
      ret void
    }}"""


def folded(workers, text, machine=NVIDIA):
    module = LlvmProgram(llvm_tools.load(workers, text.encode()))
    function = module.functions["k"].copy()
    pass_result = FoldOffsets().run(function, machine)
    return module.text, llvm_tools.verified(workers, module.write({"k": function}).decode()), pass_result


def assert_same_addresses(workers, before, after, arguments=(0, 5, -3, 2**31 - 1, -(2**31), 123456789)):
    launches = [
        Invocation("k", (1, 1, 1), (70, 1, 1), 0, (Buffer(bytes(70 * 256)), struct.pack("<i", x)))
        for x in arguments
    ]
    assert run_on_cpu(workers, before, launches) == run_on_cpu(workers, after, launches)


@pytest.mark.parametrize(
    "steps",
    [
        "add i32 %t, {k}; mul i32 _, 76; zext i32 _ to i64",
        "shl i32 %t, 4; add i32 _, {k}00; and i32 _, -1; sext i32 _ to i64",
        "and i32 %t, 7; add i32 %t, {k}024; xor i32 _, __; zext i32 _ to i64",
        "add i32 %t, {k}6; lshr i32 _, 1; zext i32 _ to i64",
    ],
    ids=["product", "extension", "swizzle", "shift"],
)
def test_constants_come_out_from_under(workers, steps):
    lines, indices = [], []
    for k in (1, 5, 9):
        for n, step in enumerate(steps.format(k=k * 16).split("; ")):
            lines.append(
                f"%v{k}.{n} = " + step.replace("__", f"%v{k}.{n - 2}").replace("_", f"%v{k}.{n - 1}")
            )
        indices.append(("i32", f"i64 %v{k}.{n}"))
    before, after, pass_result = folded(workers, kernel(lines, indices))
    assert pass_result.done == ["7 addresses became constant offsets from 2 bases"]
    assert_same_addresses(workers, before, after)


@pytest.mark.parametrize(("claim", "bases"), [("", 3), ("nsw", 2)])
def test_a_constant_stays_under_an_extension_where_the_sum_may_wrap(workers, claim, bases):
    lines = [f"%v{k} = add {claim} i32 %x, {k}" for k in (1, 2)]
    before, after, pass_result = folded(workers, kernel(lines, [("i8", "i32 %v1"), ("i8", "i32 %v2")]))
    assert pass_result.done[0].endswith(f"{bases} bases")
    assert_same_addresses(workers, before, after, (0, -7) if claim else (0, 2**31 - 2, 2**31 - 1))


@pytest.mark.parametrize(("claim", "bases"), [("nsw", 3), ("nuw", 2)])
def test_only_nuw_lets_a_constant_out_of_a_zero_extension(workers, claim, bases):
    lines = [f"%v{k} = add {claim} i32 %x, {k}\n %w{k} = zext i32 %v{k} to i64" for k in (1, 2)]
    pass_result = folded(workers, kernel(lines, [("i8", "i64 %w1"), ("i8", "i64 %w2")]))[2]
    assert pass_result.done[0].endswith(f"{bases} bases")


def test_new_addresses_claim_nothing(workers):
    text = kernel(["%v = add nsw i32 %x, -9"], [("i8", "i32 %v")]).replace(
        "getelementptr", "getelementptr inbounds"
    )
    assert not re.search("inbounds|nsw", folded(workers, text)[1])


def test_a_machine_without_byte_addresses_is_left_alone(workers):
    before, after, pass_result = folded(workers, kernel([], [("i8", "i32 %t")]), MESA_AMD)
    assert (pass_result.changed, after) == (False, before)


@pytest.mark.parametrize(("start", "bases"), [("7", 2), ("undef", 3)])
def test_a_factor_that_may_be_undefined_is_not_read_twice(workers, start, bases):
    lines = ["%odd = trunc i32 %t to i1", f"%u = select i1 %odd, i32 %x, i32 {start}"]
    lines += ["%w = sext i32 %u to i64", "%y = zext i32 %t to i64", "%z = add i64 %y, 1"]
    lines += ["%once = mul i64 %w, %z", "%most = mul i64 %w, %y", "%twice = add i64 %most, %w"]
    pass_result = folded(workers, kernel(lines, [("i8", "i64 %once"), ("i8", "i64 %twice")]))[2]
    assert pass_result.done[0].endswith(f"{bases} bases")


def test_a_long_walk_starts_from_a_new_base_now_and_then(workers):
    steps = [
        f"""%byte{n} = load i8, ptr %p{n}
        %step{n} = and i8 %byte{n}, 15
        %p{n + 1} = getelementptr i8, ptr %p{n}, i8 %step{n}
        %beside{n} = getelementptr i8, ptr %p{n + 1}, i64 1
        %copy{n} = load volatile i8, ptr %beside{n}"""
        for n in range(80)
    ]
    body = "\n".join(["%p0 = getelementptr i8, ptr %in, i64 1", *steps, "store i8 %copy79, ptr %out"])
    rewritten = rewrite(workers, single_pass.kernel(body), FoldOffsets())
    assert rewritten.pass_result.changed
    assert re.search(r"%\d+ = getelementptr i8, ptr %p33,", rewritten.after)
    assert_same_bytes(workers, rewritten)


@pytest.mark.parametrize("may_fuse", [False, True])
def test_a_loop_whose_unrolling_decides_a_rounding_is_left_alone(workers, may_fuse):
    body = """
      %mine = getelementptr float, ptr %out, i32 %tid
      %next_to_mine = getelementptr float, ptr %mine, i32 4
      br label %loop
    loop:
      %i = phi i32 [ 0, %entry ], [ %next, %loop ]
      %last = phi float [ 1.0, %entry ], [ %product, %loop ]
      %next = add i32 %i, 1
      %at = getelementptr float, ptr %in, i32 %next
      %x = load float, ptr %at
      %sum = fadd contract float %x, %last
      %product = fmul contract float %x, %x
      %more = icmp ult i32 %next, 8
      br i1 %more, label %loop, label %done
    done:
      store float %sum, ptr %mine
      store float %x, ptr %next_to_mine"""
    body, step = body if may_fuse else body.replace(" contract", ""), FoldOffsets(hoist=False)
    before, after, pass_result = rewrite(workers, single_pass.kernel(body), step)
    assert pass_result.changed
    loops = [
        text.partition("\nloop:")[2].partition("\ndone:")[0].splitlines()[1:] for text in (before, after)
    ]
    assert (loops[0] == loops[1]) == may_fuse


CONSTANTS = st.sampled_from(
    [1, 2, 3, 7, 16, 31, 48, 76, 112, 255, 1008, 1024, 4096, -1, -16, -128, 2**31 - 1, -(2**31)]
)
STEPS = st.tuples(
    st.sampled_from(["add", "add", "add", "sub", "mul", "shl", "lshr", "and", "and", "or", "xor", "cast"]),
    st.integers(0, 99),
    st.one_of(CONSTANTS, CONSTANTS, st.integers(0, 99).map(str)),
    st.sampled_from([8, 16, 32, 64]),
    st.booleans(),
)


@settings(max_examples=250)
@given(st.lists(STEPS, min_size=4, max_size=16))
def test_any_index_arithmetic_keeps_its_addresses(workers, steps):
    values, lines = [(32, "%x"), (32, "%t")], []
    for number, (opcode, first, second, width, signed) in enumerate(steps):
        bits, left = values[-1 - first % min(len(values), 4)]
        if opcode == "cast" and width != bits:
            cast = "trunc" if width < bits else "sext" if signed else "zext"
            lines.append(f"%v{number} = {cast} i{bits} {left} to i{width}")
            bits = width
        else:
            alike = [name for size, name in values if size == bits]
            if opcode in ("shl", "lshr"):
                right = int(second) % min(bits, 6)
            elif isinstance(second, str):
                right = alike[int(second) % len(alike)]
            else:
                right = (second + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)
            lines.append(f"%v{number} = {opcode.replace('cast', 'add')} i{bits} {left}, {right}")
        values.append((bits, f"%v{number}"))
    indices = [(("i8", "[3 x i32]")[n % 2], f"i{bits} {name}") for n, (bits, name) in enumerate(values)]
    before, after, pass_result = folded(workers, kernel(lines, indices))
    assert pass_result.changed
    assert_same_addresses(workers, before, after)
