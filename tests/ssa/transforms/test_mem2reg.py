from regfuse.ssa.builder import Builder
from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.transforms.mem2reg import Variable, promote
from regfuse.ssa.transforms.reg2mem import demote_outside_uses, demote_phis
from regfuse.ssa.values import Undefined
from tests.analysis.interpreter import returned, run
from tests.analysis.programs import Program, inputs
from tests.ssa.well_formed import assert_well_formed

SEEDS = range(40)


def behaviour(function, variables=()):
    runs = [run(function, arguments, variables) for arguments in inputs(0, 3)]
    return [([visit.block for visit in visits], returned(visits)) for visits in runs]


def test_promotion_removes_the_variables_and_changes_no_result():
    for program in map(Program, SEEDS):
        before = behaviour(program.function, program.initial)
        function = program.promoted()
        assert_well_formed(function)
        assert not any(isinstance(value, Variable) for op in function.operations() for value in op.operands)
        assert behaviour(function) == before


def test_no_phi_is_placed_where_nothing_reads_the_variable():
    for program in map(Program, SEEDS):
        # Each load gets a user, so that a phi without one was never loaded.
        for block in program.function.blocks:
            loads = [operation for operation in block.operations if operation.opcode is Opcode.LOAD]
            pins = []
            for load in loads:
                Builder(pins).pin(load)
            block.operations[-1:-1] = pins
        phis = promote(program.function, program.initial)
        users = program.function.users()
        assert all(set(users[phi]) - {phi} for phi in phis)


def test_demoting_phis_and_promoting_them_again_changes_no_result():
    for function in (Program(seed).promoted() for seed in SEEDS):
        before, initial = behaviour(function), {}
        for block in function.blocks:
            initial |= demote_phis(block)
        assert not any(block.phis for block in function.blocks)
        promote(function, initial)
        assert_well_formed(function)
        assert behaviour(function) == before


def test_uses_outside_a_region_go_through_variables():
    routed = 0
    for function in (Program(seed).promoted() for seed in SEEDS):
        for loop in ControlFlow(function).loops[:1]:
            variables, stores = {phi: Variable() for phi in loop.header.phis}, []
            # A use after the loop, wherever the header dominates one.
            flow = ControlFlow(function)
            for block in (b for b in flow.order if b not in loop and flow.dominates(loop.header, b)):
                if not block.successors:
                    block.terminator.operands += variables
            before = behaviour(function)
            for phi, variable in variables.items():
                Builder(stores).store(variable, phi)
            loop.header.operations[len(stores) : len(stores)] = stores
            demote_outside_uses(function, dict.fromkeys(variables, loop.blocks), variables)
            outside = [op for block in function.blocks if block not in loop for op in block.operations]
            operands = {value for op in outside if op.opcode is not Opcode.PHI for value in op.operands}
            assert operands.isdisjoint(variables)
            routed += not operands.isdisjoint(variables.values())
            promote(
                function, {variable: Undefined(phi.type, poison=True) for phi, variable in variables.items()}
            )
            assert_well_formed(function)
            assert behaviour(function) == before
    assert routed > 5
