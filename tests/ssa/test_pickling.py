from regfuse.formats.ptx.program import PtxProgram
from regfuse.ssa.pickling import pickled, unpickled
from tests.passes.ptx_kernels import kernel


def test_a_function_with_long_chains_of_values_and_blocks_comes_back_the_same():
    steps = (f"$L{n}: add.u32 %t, %t, %n; setp.eq.u32 %c, %t, 7; @%c bra $L0;" for n in range(400))
    program = PtxProgram(kernel("\n".join([*steps, "st.global.u32 [%p], %t;"])))
    copy, function = unpickled(pickled((program, program.functions["k"])))
    assert function is copy.functions["k"]
    assert copy.write(copy.functions) == program.write(program.functions)
