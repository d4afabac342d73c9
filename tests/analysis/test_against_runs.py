"""Whatever an analysis says of a random function must be true of every run of it."""

from collections import Counter

import pytest

from regfuse.analysis.manager import Analyses
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Argument, Operation
from tests.analysis.interpreter import run, with_trip_numbers
from tests.analysis.programs import Program, inputs

SEEDS = range(600)


def sample(seed):
    function = Program(seed).promoted()
    blocks = [[[a, b, thread] for *_, thread in inputs(-seed, 3)] for a, b, _ in inputs(seed, 2)]
    return Analyses(function), [[run(function, arguments) for arguments in threads] for threads in blocks]


@pytest.fixture(scope="module")
def samples():
    """For each function, the runs of a few threads in each of two launches."""
    return list(map(sample, SEEDS))


def every_run(samples):
    return (
        (analyses, visits) for analyses, launches in samples for threads in launches for visits in threads
    )


def test_values_lie_in_their_ranges(samples):
    for analyses, launches in samples:
        ranges, visits = analyses.ranges, [visit for threads in launches for run in threads for visit in run]
        for source, (operation, operands, result) in {(v.source, step) for v in visits for step in v.steps}:
            where = analyses.function.name, analyses.flow.position[operation]
            if operation.type.is_integer and result is None:
                assert not ranges.is_well_defined(operation), where
            elif operation.type.is_integer:
                assert ranges.of(operation).holds(result), where
            first = operation.targets.index(source) if operation.opcode is Opcode.PHI else 0
            for position, value in enumerate(operands, first):
                if value is not None and operation.operands[position].type.is_integer:
                    assert ranges.at(operation, position).holds(value), where


def test_no_loop_goes_round_more_often_than_its_bound(samples):
    reached = set()
    for analyses, visits in every_run(samples):
        for _, trips in with_trip_numbers(analyses.flow, visits):
            for loop, count in trips.items():
                bound = analyses.ranges.most_back_edges(loop)
                assert bound is None or count <= bound, (analyses.function.name, loop.header)
                if count == bound and count > 1:
                    reached.add(loop)
    assert len(reached) > len(samples) / 40, "too few runs come near a bound to test it"


def test_uniform_values_are_the_same_in_all_threads(samples):
    for analyses, launches in samples:
        uniformity = analyses.uniformity
        for threads in launches:
            seen = {}
            for visit, trips in (
                each for visits in threads for each in with_trip_numbers(analyses.flow, visits)
            ):
                moment = tuple(trips.values())
                for operation, _, result in visit.steps:
                    if operation.type.is_integer and uniformity.is_uniform(operation):
                        assert seen.setdefault((operation, moment), result) == result, analyses.function.name


def test_threads_leave_a_loop_with_uniform_trips_together(samples):
    for analyses, launches in samples:
        for threads in launches if not analyses.flow.irreducible else ():
            left = {}
            for visits in threads:
                before = {}
                for visit, trips in with_trip_numbers(analyses.flow, visits):
                    for loop in filter(analyses.uniformity.has_uniform_trips, before.keys() - trips.keys()):
                        entry = (
                            loop,
                            *(before[outer] for outer in analyses.flow.loops_around(loop.header)[1:]),
                        )
                        exit = before[loop], visit.source
                        assert left.setdefault(entry, exit) == exit, analyses.function.name
                    before = trips


def test_a_value_is_live_from_its_definition_to_each_use(samples):
    for analyses, launches in samples:
        liveness, needed = analyses.liveness, set()
        points = {value: liveness.points(value) for value in list(liveness.uses)}
        for block, source, steps in reversed(launches[0][0]):
            real = [operation for operation, _, _ in steps if operation in liveness.real]
            for operation in reversed([op for op in real if op.opcode is not Opcode.PHI]):
                needed = needed - {operation} | {
                    v for v in operation.operands if isinstance(v, Operation | Argument)
                }
                assert all(liveness.point[operation] in points[value] for value in needed)
            arriving = [phi.incoming_value(source) for phi in real if phi.opcode is Opcode.PHI]
            needed = needed - set(block.phis) | {v for v in arriving if isinstance(v, Operation | Argument)}


def test_the_same_function_gets_the_same_ranges_again(samples):
    for analyses, _ in samples[:30]:
        again = Analyses(analyses.function.copy())
        ranges = [
            [f.ranges.of(op) for op in f.flow.position if op.type.is_integer] for f in (analyses, again)
        ]
        assert ranges[0] == ranges[1]


def test_the_functions_have_the_hard_shapes(samples):
    shapes = Counter()
    for analyses, _ in samples:
        flow = analyses.flow
        shapes["irreducible"] += bool(flow.irreducible)
        shapes["unreachable"] += len(flow.order) < len(analyses.function.blocks)
        shapes["several latches"] += any(loop.latches[1:] for loop in flow.loops)
        shapes["nest"] += any(loop.parent for loop in flow.loops)
        shapes["array"] += any(array.initializers and array.loads for array in analyses.locals.arrays)
    assert min(shapes.values()) >= 5, shapes
