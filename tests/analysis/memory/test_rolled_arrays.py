import pytest

from regfuse.analysis.memory.rolled_arrays import arrays_held_by_rolling
from tests.analysis.annotated import read_function

ROLLED = ", !llvm.loop !0"


@pytest.mark.parametrize(
    ("index", "bound", "marks", "expected"),
    [
        ("%i", "4", ROLLED, [("cells", "loop")]),
        ("%i", "4", "", []),
        ("%n", "4", ROLLED, []),
        ("%i", "%n", ROLLED, []),
    ],
    ids=["by a rolled counter", "not rolled", "by data", "with no trip count"],
)
def test_an_array_is_held_only_if_unrolling_would_free_it(workers, index, bound, marks, expected):
    text = f"""
    define void @f(i32 %n) {{
    entry:
      %cells = alloca [4 x float]
      br label %loop
    loop:
      %i = phi i32 [ 0, %entry ], [ %next, %loop ]
      %at = getelementptr float, ptr %cells, i32 {index}
      store float 1.0, ptr %at
      %next = add i32 %i, 1
      %more = icmp slt i32 %next, {bound}
      br i1 %more, label %loop, label %done{marks}
    done:
      ret void
    }}
    !0 = distinct !{{!0, !{{!"llvm.loop.unroll.disable"}}}}"""
    held = arrays_held_by_rolling(read_function(workers, text))
    assert [(storage.name, loop.header.name) for storage, loop in held] == expected
