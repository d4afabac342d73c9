import pytest

from regfuse.runtime.signature.llvm import read_interface
from regfuse.runtime.signature.model import ScalarField, WritableVariable, counterparts
from regfuse.support.errors import InputError
from tests.runtime.kernels import kernel


def test_sizes_and_kinds(workers):
    parameters = "ptr addrspace(1) %p, i1 %b, i64 %l, bfloat %h, "
    parameters += "ptr byval(%Outer) %s, { i8, double } %a, <3 x float> %v"
    structs = "%Inner = type <{ i8, i32 }>\n%Outer = type { %Inner, [2 x half], ptr }"
    found = read_interface(workers, kernel("", parameters, before=structs)).kernels["k"].parameters
    assert [(each.kind, each.size) for each in found] == [
        *[("pointer", 8), ("integer", 1), ("integer", 8), ("float", 2)],
        *[("aggregate", 24), ("aggregate", 16), ("aggregate", 16)],
    ]
    assert found[4].fields == (
        *(ScalarField(0, 1, "i8"), ScalarField(1, 4, "i32")),
        *(ScalarField(6, 2, "f16"), ScalarField(8, 2, "f16"), ScalarField(16, 8, "ptr")),
    )


def test_ranges_wrap(workers):
    parameters = "i8 range(i8 -3, 5) %a, i32 range(i32 1, -2147483648) %b, i1 range(i1 1, 0) %c"
    a, b, c = (each.range for each in read_interface(workers, kernel("", parameters)).kernels["k"].parameters)
    assert [value for value in range(256) if value in a] == [0, 1, 2, 3, 4, 253, 254, 255]
    assert (str(a), str(b), str(c)) == ("-3 to 4", "1 to 2147483647", "1 to 1")


def test_each_kernel_has_what_it_reaches(workers):
    module = """
@dynamic = external addrspace(3) global [0 x i8]
@static = internal addrspace(3) global i32 undef
define void @helper() {
  %y = call i32 asm "mov.u32 $0, %tid.y;", "=r"()
  store i32 %y, ptr addrspace(3) @dynamic
  call void @helper()
  ret void
}
define ptx_kernel void @"first one"() "nvvm.reqntid"="32,4" "nvvm.cluster_dim"="2" {
  call void @helper()
  ret void
}
define void @second() {
  store i32 0, ptr addrspace(3) @static
  ret void
}
!nvvm.annotations = !{!0, !1, !2}
!0 = !{ptr @second, !"kernel", i32 1}
!1 = !{ptr @second, !"maxntidx", i32 16}
!2 = !{ptr @second, !"maxntidy", i32 3}
"""
    first, second = read_interface(workers, module).kernels.values()
    assert (first.name, first.required_block, first.cluster) == ("first one", (32, 4, 1), (2, 1, 1))
    assert (first.static_shared, first.dynamic_shared, first.special_registers) == (False, True, {"tid.y"})
    assert (second.max_threads, second.static_shared, second.dynamic_shared) == (48, True, False)


def test_only_writable_global_memory_counts_as_variables(workers):
    variables = """
@sums = addrspace(1) externally_initialized global [4 x float] zeroinitializer
@"a constant" = internal global { i8, i32 } zeroinitializer
@table = addrspace(1) constant i32 1
@bank = addrspace(4) global i32 1
@tile = addrspace(3) global i32 undef
@elsewhere = external addrspace(1) global i32
@llvm.used = appending global [1 x ptr] [ptr @k], section "llvm.metadata"
"""
    assert read_interface(workers, kernel("", before=variables)).variables == (
        WritableVariable(name="sums", element="f32", visible=True),
        WritableVariable(name="a constant", element="u8", visible=False),
    )


def test_usage_is_followed_through_stack_slots_calls_casts_and_assembly(workers):
    helper = "define ptr @next(ptr %p) {\n  %q = getelementptr i8, ptr %p, i32 8\n  ret ptr %q\n}"
    body = """
  %slot = alloca ptr
  store ptr %a, ptr %slot
  %again = load ptr, ptr %slot
  %moved = call ptr @next(ptr %again)
  %double = load double, ptr %moved
  %pair = call { i32, i32 } asm "ld.v2.b32 {$0, $1}, [$2];", "=r,=r,l"(ptr %b)
  %word = extractvalue { i32, i32 } %pair, 1
  %halves = bitcast i32 %word to <2 x bfloat>
  %index = load i16, ptr %c
  %to = getelementptr double, ptr %d, i16 %index
  store double %double, ptr %to
  %wide = zext i32 %n to i64
  %share = udiv i64 100, %wide
"""
    parameters = "ptr %a, ptr %b, ptr %c, ptr %d, ptr %unused, i32 %n"
    module = kernel(body, parameters, "#0", helper) + "attributes #0 = { noinline optnone }"
    a, b, c, d, unused, n = (each.usage for each in read_interface(workers, module).kernels["k"].parameters)
    assert (a.loaded, b.loaded, c.loaded, d.loaded) == ({"f64"}, {"bf16"}, {"u16"}, set())
    assert (c.stored, d.stored, d.used, unused.used, n.divisor) == (set(), {"f64"}, True, False, True)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (kernel("", name="other"), "NEW has no kernel 'k'. Its kernels: other."),
        (kernel("", "ptr %in"), "number of parameters of 'k' is 3 in OLD and 1 in NEW"),
        (kernel("", "ptr %in, ptr %out, float %n"), "parameter 2 of 'k' is i32 in OLD and f32 in NEW"),
        ("define nonsense", "not valid LLVM IR"),
    ],
    ids=["name", "count", "type", "invalid"],
)
def test_modules_that_do_not_match(workers, new, message):
    with pytest.raises(InputError, match=message):
        counterparts("k", read_interface(workers, kernel("")), read_interface(workers, new))
