"""Reading a function into ssa and writing it back changes nothing that LLVM can see."""

import pytest

from regfuse.formats.llvm.program import LlvmProgram
from regfuse.formats.llvm.tools import llvm_tools
from regfuse.ssa.opcodes import Opcode, Trait
from regfuse.ssa.values import Constant
from tests.helpers.examples import IR, TRIPLE, from_clang, without_comments

EVERYTHING = (
    TRIPLE
    + r"""
%pair = type { i32, [2 x <2 x half>] }
%packed = type <{ i8, i32 }>
@"odd table" = addrspace(1) constant [2 x i8] c"\01{"
@shared = addrspace(3) global [4 x i32] undef

declare i32 @vprintf(ptr, ...)
declare { i32, i1 } @llvm.uadd.with.overflow.i32(i32, i32)

define internal %pair @helper(%pair %p, ptr byval(%packed) align 1 %by.value, ...) {
  ret %pair %p
}

define ptx_kernel void @"k {0}"(ptr addrspace(1) %"a, b", i32 range(i32 0, 9) %n, float %f, ptr %callback) {
"the entry":
  %stack = alloca i8, i32 %n, align 8
  %fixed = alloca %packed, i32 2
  %v = insertelement <2 x i32> <i32 1, i32 poison>, i32 %n, i64 1
  %w = shufflevector <2 x i32> %v, <2 x i32> zeroinitializer, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
  %sum = add nsw <2 x i32> %v, splat (i32 3)
  %flags = icmp ult <2 x i32> %sum, %v
  %picked = select <2 x i1> %flags, <2 x i32> %v, <2 x i32> %sum
  %lanes = getelementptr i32, ptr addrspace(1) %"a, b", <2 x i32> %picked
  %lane = extractelement <2 x ptr addrspace(1)> %lanes, i32 0
  %both = call { i32, i1 } @llvm.uadd.with.overflow.i32(i32 %n, i32 7)
  %carry = extractvalue { i32, i1 } %both, 1
  %made = insertvalue %pair poison, i32 %n, 0
  %same = call %pair (%pair, ptr, ...) @helper(%pair %made, ptr byval(%packed) %fixed, i32 1)
  %inner = extractvalue %pair %same, 1, 0
  %old = atomicrmw volatile add ptr addrspace(1) %lane, i32 1 syncscope("block") monotonic, align 4
  %swap = cmpxchg weak ptr addrspace(1) %lane, i32 %old, i32 0 acq_rel monotonic
  fence syncscope("device") seq_cst
  %a = load atomic i32, ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @shared, i8 4) acquire, align 4
  store volatile <2 x half> %inner, ptr addrspacecast (ptr addrspace(3) @shared to ptr)
  %address = add i64 ptrtoint (ptr addrspace(1) @"odd table" to i64), 1
  %asm = call { i32, i32 } asm "{ mov.u32 $0, %tid.x; mov.u32 $1, $2; } // %n", "=r,=r,r"(i32 %n)
  %indirect = call i32 %callback(i32 %a)
  call void @llvm.assume(i1 true) [ "align"(ptr %stack, i64 8) ]
  %least = call range(i32 0, 5) i32 @llvm.umin.i32(i32 %n, i32 4)
  %negated = fneg nnan float %f
  %frozen = freeze <4 x i32> %w
  switch i32 %least, label %out [
    i32 -1, label %join
    i32 2, label %join
  ], !prof !0
join:
  %g = phi fast float [ %negated, %"the entry" ], [ %negated, %"the entry" ], [ 1.0, %dead ]
  %h = select nsz i1 %carry, float %g, float 0x7FF8000000000000
  store float %h, ptr addrspace(1) %lane, align 4, !nontemporal !1
  br label %out
dead:
  %self = add i32 %self, 1
  br label %join
out:
  ret void
}
!0 = !{!"branch_weights", i32 1, i32 2, i32 3}
!1 = !{i32 1}
"""
)


def read(workers, text):
    return LlvmProgram(llvm_tools.load(workers, text.encode() if isinstance(text, str) else text))


def assert_round_trips(workers, module):
    copies = {name: function.copy() for name, function in module.functions.items()}
    written = llvm_tools.verified(workers, module.write(copies).decode())
    assert without_comments(written) == without_comments(module.text)


@pytest.mark.parametrize("path", sorted(IR.rglob("*.ll")), ids=lambda path: path.name)
def test_examples(workers, path):
    module = read(workers, path.read_bytes())
    assert module.functions
    assert_round_trips(workers, module)


def test_every_kind_of_instruction(workers):
    module = read(workers, EVERYTHING)
    assert list(module.functions) == ["helper", "k {0}"]
    assert_round_trips(workers, module)


@pytest.mark.parametrize("flags", ["-O0", "-O0 -g", "-O1", "-O2 -g", "-O3 -g --cuda-noopt-device-debug"])
@pytest.mark.parametrize("form", ["-S", "-c"])
def test_clang_text_and_bitcode(workers, flags, form):
    module = read(workers, from_clang("table_walk.cu", form, *flags.split()))
    assert module.is_unoptimized == flags.startswith("-O0")
    assert ("!dbg" in module.text) == ("-g" in flags)
    assert_round_trips(workers, module)


def test_opaque_instructions_take_new_operands(workers):
    module = read(workers, EVERYTHING)
    function = module.functions["k {0}"].copy()
    n = function.arguments[1]
    function.replace_uses({n: Constant(n.type, 5)})
    text = llvm_tools.verified(workers, module.write({function.name: function}).decode())
    assert '// %n", "=r,=r,r"(i32 5)' in text
    assert "insertvalue %pair poison, i32 5, 0" in text


def test_what_is_not_modelled_may_do_anything(workers):
    operations = {op.name: op for op in read(workers, EVERYTHING).functions["k {0}"].operations()}
    assert Trait.UNKNOWN in operations["asm"].traits
    assert Trait.UNKNOWN in operations["indirect"].traits
    assert Trait.VOLATILE in operations["a"].traits
    assert operations["stack"].opcode is Opcode.OPAQUE
    assert (operations["fixed"].opcode, operations["fixed"].detail) == (Opcode.LOCAL, 10)
    assert (operations["least"].opcode, operations["least"].bounds) == (Opcode.UMIN, (0, 4))


@pytest.mark.parametrize("name", ["0", "x"])
def test_a_type_may_share_its_name_with_a_value(workers, name):
    module = read(
        workers,
        f"""{TRIPLE}%{name} = type {{ i32, i32 }}
        define ptx_kernel void @k(ptr %{name}) {{
          %pair = load %{name}, ptr %{name}
          %swapped = insertvalue %{name} %pair, i32 1, 0
          store %{name} %swapped, ptr %{name}
          ret void
        }}""",
    )
    swapped = next(op for op in module.functions["k"].operations() if op.name == "swapped")
    assert [operand.name for operand in swapped.operands] == ["pair"]
    assert_round_trips(workers, module)


def test_a_function_with_exception_handling_passes_through(workers):
    module = read(
        workers,
        TRIPLE
        + """declare void @f()
        define ptx_kernel void @k() personality ptr @f {
          invoke void @f() to label %done unwind label %caught
        caught:
          %x = landingpad { ptr, i32 } cleanup
          ret void
        done:
          ret void
        }""",
    )
    assert (module.unreadable, list(module.kernels)) == ({"k": "it uses invoke"}, ["k"])
    assert module.write({}).decode() == module.text
