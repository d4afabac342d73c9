"""A stated fact that is false ends in a trap. Markers are taken out, so that the emulator can't help."""

import json
import re
import struct

import pytest
from typer.testing import CliRunner

import regfuse
from regfuse.cli.main import app
from regfuse.formats.spirv.reflection.entry_points import entry_points
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.faults import KernelFaultError
from regfuse.runtime.invocation import Buffer, Invocation
from regfuse.targets.amd.llvm_backend import AmdgpuBackend
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas
from regfuse.targets.nvidia.llvm_backend import NvptxBackend
from tests.formats.spirv.modules import glsl
from tests.helpers.examples import ROOT
from tests.helpers.loops import optimize
from tests.search.test_tuning import VERSION_1

FORMS = "ptx", "nvptx", "amdgcn"
COUNT = "%a1 = add i32 %a, 1\n %b1 = add i32 %b, 2"
UNTIL_N = "%more = icmp ult i32 %i1, %n"


def tag(value, bits):
    return f'call void asm sideeffect "// regfuse.pack {bits} g $0", "r"(i32 {value})'


BOTH = f"{tag('%a', 4)}\n{tag('%b', 5)}"


def looping(body=COUNT, top=BOTH, test=UNTIL_N, start=0, attributes=""):
    """Stores the last values of `%a` and `%b`."""
    return f"""target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k(ptr addrspace(1) %out, i32 %n) {attributes} {{
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%i1, %latch]
  %a = phi i32 [{start}, %entry], [%a1, %latch]
  %b = phi i32 [0, %entry], [%b1, %latch]
  {top}
  {body}
  br label %latch
latch:
  %i1 = add i32 %i, 1
  {test}
  br i1 %more, label %loop, label %done
done:
  store i32 %a1, ptr addrspace(1) %out
  %second = getelementptr i32, ptr addrspace(1) %out, i32 1
  store i32 %b1, ptr addrspace(1) %second
  ret void
}}
"""


def in_form(workers, ir, form):
    if form == "amdgcn":
        ir = ir.replace("nvptx64-nvidia-cuda", "amdgcn-amd-amdhsa").replace("ptx_kernel", "amdgpu_kernel")
        return ir.replace('"r"(', '"v"(').replace("nvvm.read.ptx.sreg.tid", "amdgcn.workitem.id")
    return NvptxBackend(workers, Ptxas()).compile(ir, "sm_90").ptx if form == "ptx" else ir


def run(workers, module, n, threads=1):
    """The bytes that it writes, or "trap"."""
    bare = re.sub(r"// regfuse\.(pack|check)", "//", module)
    bare = re.sub(r'call void asm sideeffect "// .*', "", bare)
    launch = Invocation("k", (1, 1, 1), (threads, 1, 1), 0, (Buffer(bytes(64)), struct.pack("i", n)))
    try:
        return run_on_cpu(workers, bare, [launch])
    except KernelFaultError as fault:
        assert "trapped" in str(fault)
        return "trap"


def assert_traps_at(workers, source, output, holds, fails):
    for n in holds:
        assert run(workers, output, n) == run(workers, source, n) != "trap", n
    assert [run(workers, output, n) for n in fails] == ["trap"] * len(fails)


def packed(workers, source, **options):
    return optimize(workers, source, passes=["pack"], **options)[0].ir


STORE_AT_A = f"{COUNT}\n%cell = getelementptr i32, ptr addrspace(1) %out, i32 %a\n"
STORE_AT_I = STORE_AT_A.replace("%out, i32 %a", "%out, i32 %i")
SOMETIMES = f"""%is_early = icmp ult i32 %i, 16
  br i1 %is_early, label %early, label %join
early:
  {tag("%a", 4)}
  %sum = add i32 %b, %a
  br label %join
join:
  %b1 = phi i32 [%sum, %early], [%b, %loop]
  %a1 = add i32 %i, %n"""
RUN_OF_STEPS = f"""%a0 = add i32 %a, 1\n{tag("%a0", 4)}\n%a2 = add i32 %a0, 1\n{tag("%a2", 4)}
  %a1 = add i32 %a2, 1\n%b1 = add i32 %b, 2"""
SIGNED = (
    "%a1 = sub i32 %a, %n\n%is_negative = icmp slt i32 %a, 0\n%b1 = select i1 %is_negative, i32 %a, i32 %b"
)
WIDTHS = {
    # The last trip leaves 16 in the counter, which no tag sees.
    "counters": (looping(), [1, 16], [17, 33, 1000]),
    "the counter ends the loop": (looping(test="%more = icmp ult i32 %a1, %n"), [16], [17, 1 << 30]),
    "a store follows": (looping(f"{STORE_AT_I} store i32 %a, ptr addrspace(1) %cell"), [16], [17, 1000]),
    "a first value": (looping(start="%n", test="%more = icmp ult i32 %i1, 2"), [0, 14], [15, 16, -1]),
    "a tag that is not always reached": (looping(SOMETIMES, top=""), [1, 8], [9]),
    "a run of steps": (looping(RUN_OF_STEPS), [5], [6]),
    "a step down": (looping(RUN_OF_STEPS.replace("%a0, 1", "%a0, -1"), top=tag("%a", 4)), [15], [16]),
    "a negative start": (looping(top=tag("%a", 4), start=-3), [1, 19], [20]),
    "only negative values": (looping(COUNT.replace("%a, 1", "%a, -1"), tag("%a", 4), start=-1), [16], [17]),
    "negative values": (looping(SIGNED, tag("%a", 4), "%more = icmp ult i32 %i1, 3"), [8, -7], [9, -8]),
}


@pytest.mark.parametrize(
    ("name", "form"),
    [(name, form) for n, name in enumerate(WIDTHS) for form in FORMS if n < 2 or form != "ptx"],
)
def test_a_width_traps_just_where_it_is_false(workers, name, form):
    ir, holds, fails = WIDTHS[name]
    source = in_form(workers, ir, form)
    assert_traps_at(workers, source, packed(workers, source), holds, fails)


@pytest.mark.parametrize(
    "options", [{"force": True}, {"prove": True, "force": True}], ids=["forced", "proved"]
)
def test_later_passes_keep_the_checks(workers, options):
    optimized, report = optimize(workers, looping(), passes=["narrow", "remat", "pack"], **options)
    assert_traps_at(workers, looping(), optimized.ir, [16], [17])
    assert "prove" not in options or {proof.verdict for proof in report.proofs} == {"proved"}


def test_a_loop_with_no_effect_has_no_trap_in_it(workers):
    _, after = packed(workers, looping()).split("done:")
    assert "trap;" not in _ and after.count("trap;") == 1


def test_a_load_through_a_false_width_comes_after_the_trap(workers):
    loop, _ = packed(workers, looping(f"{STORE_AT_A} %x = load i32, ptr addrspace(1) %cell")).split("done:")
    assert loop.index("trap;") < loop.index("load i32")


@pytest.mark.parametrize("form", FORMS)
def test_a_range_traps_on_both_sides_and_stays_so_when_optimized_again(workers, form):
    source = in_form(workers, looping(top=""), form)
    once = packed(workers, source, force=True, assume={"1": (3, 9)})
    for output in once, packed(workers, once, force=True):
        assert_traps_at(workers, source, output, [3, 9], [2, 10, -1])


def test_llvms_optimizer_keeps_the_check_of_a_single_value(workers):
    source = looping(
        COUNT.replace("add i32 %b, 2", "mul i32 %a1, %a1"),
        'call void asm sideeffect "", ""()',
        attributes="noinline optnone",
    )
    optimized, _ = optimize(workers, source, loops={"loop": "full"}, assume={"n": (3, 3)})
    assert_traps_at(workers, source, optimized.ir, [3], [4])
    assert b"trap" in optimized.ptx.encode()


def test_on_amd_another_block_size_traps(workers):
    thread = "%t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n%more = icmp ult i32 %i1, %t"
    source = in_form(workers, looping("%a1 = add i32 %a, 0\n%b1 = add i32 %b, 0", "", thread), "amdgcn")
    output = optimize(workers, source, loops={"loop": "full"}, block=4)[0].ir
    assert "reqd_work_group_size" in output
    # As a runtime that doesn't hold a launch to them.
    loose = re.sub(r'!reqd_work_group_size !\d+|"amdgpu-flat-work-group-size"="[^"]*"', "", output)
    loose = loose.replace("{  }", "{ nounwind }")
    assert [run(workers, loose, 0, threads) == "trap" for threads in (2, 4, 8)] == [True, False, True]


@pytest.mark.parametrize("form", FORMS)
def test_trust_removes_the_checks_and_keeps_the_markers(workers, form):
    source = in_form(workers, looping(), form)
    output = packed(workers, source, force=True, trust=True, assume={"1": (0, 1000)})
    assert "trap" not in output and "regfuse.check" in output
    assert run(workers, output, 16) == run(workers, source, 16)


def test_counters_in_cuda_source_trap_when_they_overflow(workers, tmp_path):
    command = "optimize", str(ROOT / "bench/tallies.cu"), "-DSTRIDE=0", "--arch=sm_90", "--passes=pack", "-o"
    for name, flags in ("checked.ptx", []), ("trusted.ptx", ["--trust"]):
        assert CliRunner().invoke(app, [*command, str(tmp_path / name), *flags]).exit_code == 0
    assert "trap" not in (tmp_path / "trusted.ptx").read_text()
    bare = (tmp_path / "checked.ptx").read_text().replace("regfuse.check", "")

    def tallies(n):
        arguments = Buffer(b"\xff" * 4), Buffer(bytes(4)), struct.pack("i", n)
        return run_on_cpu(workers, bare, [Invocation("tallies", (1, 1, 1), (1, 1, 1), 0, arguments)])

    tallies(256)
    for n in 257, 258, 259, 260, 1000:  # in each copy of the unrolled body, and in the remainder
        with pytest.raises(KernelFaultError, match="trapped"):
            tallies(n)


SHADER = """
    #extension GL_GOOGLE_include_directive : require
    #include "regfuse.glsl"
    layout(local_size_x_id = 0) in;
    void main() {
        uint a = 0, b = 0;
        for (uint i = 0; i < data[0]; i++) {
            REGFUSE_PACK(a, 4, 0);
            REGFUSE_PACK(b, 4, 0);
            a = a + data[i + 1] & %s;
            b = b + data[i + 2] & 15;
        }
        data[gl_GlobalInvocationID.x] = a * b;
    }"""


def shader(mask):
    return glsl(SHADER % mask, f"-I{ROOT}/regfuse/include")


@pytest.mark.parametrize("force", [False, True])
def test_a_shader_relies_on_an_unproved_width_only_with_trust(force):
    with pytest.raises(regfuse.InputError, match=r"SPIR-V can't trap.*--trust"):
        regfuse.optimize(shader(255), arch="gfx1030", force=force)
    (kernel,) = regfuse.optimize(shader(255), arch="gfx1030", force=force, trust=True).report.kernels
    assert "pack" in kernel.applied and any("are trusted" in remark for remark in kernel.remarks)


@pytest.mark.parametrize(("trust", "left_open"), [(False, [0]), (True, [])])
def test_a_shaders_block_size_is_fixed_only_with_trust(trust, left_open):
    result = regfuse.optimize(shader(15), arch="gfx1030", block=128, trust=trust, effort="low")
    (kernel,) = result.report.kernels
    assert "pack" in kernel.applied and kernel.block_threads == 128
    assert [constant.id for constant in entry_points(result.ir)["main"].spec_constants] == left_open


def counting(test, step=1, start=0, is_tested_first=False):
    """A tag of three bits on the counter of a loop whose `test` is of `%i` or `%i1`."""
    go_on = "br i1 %more, label %{}, label %done"
    return f"""target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k(ptr addrspace(1) %out, i32 %n) {{
entry:
  %is_skipped = icmp eq i32 %n, 77
  br i1 %is_skipped, label %done, label %loop
loop:
  %i = phi i32 [{start}, %entry], [%i1, %body]
  %i1 = add i32 %i, {step}
  %more = icmp {test}
  {go_on.format("body") if is_tested_first else "br label %body"}
body:
  {tag("%i", 3)}
  store i32 %i, ptr addrspace(1) %out
  {"br label %loop" if is_tested_first else go_on.format("loop")}
done:
  ret void
}}
"""


@pytest.mark.parametrize(
    ("ir", "holds", "fails"),
    [
        (counting("slt i32 %i1, %n"), [-1, 8, 77], [9, 1 << 30]),
        (counting("ugt i32 %n, %i", is_tested_first=True), [0, 8], [9, -1]),
        (counting("sle i32 %i1, %n", step=3, start=2), [7], [8]),
        (counting("ule i32 %i, %n", step=2, start=1, is_tested_first=True), [8], [9]),
        (counting("ne i32 %i1, %n", start=2), [3, 8], [2, 9, 0]),
    ],
    ids=["<", "first", "<=", "first <=", "!="],
)
def test_a_counter_is_tested_once_before_its_loop(workers, ir, holds, fails):
    optimized, report = optimize(workers, ir, passes=["pack"], prove=True)
    assert "regfuse.check" not in optimized.ir and optimized.ir.count("trap;") == 1
    assert [proof.verdict for proof in report.proofs] == ["proved"]
    assert_traps_at(workers, ir, optimized.ir, holds, fails)


def test_a_loop_that_may_end_early_is_not_judged_by_its_bound(workers):
    test = "%below = icmp ult i32 %i1, %n\n%is_zero = icmp eq i32 %x, 0\n%more = and i1 %below, %is_zero"
    x = f"{COUNT}\n%other = load i32, ptr addrspace(1) %out\n%x = add i32 %other, %i"
    source = looping(x, tag("%i", 3), test)
    assert_traps_at(workers, source, packed(workers, source), [1000], [])


@pytest.mark.parametrize("is_summed_first", [False, True])
def test_on_amd_a_product_still_fuses_across_a_trap(workers, is_summed_first):
    parts = [
        "%index = fptoui float %product to i32\n" + tag("%index", 3),
        "%sum = fadd contract float %product, 3.0",
    ]
    first, second = parts[::-1] if is_summed_first else parts
    body = f"""%f = load float, ptr addrspace(1) %out
      %product = fmul contract float %f, %f
      {first}
      {second}
      %cell = getelementptr float, ptr addrspace(1) %out, i32 %index
      store float %sum, ptr addrspace(1) %cell
      {COUNT}"""
    source = in_form(workers, looping(body, top=""), "amdgcn")
    output = packed(workers, source)
    before, after = (AmdgpuBackend(workers).to_assembly(ir, "gfx1030") for ir in (source, output))
    assert "s_trap" in after and before.count("v_fma") == after.count("v_fma") > 0
    assert_traps_at(workers, source, output, [1], [])


@pytest.mark.parametrize("trust", [False, True])
def test_a_released_tuning_replays_with_the_checks_or_without(workers, tmp_path, trust):
    (tuning := tmp_path / "k.tuning.json").write_text(
        json.dumps(VERSION_1 | {"kernel": "k", "block": [1, 1, 1]})
    )
    result = regfuse.optimize(looping(), tuning=tuning, assume={"n": (1, 99)}, trust=trust)
    assert "maxnreg" in result.ptx and ("trap" in result.ptx) != trust
    assert_traps_at(workers, looping(), result.ir, [16], [] if trust else [0, 17])
