from itertools import product

from regfuse.formats.abridging import abridged

SPACE = "library::version_300001::detail::"


def test_only_what_tells_instances_apart_is_kept_of_a_long_argument():
    names = [
        f"{SPACE}sort<{SPACE}policy<{key}, {'x' * 80}>::P900, true, {'y' * 40}>" for key in ("int", "long")
    ]
    assert list(abridged(names).values()) == [
        f"sort<policy<{key}, ...>::P900, true, ...>" for key in ("int", "long")
    ]


def test_names_that_differ_anywhere_stay_different():
    spaces, types = ("a::", "b::"), ("int", f"pair<int, {'z' * 90}>", "f(int, x<1>)::{lambda()#1}", "(1 < 2)")
    parts = product(spaces, types, spaces, types, ("", "::in<1>", "::in<2>"))
    names = [f"{outer}k<{first}, {inner}t<{second}>{tail}>" for outer, first, inner, second, tail in parts]
    assert len(set(abridged(names).values())) == len(names)


def test_short_names_and_unpaired_brackets_are_left_alone():
    names = ["space::k<4, float>", "f", "operator<" + "x" * 100]
    assert list(abridged(names).values()) == names
