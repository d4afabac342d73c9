"""The intermediate representation: one SSA form, close to LLVM's, for LLVM IR, PTX and SPIR-V alike.

A `Function` is a list of `Block`s, and a block a list of `Operation`s: phis first, a terminator last. An
operation is also its own result, a `Value`, as are constants and arguments. There are no use lists: ask
`Function.users()`. Integers are signless and have LLVM's semantics, poison included. Any instruction that no
pass looks into, float arithmetic among them, is OPAQUE: its `traits` say what it may do, and its `payload`
lets its format print it back. A shader's structured control flow is a `Construct` on each header block.

    LLVM                               here
    alloca, getelementptr, icmp        Opcode.LOCAL, OFFSET, COMPARE
    nsw, nuw, exact; noundef           Trait.CLAIMS; Trait.WELL_DEFINED
    i1, !range, !llvm.loop             FLAG, `bounds`, `Block.marks`
    IRBuilder, TargetTransformInfo     Builder, Machine
    DominatorTree, LoopInfo            ControlFlow, in cfg.py
    Transforms/Utils                   transforms/
"""
