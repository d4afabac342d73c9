from regfuse.ssa.opcodes import Opcode
from regfuse.ssa.transforms.common_subexpressions import eliminate_common_subexpressions
from tests.helpers.kernels.snippets import analyses_of, kernel, named


def two_minimums(workers, attribute):
    """The first is never read where %x is out of its range, so its poison does no harm."""
    body = f"""
  %first = call i32 @llvm.umin.i32(i32 {attribute} %x, i32 %n)
  %second = call i32 @llvm.umin.i32(i32 %x, i32 %n)
  %small = icmp ult i32 %x, 8
  %r = select i1 %small, i32 %first, i32 %second"""
    return analyses_of(workers, kernel(body))


def minimums_after_sharing(function):
    eliminate_common_subexpressions(function)
    return [operation.name for operation in function.operations() if operation.opcode is Opcode.UMIN]


def test_equal_calls_become_one(workers):
    analyses = two_minimums(workers, "noundef")
    assert analyses.ranges.is_well_defined(named(analyses.function, "first"))
    assert minimums_after_sharing(analyses.function) == ["first"]


def test_a_call_with_a_range_on_an_argument_stands_for_no_other(workers):
    analyses = two_minimums(workers, "range(i32 0, 8)")
    assert not analyses.ranges.is_well_defined(named(analyses.function, "first"))
    assert minimums_after_sharing(analyses.function) == ["first", "second"]
