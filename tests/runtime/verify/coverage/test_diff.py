"""Which lines differ, and that the builds with probes are valid. Nothing runs here."""

import pytest

from regfuse.runtime.verify.coverage.diff import differing_steps, same_steps
from regfuse.runtime.verify.coverage.goals import CoverageGoals
from regfuse.runtime.verify.coverage.listing import Probe
from regfuse.runtime.verify.kernels.modules import PtxUnderTest
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas
from tests.runtime.emulator.ptx.modules import module

OLD = """
  ld.global.u32 %r1, [%slot];
  ld.global.u32 %r2, [%slot+4];
  add.u32 %r3, %r1, 7;
  setp.lt.u32 %p1, %r1, %r2;
  @%p1 bra skip;
  sub.u32 %r0, %r3, %r2;
  bar.sync 0;
  @!%p1 st.global.u32 [%slot+8], %r1;
skip:
  selp.b32 %r0, %r0, %r2, %p1;
end:"""


def differing(new, old=OLD):
    listings = [PtxUnderTest(module(each)).listing("k") for each in (old, new)]
    steps = differing_steps(*listings, same_steps(*listings))
    return [sorted(step.text.removeprefix("@").split()[0] for step in each) for each in steps]


@pytest.mark.parametrize(
    "new",
    [
        OLD.replace("%r1", "%r5").replace("skip", "other"),
        OLD.replace("add.u32 %r3, %r1, 7;", "mov.u32 %r6, 0x7; mov.b32 %r5, %r1; add.u32 %r3, %r5, %r6;"),
        OLD.replace("add.u32 %r3, %r1, 7;", "").replace("sub.u32", "add.u32 %r3, %r1, 7; sub.u32"),
        OLD + "mul.lo.u32 %r7, %r1, %r1;",
    ],
    ids=["renamed", "copied", "moved", "unused"],
)
def test_the_same_code_in_other_words(new):
    assert differing(new) == [[], []]


@pytest.mark.parametrize(
    ("was", "now", "old", "new"),
    [
        ("%r3, %r2;", "%r2, %r3;", ["sub.u32"], ["sub.u32"]),
        ("%r3, %r2;", "%r3, %r1;", ["sub.u32"], ["sub.u32"]),
        ("%r1, 7", "%r1, 8", ["add.u32"], ["add.u32"]),
        ("bar.sync 0;", "", ["bar.sync"], []),
        ("@%p1 bra", "@!%p1 bra", ["%p1"], ["!%p1"]),
        ("@!%p1 st", "st", ["!%p1"], ["st.global.u32"]),
        ("bra skip", "bra end", ["%p1"], ["%p1"]),
    ],
)
def test_one_change_is_one_step(was, now, old, new):
    jump = "@%p1 bra skip; @%p1 bra end;"  # so that both labels stay in use
    assert differing(jump + OLD.replace(was, now).replace("@%p1 bra end;", "@%p1 bra  end;"), jump + OLD) == [
        old,
        new,
    ]


def test_every_kind_of_probe_assembles():
    listing = PtxUnderTest(module(OLD)).listing("k")
    steps = [step for step in listing.steps if step.can_be_spoiled]
    probes = [probe for step in steps for probe in CoverageGoals(listing, {step}, True, (), listing).probes]
    assert {probe.event for probe in probes} == {"ran", "true", "false", "equal", "mattered"}
    probes += [Probe(step, "summed") for step in steps if step.can_be_summed]
    assert probes[-1].event == "summed"
    assert Ptxas().compile(listing.instrument(list(dict.fromkeys(probes))), "sm_90").cubin
