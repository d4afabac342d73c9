"""The cost model for SPIR-V. The driver that compiles a shader sees to it that it launches."""

from regfuse.formats.spirv.reflection.entry_points import EntryPoint
from regfuse.search.cost_model.amd import AmdCostModel
from regfuse.search.cost_model.model import CostModel
from regfuse.search.cost_model.nvidia import NvidiaCostModel
from regfuse.ssa.function import LaunchBounds
from regfuse.targets.amd import architectures as amd
from regfuse.targets.backend import Resources
from regfuse.targets.nvidia import architectures as nvidia

_WITHOUT_WORKGROUPS = (64, 1, 1)  # the other stages count as one wide wave


def shader_cost_model(arch: str, entry: EntryPoint) -> CostModel:
    launch = LaunchBounds(exact=entry.workgroup_size or _WITHOUT_WORKGROUPS)
    if amd.is_amd(arch):
        kind = AmdCostModel if entry.workgroup_size else _AmdGraphicsCostModel
        return kind(arch=amd.architecture(arch), launch=launch)
    return _NvidiaDriverCostModel(arch=nvidia.architecture(arch), launch=launch)


class _AmdGraphicsCostModel(AmdCostModel):
    def _waves_for_shared(self, used: Resources) -> float:
        """The driver's own use of it, for groups of a size that it doesn't tell, is in its count of waves."""
        return self._most_waves(used)


class _NvidiaDriverCostModel(NvidiaCostModel):
    def may_hold_arrays(self, used: Resources) -> bool:
        """The driver's figure for local memory is undocumented, so a zero there proves nothing."""
        return True
