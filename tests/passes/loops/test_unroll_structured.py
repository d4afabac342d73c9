import re

import pytest

from regfuse.passes.loops.marking import MarkLoops
from regfuse.passes.loops.policy import ApplyLoopPolicy
from regfuse.passes.loops.unroll_untagged import UnrollUntagged
from regfuse.ssa.machine import MESA_AMD
from regfuse.ssa.values import Unroll
from tests.formats.spirv.modules import disassemble, run_tool, shader
from tests.passes.shader_loops import Code, rewritten


def unrolled(data, cap=None, **policies):
    """The text and the remarks."""

    def rewrite(function):
        MarkLoops(policies={f"loop_{name}": policy for name, policy in policies.items()}).run(function)
        return ApplyLoopPolicy(max_unroll=cap).run(function)

    written, pass_result = rewritten(data, rewrite)
    return disassemble(written), " | ".join(pass_result.done + pass_result.declined)


def controls(text):
    return re.findall(r"OpLoopMerge \S+ \S+ (.*)", text)


def votes(text):
    return text.count("OpGroupNonUniformIAdd")


def voting(end, shape="glsl_for", **options):
    code = Code()
    getattr(code, shape)("i", 0, end, lambda: (code.vote(), code.add("i")), **options)
    return code


@pytest.mark.parametrize("shape", ["glsl_for", "do_while", "rust_for"])
def test_a_constant_count_leaves_one_block(shape):
    text, remarks = unrolled(voting(3, shape).assemble(), i=Unroll.FULL)
    assert (votes(text), text.count("OpLabel")) == (3, 1) and "unrolled fully, to 3 copies" in remarks


@pytest.mark.parametrize("shape", ["glsl_for", "rust_for"])
def test_up_to_two_trips_become_straight_code(shape):
    code = Code()
    getattr(code, shape)(
        "i", 0, ("%a", "%", 3), lambda: (code.vote(), code.when(("i", "==", "%b"), code.leave))
    )
    text, _ = unrolled(code.assemble(), i=Unroll.FULL)
    assert (votes(text), controls(text), "OpSwitch" in text) == (2, [], False)


def test_the_search_may_flatten_a_brief_loop_but_not_one_left_to_the_driver():
    for control, left in ("None", []), ("Unroll", ["Unroll"]), ("DontUnroll", ["DontUnroll"]):
        data = voting(("%a", "%", 3), control=control).assemble()
        written, _ = rewritten(data, lambda function: UnrollUntagged(factor=None).run(function, MESA_AMD))
        assert controls(disassemble(written)) == left


@pytest.mark.parametrize("policy", [Unroll.FULL, 2])
@pytest.mark.parametrize("way", ["leave", "skip", "finish"])
@pytest.mark.parametrize("within", ["ifs", "switches"])
def test_a_way_out_from_deep_inside(policy, way, within):
    code = Code()

    def out():
        code.when(("i", "<", "%b"), lambda: (code.vote(), getattr(code, way)()))
        code.vote()

    def body():
        if within == "ifs":
            code.when(("i", "!=", "%a"), out)
        else:
            code.switch(
                "%a", lambda: code.switch("i", out, code.vote), lambda: code.vote() or True, code.vote
            )
        code.vote()

    code.glsl_for("i", 0, 3, body)
    text, remarks = unrolled(data := code.assemble(), i=policy)
    assert "warning" not in remarks
    assert votes(text) > votes(disassemble(data))


@pytest.mark.parametrize("merged", [False, True])
def test_a_nest_whose_inner_count_is_the_outer_counter(merged):
    code = Code()
    code.glsl_for("i", 0, 4, lambda: code.glsl_for("j", 0, "i", code.vote))
    code.do_while("k", 0, 2, code.vote)
    data = run_tool("spirv-opt", code.assemble(), "--ssa-rewrite", *["--merge-blocks"] * merged)

    def rewrite(function):
        for block in function.blocks:
            if block.construct:
                block.set_policy(Unroll.FULL)
        return ApplyLoopPolicy().run(function)

    text = disassemble(rewritten(data, rewrite)[0])
    assert (votes(text), controls(text)) == (8, [])


@pytest.mark.parametrize(
    ("end", "uniform", "leftover", "loops", "tests"),
    [
        (6, False, "no remainder", 1, 1),
        (7, False, "no remainder", 1, 1),
        ("%a", False, "each copy keeps its exit test", 1, 3),
        ("%a", True, "with a remainder loop", 2, 2),
    ],
)
def test_a_factor(end, uniform, leftover, loops, tests):
    def rewrite(function):
        return ApplyLoopPolicy().run(function)

    data = voting(end, control="MinIterations|IterationMultiple|PartialCount 0 1 3").assemble("1.4", uniform)
    for inputs in ([(4, 0), (4, 1)], [(2, 0)], [(6, 0)]) if uniform else ([(4, 0), (2, 0), (0, 0)],):
        written, pass_result = rewritten(data, rewrite, inputs)
    text = disassemble(written)
    assert pass_result.done == [f"the loop at %loop_i is unrolled to 3 copies; {leftover}"]
    assert (controls(text), text.count("OpBranchConditional")) == (["DontUnroll"] * loops, tests)


def test_a_vote_on_the_way_out_also_rules_out_a_remainder():
    code = Code()
    code.set(i=0)
    with code.loop("i", step={"i": ("i", "+", 1)}):
        code.when(("%a", "<=", "i"), lambda: (code.vote(), code.leave()))
    assert "each copy keeps its exit test" in unrolled(code.assemble(), i=2)[1]


def test_marks_and_the_cap():
    data = voting(8, control="Unroll").assemble()
    assert controls(unrolled(data)[0]) == controls(unrolled(data, cap=8)[0]) == ["Unroll"]
    for copies, (text, _) in (4, unrolled(data, cap=4)), (1, unrolled(data, i=Unroll.ROLLED)):
        assert (controls(text), votes(text)) == (["DontUnroll"], copies)


def test_an_unknown_count_is_declined():
    text, remarks = unrolled(voting("%a").assemble(), i=Unroll.FULL)
    assert votes(text) == 1 and remarks.endswith("not unrolled fully: its trip count is unknown")


def test_a_pointer_that_outlives_its_loop_is_declined():
    data = shader(
        """
        OpBranch %loop_i
        %loop_i = OpLabel
        %i = OpPhi %uint %u0 %entry %next %loop_i
        %next = OpIAdd %uint %i %u1
        %place = OpAccessChain %word_in %data %u0 %next
        %more = OpULessThan %bool %next %u2
        OpLoopMerge %end %loop_i None
        OpBranchConditional %more %loop_i %end
        %end = OpLabel
        OpStore %place %a"""
    )
    assert unrolled(data, i=Unroll.FULL)[1].endswith("its copies would have to merge a pointer or an image")
