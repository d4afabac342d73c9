"""Entry points that no driver compiles: they get an estimate, and only the safest rewrites.

Each is decided once, on the original, and costs the module's other entry points nothing.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from regfuse.errors import CannotRunError
from regfuse.formats.spirv.interface import entry_points
from regfuse.passes.arrays import PromoteArrays
from regfuse.search.chooser import Chooser
from regfuse.search.judges import Judge
from regfuse.search.plan import Plan
from regfuse.search.recipes import Recipe
from regfuse.search.workshop import Workshop
from regfuse.storage.cache import Cache
from regfuse.targets.backend import Build, Resources
from regfuse.targets.vulkan import estimate
from regfuse.targets.vulkan.backend import DriverBackend

# An array that leaves for bitfields costs fewer registers with any compiler.
_SAFEST = Recipe.of(PromoteArrays())
_ON_SAFEST = "only the safest rewrites were tried: counted loops and bitfields"


@dataclass(frozen=True)
class DriverOrEstimate:
    """A back end for some of a module's entry points."""

    driver: DriverBackend | None
    measured: Collection[str]
    refusals: Mapping[str, CannotRunError]  # why each of the rest is estimated

    @property
    def description(self) -> str:
        return self.driver.description if self.driver and self.measured else estimate.DESCRIPTION

    def compile(self, ir: bytes, arch: str) -> Build:
        figures = estimate.resources(ir, self.refusals)
        if self.driver:
            entries = entry_points(ir)
            figures |= {name: self.driver.measure(ir, entries[name]) for name in self.measured}
        return Build(kernels=figures)


def first_build(
    driver: DriverBackend | CannotRunError, ir: bytes, kernels: Collection[str]
) -> tuple[DriverOrEstimate, Build]:
    """The original's build, and the back end for its rewrites. `driver` may be why there is none."""
    measured: dict[str, Resources] = {}
    if isinstance(driver, CannotRunError):
        backend = DriverOrEstimate(None, (), dict.fromkeys(kernels, driver))
    else:
        driver = replace(driver, cache=Cache.of_builds())
        entries, refusals = entry_points(ir), {}
        for name in kernels:
            try:
                measured[name] = driver.measure(ir, entries[name])
            except CannotRunError as refusal:
                refusals[name] = refusal
        backend = DriverOrEstimate(driver, tuple(measured), refusals)
    return backend, Build(kernels=measured | estimate.resources(ir, backend.refusals))


class WaryChooser(Chooser):
    """Searches only where the figures are a compiler's."""

    def __init__(
        self, plan: Plan, judges: Mapping[str, Judge], workshop: Workshop, estimated: Collection[str]
    ) -> None:
        super().__init__(plan, judges, workshop)
        self._estimated = estimated

    def improve(self) -> None:
        estimated = {name: judge for name, judge in self.judges.items() if name in self._estimated}
        if measured := {name: judge for name, judge in self.judges.items() if name not in estimated}:
            Chooser(self.plan, measured, self.workshop).improve()
        Chooser(self.plan, estimated, self.workshop).try_only(_SAFEST, _ON_SAFEST)
