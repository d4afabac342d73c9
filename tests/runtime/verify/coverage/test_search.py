"""`verify` reaches the code that differs, or says that it didn't: on the CPU and on a GPU."""

import pytest

import regfuse
from regfuse.runtime.verify.coverage import search
from regfuse.runtime.verify.kernels.modules import LlvmUnderTest, PtxUnderTest
from regfuse.runtime.verify.verifier import verify_modules
from regfuse.support.errors import InputError
from tests.runtime.emulator.ptx.modules import module
from tests.runtime.kernels import COPY, kernel, mapping, tag

LOAD = "ld.global.u32 %r0, [%slot]; ld.param.u32 %r1, [n];"
NO_SQUARE = f"{LOAD} add.u32 %r0, %r0, 1; mul.lo.u32 %r2, %r1, %r1; setp.ne.u32 %p1, %r2, 2;"


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def verify(request, workers):
    def side(text, outside):
        is_ir = "define " in text
        return (
            LlvmUnderTest(text)
            if is_ir
            else PtxUnderTest(module(text, outside, ".param .u64 out, .param .u32 n"))
        )

    def verify(old, new, outside="", **options):
        sides = side(old, outside), side(new, outside)
        return verify_modules(workers, *sides, device=request.param, **options).kernels[0]

    return verify


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(search, "_FRUITLESS_TRIES", 5)
    monkeypatch.setattr(search, "_TRIES_AFTER_AN_EDIT", 2)


@pytest.mark.parametrize(
    "skipped_unless",
    [
        "shr.u32 %r2, %r1, 10; setp.lt.u32 %p1, %r2, 200;",
        "mad.lo.u32 %r2, %r1, 3, 0; sub.u32 %r3, %r2, 9; setp.ne.u32 %p1, %r3, 370362;",
        "setp.ne.u32 %p1, %r0, 0xDEADBEEF;",
        "setp.le.f32 %p1, %r0, 0f49742400;",
        "mov.u32 %r2, %ctaid.x; setp.ne.u32 %p1, %r2, 11; @%p1 ret;",
    ],
    ids=["quotient", "equation", "contents", "float", "grid"],
)
def test_a_launch_is_derived_from_the_constants_of_a_condition(verify, skipped_unless):
    old, new = (f"{LOAD} {skipped_unless} @%p1 bra on; mov.u32 %r0, {n}; on: not.b32 %r0, %r0;" for n in "12")
    assert verify(old, new).verdict == "different"


def test_both_bodies_behind_a_test_are_run(verify):
    old = mapping("mul i32 %x, %n")
    choice = "%small = icmp ult i32 %n, 70000\nbr i1 %small, label %fast, label %general\nfast:\n"
    general = COPY.replace("%x", "%x2").replace("%y", "%y2").replace("%from", "%f").replace("%to", "%t")
    right, wrong = (
        kernel(f"{choice}{COPY.format('mul i32 %x, %n')}ret void\ngeneral:\n{general.format(each)}")
        for each in ("mul i32 %n, %x2", "add i32 %n, %x2")
    )
    assert [verify(old, new).verdict for new in (right, wrong)] == ["equal", "different"]


def test_code_that_differs_and_never_ran_is_no_pass(verify, impatient):
    old, new = (f"{NO_SQUARE} @%p1 bra on;\nxor.b32 %r0, %r0, {n};\non:" for n in "12")
    result = verify(old, new)
    assert result.verdict == "incomplete"
    assert "line 15 of OLD never ran (`xor.b32 %r0, %r0, 1`); line 15 of NEW never ran" in result.reason
    assert regfuse.Verification((result,)).exit_status == 3
    given = verify(old, new, launch={"grid": 1, "block": 8, "arguments": ({"buffer": "u32", "count": 8}, 3)})
    assert (given.verdict, given.unchecked) == ("equal", result.unchecked)
    assert "line 15 of NEW never ran" in given.notes[0]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (f"{NO_SQUARE} @!%p1 xor.b32 %r0, %r0, 1;",) * 2,
        (NO_SQUARE, f"{NO_SQUARE} @%p1 bra on; st.global.u32 [%slot], 0; trap; on:"),
        (NO_SQUARE, f"{NO_SQUARE} @!%p1 trap;"),
        (
            f"{LOAD} not.b32 %r0, %r0; setp.lt.s32 %p1, %r1, 100; @%p1 bra on; neg.s32 %r0, %r0; on:",
            f"// regfuse.range n 0 99\n{LOAD} not.b32 %r0, %r0;",
        ),
        (
            f"{LOAD} not.b32 %r0, %r0; shr.u32 %r2, %r1, 7; setp.eq.s32 %p1, %r2, 0; neg.s32 %r3, %r0;"
            "selp.b32 %r4, %r0, %r3, %p1; st.global.u32 [%slot+4096], %r4;",
            f"// regfuse.range n 0 99\n{LOAD} not.b32 %r0, %r0; st.global.u32 [%slot+4096], %r0;",
        ),
        (
            f"{LOAD} not.b32 %r0, %r0; shr.u32 %r2, %r1, 7; setp.eq.s32 %p1, %r2, 0;"
            "@%p1 bra on; neg.s32 %r0, %r0; on:",
            f"// regfuse.range n 0 99\n{LOAD} not.b32 %r0, %r0;",
        ),
    ],
    ids=["same in both", "trap", "guarded trap", "outside the range", "select on a shift", "branch on one"],
)
def test_what_need_not_run(verify, impatient, old, new):
    assert verify(old, new).verdict == "equal"


def test_a_comparison_is_tried_on_equal_values(verify):
    old, new = (f"{LOAD} setp.{how}.u32 %p1, %r0, 123456; selp.b32 %r0, 1, 2, %p1;" for how in ("lt", "le"))
    assert verify(old, new).verdict == "different"


@pytest.mark.parametrize("language", ["ptx", "llvm"])
def test_an_equivalent_comparison_passes(verify, language):
    def code(how, bound):
        if language == "ptx":
            return f"{LOAD} setp.{how}.u32 %p1, %r1, {bound}; selp.b32 %r0, 1, 2, %p1;"
        return kernel(f"%c = icmp u{how} i32 %n, {bound}\n" + COPY.format("select i1 %c, i32 1, i32 2"))

    assert verify(code("lt", 500), code("le", 499)).verdict == "equal"


@pytest.mark.parametrize("language", ["ptx", "llvm"])
def test_an_edit_that_no_output_shows_is_no_pass(verify, impatient, language):
    hidden = {
        "ptx": LOAD + "{}.u32 %r2, %r0, 5; sub.u32 %r3, %r1, %r1; mul.lo.u32 %r0, %r2, %r3;",
        "llvm": "%a = {} i32 %n, 5\n%none = sub i32 %n, %n\n" + COPY.format("mul i32 %a, %none"),
    }[language]
    old, new = (
        hidden.format(how) if language == "ptx" else kernel(hidden.format(how)) for how in ("add", "sub")
    )
    assert "of NEW never affected an output" in verify(old, new).reason


def test_counts_are_tried_that_outgrow_a_tag(verify):
    counted = kernel(COPY.format("add i32 %x, %n") + tag("i32 %n", 12, "counts"))
    assert "group 'counts' is tagged as 12 bits wide" in verify(counted, counted).reason


@pytest.mark.parametrize(("space", "initializer"), [("const", ""), ("global", " = {0, 0, 0, 1}")])
def test_variables_are_filled_and_a_launch_can_set_them(verify, tmp_path, space, initializer):
    weights = f".{space} .align 4 .b32 weights[4]{initializer};"
    old, new = (f"ld.{space}.u32 %r0, [weights+{at}];" for at in (0, 4))
    saved = tmp_path / "k.toml"
    found = verify(old, new, weights, write_launch=saved)
    assert found.verdict == "different"
    with pytest.raises(InputError, match="this file exists"):
        verify(old, new, weights, write_launch=saved)
    assert verify(old, new, weights, launch=saved).difference.new == found.difference.new
    launch = {"grid": 1, "block": 1, "arguments": [{"buffer": "u32", "count": 1}, 0]}
    given = verify(old, new, weights, launch=launch | {"variables": {"weights": {"u32": [5, 9]}}})
    assert (given.difference.old, given.difference.new) == ("5", "9")
    for variables, said in [({"weights": {"u32": [0] * 5}}, "gives 20 bytes"), ({"w": 1}, "It has: weights")]:
        with pytest.raises(InputError, match=said):
            verify(old, new, weights, launch=launch | {"variables": variables})


def test_llvm_ir_is_fused_as_on_a_gpu(verify):
    body = "%f = load float, ptr %in\n%p = fmul {0} float %f, 3.0\n%s = fadd {0} float %p, 1.5\n"
    body = body.replace(
        "%f = load float, ptr %in", "%at = getelementptr float, ptr %in, i32 %id\n%f = load float, ptr %at"
    )
    old, new = (kernel(body.format(flag) + "store float %s, ptr %at") for flag in ("contract", ""))
    assert verify(old, new).verdict == "different"


def test_a_changed_table_is_no_pass_where_its_change_goes_unread(workers, impatient):
    old, new = (
        PtxUnderTest(module("ld.const.u32 %r0, [table];", f".const .b32 table[2] = {{1, {n}}};"))
        for n in "23"
    )
    (result,) = verify_modules(workers, old, new, device="cpu").kernels
    assert (result.verdict, result.unchecked[0].never) == ("incomplete", "contents")


@pytest.mark.parametrize(
    ("body", "old", "new"),
    [
        (
            "{} setp.eq.u32 %p1, %r1, 777; selp.b32 %r0, %r2, 1, %p1;",
            "mov.u32 %r2, %r0;",
            "not.b32 %r2, %r0;" + "neg.s32 %r2, %r2;" * 6,
        ),
        ("min.s32 %r0, %r1, {};", 50000, 60000),
        ("setp.{}.f32 %p1, %r0, 0f3F000000; selp.b32 %r0, 1, 2, %p1;", "lt", "ltu"),
        ("mul.rn{}.f32 %r0, %r0, 0f3F000000;", "", ".ftz"),
        ("not.b32 %r0, %r0; setp.gt.s32 %p1, %r1, {}; @%p1 trap;", 100000, 5000),
        ("not.b32 %r0, %r0; {}", "", "setp.eq.s32 %p1, %r1, 777; @%p1 trap;"),
        ("{} %r0, %r1;", "mov.b32", "cvt.s32.s16"),
        ("{} %r0, %r1;", "mov.b32", "bfe.u32 %r1, %r1, 0, 24; abs.s32"),
    ],
    ids=["arm of a select", "clamp", "NaN", "subnormal", "earlier trap", "new trap", "16 bits", "24 bits"],
)
def test_a_difference_on_rare_values_is_found(verify, body, old, new):
    assert verify(LOAD + body.format(old), LOAD + body.format(new)).verdict == "different"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("bar.sync 0;", ""),
        ("bar.sync 0;", "bar.warp.sync -1;"),
        ("membar.gl;", ""),
        ("membar.gl;", "membar.cta;"),
    ],
)
def test_synchronization_that_is_gone_or_weaker_is_no_pass(verify, impatient, old, new):
    result = verify(f"{LOAD} {old} not.b32 %r0, %r0;", f"{LOAD} {new} not.b32 %r0, %r0;")
    assert "a barrier that NEW lacks" in result.reason


def test_an_index_that_wraps_only_on_a_large_grid_is_no_pass(verify, impatient):
    last = "mov.u32 %r1, %ctaid.x; mov.u32 %r2, %nctaid.x; sub.u32 %r2, %r2, %r1; setp.ne.u32 %p1, %r2, 1;"
    last += "@%p1 ret;"  # so that no two blocks race
    result = verify(last + "mov.u32 %r0, %r1;", last + "and.b32 %r0, %r1, 65535;")
    assert (result.verdict, [each.never for each in result.unchecked][:1]) == ("incomplete", ["large_grid"])


def butterfly(term, first_mask):
    """A warp's sum of %r1, which lane 0 stores."""
    steps = "".join(
        f"shfl.sync.bfly.b32 %r2, %r1, {mask}, 31, -1; add.rn.f32 %r1, %r1, %r2;\n"
        for mask in (first_mask, 8, 4, 2, 1)
    )
    return f"{LOAD} {term}\n{steps} setp.eq.u32 %p2, %t, 0; @%p2 mov.b32 %r0, %r1;"


def test_a_sum_in_another_order_is_found_though_it_needs_packed_floats_and_every_lane(verify):
    term = (
        "shr.u32 %r3, %r1, 5; setp.lt.u32 %p1, %t, %r3; mov.b32 {%h0, %h1}, %r0; cvt.f32.f16 %r4, %h0;"
        "cvt.f32.f16 %r5, %h1; div.rn.f32 %r4, %r4, %r5; selp.b32 %r1, %r4, 0, %p1;"
    )
    assert verify(butterfly(term, 16), butterfly(term, 17)).verdict == "different"


@pytest.mark.parametrize(
    ("term", "gap"),
    [("and.b32 %r3, %r0, 255; cvt.rn.f32.u32 %r1, %r3;", "hidden"), ("cvt.rn.f32.u32 %r1, %r1;", "used")],
    ids=["exact sums", "lanes all alike"],
)
def test_a_sum_in_another_order_is_no_pass_on_data_that_hides_it(verify, impatient, term, gap):
    result = verify(butterfly(term, 16), butterfly(term, 17))
    assert (result.verdict, {each.never for each in result.unchecked}) == ("incomplete", {gap})


def test_a_changed_value_that_no_output_shows_is_no_pass(verify, impatient):
    body = "%a = xor i32 %id, {}\n%b = mul i32 %a, 3\n%c = lshr i32 %b, 4\n%d = mul i32 %c, 0\n"
    body += "%e = and i32 %a, 16\n%f = add i32 %d, %e\n" + COPY.format("add i32 %x, %f")
    result = verify(kernel(body.format(2)), kernel(body.format(3)))
    assert result.verdict == "incomplete"
    assert "of NEW computed other values than in OLD" in result.reason


def test_the_search_ends_when_its_work_is_spent(verify, monkeypatch):
    old, new = (f"{LOAD} setp.eq.u32 %p1, %r1, 777; @%p1 mov.u32 %r0, {n}; not.b32 %r0, %r0;" for n in "12")
    assert verify(old, new).verdict == "different"
    monkeypatch.setattr(search, "_MOST_WORK", 0)
    assert verify(old, new).verdict == "incomplete"
