"""An analysis or a pass that is wrong in one way, on a kernel where that matters."""

from dataclasses import replace

import pytest

from regfuse.analysis.memory import integer_arrays
from regfuse.analysis.ranges import equations
from regfuse.analysis.ranges.domain import Range
from regfuse.analysis.ranges.value_ranges import Ranges
from regfuse.passes.arrays.bitfield_cells import PackedArray
from regfuse.passes.arrays.to_bitfields import ArraysToBitfields
from regfuse.passes.pack import rewrite
from regfuse.passes.pack.packing import Pack
from regfuse.proof.prover import Prover
from regfuse.ssa.machine import NVIDIA
from regfuse.ssa.opcodes import Trait
from regfuse.ssa.values import Constant
from tests.helpers.kernels.snippets import PAUSE, analyses_of, kernel, named

PACK, ARRAYS = Pack(force=True), ArraysToBitfields(force=True)
ARRAY = """
  %cells = alloca [4 x i32]
  call void @llvm.memset.p0.i64(ptr %cells, i8 0, i64 16, i1 false)
  %j = lshr i32 %x, 30
  %from = getelementptr inbounds i32, ptr %cells, i32 %j
  %small = and i32 %x, 7"""


def beside_a_neighbour(first):
    return f"{first}\n %b = lshr i32 %x, 28\n {PAUSE} %m = mul i32 %a, %x\n %r = add i32 %m, %b"


def verdicts(workers, step, body, as_shader=False):
    function = analyses_of(workers, kernel(body)).function
    if as_shader:  # whose reader marks a division that may fail
        named(function, "q").traits |= Trait.FIXED_CLAIMS
    return {proof.verdict for proof in step.run(function, NVIDIA, Prover(workers)).proofs}


def freeze_nothing(monkeypatch):
    monkeypatch.setattr(Ranges, "is_well_defined", lambda *_: True)


@pytest.mark.parametrize("division", ["udiv i8 7, %byte", "srem i8 %byte, 5"])
def test_a_shaders_division_may_give_poison(workers, monkeypatch, division):
    body = beside_a_neighbour(f"%byte = trunc i32 %n to i8\n %q = {division}\n %a = sext i8 %q to i32")
    assert verdicts(workers, PACK, body, as_shader=True) == {"proved"}
    freeze_nothing(monkeypatch)
    assert verdicts(workers, PACK, body) == {"proved"}
    assert verdicts(workers, PACK, body, as_shader=True) == {"refuted"}


def test_a_shader_may_divide_by_zero(workers, monkeypatch):
    def without_zero(method):
        def claimed(*arguments):
            values = method(*arguments)
            return Range.within(values.bits, (1, 8)) if values.unsigned == (0, 8) else values

        return claimed

    body = beside_a_neighbour("""%byte = trunc i32 %n to i8
  %d = call i8 @llvm.umin.i8(i8 %byte, i8 8)
  %q = udiv i8 64, %d
  %frozen = freeze i8 %q
  %zero = and i8 %frozen, 0
  %same = add i8 %d, %zero
  %a = zext i8 %same to i32""")
    for name in "of", "at":
        monkeypatch.setattr(Ranges, name, without_zero(getattr(Ranges, name)))
    assert verdicts(workers, PACK, body) == {"proved"}
    assert verdicts(workers, PACK, body, as_shader=True) == {"refuted"}


@pytest.mark.parametrize("last", ["or i32 %clamped, 1", "freeze i32 %clamped"])
def test_a_clamp_of_an_undefined_value_is_not_small(workers, monkeypatch, last):
    def unmasked(builder, word, incoming, mask):
        return builder.or_(builder.and_(word, ~mask.value), incoming)

    clamp = "%w = add i32 %x, undef\n %low = icmp ult i32 %w, 8\n %clamped = select i1 %low, i32 %w, i32 0"
    body = beside_a_neighbour(f"{clamp}\n %a = {last}")
    monkeypatch.setattr(equations, "possibly_undefined", lambda _: set())
    monkeypatch.setattr(equations, "possibly_ill_defined", lambda _: set())
    monkeypatch.setattr(rewrite, "blend", unmasked)
    assert verdicts(workers, PACK, body.replace("undef", "%n")) == {"proved"}
    assert verdicts(workers, PACK, body) == {"refuted"}


def test_an_undefined_index_does_not_excuse_an_undefined_value(workers, monkeypatch):
    body = f"""{ARRAY}
  %odd = trunc i32 %n to i1
  %some = select i1 %odd, i32 %j, i32 undef
  %i = and i32 %some, 3
  %v = and i32 undef, 7
  %to = getelementptr inbounds i32, ptr %cells, i32 %i
  store i32 %v, ptr %to
  %r = load i32, ptr %from"""
    assert verdicts(workers, ARRAYS, body) == {"proved"}
    freeze_nothing(monkeypatch)
    assert verdicts(workers, ARRAYS, body) == {"refuted"}


def test_a_load_after_the_end_of_a_lifetime_is_poison(workers, monkeypatch):
    body = beside_a_neighbour(f"""{ARRAY}
  store i32 %small, ptr %from
  call void @llvm.lifetime.end.p0(ptr %cells)
  %a = load i32, ptr %from""")
    monkeypatch.setattr(integer_arrays, "is_read_when_dead", lambda *_: False)
    assert verdicts(workers, PACK, body) == {"refuted"}


def test_only_an_arrays_own_loads_may_be_replaced(workers, monkeypatch):
    def claim(packed, results, honest=PackedArray.claim):
        seed = named(packed.ranges._flow.function, "x")
        return replace(honest(packed, results), results={**results, seed: Constant(seed.type, 0)})

    body = f"{ARRAY}\n store i32 %small, ptr %from\n %r = load i32, ptr %cells"
    assert verdicts(workers, ARRAYS, body) == {"proved"}
    monkeypatch.setattr(PackedArray, "claim", claim)
    assert verdicts(workers, ARRAYS, body) == {"refuted"}


def test_a_wide_index_is_not_taken_to_wrap_into_the_array(workers):
    store = "%i = load i64, ptr %seeds\n %to = getelementptr inbounds i32, ptr %cells, i64 %i"
    body = f"{ARRAY}\n {store}\n store i32 %small, ptr %to\n %r = load i32, ptr %from"
    assert verdicts(workers, ARRAYS, body) == {"proved"}
