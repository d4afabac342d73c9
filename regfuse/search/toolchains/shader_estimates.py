"""A back end that estimates the entry points which no driver compiles, and measures the rest.

Each is decided once, on the original, and costs the module's other entry points nothing.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from regfuse.formats.spirv.reflection.entry_points import entry_points
from regfuse.support.cache import Cache
from regfuse.support.errors import CannotRunError
from regfuse.targets.backend import Build, Resources
from regfuse.targets.vulkan import estimate
from regfuse.targets.vulkan.backend import DriverBackend


@dataclass(frozen=True)
class DriverOrEstimate:
    """Measures some of a module's entry points with a driver, and estimates others."""

    driver: DriverBackend | CannotRunError  # or why there is none
    measured: Collection[str] = ()
    refusals: Mapping[str, CannotRunError] = field(default_factory=dict)  # why each of the rest is estimated

    @property
    def description(self) -> str:
        return (
            self.driver.description
            if isinstance(self.driver, DriverBackend) and self.measured
            else estimate.DESCRIPTION
        )

    def compile(self, ir: bytes, arch: str) -> Build:
        figures = estimate.resources(ir, self.refusals)
        if isinstance(self.driver, DriverBackend):
            entries = entry_points(ir)
            figures |= {name: self.driver.measure(ir, entries[name]) for name in self.measured}
        return Build(kernels=figures)


def first_build(
    driver: DriverBackend | CannotRunError, ir: bytes, kernels: Collection[str]
) -> tuple[DriverOrEstimate, Build]:
    """The original's build, and the back end for its rewrites. `driver` may be why there is none."""
    measured: dict[str, Resources] = {}
    if isinstance(driver, CannotRunError):
        backend = DriverOrEstimate(driver, (), dict.fromkeys(kernels, driver))
    else:
        driver = replace(driver, cache=Cache.from_environment())
        entries, refusals = entry_points(ir), {}
        for name in kernels:
            try:
                measured[name] = driver.measure(ir, entries[name])
            except CannotRunError as refusal:
                refusals[name] = refusal
        backend = DriverOrEstimate(driver, tuple(measured), refusals)
    return backend, Build(kernels=measured | estimate.resources(ir, backend.refusals))
