import pytest

from regfuse.runtime.pack_tags import Tag, replace_tags


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ('call void asm sideeffect "// regfuse.pack 2 g $0", "r"(i32 %x)', Tag(0, 2, "g", "i32", "%x")),
        (
            'tail call void asm sideeffect "// regfuse.check 40 a.b $0", "l"(i64 7) #3, !dbg !4, !srcloc !5',
            Tag(0, 40, "a.b", "i64", "7"),
        ),
        (
            'call void asm sideeffect alignstack inteldialect "\\09// regfuse.pack 3 state ${0}\\0A", '
            '"r,~{memory}"(i32 noundef %"x (1)") #1, !srcloc !2',
            Tag(0, 3, "state", "i32", '%"x (1)"'),
        ),
    ],
)
def test_each_front_ends_spelling_is_found(call, expected):
    assert replace_tags(f"a:\n  {call}\n  ret void", lambda tag: "  X") == ("a:\n  X\n  ret void", [expected])


def test_tags_are_numbered_and_other_assembly_stays():
    tag = '  call void asm sideeffect "// regfuse.pack 2 g $0", "r"(i32 %x)'
    other = '  call void asm sideeffect "// a remark $0", "r"(i32 %x)'
    text, _ = replace_tags("\n".join([tag, other, tag]), lambda tag: str(tag.index))
    assert text == f"0\n{other}\n1"
