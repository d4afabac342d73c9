"""Runs the search for a host's kernel, timed or not, and returns the choice that `acceptance` allows."""

import logging
from collections.abc import Mapping

from regfuse.integrations.acceptance import LEAST_SPEEDUP, HostKernel
from regfuse.passes.arrays.to_bitfields import ArraysToBitfields
from regfuse.runtime.benchmark import Benchmark
from regfuse.search.candidates.choice import Choice
from regfuse.search.candidates.evaluator import Evaluator
from regfuse.search.candidates.pipeline import Pipeline
from regfuse.search.strategies import tuner
from regfuse.search.strategies.timings import Timings

_NEVER_LOST = ArraysToBitfields()
_LOG = logging.getLogger("regfuse")


def choose_by_time(
    evaluator: Evaluator, benchmark: Benchmark, is_exhaustive: bool = False
) -> tuple[Choice, float | None]:
    """Time the candidates of a module's one kernel. The speedup is None if the host's build stays."""
    (kernel,) = evaluator.cost_models
    if is_exhaustive:
        timed = tuner.choose_by_time(Timings(evaluator, [benchmark]))
    else:
        timed = tuner.choose_briefly(Timings(evaluator, [benchmark], LEAST_SPEEDUP))
    for each in timed.candidates[1:]:
        _LOG.debug("%s: %s: %d registers, %.3fx", kernel, each.pipeline, each.used.registers, each.speed)
    return timed.choice, timed.seconds_before / timed.seconds_after if timed.pipeline.steps else None


def choose_untimed(
    evaluator: Evaluator, theirs: Mapping[str, HostKernel]
) -> tuple[Choice, dict[str, tuple[bool, str]]]:
    """Put arrays in bitfields where that is safe untimed. Also says whether each kernel changed, and why."""
    passes, rewrites, verdicts = evaluator.passes, {}, {}
    for name, kernel in theirs.items():
        names = passes.scope.owned[name]
        pipeline = Pipeline.of(_NEVER_LOST).including(passes.canonicalization(names))
        if reason := kernel.why_not_untimed:
            verdicts[name] = False, reason
        elif _NEVER_LOST in passes.effective(pipeline, names).steps:
            rewrites[name] = passes.run(pipeline, names)
        else:
            verdicts[name] = False, "none of its arrays fits in bitfields"
    used = evaluator.resources(passes.start.with_rewrites(rewrites))
    verdicts |= {name: theirs[name].untimed_verdict(used[name]) for name in rewrites}
    kept = {name: rewrite for name, rewrite in rewrites.items() if verdicts[name][0]}
    return passes.start.with_rewrites(kept), verdicts
