"""Corners of LLVM's and PTX's rules, on which a rewrite once went wrong. Most have a harmless twin."""

import struct

import pytest

from bench.campaign.kernels.inputs import invocations
from bench.sass import count_instructions
from regfuse.analysis.poison import possibly_ill_defined
from regfuse.formats.llvm.program import LlvmProgram
from regfuse.formats.llvm.tools import llvm_tools
from regfuse.passes.arrays.to_bitfields import ArraysToBitfields
from regfuse.passes.arrays.to_selects import ArraysToSelects
from regfuse.passes.loops.unroll_untagged import UnrollUntagged
from regfuse.passes.pack.packing import Pack
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.invocation import Buffer, Invocation
from regfuse.ssa.function import LaunchBounds
from regfuse.ssa.machine import LLVM_AMD, NVIDIA
from regfuse.ssa.opcodes import Opcode, Trait
from regfuse.targets.nvidia.llvm_backend import NvptxBackend
from tests.helpers import amdgcn
from tests.helpers.kernels.snippets import PAUSE, analyses_of, kernel, named, rewrite, tag

ARRAYS = ArraysToBitfields(force=True)


def looping(carried, body, after="%r = add i32 %x, 0", before=""):
    return kernel(f"""{before}
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  {carried}
  {body}
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, 4
  br i1 %more, label %loop, label %done
done:
  {after}""")


# Addresses


@pytest.mark.parametrize("step", [ARRAYS, ArraysToSelects()], ids=["bitfields", "selects"])
@pytest.mark.parametrize(
    "address",
    [
        "%p = getelementptr i32, ptr %a, i64 %key",
        "%far = getelementptr [3 x i32], ptr %a, i64 %key\n %p = getelementptr i8, ptr %far, i64 4",
        "%p = getelementptr i32, ptr %a, i64 4611686018427387905",
    ],
    ids=["index", "odd stride", "constant"],
)
def test_an_offset_without_flags_wraps_around(workers, step, address):
    body = f"""%a = alloca [8 x i32]
  call void @llvm.memset.p0.i64(ptr %a, i8 0, i64 32, i1 false)
  %bit = and i32 %x, 1
  %wide = zext i32 %bit to i64
  %key = add i64 %wide, 4611686018427387904
  {address}
  store i32 3, ptr %p
  %own = and i32 %t, 7
  %q = getelementptr inbounds i32, ptr %a, i32 %own
  %r = load i32, ptr %q"""
    assert not rewrite(workers, kernel(body), step).has_stack


@pytest.mark.parametrize("base", ["%a", "%either"])
def test_amds_private_addresses_wrap_at_32_bits(workers, base):
    body = f"""%a = alloca [8 x i32], addrspace(5)
  call void @llvm.memset.p5.i64(ptr addrspace(5) %a, i8 0, i64 32, i1 false)
  %half = getelementptr inbounds i8, ptr addrspace(5) %a, i32 16
  %low = icmp ult i32 %thread, 9
  %either = select i1 %low, ptr addrspace(5) %a, ptr addrspace(5) %half
  %p = getelementptr i32, ptr addrspace(5) {base}, i32 %key
  store i32 3, ptr addrspace(5) %p
  %q = getelementptr inbounds i32, ptr addrspace(5) %a, i32 %thread
  %result = load i32, ptr addrspace(5) %q"""
    module = LlvmProgram(llvm_tools.load(workers, amdgcn.kernel(body, ", i32 %key").encode()))
    function = module.functions["k"].copy()
    assert ARRAYS.run(function, LLVM_AMD).changed
    output = llvm_tools.verified(workers, module.write({"k": function}).decode())
    launch = Invocation("k", (1, 1, 1), (4, 1, 1), 0, (Buffer(bytes(16)), struct.pack("<I", 0x40000002)))
    for text in module.text, output:
        [outcome] = run_on_cpu(workers, text, [launch])
        assert struct.unpack("<4i", outcome.buffers[0]) == (0, 0, 3, 0)


@pytest.mark.parametrize(("alignment", "largest"), [(2, 3), (1, 0x300)])
def test_an_aligned_load_skips_entries_only_if_its_table_is_aligned_too(workers, alignment, largest):
    body = """%p = getelementptr inbounds i8, ptr addrspace(1) @table, i32 %n
  %entry.value = load i16, ptr addrspace(1) %p, align 2
  %r = zext i16 %entry.value to i32"""
    table = f"@table = addrspace(1) constant [2 x i16] [i16 1, i16 3], align {alignment}"
    analyses = analyses_of(workers, kernel(body, table))
    assert analyses.ranges.of(named(analyses.function, "r")).umax == largest


def test_storage_in_a_loop_is_new_on_each_trip(workers):
    body = """%fresh = alloca [2 x i32]
  %at = and i32 %t, 1
  %new = getelementptr inbounds i32, ptr %fresh, i32 %at
  store i32 %i, ptr %new
  %r = load i32, ptr %old"""
    before = "%first = alloca i32\n store i32 0, ptr %first"
    ir = looping("%old = phi ptr [%first, %entry], [%new, %loop]", body, after="", before=before)
    assert rewrite(workers, ir, ARRAYS).has_stack


def test_short_pointers_keep_their_room_in_memory(workers):
    def stores(layout):
        ir = f"""target datalayout = "{layout}"
target triple = "nvptx64-nvidia-cuda"
@shared = addrspace(3) global i32 undef
define ptx_kernel void @k(ptr addrspace(1) %out) {{
  store ptr addrspace(3) @shared, ptr addrspace(1) %out, align 8
  ret void
}}"""
        build = NvptxBackend(workers).compile(llvm_tools.load(workers, ir.encode()), "sm_90")
        return "st.global.b32" in build.ptx, "-nvptx-short-ptr" in build.commands[0]

    assert stores("e-p3:32:32-p4:32:32-p5:32:32-i64:64") == (True, True)
    assert stores("e-i64:64") == (False, False)


def test_a_scalar_that_a_call_writes_is_not_called_an_array(workers):
    def declined(type):
        body = f"%a = alloca {type}\n call void @set(ptr %a)\n %r = load i32, ptr %a"
        return rewrite(workers, kernel(body, "declare void @set(ptr)"), ARRAYS, run=False).declined

    assert "its address escapes" in declined("[8 x i32]")
    assert not declined("i32")


# Poison


@pytest.mark.parametrize("flag", ["", "inbounds", "nusw", "nuw"])
def test_an_address_with_flags_may_be_poison(workers, flag):
    body = f"%p = getelementptr {flag} i8, ptr %out, i32 %x\n %r = ptrtoint ptr %p to i32"
    function = analyses_of(workers, kernel(body)).function
    assert (named(function, "r") in possibly_ill_defined(function)) == bool(flag)


@pytest.mark.parametrize(("attributes", "may_be_poison"), [("", False), ("range(i32 0, 4)", True)])
def test_a_kernel_argument_outside_its_range_is_poison(workers, attributes, may_be_poison):
    ir = kernel("%r = add i32 %n, 1").replace("noundef %n", f"{attributes} %n")
    function = analyses_of(workers, ir).function
    assert (named(function, "r") in possibly_ill_defined(function)) == may_be_poison


@pytest.mark.parametrize("ends_first", [False, True])
@pytest.mark.parametrize("between", ["", "br label %next\nnext:\n br label %last\nlast:"])
def test_a_load_after_a_lifetime_is_poison(workers, ends_first, between):
    load, end = "%r = load i32, ptr %q", "call void @llvm.lifetime.end.p0(ptr %a)"
    body = f"""%a = alloca [4 x i32]
  call void @llvm.lifetime.start.p0(ptr %a)
  call void @llvm.memset.p0.i64(ptr %a, i8 0, i64 16, i1 false)
  %own = and i32 %t, 3
  %q = getelementptr inbounds i32, ptr %a, i32 %own
  {end if ends_first else load}
  {between}
  {load if ends_first else end}"""
    analyses = analyses_of(workers, kernel(body))
    assert analyses.ranges.is_well_defined(named(analyses.function, "r")) != ends_first


# Threads and assembly


def test_a_matrix_instruction_needs_its_whole_warp(workers):
    body = """%d = call {i32, i32} @llvm.nvvm.mma.m8n8k16.row.col.s8(i32 %n, i32 %n, i32 0, i32 0)
  %r = extractvalue {i32, i32} %d, 0"""
    analyses = analyses_of(workers, kernel(body))
    assert Trait.CONVERGENT in named(analyses.function, "d").traits
    assert not analyses.uniformity.is_uniform(named(analyses.function, "r"))


@pytest.mark.parametrize(
    ("code", "can_be_copied"),
    [
        ("{ .reg .pred p; again: @p bra again; }", True),
        ("again${:uid}: bra again${:uid};", True),
        ("fence.proxy.async.shared::cta; /* note: */ ld.shared.b32 a, [b]; // also: this", True),
        (".reg .b32 temporary;", False),
        ("mov.b64 {a, b}, c; again: bra again;", False),
        ("{ } .reg .pred p;", False),
        ("mine${:uid}: again: bra again;", False),
        ("{ .shared .b32 count; }", False),
        ("{", False),
    ],
)
def test_assembly_that_defines_a_name_is_not_copied(workers, code, can_be_copied):
    ir = looping("", f'call void asm sideeffect "{code}", ""()')
    function = analyses_of(workers, ir).function
    assert UnrollUntagged(factor=2).run(function, NVIDIA).changed == can_be_copied


# Floats

FLOATS = "%f = uitofp i32 %x to float\n %g = uitofp i32 %n to float"
SUM = "fadd contract float %carried, %g"
PRODUCTS = {
    "assembly": 'call float asm "mul.f32 $0, $1, $2;", "=f,f,f"(float %f, float %g)',
    "approximate division": "fdiv afn float %f, %g",
    "division intrinsic": "call float @llvm.nvvm.div.approx.f(float %f, float %g)",
    "negation": "fneg float %plain",
    "pin": 'call float asm "", "=f,0"(float %plain)',
}


def is_sensitive(workers, product, total=SUM):
    carried = "%carried = phi float [%f, %entry], [%product, %loop]"
    body = f"%plain = fmul contract float %f, %g\n %product = {product}\n %sum = {total}"
    return bool(analyses_of(workers, looping(carried, body, before=FLOATS)).rounding_sensitive_loops)


@pytest.mark.parametrize("product", PRODUCTS.values(), ids=PRODUCTS)
def test_a_loop_that_carries_any_product_that_ptxas_fuses_is_left_alone(workers, product):
    assert is_sensitive(workers, product)


def test_a_rounding_mode_keeps_assembly_from_fusing(workers):
    assert not is_sensitive(workers, PRODUCTS["assembly"].replace("mul", "mul.rn"))
    assert not is_sensitive(workers, "fdiv float %f, %g")


def test_only_llvms_own_fusing_settles_a_sum(workers):
    assert not is_sensitive(workers, "fmul contract float %g, %g", "fadd contract float %carried, %plain")
    assert is_sensitive(workers, PRODUCTS["assembly"], "fadd contract float %carried, %product")


@pytest.mark.parametrize(("flags", "is_unrolled"), [("", True), ("reassoc nsz", False)])
def test_sums_that_may_be_regrouped_are_not_unrolled_unasked(workers, flags, is_unrolled):
    carried = "%carried = phi float [%f, %entry], [%sum, %loop]"
    ir = looping(carried, f"%sum = fadd {flags} float %carried, 0x3FB99999A0000000", before=FLOATS)
    analyses = analyses_of(workers, ir)
    assert not analyses.rounding_sensitive_loops  # ptxas never regroups, so other rewrites are safe there
    assert UnrollUntagged(factor=2).run(analyses.function, NVIDIA).changed == is_unrolled


@pytest.mark.parametrize(("flags", "stays"), [("", False), ("reassoc nsz", True)])
def test_an_array_stays_between_two_sums_that_may_be_regrouped(workers, flags, stays):
    body = f"""%a = alloca [4 x float]
  {FLOATS}
  %first = fadd {flags} float %f, 0x3FB99999A0000000
  store float %first, ptr %a
  %odd = or i32 %t, 1
  %at = and i32 %odd, 3
  %p = getelementptr inbounds float, ptr %a, i32 %at
  store float %g, ptr %p
  %cell = load float, ptr %a
  %second = fadd {flags} float %cell, 0x3FB99999A0000000
  %r = bitcast float %second to i32"""
    assert rewrite(workers, kernel(body), ArraysToSelects(), run=False).has_stack == stays


HALVES = """%h = trunc i32 %x to i16
  %one = and i32 %t, 3
  %other = lshr i32 %x, 30
  %product = call i16 asm "{mul.f16 $0, $1, $1;}", "=h,h"(i16 %h)"""


def test_a_half_product_stays_out_of_words_and_so_still_fuses(workers):
    body = f"""{HALVES}
  {PAUSE}
  %sum = call i16 asm "{{add.f16 $0, $1, $2;}}", "=h,h,h"(i16 %product, i16 15360)
  %wide = zext i16 %sum to i32
  %both = mul i32 %one, %other
  %r = add i32 %wide, %both"""
    packed = rewrite(workers, kernel(body), Pack(force=True), run=False)
    assert packed.all(Opcode.PIN)
    cubin = NvptxBackend(workers).compile(packed.ir, "sm_90").cubin
    assert (count_instructions(cubin, "HFMA2"), count_instructions(cubin, "HADD2")) == (1, 0)


def test_an_array_of_half_products_is_not_made_bitfields(workers):
    body = f"""%a = alloca [4 x i16]
  {HALVES}
  %p = getelementptr inbounds i16, ptr %a, i32 %one
  store i16 %product, ptr %p
  %cell = load i16, ptr %a
  %r = zext i16 %cell to i32"""
    assert "could change a rounding" in rewrite(workers, kernel(body), ARRAYS, run=False).declined
    assert not rewrite(workers, kernel(body.replace("mul.", "mul.rn.")), ARRAYS, run=False).has_stack


# Tags

HIDDEN = '%hidden = call i32 asm "", "=r,0"(i32 %small)'
SIGNED = {
    "a sentinel": "%none = icmp eq i32 %t, 1\n %a = select i1 %none, i32 -1, i32 %hidden",
    "a difference": "%byte = and i32 %hidden, 255\n %a = sub i32 %byte, 2",
    "a test": "%a = sub i32 %hidden, 2",
}


@pytest.mark.parametrize("definition", SIGNED.values(), ids=SIGNED)
def test_a_trusted_tag_gets_a_sign_where_the_code_expects_one(workers, definition):
    use = "icmp slt i32 %a, 0" if definition == SIGNED["a test"] else "icmp eq i32 %a, %t"
    body = f"""%small = and i32 %x, 3
  {HIDDEN}
  {definition}
  %b = and i32 %t, 3
  TAGS
  {PAUSE}
  %flag = {use}
  %r = select i1 %flag, i32 %a, i32 %b"""
    ir = kernel(body)
    packed = rewrite(workers, ir.replace("TAGS", f"{tag('%a', 2)}\n{tag('%b', 2)}"), Pack(), run=False)
    assert "%a has to stay within -4..3" in packed.done
    assert packed.field_widths == [2, 3]
    assert run_on_cpu(workers, packed.ir, invocations()) == run_on_cpu(
        workers, ir.replace("TAGS", ""), invocations()
    )


# What is read and written


@pytest.mark.parametrize("word", ["convergent", ""])
def test_a_function_of_the_module_may_need_its_threads_together(workers, word):
    callee = f"define i32 @f(i32 %v) {word} {{\n ret i32 %v\n}}"
    call = named(analyses_of(workers, kernel("%r = call i32 @f(i32 %x)", callee)).function, "r")
    assert (Trait.CONVERGENT in call.traits) == bool(word)


@pytest.mark.parametrize("word", ["undef", "poison"])
def test_undef_and_poison_stay_apart(workers, word):
    assert f"%r = and i32 %x, {word}" in rewrite(workers, kernel(f"%r = and i32 %x, {word}"), run=False).ir


def test_an_exact_block_size_replaces_a_largest_one(workers):
    module = LlvmProgram(
        llvm_tools.load(workers, kernel("%r = add i32 %x, 0", "", '"nvvm.maxntid"="256"').encode())
    )
    function = module.functions["kernel"].copy()
    function.launch = LaunchBounds((64, 1, 1))
    output = llvm_tools.verified(workers, module.write({"kernel": function}).decode())
    assert '"nvvm.reqntid"="64,1,1"' in output
    assert "maxntid" not in output
