import pytest

from regfuse.passes.reloading import Reload
from tests.passes.ptx_kernels import after, kernel, launch

LOAD = "ld.global.nc.v4.u32 {%r10, %r11, %r12, %r13}, [%p];"
SUM = "".join(f"mad.lo.s32 %r2, %r2, 3, %r{n};" for n in range(10, 14)) + "st.global.u32 [%p+64], %r2;"


def reloads(workers, load=LOAD, inside="", following=SUM, around="{}"):
    body = f"""{load} mov.u32 %r2, %r10; mov.u32 %r3, %n; setp.lt.s32 %c, %n, 1; @%c bra DONE;
    TOP: mad.lo.s32 %r2, %r2, %r2, 1; {inside} sub.s32 %r3, %r3, 1; setp.gt.s32 %c, %r3, 0; @%c bra TOP;
    DONE: {following}"""
    text = kernel(around.format(body))
    new = after(workers, text, [Reload()], launch(0), launch(3))
    assert new.count(".nc.") == text.count(".nc.")
    return new.count("ld.global") - text.count("ld.global")


def test_vectors_and_scalars_are_loaded_again(workers):
    assert reloads(workers) == 1
    assert reloads(workers, "".join(f"ld.global.nc.u32 %r{10 + n}, [%p+{4 * n}];" for n in range(4))) == 4


def test_a_load_in_an_outer_loop_is_repeated_on_each_of_its_trips(workers):
    outer = "mov.u32 %r4, 0; OUTER: {} add.s64 %p, %p, 16; add.s32 %r4, %r4, 1; setp.lt.s32 %c, %r4, 3;"
    assert reloads(workers, around=outer + "@%c bra OUTER;") == 1


def test_the_copy_comes_before_a_store_in_place(workers):
    assert reloads(workers, following="st.global.u32 [%p+4], %r2;" + SUM) == 1


@pytest.mark.parametrize("inside", ["st.global.u32 [%p+4], %r2;", "bar.sync 0;", "xor.b32 %r2, %r2, %r11;"])
def test_nothing_is_repeated_past_a_loop_that_writes_or_waits_or_needs_it(workers, inside):
    assert reloads(workers, inside=inside) == 0


@pytest.mark.parametrize(
    "load",
    [
        LOAD.replace(".nc", ""),
        LOAD.replace("global.nc", "volatile.global"),
        LOAD + "st.global.u32 [%p+4], %t;",
        "".join(f"mov.u32 %r{n}, 1;" for n in range(10, 14)) + "setp.gt.s32 %c, %n, 0; @%c " + LOAD,
        "ld.global.nc.v2.u32 {%r10, %r11}, [%p]; mov.u32 %r12, 0; mov.u32 %r13, 0;",
    ],
    ids=["writable", "volatile", "overwritten", "predicated", "no smaller than its address"],
)
def test_other_loads_are_held(workers, load):
    assert reloads(workers, load) == 0
