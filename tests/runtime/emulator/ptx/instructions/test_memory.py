"""Inline assembly that touches memory, or does nothing, in the shapes that front ends give it."""

import pytest

from tests.runtime.emulator.kernels import JUNK, apply, run

SOURCE = "@source = addrspace(1) constant [4 x i32] [i32 10, i32 20, i32 30, i32 200], align 16"
TILE = "@tile = external addrspace(3) global [0 x i8], align 16"


@pytest.mark.parametrize(("type_", "kind"), [("i16", "h"), ("i32", "r"), ("i64", "l"), ("float", "f")])
def test_a_pin_is_the_identity_and_remarks_do_nothing(workers, type_, kind):
    body = f"""call void asm sideeffect "", "~{{memory}}"()
      call void asm sideeffect "// one; remark\\0A/* and; another */", ""()
      call void asm sideeffect ".pragma \\22nounroll\\22;", ""()
      %unused = call i32 asm "mov.u32 $0, %envreg1;", "=r"()
      %r = call {type_} asm sideeffect "", "={kind},0"({type_} %a)"""
    assert apply(workers, body, type_, [type_], [(0x8001,), (7,)]) == [0x8001, 7]


def test_a_predicated_vector_load_touches_nothing_when_off(workers):
    body = r"""
      %on = icmp ult i32 %t, 2
      %far = mul i32 %t, %t
      %farther = select i1 %on, i32 %far, i32 1000000
      %from = getelementptr <2 x i32>, ptr addrspace(1) @source, i32 %farther
      %pair = call { i32, i32 } asm sideeffect
        "mov.u32 $0, 0x7;\0A\09@$3 ld.global.L1::evict_last.v2.b32 { $0, $1 }, [ $2 + 0 ];",
        "=r,=r,l,b"(ptr addrspace(1) %from, i1 %on)
      %x = extractvalue { i32, i32 } %pair, 0
      %y = extractvalue { i32, i32 } %pair, 1
      %to = getelementptr <2 x i32>, ptr %out, i32 %t
      call void asm sideeffect "st.v2.b32 [$0], {$2, $1};", "l,r,r"(ptr %to, i32 %x, i32 %y)"""
    assert run(workers, body, SOURCE, threads=3, words=6) == [20, 10, 200, 30, JUNK, 7]


def test_shared_memory_through_32_bit_addresses_and_offsets(workers):
    body = """
      %base = ptrtoint ptr addrspace(3) @tile to i32
      %end = add i32 %base, 16
      %on = icmp eq i32 %t, 1
      call void asm sideeffect "@$2 st.shared::cta.b32 [ $0 + -4 ], $1;",
        "r,r,b"(i32 %end, <1 x i32> <i32 200>, i1 %on)
      call void asm sideeffect "barrier.sync.aligned $0, $1;", "r,n"(i32 1, i32 32)
      %x = call i32 asm sideeffect "ld.shared.s8 $0, [$1+$2];", "=r,r,n"(ptr addrspace(3) @tile, i32 12)
      store i32 %x, ptr %slot"""
    assert run(workers, body, TILE, threads=2, shared_bytes=16) == [2**32 - 56] * 2


def test_an_asynchronous_copy_fills_the_rest_with_zeros(workers):
    body = """
      call void asm sideeffect "cp.async.cg.shared.global [$0], [$1], 0x10, $2;",
        "r,l,r"(ptr addrspace(3) @tile, ptr addrspace(1) @source, i32 8)
      call void asm sideeffect "cp.async.commit_group; cp.async.wait_group 0;", ""()
      call void @llvm.memcpy(ptr %out, ptr addrspace(3) @tile, i32 16, i1 false)"""
    assert run(workers, body, f"{SOURCE}\n{TILE}", threads=1, words=4, shared_bytes=16) == [10, 20, 0, 0]


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("atom.global.gpu.acq_rel.add.u32 $0, [$1], $2;", 45),
        ("red.max.s32 [$1], $2;", 9),
        ("atom.inc.u32 $0, [$1], 3;", 2),
        ("atom.dec.u32 $0, [$1], 3;", 2),
        ("atom.exch.b32 $0, [$1], $2; red.add.u32 [$1], $0;", 9 + 36),
        ("atom.cas.b32 $0, [$1], 0, $2;", 1),
        ("red.global.add.f32 [$1], 0f3F800000;", 0x41200000),
        ("red.add.noftz.f16x2 [$1], $3;", 0x4D00_4900),
    ],
)
def test_atomics(workers, statement, expected):
    body = f'%old = call i32 asm sideeffect "{statement}", "=r,l,r,r"(ptr %out, i32 %t, i32 {0x4000_3C00})'
    assert run(workers, body, threads=10, words=1) == [expected]


@pytest.mark.parametrize("space", ["global", "shared", "const", "local"])
def test_a_generic_pointer_knows_its_space(workers, space):
    pointers = {
        "global": "%out",
        "shared": "addrspacecast (ptr addrspace(3) @tile to ptr)",
        "const": "addrspacecast (ptr addrspace(4) @table to ptr)",
        "local": "%cell",
    }
    body = "%cell = alloca i32\n"
    for index, pointer in enumerate(pointers.values()):
        body += f"""%is{index} = call i1 @llvm.nvvm.isspacep.{space}(ptr {pointer})
                    %word{index} = zext i1 %is{index} to i32
                    %at{index} = getelementptr i32, ptr %out, i32 {index}
                    store i32 %word{index}, ptr %at{index}\n"""
    outside = f"{TILE}\n@table = addrspace(4) global i32 0"
    assert run(workers, body, outside, threads=1, words=4) == [name == space for name in pointers]
