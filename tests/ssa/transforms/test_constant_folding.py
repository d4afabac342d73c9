import pytest

from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.simplify import simplified
from regfuse.ssa.transforms.constant_folding import fold_constants, remove_trivial_phis
from regfuse.ssa.transforms.dead_code import remove_dead_values, remove_unreachable_blocks
from regfuse.ssa.types import VOID
from regfuse.ssa.values import Constant, Construct, Operation, Undefined
from tests.analysis.annotated import by_name, read_function
from tests.analysis.interpreter import returned, run
from tests.analysis.programs import Program, inputs
from tests.ssa.well_formed import assert_well_formed

LOOP = """
define i8 @f(i8 %x, i1 %c) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %latch ]
  %same = phi i8 [ %x, %entry ], [ %same, %latch ]
  br i1 %c, label %latch, label %merge
latch:
  %next = add i8 %i, 1
  br label %loop
merge:
  ret i8 %same
}"""


@pytest.fixture(scope="module")
def finished_runs():
    functions = [Program(seed).promoted() for seed in range(60)]
    results = [[(arguments, returned(run(f, arguments))) for arguments in inputs(1, 3)] for f in functions]
    return [(f, [each for each in runs if each[1]]) for f, runs in zip(functions, results, strict=True)]


@pytest.mark.parametrize("tidy", [remove_unreachable_blocks, remove_dead_values, fold_constants])
def test_tidying_changes_no_result_but_poison(finished_runs, tidy):
    shrunk = 0
    for original, runs in finished_runs:
        tidy(function := original.copy())
        assert_well_formed(function)
        shrunk += len(list(function.operations())) < len(list(original.operations()))
        for arguments, before in runs:
            after = returned(run(function, arguments))
            assert all(old in (None, new) for old, new in zip(before, after, strict=True)), function.name
    assert shrunk >= 3


def test_folding_leaves_nothing_to_fold(finished_runs):
    for original, _ in finished_runs:
        fold_constants(function := original.copy())
        flow = ControlFlow(function)
        assert set(flow.order) == set(function.blocks)
        assert not any(map(simplified, function.operations()))
        for branch in (block.terminator for block in function.blocks):
            if branch.opcode is Opcode.JUMP:
                assert len(flow.predecessors[branch.targets[0]]) > 1
            elif branch.targets:
                assert not isinstance(branch.operands[0], Constant)


def test_a_copy_shares_no_operation_or_block(finished_runs):
    for original, _ in finished_runs:
        mentioned = {each for op in original.copy().operations() for each in (op, *op.operands, *op.targets)}
        assert mentioned.isdisjoint([*original.arguments, *original.blocks, *original.operations()])


def test_a_phi_of_one_value_and_itself_is_that_value(workers):
    function = read_function(workers, LOOP)
    remove_trivial_phis(function)
    named = by_name(function)
    assert named["loop"].phis == [named["i"]]
    assert named["merge"].terminator.operands == [named["x"]]


def test_a_dead_cycle_goes_even_if_a_debugger_watches_it(workers):
    function = read_function(workers, LOOP)
    named = by_name(function)
    record = Operation(Opcode.DEBUG, VOID, [named["i"], named["same"]])
    named["merge"].operations.insert(0, record)
    remove_dead_values(function)
    assert by_name(function).keys().isdisjoint(["i", "next"])
    assert record.operands == [Undefined(named["i"].type, poison=True), named["same"]]


@pytest.mark.parametrize(("taken", "cut_off"), [("latch", "merge"), ("merge", "latch")])
def test_the_blocks_of_a_construct_outlive_the_last_edge_to_them(workers, taken, cut_off):
    function = read_function(workers, LOOP)
    named = by_name(function)
    named["loop"].construct = Construct(named["merge"], named["latch"])
    named["loop"].operations[-1] = Operation(Opcode.JUMP, VOID, [], [named[taken]])
    for _ in range(2):
        fold_constants(function)
        assert_well_formed(function)
        assert len(function.blocks) == 4
        (stub,) = named[cut_off].operations
        assert (stub.operands, stub.targets) == ([], [named["loop"]] if cut_off == "latch" else [])
