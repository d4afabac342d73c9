"""Checks the comments in the .ll files beside it.

Beside an integer stands its range, and `maybe poison` or `never poison` where that is the point. Beside a
loop's label stands the most back edges that it takes, and beside an array what its cells hold.
"""

from functools import cache
from pathlib import Path

import pytest

from regfuse.analysis.manager import Analyses
from regfuse.analysis.ranges.domain import Range
from regfuse.analysis.ranges.value_ranges import Ranges
from regfuse.ssa.values import Block
from tests.analysis.annotated import by_name, check_function, expectations, read_function, read_functions

FILES = sorted(Path(__file__).parent.glob("*.ll"))
CASES = {(path, name): said for path in FILES for name, said in expectations(path.read_text()).items()}


def describe(analyses, value):
    if isinstance(value, Block):
        count = analyses.ranges.most_back_edges(analyses.flow.loop_headed_by(value))
        return "unbounded" if count is None else f"back edges {count}"
    if value.type.is_integer:
        values = analyses.ranges.of(value)
    elif array := next((array for array in analyses.locals.arrays if array.storage is value), None):
        values = analyses.ranges.cells(array)
    else:
        return "untracked"
    return "any" if values == Range.full(values.bits) else str(values)


@cache
def functions_in(workers, path):
    return read_functions(workers, path.read_text())


@pytest.mark.parametrize(("path", "name"), CASES, ids=[f"{path.stem}-{name}" for path, name in CASES])
def test_comments(workers, path, name):
    expected = CASES[path, name]

    def as_asked(analyses, value):
        if expected[value.name].endswith("poison"):
            return "never poison" if analyses.ranges.is_well_defined(value) else "maybe poison"
        return describe(analyses, value)

    check_function(functions_in(workers, path)[name], expected, as_asked)


def unwritten_array(update):
    return f"""
    define i8 @f(i32 %i, i32 %j, i8 %x) {{
      %cells = alloca [8 x i8]
      %at = getelementptr i8, ptr %cells, i32 %i
      %old = load i8, ptr %at
      %small = and i8 %x, 3
      {update}
      store i8 %new, ptr %at
      %other = getelementptr i8, ptr %cells, i32 %j
      %read = load i8, ptr %other
      ret i8 %read
    }}"""


def read_when_taken_as_set(workers, update):
    analyses = Analyses(read_function(workers, unwritten_array(update)))
    ranges = Ranges(analyses.flow, analyses.locals.arrays, taken_as_set=analyses.locals.arrays)
    assert ranges.cells(*analyses.locals.arrays).holds(3)
    return ranges.of(by_name(analyses.function)["read"])


def test_cells_taken_as_set_hold_only_what_is_written(workers):
    assert str(read_when_taken_as_set(workers, "%new = add i8 %small, 1")) == "1..4"


def test_a_bitfield_set_in_a_cell_that_was_never_written_keeps_its_value(workers):
    update = "%cleared = and i8 %old, -4\n %new = or i8 %cleared, %small"
    assert read_when_taken_as_set(workers, update) == Range.full(8)
