"""A budget is written into the kernel, and the back end keeps to it."""

from regfuse.passes.budget import Budget
from tests.passes.single_pass import assert_same_bytes, kernel, resources, rewrite


def holding(count, attributes=""):
    """All of the loads come before the first store."""
    loads = (
        f"%from{n} = getelementptr i32, ptr %mine, i32 {n}\n%v{n} = load volatile i32, ptr %from{n}"
        for n in range(count)
    )
    stores = (
        f"%to{n} = getelementptr i32, ptr %out, i32 {n}\nstore volatile i32 %v{n}, ptr %to{n}"
        for n in reversed(range(count))
    )
    lines = ["%mine = getelementptr i32, ptr %in, i32 %tid", *loads, *stores]
    return kernel("\n".join(lines), attributes=attributes)


def test_the_back_end_keeps_to_the_budget(workers):
    rewritten = rewrite(workers, holding(60), Budget(registers=40))
    assert (
        resources(workers, rewritten.after).registers <= 40 < resources(workers, rewritten.before).registers
    )
    assert_same_bytes(workers, rewritten, block=(1, 1, 1))


def test_spills_can_go_to_shared_memory(workers):
    source = holding(60, '"nvvm.reqntid"="64"')
    plain, shared = (
        resources(workers, rewrite(workers, source, Budget(registers=40, spill_to_shared=choice)).after)
        for choice in (False, True)
    )
    assert plain.shared_bytes == 0 < shared.shared_bytes
    assert shared.stack_bytes < plain.stack_bytes


def test_a_kernel_keeps_its_own_budget(workers):
    _, after, pass_result = rewrite(workers, holding(2, '"nvvm.maxnreg"="64"'), Budget(registers=40))
    assert (pass_result.changed, pass_result.declined) == (False, ["its own budget of 64 registers is kept"])
    assert '"nvvm.maxnreg"="64"' in after


def test_a_device_function_gets_none(workers):
    _, after, pass_result = rewrite(workers, holding(2).replace("ptx_kernel ", ""), Budget(registers=40))
    assert not pass_result.changed
    assert "maxnreg" not in after
