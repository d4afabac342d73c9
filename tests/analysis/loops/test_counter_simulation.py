from itertools import islice

import pytest

from regfuse.analysis.loops.counter_simulation import certain_values
from regfuse.ssa.cfg import ControlFlow
from tests.analysis.annotated import by_name, read_function

USE = "%user = freeze i8 %i"


def replayed(workers, body, start="0", test="icmp ult i8 %next, 10"):
    text = f"""
    define void @f(i8 %n, i1 %data) {{
    entry:
      br label %loop
    loop:
      %i = phi i8 [ {start}, %entry ], [ %next, %latch ]
      {body}
      br label %latch
    latch:
      %next = add i8 %i, 3
      %more = {test}
      br i1 %more, label %loop, label %done
    done:
      ret void
    }}"""
    function = read_function(workers, text)
    return list(islice(certain_values(ControlFlow(function), by_name(function)["user"]), 100))


def test_a_counter_takes_each_of_its_values(workers):
    assert replayed(workers, USE) == [0, 3, 6, 9]


def test_so_does_what_is_computed_from_it(workers):
    body = "%odd = trunc i8 %i to i1\n%value = select i1 %odd, i8 %i, i8 -1\n%user = freeze i8 %value"
    assert replayed(workers, body) == [255, 3, 255, 9]


def test_only_the_first_trip_is_certain_when_the_bound_is_unknown(workers):
    assert replayed(workers, USE, test="icmp ult i8 %next, %n") == [0]


def test_nothing_is_certain_when_the_start_is_unknown(workers):
    assert replayed(workers, USE, start="%n") == []


def test_an_exit_before_the_use_cuts_it_short(workers):
    body = f"%stop = icmp eq i8 %i, 6\nbr i1 %stop, label %done, label %on\non:\n{USE}"
    assert replayed(workers, body) == [0, 3]


def test_a_use_that_may_be_skipped_is_never_certain(workers):
    assert replayed(workers, f"br i1 %data, label %some, label %latch\nsome:\n{USE}") == []


@pytest.mark.parametrize("arms", ["label %leaving, label %using", "label %using, label %leaving"])
def test_an_inner_loop_may_leave_before_it_reaches_the_use(workers, arms):
    body = f"""
      br label %inner
    inner:
      br i1 %data, {arms}
    leaving:
      br i1 %data, label %done, label %inner
    using:
      {USE}"""
    assert replayed(workers, body) == []
