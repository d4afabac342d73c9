import pytest

from regfuse.explanation.source import source_text


@pytest.mark.parametrize(
    ("marked", "target"),
    [
        ("acc[i][j[0]] += a ^* b;", "acc"),
        ("u32 i = x >> 28, j = y ^& 15, k = 0;", "j"),
        ("for (int i = 0; i < n; k^++) s = 1;", "k"),
        ("for (;; ^++k) s = 1;", "k"),
        ("state.x = y ^+ 1;", "state"),
        ("x = 1; if (a ^== b) f();", None),
        ("/* y = */ f(a ^+ b);", None),
    ],
)
def test_a_column_leads_to_the_variable_that_is_assigned(marked, target):
    assert source_text.assigned_at(marked.replace("^", ""), marked.index("^") + 1) == target


def test_loops_are_found_in_any_style():
    lines = [
        "for (;;)  // while (this) is no loop",
        "{",
        "#pragma unroll",
        "  do {",
        "    wait_for(x);",
        "  } while (x);",
        "}",
        "for k in range(4):",
        "    x += k",
        "",
        "done()",
    ]
    extents = {first: source_text.last_line_of_loop(lines, first) for first in source_text.loop_lines(lines)}
    assert extents == {1: 6, 4: 6, 8: 9}
