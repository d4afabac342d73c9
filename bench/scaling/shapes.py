"""Synthetic modules that grow along one axis each. All have small values, local arrays and addresses."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from bench.scaling.writer import ARRAY_CELLS, Writer

_COUNTERS = 12
_STEPS_HELD = 16
_NESTS = 3  # a single one takes too little memory to measure


@dataclass(frozen=True)
class Shape:
    name: str
    write: Callable[[Writer, int], None]
    size: int  # of the larger module


def _one_block(code: Writer, steps: int) -> None:
    """An unrolled hash. Each step leaves a small value and an address for a later one."""
    with code.kernel("main") as thread:
        state, tally, held = thread, code.array(), deque[tuple[str, str]]()
        for step in range(steps):
            address = code.address(thread, 64 * step)
            state = _mixed(code, state, code.load(address))
            held.append((address, _field(code, state, step)))
            if len(held) > _STEPS_HELD:
                code.store(*held.popleft())
            if step % 4 == 0:
                state = code.compute(state, "+", _tallied(code, tally, state))
        code.store(code.address(thread, 1), state)


def _branches(code: Writer, steps: int) -> None:
    """A long run of conditional updates to a few counters."""
    with code.kernel("main") as thread:
        state, tally, counters = thread, code.array(), _counters(code, _COUNTERS)
        for step in range(steps):
            address = code.address(thread, 64 * step)
            state = _mixed(code, state, code.load(address))
            with code.when_below(_field(code, state, step), 3):
                _bump(code, counters[step % _COUNTERS], state)
                code.store(address, _tallied(code, tally, state) if step % 4 == 0 else state)
        _report(code, thread, counters)


def _early_exits(code: Writer, steps: int) -> None:
    """An unrolled search, which may end at any step."""
    with code.kernel("main") as thread:
        tally, counters = code.array(), _counters(code, 3)
        with code.loop(code.load(code.address(thread, 1)), counters) as trip:
            for step in range(steps):
                state = _mixed(code, trip, code.load(code.address(thread, 64 * step)))
                code.break_if_below(state, step + 1)
                _bump(code, counters[step % 3], _tallied(code, tally, state) if step % 4 == 0 else state)
        _report(code, thread, counters)


def _live_values(code: Writer, count: int) -> None:
    """One loop, through all of whose branches this many counters and addresses are live, and some arrays."""
    with code.kernel("main") as thread:
        counters, arrays = _counters(code, count), [code.array() for _ in range(0, count, 8)]
        addresses = [code.address(thread, 64 * number) for number in range(count)]
        with code.loop(code.load(code.address(thread, 1)), counters) as trip:
            for number, (counter, address) in enumerate(zip(counters, addresses, strict=True)):
                state = _mixed(code, trip, code.load(address))
                with code.when_below(_field(code, state, number), 3):
                    _bump(code, counter, state)
                    if number % 4 == 0:
                        code.store(address, _tallied(code, arrays[number // 8], state))
        _report(code, thread, counters)


def _loops_in_sequence(code: Writer, loops: int) -> None:
    with code.kernel("main") as thread:
        counters, tally = _counters(code, _COUNTERS), code.array()
        for number in range(loops):
            _counting_loop(code, thread, [counters[(number + n) % _COUNTERS] for n in (0, 5)], tally, number)
        _report(code, thread, counters)


def _loops_with_floats(code: Writer, loops: int) -> None:
    """Every other loop adds to one sum of products, whose rounding the passes have to keep."""
    with code.kernel("main") as thread:
        counters, tally, total = _counters(code, _COUNTERS), code.array(), code.float_sum()
        for number in range(0, loops, 2):
            _counting_loop(code, thread, [counters[(number + n) % _COUNTERS] for n in (0, 5)], tally, number)
            with code.loop(16, [total]) as trip:
                code.accumulate(total, code.load(code.address(code.compute(thread, "+", trip), 64 * number)))
        code.store(code.address(thread, 2), code.rounded(total))
        _report(code, thread, counters)


def _nested_loops(code: Writer, depth: int) -> None:
    """Each level has a counter and an address that it needs again after the levels inside it."""
    with code.kernel("main") as thread:
        total, tally = code.variable(0), code.array()
        for _ in range(_NESTS):
            with ExitStack() as levels:
                for level in range(depth):
                    counter, address = code.variable(0), code.address(thread, 64 * level)
                    trips = _field(code, code.load(address), level) if level % 2 else 5
                    levels.callback(_report, code, thread, [counter])
                    trip = levels.enter_context(code.loop(trips, [total, counter]))
                    state = _mixed(code, trip, code.load(address))
                    _bump(code, counter, state)
                    step = _tallied(code, tally, state) if level % 4 == 0 else _field(code, state, level)
                    code.set(total, code.compute(code.get(total), "+", step))
                    levels.callback(code.store, address, trip)
        _report(code, thread, [total])


def _kernels(code: Writer, count: int) -> None:
    for number in range(count):
        with code.kernel(f"kernel{number}") as thread:
            _small_body(code, thread, number)


def _kernels_with_calls(code: Writer, count: int) -> None:
    """Each calls one function that all share, and one that it shares with a few others."""
    for name in "common", *(f"helper{number}" for number in range(0, count, 4)):
        with code.function(name) as argument:
            code.give_back(_small_body(code, argument, 0))
    for number in range(count):
        with code.kernel(f"kernel{number}") as thread:
            result = code.call("common", _small_body(code, thread, number))
            code.store(code.address(thread, 2), code.call(f"helper{number - number % 4}", result))


def _small_body(code: Writer, index: str, seed: int) -> str:
    counters = _counters(code, 3)
    _counting_loop(code, index, counters, code.array(), seed)
    _report(code, index, counters)
    return code.get(counters[0])


def _counting_loop(code: Writer, index: str, counters: Sequence[str], tally: str, seed: int) -> None:
    addresses = [code.address(index, 64 * (seed + number)) for number in range(len(counters))]
    with code.loop(code.load(addresses[0]) if seed % 2 else 100, counters) as trip:
        state = trip
        for counter, address in zip(counters, addresses, strict=True):
            state = _mixed(code, state, code.load(address))
            _bump(code, counter, state)
        code.store(addresses[0], _tallied(code, tally, state))


def _mixed(code: Writer, state: str, value: str) -> str:
    return code.compute(code.compute(state, "^", value), "*", 0x01000193)


def _field(code: Writer, value: str, seed: int) -> str:
    return code.compute(code.compute(value, ">>", 8 + seed % 16), "&", 7)


def _counters(code: Writer, count: int) -> list[str]:
    return [code.variable(0) for _ in range(count)]


def _bump(code: Writer, counter: str, by: str) -> None:
    code.set(counter, code.compute(code.compute(code.get(counter), "+", code.compute(by, "&", 1)), "&", 15))


def _tallied(code: Writer, array: str, value: str) -> str:
    cell = code.cell(array, code.compute(value, "&", ARRAY_CELLS - 1))
    old = code.load(cell)
    code.store(cell, code.compute(code.compute(old, "+", 1), "&", 3))
    return old


def _report(code: Writer, index: str, counters: Sequence[str]) -> None:
    for number, counter in enumerate(counters):
        code.store(code.address(index, 3 + number), code.get(counter))


SHAPES = (
    Shape("one_block", _one_block, 12_000),
    Shape("branches", _branches, 1500),
    Shape("early_exits", _early_exits, 2000),
    Shape("live_values", _live_values, 1200),
    Shape("loops_in_sequence", _loops_in_sequence, 500),
    Shape("loops_with_floats", _loops_with_floats, 600),
    Shape("nested_loops", _nested_loops, 200),
    Shape("kernels", _kernels, 200),
    Shape("kernels_with_calls", _kernels_with_calls, 120),
)
