"""The benchmark of slow kinds measures all four builds, and can miss."""

from dataclasses import replace

from bench import slow_kinds
from bench.builds import ARCH
from bench.slow_kinds import BY_HAND, NVCC, OPTIMIZE, TUNE, Figures
from regfuse.search.strategies import tuner
from regfuse.search.toolchains.timing import Devices
from regfuse.targets.backend import Resources
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas
from tests.bench.test_speed import Benchmark


def test_tune_is_offered_registers_for_an_array_of_24_cells(monkeypatch):
    monkeypatch.setattr("regfuse.search.toolchains.kernels.local_arch", lambda _: ARCH)
    monkeypatch.setattr("regfuse.search.toolchains.kernels.gpu_name", lambda _: "scripted")
    monkeypatch.setitem(tuner._ROUNDS_AT_EFFORT, "normal", (10,))
    monkeypatch.setattr(tuner.specialization, "strongest", lambda *_: None)
    used, compile = {}, Ptxas.compile

    def recording(self, ptx, arch):
        build = compile(self, ptx, arch)
        used[build.cubin] = build.kernels["mid_array"]
        return build

    def seconds(cubin):
        build = used.get(cubin, Resources(registers=0, stack_bytes=1))
        return 2.0 if build.stack_bytes or build.shared_bytes else 1.0

    monkeypatch.setattr(Ptxas, "compile", recording)
    monkeypatch.setattr("regfuse.targets.cached.cached", lambda backend: backend)
    builds = slow_kinds.measure("mid_array", ARCH, devices=Devices(cuda=lambda *_: Benchmark(seconds)))
    assert [builds[kind].stack_bytes for kind in (NVCC, BY_HAND, OPTIMIZE, TUNE)] == [96, 0, 0, 0]
    assert "selects(most_cells=64)" in builds[TUNE].recipe and builds[TUNE].speed == 2


def test_a_kind_is_missed_unless_it_is_matched_or_no_faster_by_hand():
    plain = Figures(registers=32, stack_bytes=96, occupancy=1, speed=1.0)
    hand = Figures(registers=39, stack_bytes=0, occupancy=0.75, speed=2.0)
    builds = {NVCC: plain, BY_HAND: hand, OPTIMIZE: plain, TUNE: plain}

    def count(changes):
        return len(list(slow_kinds.misses("k", builds | changes)))

    assert count({}) == 1
    assert count({TUNE: replace(hand, speed=1.5)}) == count({BY_HAND: replace(hand, speed=0.9)}) == 0
    assert count({TUNE: hand, OPTIMIZE: replace(plain, speed=0.9)}) == 1
    assert count({TUNE: replace(hand, failure="other results")}) == 1
