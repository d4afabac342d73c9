"""Loops that nobody tagged are tried more and less unrolled."""

import pytest

from regfuse.passes.loops.unroll_untagged import UnrollUntagged
from tests.passes.single_pass import assert_same_bytes, kernel, rewrite

WORK = "mul i32 %old, 77"
ROLLED = "llvm.loop.unroll.disable"
FUSES_IF_UNROLLED = """
  %x = bitcast i32 %new to float
  %product = fmul contract float %x, %x
  %sum = fadd contract float %x, %last
  store float %sum, ptr %in"""


def nest(*bounds, extra="", tag="", fusing_at=None):
    """Loops inside one another, each making as many trips as its bound, and one at least."""
    heads, tails = [], []
    for n, bound in enumerate(bounds):
        above = f"head{n - 1}" if n else "entry"
        carried = f"%last = phi float [ 1.0, %{above} ], [ %product, %tail{n} ]" if n == fusing_at else ""
        heads.append(f"br label %head{n}\nhead{n}:\n%i{n} = phi i32 [ 0, %{above} ], [ %next{n}, %tail{n} ]")
        heads.append(carried)
        tails.append(f"""br label %tail{n}
          tail{n}:{FUSES_IF_UNROLLED if carried else ""}
          %next{n} = add i32 %i{n}, 1
          %more{n} = icmp ult i32 %next{n}, {bound}
          br i1 %more{n}, label %head{n}, label %after{n}{tag and ", !llvm.loop !0"}
          after{n}:""")
    start = """%slot = getelementptr i32, ptr %out, i32 %tid
      %any = trunc i64 %count to i32
      %few = and i32 %any, 3"""
    work = (
        f"%old = load i32, ptr %slot\n%scaled = {WORK}\n%new = add i32 %scaled, 1\nstore i32 %new, ptr %slot"
    )
    body = "\n".join([start, *heads, work, extra, *reversed(tails)])
    return kernel(body, "i64 %count", outside=tag and f'!0 = distinct !{{!0, !1}}\n!1 = !{{!"{tag}"}}')


def copies(workers, source, **options):
    rewritten = rewrite(workers, source, UnrollUntagged(**options))
    assert_same_bytes(workers, rewritten, *((count,) for count in range(10)))
    return rewritten.after.count(", 77")


@pytest.mark.parametrize(("bound", "expected"), [("%few", 3), (2, 2), (4, 1), ("%any", 1)])
def test_only_a_loop_of_a_few_trips_at_most_is_flattened(workers, bound, expected):
    assert copies(workers, nest(bound), factor=None) == expected


def test_a_deep_nest_is_flattened_only_as_far_as_the_code_stays_small(workers):
    assert 27 <= copies(workers, nest(*[3] * 7), factor=None) <= 243


def test_a_factor_goes_to_the_innermost_loop(workers):
    rewritten = rewrite(workers, nest("%any", "%any"), UnrollUntagged(factor=4))
    (remark,) = rewritten.pass_result.done
    assert remark.startswith("the loop at %head1 is unrolled to 4 copies")
    assert_same_bytes(workers, rewritten, *((count,) for count in range(10)))


def test_a_factor_of_one_marks_every_loop_rolled(workers):
    _, after, pass_result = rewrite(workers, nest("%any", 2), UnrollUntagged(factor=1))
    assert pass_result.done == ["2 untagged loops kept rolled"]
    assert (after.count("!llvm.loop"), ROLLED in after) == (2, True)


@pytest.mark.parametrize("factor", [None, 1, 2])
@pytest.mark.parametrize("tag", [ROLLED, "llvm.loop.unroll.enable"])
def test_a_tagged_loop_is_left_to_its_tag(workers, factor, tag):
    assert not rewrite(workers, nest("%few", tag=tag), UnrollUntagged(factor=factor)).pass_result.changed


@pytest.mark.parametrize("factor", [None, 2])
def test_assembly_with_a_label_is_not_copied(workers, factor):
    source = nest("%few", extra='call void asm sideeffect "here:", ""()')
    assert not rewrite(workers, source, UnrollUntagged(factor=factor)).pass_result.changed


@pytest.mark.parametrize("factor", [None, 1, 2])
@pytest.mark.parametrize("fusing_at", [0, 1], ids=["outer", "inner"])
def test_no_loop_of_a_nest_that_decides_a_rounding_changes(workers, factor, fusing_at):
    source = nest("%few", "%few", fusing_at=fusing_at)
    assert not rewrite(workers, source, UnrollUntagged(factor=factor)).pass_result.changed
    assert rewrite(
        workers, source.replace(" contract", ""), UnrollUntagged(factor=factor)
    ).pass_result.changed
