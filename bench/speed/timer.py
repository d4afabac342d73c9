"""Times builds of one kernel side by side with its baseline, and checks each one's output against that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bench.speed.records import Entry
from regfuse.runtime.benchmark import Benchmark
from regfuse.search.cost_model.model import CostModel
from regfuse.targets.backend import Build, Resources

CANNOT_LAUNCH = "it can't be launched as the baseline is"


@dataclass(frozen=True)
class Candidate:
    recipe: str
    used: Resources
    cubin: bytes

    @staticmethod
    def of(recipe: object, build: Build) -> "Candidate":
        (used,) = build.kernels.values()
        assert build.cubin
        return Candidate(str(recipe), used, build.cubin)


@dataclass(frozen=True)
class Timer:
    benchmark: Benchmark
    cost_model: CostModel
    baseline: Candidate

    def time(self, candidates: Sequence[Candidate], rounds: int) -> list[Entry]:
        """Equal machine code is timed once, so noise can't set a build apart from itself."""
        baseline = self.baseline.cubin
        cubins = (
            each.cubin for each in candidates if self.cost_model.can_launch(self.baseline.used, each.used)
        )
        others = [cubin for cubin in dict.fromkeys(cubins) if cubin != baseline]
        timings = dict(
            zip([baseline, *others], self.benchmark.measure(baseline, others, rounds), strict=True)
        )

        def timed(candidate: Candidate) -> Entry:
            entry, timing = self.untimed(candidate), timings.get(candidate.cubin)
            if not timing or timing.failure:
                return replace(entry, failure=timing.failure if timing else CANNOT_LAUNCH)
            return replace(entry, speed=timings[baseline].median / timing.median, samples=timing.seconds)

        return list(map(timed, candidates))

    def untimed(self, candidate: Candidate) -> Entry:
        occupancy = self.cost_model.occupancy(candidate.used).fraction
        return Entry(recipe=candidate.recipe, used=candidate.used, occupancy=occupancy)
