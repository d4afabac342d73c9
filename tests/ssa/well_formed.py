from regfuse.ssa.cfg import ControlFlow
from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.values import Operation


def assert_well_formed(function):
    """Phis come first and match their blocks' predecessors, and each definition dominates its uses."""
    flow = ControlFlow(function)
    for block in flow.order:
        predecessors = [source for source in function.blocks if block in source.successors]
        assert block.phis == [operation for operation in block.operations if operation.opcode is Opcode.PHI]
        for phi in block.phis:
            assert sorted(phi.targets, key=function.blocks.index) == predecessors
        for operation in block.operations:
            for position, operand in enumerate(operation.operands):
                user = operation.targets[position].terminator if operation.opcode is Opcode.PHI else operation
                if isinstance(operand, Operation) and user in flow.position:
                    assert flow.precedes(operand, user), (function.name, operand, user)
