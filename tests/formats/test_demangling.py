from regfuse.formats.demangling import demangled, short_name


def test_names_are_demangled(workers):
    expected = {
        "_ZN5space1kILi4EEEvPf": "space::k<4>",
        "_ZN12_GLOBAL__N_11kEPFviE": "(anonymous namespace)::k",
        "_ZN7kernels3add17h0123456789abcdefE": "kernels::add",
        "_ZN29_$LT$a..B$u20$as$u20$c..D$GT$1f17h0123456789abcdefE": "<a::B as c::D>::f",
        "_RNvCs1234_7kernels3add": "kernels::add",
        "_Znot mangled": "_Znot mangled",
        "f": "f",
    }
    assert {symbol: short_name(name) for symbol, name in demangled(workers, expected).items()} == expected
    assert short_name(f"void k<a<{'int, ' * 30}int>, 2>(int)") == "k<..., 2>"
