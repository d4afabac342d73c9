"""What the options name is found in the source."""

import pytest

import regfuse
from regfuse import CudaSource, InputError
from regfuse.formats.ptx.outline import Outline, edited
from regfuse.ssa.opcodes import PackTag
from regfuse.targets.nvidia.nvcc.loops import find_loops
from regfuse.targets.nvidia.nvcc.tokens import Tokens
from regfuse.targets.nvidia.nvcc.variables import parameters_of, tag_edits
from tests.targets.nvidia.nvcc.sources import K, optimize, remarks

LOOPS = f"""static __device__ void fill(volatile int *p) {{
  for (int i = 0; i < 8; i++) p[i] = i;
}}
{K}(volatile int *p) {{ fill(p); }}
extern "C" __global__ void other(volatile int *p, int n) {{
  fill(p);
  for (int i = 0; i < n; i++) p[i + 8] = 1;
}}
void on_the_host(int *p) {{ for (int i = 0; i < 8; i++) p[i] = i; }}
"""


def stores(result, kernel="k"):
    return Outline(result.ptx).source(kernel).count("st.volatile")


@pytest.mark.parametrize(
    ("policy", "copies", "said"), [("rolled", 1, "stays rolled"), (2, 2, "a factor of 2")]
)
def test_a_loop_that_nvcc_would_unroll_away_can_be_named(policy, copies, said):
    result = optimize(LOOPS, loops={"kernel.cu:2": policy}, kernel="k")
    assert (stores(result), result.report.kernels[0].applied) == (copies, ("loops",))
    assert said in remarks(result) and "rounding" not in remarks(result)
    assert ".loc" not in result.ptx


@pytest.mark.parametrize("flags", [[], ["-lineinfo"]])
def test_other_kernels_keep_their_code(flags):
    plain = Outline(optimize(LOOPS, flags, passes=[]).ptx)
    narrowed = optimize(LOOPS, flags, loops={"kernel.cu:2": "rolled"}, kernel="k")
    assert stores(narrowed, "other") == plain.source("other").count("st.volatile") > 8
    partly_unrolled = optimize(LOOPS, flags, loops={"kernel.cu:7": "rolled"})
    assert stores(partly_unrolled, "other") == 9
    assert Outline(partly_unrolled.ptx).source("k") == plain.source("k")


@pytest.mark.parametrize("name", ["kernel.cu:9", "kernel.cu:7", "k.cu:2"])
def test_a_name_that_fits_no_loop_of_the_kernel_lists_those_that_do(name):
    with pytest.raises(InputError, match=rf"no loop {name}\. The loops here are kernel.cu:2\.$"):
        optimize(LOOPS, loops={name: "rolled"}, kernel="k")


def test_a_loop_with_all_its_code_in_one_statement_gets_its_factor():
    text = f"""{K}(volatile int *p, int n) {{ int r = 0, m = n;
      do {{ p[r] = r; r += n; }} while (--m > 0);
      for (;;) {{ p[r++] = 1; if (r > p[0]) break; }} }}"""
    result = optimize(text, loops={"kernel.cu:2": 2, "kernel.cu:3": 2})
    assert remarks(result).count("is given a factor of 2") == 2 and stores(result) >= 4


def test_names_are_found_in_a_folder_that_is_entered_through_a_link(tmp_path, monkeypatch):
    (tmp_path / "real").mkdir()
    (link := tmp_path / "link").symlink_to("real")
    monkeypatch.chdir(link)
    monkeypatch.setenv("PWD", str(link))
    result = optimize(LOOPS, loops={"kernel.cu:7": "full"}, assume={"n": (0, 2)}, kernel="other")
    assert "kernel.cu:7 is unrolled fully" in remarks(result)


def test_naming_a_loop_in_ptx_that_nvcc_unrolled_in_part_gets_a_warning():
    ptx = optimize(LOOPS, ["-lineinfo"], passes=[]).ptx
    result = regfuse.optimize(ptx, loops={"kernel.cu:7": "rolled"}, passes=["loops"], effort="low")
    assert remarks(result).count("has already unrolled the loop at kernel.cu:7") == 1


def test_the_report_says_that_a_policy_may_change_a_rounding():
    text = f"""{K}(float *a, float *b) {{ float s = 0, p = 0;
      for (int i = 0; i < 8; i++) {{ s += p; p = a[i] * b[i]; }}
      *a = s; }}"""
    plain, rolled = optimize(text), optimize(text, loops={"kernel.cu:2": "rolled"})
    assert ("fma" in plain.ptx, "fma" in rolled.ptx) == (True, False)
    assert ("rounding" in remarks(plain), "a rounding may differ" in remarks(rolled)) == (False, True)


@pytest.mark.parametrize(
    ("bound", "options", "copies", "said"),
    [
        ("100", {}, 100, "is unrolled fully"),
        ("n", {}, 1, "warning: the loop at kernel.cu:3 is not unrolled fully"),
        ("n", {"assume": {"n": (0, 3)}}, 3, "kernel.cu:3 is unrolled fully"),
        ("100", {"max_unroll": 4}, 4, "within the cap of 4"),
    ],
)
def test_full_unrolling_needs_a_count_or_a_bound(bound, options, copies, said):
    text = f"{K}(volatile int *p, int n) {{\n#pragma unroll 1\nfor (int i = 0; i < {bound}; i++) p[i] = i; }}"
    result = optimize(text, loops={"kernel.cu:3": "full"}, **options)
    assert stores(result) == copies
    assert said in remarks(result)


@pytest.mark.parametrize(
    ("pragma", "bound", "copies"),
    [("", 3, 3), ("", 16, 1), ("", "n", 1), ("unroll 4 * 2", 64, 4), ("unroll 2", 64, 2), ("unroll", 16, 16)],
)
def test_the_cap_reaches_nvccs_unroller(pragma, bound, copies):
    loop = f"for (int i = 0; i < {bound}; i++) p[i] = sinf(x * i);"  # which has a loop of its own
    text = f"{K}(volatile float *p, int n, float x) {{\n#pragma {pragma}\n{loop} }}"
    assert stores(optimize(text, max_unroll=4)) == copies


def test_a_count_that_only_nvcc_knows_is_enough():
    text = f"""{K}(volatile int *p, int n) {{
      for (int bit = 1; bit != 81; bit *= 3) p[bit] = n;
    }}"""
    assert stores(optimize(text, max_unroll=4)) == 4
    assert stores(optimize(text, max_unroll=3)) == 1


RING = f"""{K}(int *data, int n) {{
  int stage = 0, phase = data[threadIdx.x] & 1;
  #pragma unroll 1
  for (int i = 0; i < 6; i++) {{
    data[threadIdx.x * 8 + stage] += phase + i;
    stage += data[threadIdx.x * 8 + 7] & 1;
    if (stage == 3) {{ stage = 0; phase ^= 1; }}
  }}
}}"""


def test_variables_are_packed_by_their_names():
    result = optimize(RING, passes=["pack"], pack={"stage": (2, "g"), "phase": (1, "g"), "i": (3, "g")})
    (word,) = result.report.kernels[0].log.words
    assert {field.name: field.bits for field in word.fields} == {"stage": 2, "phase": 1, "i": 3}
    assert regfuse.verify(CudaSource(RING), result.ptx, device="cpu").exit_status == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pack": {"data": (2, "g")}}, "no integer called 'data'"),
        ({"pack": {"i": (1, "g")}}, r"\bi\b.* 1 bit"),
        ({"assume": {"data": (0, 1)}}, "data of k is not an integer"),
        ({"assume": {"m": (0, 1)}}, "Name one of n,"),
    ],
)
def test_a_name_that_will_not_do_is_an_error(options, message):
    with pytest.raises(InputError, match=message):
        optimize(RING, passes=None, **options)


def test_a_tag_may_not_change_a_rounding():
    text = f"""{K}(float *a, float *b, int n) {{ float p = a[0] * b[0], s = a[1];
      int odd = n & 1;
      if (n > 4) {{ int low = n & 3; s += p; }} else s -= p;
      b[odd] = s; }}"""
    assert optimize(text, passes=["pack"], pack={"odd": (1, "g")}).cubin
    with pytest.raises(InputError, match="fuses other multiplies and adds in k"):
        optimize(text, passes=["pack"], pack={"low": (2, "g")})


def tokens_of(text):
    text = f'# 1 "k.cu"\n{text}'
    return text, Tokens(text, lambda _: True)


@pytest.mark.parametrize(
    "marked",
    [
        "for (int x = 0; x < 4; x++)@ f(x);",
        "int x = 0; while (x < 4)@ { f(x); x++; }",
        "int x = 0; do@ { if (++x == 4) x = 0; } while (g());",
        "for (int x : xs)@ f(x);",
        "int a = 1, x = g() & 3@; f(x); s.x = 1;",
        "for (;;) { int x = g()@; f(x); }",
        "int x; for (;;) { x = g(); x &= 3; f(x)@; }",
        "for (;;) { int a, x; x = g(); if (a) f(x)@; else f(1); }",
        "int x = 0; for (;;) { if (x == 4) x = 0; f(x)@; x++; }",
    ],
)
def test_a_variable_is_tagged_only_where_it_has_to_fit(marked):
    head = "__attribute__((device)) void h() { "
    text, tokens = tokens_of(head + marked.replace("@", "") + " } void on_the_host() { int x = 9; }")
    _, *edits = tag_edits(tokens, find_loops(tokens), "x", PackTag(2, "g"))
    assert f"{head}{marked} }} void on_the_host() {{ int x = 9; }}" in edited(
        text, [(a, b, "@") for a, b, _ in edits]
    )


def test_a_loop_ends_where_its_statement_does():
    lines = [
        "for (;;)",
        "  if (a) f(\"}for(\", '{');",
        "  else do",
        "#pragma unroll N",
        "    while (b) { do { } while (0); }",
        "  while (c);",
        'R"(',
        'for (;;))"; for (;;) ;',
    ]
    loops = find_loops(tokens_of("\n".join(lines))[1])
    found = [(loop.keyword.line, loop.last_line, loop.factor) for loop in loops]
    assert found == [(1, 6, None), (3, 6, None), (5, 5, "N"), (8, 8, None)]


@pytest.mark.parametrize(
    ("declared", "count", "names"),
    [
        (
            "k(const float *__restrict__ in, Map<int, Pair<a, b>> map, int, int n = f(1, 2)) {}",
            4,
            "in map  n",
        ),
        ("k<4>(int n, Rest... rest) {}", 5, "n"),
        ("k(int a, int b) {} void k(int b, int a, int c) {}", 2, "a b"),
        ("k(int a, long b) {} void k(long b, int a) {}", 2, ""),
    ],
)
def test_parameters_are_named_only_where_there_is_no_doubt(declared, count, names):
    found = parameters_of(tokens_of(f"void {declared}")[1], "k", 1, count)
    assert " ".join(parameter.name for parameter in found) == names


def test_a_loop_that_the_ptx_does_not_show_is_not_said_to_be_unrolled():
    result = optimize(f"{K}(int *p) {{\nfor (int i = 0; i < 1; i++) p[i] = 1;\n}}", loops={"kernel.cu:2": 2})
    assert "is not unrolled" in remarks(result)
