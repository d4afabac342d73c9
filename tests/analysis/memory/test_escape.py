import pytest

from regfuse.analysis.manager import Analyses
from regfuse.analysis.memory.copy_groups import copy_groups
from tests.analysis.annotated import read_function


def alias_sets(workers, body):
    text = f"""
    declare void @sink(ptr)
    define void @f(i32 %i, i1 %c, ptr %outside) {{
    entry:
      %a = alloca [6 x i8]
      %b = alloca [4 x i32]
      {body}
      ret void
    }}"""
    return Analyses(read_function(workers, text)).alias_sets


def copy(destination, source, length=4):
    return f"call void @llvm.memcpy.p0.p0.i32(ptr {destination}, ptr {source}, i32 {length}, i1 false)\n"


def names(sets):
    return "".join(storage.name for aliases in sets for storage in aliases.starts)


@pytest.mark.parametrize("tie", ["%p = select i1 %c, ptr %a, ptr %b", "%p = icmp eq ptr %a, %b"])
def test_allocations_whose_pointers_meet_are_one_set_and_start_on_words(workers, tie):
    (aliases,) = alias_sets(workers, tie).movable
    assert (list(aliases.starts.values()), aliases.size) == ([0, 8], 24)


def test_an_access_knows_its_size_spacing_and_direction(workers):
    body = "%p = getelementptr i64, ptr %b, i32 %i\n store i16 1, ptr %p\n" + copy("%a", "%b", 6)
    a, b = alias_sets(workers, body).movable
    described = [(x.is_write, x.size, x.spacing, x.is_indexed) for x in (*a.accesses, *b.accesses)]
    assert described == [(True, 6, 0, False), (True, 2, 8, True), (False, 6, 0, False)]


@pytest.mark.parametrize(
    ("use", "reason"),
    [
        ("call void @sink(ptr %a)", "its address escapes"),
        ("store ptr %a, ptr %outside", "its address escapes"),
        ("store volatile i8 0, ptr %a", "it is volatile"),
        ("%p = select i1 %c, ptr %a, ptr %outside", "merged or compared with others"),
        ("%p = icmp eq ptr %a, null", "merged or compared with others"),
        (copy("%a", "%outside", "%i"), "a length that isn't known"),
        ("ret void\ndead:\n store i8 0, ptr %a", "unreachable code"),
        (
            "br label %join\ndead:\n %loop = getelementptr i8, ptr %loop, i32 1\n br label %join\n"
            "join:\n %p = phi ptr [ %a, %entry ], [ %loop, %dead ]",
            "merged or compared with others",
        ),
    ],
)
def test_a_use_that_cannot_be_followed_pins_only_its_own_set(workers, use, reason):
    found = alias_sets(workers, use)
    assert reason in found.all[0].obstacle
    assert names(found.movable) == "b"


@pytest.mark.parametrize(
    ("body", "groups"),
    [
        ("", ["a", "b"]),
        (copy("%b", "%a"), ["ab"]),
        (copy("%a", "%outside"), ["b"]),
        (copy("%b", "%a") + "call void @sink(ptr %b)", []),
        (copy("%b", "%a") + "store float 1.0, ptr %a", []),
    ],
    ids=["apart", "copied", "from outside", "one escapes", "one holds floats"],
)
def test_sets_that_are_copied_to_one_another_are_split_together_or_not_at_all(workers, body, groups):
    assert list(map(names, copy_groups(alias_sets(workers, body)))) == groups
