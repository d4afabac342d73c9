import pytest

from regfuse.analysis.manager import Analyses
from tests.analysis.annotated import read_function

PRODUCT = "%product = fmul contract float %x, %y"
CARRIED = "%carried = phi float [ 0.0, %entry ], [ %product, %latch ]"


def sensitive(workers, top="", bottom="", after="", before="", marks=""):
    text = f"""
    define void @f(float %x, float %y, i1 %data, ptr byval([4 x float]) %copy) {{
    entry:
      {before}
      br label %loop
    loop:
      %i = phi i32 [ 0, %entry ], [ %next, %latch ]
      {top}
      %first = icmp eq i32 %i, 0
      br i1 %first, label %once, label %latch
    once:
      br label %latch
    latch:
      {bottom}
      %next = add i32 %i, 1
      %more = icmp ult i32 %next, 4
      br i1 %more, label %loop, label %done{marks}
    done:
      {after}
      ret void
    }}
    !0 = distinct !{{!0, !{{!"llvm.loop.unroll.disable"}}}}"""
    return bool(Analyses(read_function(workers, text)).rounding_sensitive_loops)


def adding(first, second="%x", flags="contract"):
    return f"\n%sum = fadd {flags} float {first}, {second}"


def through(memory, stored="%product", store="store", index="float, ptr %cells"):
    """The value goes into one cell, and the counter says which cell is added."""
    accesses = f"""{PRODUCT}
        {store} float {stored}, ptr %cells
        %at = getelementptr {index}, i32 %i
        %read = load float, ptr %at"""
    return {"before": f"%cells = {memory}", "bottom": accesses + adding("%read")}


SENSITIVE = {
    "through a local array": through("alloca [4 x float]"),
    "through a volatile store": through("alloca [4 x float]", store="store volatile"),
    "through a local vector": through("alloca <4 x float>", index="<4 x float>, ptr %cells, i32 0"),
    "through a parameter's copy": through("getelementptr i8, ptr %copy, i32 0"),
    "as half of an integer": {
        "top": """%pair = phi i64 [ 0, %entry ], [ %high, %latch ]
            %shifted = lshr i64 %pair, 32
            %half = trunc i64 %shifted to i32
            %carried = bitcast i32 %half to float"""
        + adding("%carried"),
        "bottom": f"""{PRODUCT}
            %bits = bitcast float %product to i32
            %wide = zext i32 %bits to i64
            %high = shl i64 %wide, 32""",
    },
    "in a lane that the counter picks": {
        "bottom": f"""{PRODUCT}
            %lanes = insertelement <4 x float> zeroinitializer, float %product, i32 0
            %picked = extractelement <4 x float> %lanes, i32 %i"""
        + adding("%picked")
    },
    "carried to the next trip": {"top": CARRIED + adding("%carried"), "bottom": PRODUCT},
    "added after the loop": {"bottom": PRODUCT, "after": adding("%product")},
    "made before the loop": {"before": PRODUCT, "bottom": adding("%product")},
    "carried, and also added at once": {
        "top": f"{CARRIED}\n{PRODUCT}",
        "bottom": adding("%carried", "%product"),
    },
    "selected by the counter": {
        "bottom": f"{PRODUCT}\n%chosen = select i1 %first, float %product, float %y" + adding("%chosen")
    },
    "reached by a branch on the counter": {
        "top": PRODUCT,
        "bottom": "%chosen = phi float [ %product, %once ], [ %y, %loop ]" + adding("%chosen"),
    },
}
INSENSITIVE = {
    "through other memory": through("inttoptr i64 4096 to ptr"),
    "beside a local array": through("alloca [4 x float]", stored="%y"),
    "a dot product": {
        "top": "%total = phi float [ 0.0, %entry ], [ %sum, %latch ]",
        "bottom": PRODUCT + adding("%total", "%product"),
    },
    "a sum that may not fuse": {"top": CARRIED + adding("%carried", flags=""), "bottom": PRODUCT},
    "selected by data": {
        "bottom": f"{PRODUCT}\n%chosen = select i1 %data, float %product, float %y" + adding("%chosen")
    },
    "on either side of the loop": {"before": PRODUCT, "after": adding("%product")},
    "kept rolled": {**SENSITIVE["carried to the next trip"], "marks": ", !llvm.loop !0"},
}


@pytest.mark.parametrize("case", SENSITIVE)
def test_unrolling_could_change_what_fuses(workers, case):
    assert sensitive(workers, **SENSITIVE[case])


@pytest.mark.parametrize("case", INSENSITIVE)
def test_unrolling_could_not(workers, case):
    assert not sensitive(workers, **INSENSITIVE[case])
