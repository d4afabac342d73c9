"""What the user states by name: pack tags, argument ranges and the block size."""

import pytest

from bench.sass import mnemonics
from regfuse.formats.llvm.program import LlvmProgram
from regfuse.formats.llvm.tools import llvm_tools
from regfuse.search.directives.assumptions import Assumptions
from regfuse.support.errors import InputError
from regfuse.targets.nvidia.llvm_backend import NvptxBackend
from tests.helpers.loops import assert_same_bytes, bodies, cuda, optimize, remarks
from tests.passes import single_pass

NEST = """BEGIN(k)
int row = 0;
ROLLED for (; row < 4; row++)
  ROLLED for (int column = 0; column < 3 && q[column] != 9; column++) { BODY; x += row * 3 + column; }
q[9] = row;
END"""
NAMES = "-fno-discard-value-names"


def looping(bound="%n", attribute="", entry="", launch="", type="i32"):
    return f"""
target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k(ptr %p, ptr %q, i32 {attribute} %n) {launch} {{
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %start = load float, ptr %p
  {entry}
  br label %loop
loop:
  %i = phi {type} [0, %entry], [%next, %body]
  %x = phi float [%start, %entry], [%y, %body]
  %more = icmp ult {type} %i, {bound}
  br i1 %more, label %body, label %done
body:
  %y = call float asm sideeffect "ex2.approx.ftz.f32 $0, $1;", "=f,f"(float %x)
  %next = add {type} %i, 1
  br label %loop
done:
  store float %x, ptr %p
  ret void
}}
"""


@pytest.mark.parametrize(
    "flags",
    [("-O0", "-g"), ("-O0", NAMES), ("-O1", NAMES), ("-O3", "-g", "--cuda-noopt-device-debug")],
    ids=" ".join,
)
def test_counters_are_packed_by_their_source_names(workers, flags):
    source = cuda(NEST, *flags)
    optimized, report = optimize(workers, source, passes=["pack"], pack={"row": (2, "g"), "column": (2, "g")})
    assert report.applied == ("pack",)
    assert not remarks(report, "has to stay") and "regfuse." not in optimized.ir
    assert_same_bytes(workers, source, optimized, [0])


@pytest.mark.parametrize(("name", "type"), [("i", "i32"), ("%i", "i8"), ("i", "i64")])
def test_a_counter_that_is_tested_at_the_top_needs_no_bit_for_its_test(workers, name, type):
    source = looping(4, type=type)
    optimized, report = optimize(workers, source, passes=["pack"], pack={name: (2, "g")})
    assert report.applied == ("pack",) and not remarks(report, "has to stay")
    assert_same_bytes(workers, source, optimized, [0])


@pytest.mark.parametrize("type", ["i8", "i24", "i32"])
def test_a_width_that_cannot_be_proved_is_marked(workers, type):
    source = looping("%limit", entry=f"%limit = load {type}, ptr %q", type=type)
    optimized, report = optimize(workers, source, passes=["pack"], pack={"i": (3, "g")})
    assert remarks(report, "has to stay") and "regfuse.check" in optimized.ir


@pytest.mark.parametrize(
    ("name", "message"), [("i", "too small"), ("x", "no integer called 'x'"), ("j", "no integer called 'j'")]
)
def test_a_wrong_tag_is_an_error(workers, name, message):
    with pytest.raises(InputError, match=message):
        optimize(workers, looping(5), passes=["pack"], pack={name: (2, "g")})


@pytest.mark.parametrize("name", ["n", "%n", "2"])
def test_a_range_that_unrolling_relies_on_is_written_out(workers, name):
    optimized, _ = optimize(workers, looping(), loops={"loop": "full"}, assume={name: (0, 5)})
    assert '"regfuse.range"="0 5" %n' in optimized.ir and "llvm.loop" not in optimized.ir
    assert_same_bytes(workers, looping(), optimized, range(6))


@pytest.mark.parametrize("flag", ["-g", NAMES])
def test_an_argument_of_unoptimized_code_has_its_source_name(workers, flag):
    source = cuda(
        'BEGIN(k) _Pragma("clang loop unroll(full)") for (int i = 0; i < n; i++) { BODY; } END', "-O0", flag
    )
    optimized, _ = optimize(workers, source, assume={"n": (2, 5)})
    assert '"regfuse.range"="2 5"' in optimized.ir and bodies(optimized) == 5
    assert_same_bytes(workers, source, optimized, range(2, 6))


def test_a_block_size_that_unrolling_relies_on_is_written_out(workers):
    source = looping("%t", launch='"nvvm.maxntid"="64"')
    optimized, report = optimize(workers, source, loops={"loop": "full"}, block=4)
    assert ".reqntid 4, 1, 1" in optimized.ptx and ".maxntid" not in optimized.ptx
    assert len(remarks(report, "block size is written")) == 1


def test_a_block_size_in_unoptimized_code_is_reported_too(workers):
    loop = '_Pragma("clang loop unroll(full)") for (u32 i = 0; i < thread_id(); i++) { BODY; }'
    optimized, report = optimize(workers, cuda(f"BEGIN(k) {loop} END", "-O0"), block=4)
    assert ".reqntid 4, 1, 1" in optimized.ptx and len(remarks(report, "block size is written")) == 1


@pytest.mark.parametrize("loops", [{}, {"loop": "rolled"}, {"loop": 3}], ids=["nothing", "rolled", "3"])
def test_analyses_that_no_rewrite_relies_on_are_not_written(workers, loops):
    optimized, _ = optimize(workers, looping(), loops=loops, block=64, assume={"n": (0, 1000)})
    assert (
        "reqntid" not in optimized.ir and "regfuse.range" not in optimized.ir and "trap" not in optimized.ir
    )


def test_a_stated_range_narrows_a_declared_one(workers):
    source = looping(attribute="range(i32 -4, 6)")
    optimized, _ = optimize(workers, source, loops={"loop": "full"}, assume={"n": (1, 900)}, trust=True)
    assert "range(i32 1, 6) %n" in optimized.ir


ASSUMES = "%small = icmp ult i32 %n, 8\n  call void @llvm.assume(i1 %small)"


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (looping(), {"assume": {"m": (0, 1)}}, "no kernel has an argument 'm'. Name one of %n"),
        (looping(), {"assume": {"p": (0, 1)}}, "not an integer"),
        (looping(), {"assume": {"n": (-1, 1 << 31)}}, "doesn't fit n"),
        (looping(), {"assume": {"n": (0, 3), "2": (4, 9)}}, "already declared to be 0..3"),
        (looping(attribute="range(i32 0, 8)"), {"assume": {"n": (8, 9)}}, "already declared to be 0..7"),
        (looping(entry=ASSUMES), {"assume": {"n": (8, 9)}}, "contradicts an assumption in k"),
        (looping(launch='"nvvm.reqntid"="64"'), {"block": (32, 2)}, "requires blocks of 64,1,1"),
        (looping(launch='"nvvm.maxntid"="64"'), {"block": 65}, "at most 64 threads"),
    ],
    ids=["name", "pointer", "width", "twice", "attribute", "assumption", "required block", "largest block"],
)
def test_a_contradiction_is_an_error(workers, source, options, message):
    with pytest.raises(InputError, match=message):
        optimize(workers, source, **options)


@pytest.mark.parametrize(("register", "is_written"), [("tid.x", True), ("tid.y", False), ("ntid.x", False)])
def test_a_block_size_is_left_out_where_it_would_fold_an_approximation(workers, register, is_written):
    text = single_pass.kernel(f"""%n = call i32 @llvm.nvvm.read.ptx.sreg.{register}()
  %m = add i32 %n, 3
  %f = uitofp i32 %m to float
  %x = call float @llvm.nvvm.sin.approx.ftz.f(float %f)
  store float %x, ptr %out""")
    program = LlvmProgram(llvm_tools.load(workers, text.encode()))
    stated = Assumptions(block=(32, 1, 1)).working_copy(program.functions["k"])
    assert bool(stated.launch.exact) == is_written
    assert "MUFU.SIN" in mnemonics(
        NvptxBackend(workers).compile(program.write({"k": stated}).decode(), "sm_90").cubin
    )
