import pytest

from regfuse.formats.kernel_names import find_kernel, printed_names
from regfuse.support.errors import InputError


@pytest.mark.parametrize(
    ("symbol", "names", "others"),
    [
        ("plain", ["plain"], ["p"]),
        ("_Z11kernel_abcdPjj", ["kernel_abcd", "_Z11kernel_abcdPjj"], ["k"]),
        ("_Z5other3bar", ["other"], ["bar"]),
        ("_ZL4scanILi2EEvPj", ["scan", "scan<2>", "scan< 2 >(unsigned int *)"], ["scan<3>"]),
        (
            "__nv_static_24__f7541878_4_n_cu__Z2goPf__ZN2sp3tstILi3EEEvPf",
            ["tst", "sp::tst<3>", "tst<3>"],
            ["go"],
        ),
        ("_ZN5space4scanE4Tile", ["scan", "space::scan"], ["space", "Tile", "other::scan"]),
        ("_ZN12_GLOBAL__N_14scanEv", ["scan"], []),
        ("_ZN7numba_k1kB2v1E5ArrayIfLi1EE", ["k"], ["v1", "Array"]),
    ],
)
def test_only_a_kernels_own_name_finds_it(symbol, names, others):
    assert [find_kernel([symbol], name) for name in names] == [symbol] * len(names)
    assert not any(find_kernel([symbol], name) for name in others)


def test_every_name_that_is_printed_finds_its_kernel():
    long = [f"_Z1kI60{'a' * 60}60{letter * 60}Evv" for letter in "bc"]
    symbols = [
        "_Z1kILi128EEvPf",
        "_Z1kILi256EEvPf",
        "_Z1fi",
        "_Z1ff",
        "_ZN12_GLOBAL__N_11gEv",
        "_Z1gi",
        *long,
    ]
    names = printed_names(symbols)
    assert list(names.values())[:4] == ["k<128>", "k<256>", "f(int)", "f(float)"]
    assert [find_kernel(symbols, name) for name in names.values()] == symbols


def test_overloads_need_their_parameters():
    with pytest.raises(InputError, match=r"several kernels.* k\(int\), k\(float\)"):
        find_kernel(["_Z1ki", "_Z1kf"], "k")
    assert find_kernel(["_Z1ki", "_Z1kf", "k"], "k") == "k"
