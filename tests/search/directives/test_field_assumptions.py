"""`assume` names a field of a struct: the kernel relies on it and checks it, and `verify` stays within it."""

import struct
from pathlib import Path

import pytest

import regfuse
from regfuse import InputError
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.faults import KernelFaultError
from tests.passes.ptx_kernels import kernel, launch
from tests.targets.nvidia.nvcc.sources import optimize, remarks

COUNTED = kernel("""ld.param.v2.u32 {%r3, %r4}, [k_s]; mov.u32 %r2, 0;
$Again: ld.global.u32 %r9, [%p]; mad.lo.u32 %r9, %r9, 77, %r3; st.global.u32 [%p], %r9;
add.u32 %r2, %r2, 1; setp.lt.s32 %c, %r2, %r4; @%c bra $Again;""")
SOURCE = """struct Shape { char kind; short n[2]; };
template <class T> struct P { T lead; Shape shape; float f; };
template <class T> __global__ void k(int *out, const P<T> p) {
  for (int i = 0; i < p.shape.n[1]; i++) out[i] = out[i] * 77 + p.f;
}
template __global__ void k(int *, P<int>); template __global__ void k(int *, P<long>);
"""


def unrolled(text=COUNTED, **options):
    options = {"loops": {"$Again": "full"}, "assume": {"2+4:u32": (2, 3)}, **options}
    return regfuse.optimize(text, arch="sm_90", passes=["loops"], effort="low", **options)


def test_a_field_gives_a_count_and_the_kernel_traps_outside_it(workers):
    result = unrolled()
    assert result.ptx.count(", 77") == 3
    assert "the kernel traps unless 2+4:u32 is within 2..3" in remarks(result)
    inside = [launch(fields=struct.pack("<2i", 5, count)) for count in (2, 3)]
    assert run_on_cpu(workers, result.ptx, inside) == run_on_cpu(workers, COUNTED, inside)
    for count in 1, 4:
        with pytest.raises(KernelFaultError):
            run_on_cpu(workers, result.ptx, [launch(fields=struct.pack("<2i", 5, count))])


def test_an_output_states_the_range_to_the_next_run():
    with pytest.raises(InputError, match=r"already declared to be 2\.\.3"):
        unrolled(unrolled().ptx, loops={}, assume={"k_s+4:u32": (5, 6)})


def test_verify_stays_within_the_range():
    result = regfuse.verify(COUNTED, unrolled().ptx, device="cpu")
    assert result.exit_status == 0
    assert "argument 2 at byte 4 is from 2 to 3" in str(result)


def test_a_launch_file_must_stay_within_the_range():
    Path("k.toml").write_text(
        "grid = [1]\nblock = [1]\n"
        'arguments = [{ buffer = "u32", count = 32 }, 0, { bytes = "0000000009000000" }]'
    )
    with pytest.raises(InputError, match="byte 4 is outside the range"):
        regfuse.verify(COUNTED, unrolled().ptx, device="cpu", launch="k.toml")


@pytest.mark.parametrize("name", ["2+8:u32", "2+4:u16", "1+0:u32"])
def test_a_field_that_is_not_read_is_an_error(name):
    with pytest.raises(InputError, match=r"are 2\+0:u32"):
        unrolled(assume={name: (0, 1)})


def test_nvcc_says_where_a_field_is_in_each_instance():
    result = optimize(SOURCE, loops={"kernel.cu:4": "full"}, assume={"p.shape.n[1]": (-1, 2)})
    assert all(f"_param_1+{offset}:u16 -1 2" in result.ptx for offset in (8, 12))
    assert remarks(result).count("traps unless p.shape.n[1] is within -1..2") == 2


@pytest.mark.parametrize("name", ["p.f", "p.missing"])
def test_only_an_integer_field_has_a_range(name):
    with pytest.raises(InputError, match=f"no kernel reads an integer field {name}"):
        optimize(SOURCE, assume={name: (0, 1)})
