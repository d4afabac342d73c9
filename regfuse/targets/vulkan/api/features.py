"""Chooses the device features and extensions to enable: all that a shader can ask for, and no others.

A feature structure is a row of booleans, so one declaration serves for all of them. Each is filled in by
the driver and handed back to it, so nothing is enabled that it lacks.
"""

from collections.abc import Set
from dataclasses import dataclass

from regfuse.targets.vulkan.api.native import Commands, Handle, Structure, chain, structure

STATISTICS = "VK_KHR_pipeline_executable_properties"
_NEVER_CORE = (99, 0)
_SAME_NAME = ("SPV_AMD", "SPV_GOOGLE")  # Vulkan's extension differs in its prefix only, and has no features

_Features = structure("VkPhysicalDeviceFeatures2", 1000059000, "u32 enabled[55]")
# Where VkPhysicalDeviceFeatures has the features that regfuse asks about.
_CORE = {"robustBufferAccess": 0, "shaderFloat64": 39, "shaderInt64": 40, "shaderInt16": 41}
_SPARSE_RESOURCES = range(44, 53)


@dataclass(frozen=True)
class _Group:
    extension: str
    structure_type: int | None = None  # None if the extension has no features
    core_since: tuple[int, int] = _NEVER_CORE
    wanted: int | None = None  # how many of its leading features; by default all
    names: tuple[str, ...] = ()  # of the leading ones, where regfuse asks about them
    needs: tuple["_Group", ...] = ()

    def is_in(self, version: tuple[int, int], offered: Set[str]) -> bool:
        return self.extension in offered or version >= self.core_since


_GROUPS = (
    _Group("VK_KHR_16bit_storage", 1000083000, (1, 1), names=("storageBuffer16BitAccess",)),
    _Group("VK_KHR_multiview", 1000053001, (1, 1)),
    _Group("VK_KHR_variable_pointers", 1000120000, (1, 1), names=("variablePointersStorageBuffer",)),
    _Group("VK_KHR_shader_draw_parameters", 1000063000, (1, 1)),
    _Group("VK_KHR_8bit_storage", 1000177000, (1, 2), names=("storageBuffer8BitAccess",)),
    _Group("VK_KHR_shader_float16_int8", 1000082000, (1, 2), names=("shaderFloat16", "shaderInt8")),
    _Group("VK_KHR_shader_atomic_int64", 1000180000, (1, 2)),
    _Group("VK_KHR_shader_subgroup_extended_types", 1000175000, (1, 2)),
    _Group("VK_KHR_buffer_device_address", 1000257000, (1, 2), 1, ("bufferDeviceAddress",)),
    _Group("VK_KHR_vulkan_memory_model", 1000211000, (1, 2), names=("vulkanMemoryModel",)),
    _Group("VK_KHR_uniform_buffer_standard_layout", 1000253000, (1, 2)),
    _Group("VK_EXT_scalar_block_layout", 1000221000, (1, 2)),
    _Group("VK_EXT_descriptor_indexing", 1000161001, (1, 2)),
    _Group("VK_KHR_shader_float_controls", None, (1, 2)),
    _Group("VK_KHR_spirv_1_4", None, (1, 2)),
    _Group("VK_EXT_shader_demote_to_helper_invocation", 1000276000, (1, 3)),
    _Group("VK_KHR_shader_terminate_invocation", 1000215000, (1, 3)),
    _Group("VK_KHR_shader_integer_dot_product", 1000280000, (1, 3)),
    _Group("VK_KHR_zero_initialize_workgroup_memory", 1000325000, (1, 3)),
    _Group("VK_EXT_subgroup_size_control", 1000225002, (1, 3)),
    _Group("VK_KHR_maintenance4", 1000413000, (1, 3)),
    _Group("VK_KHR_shader_non_semantic_info", None, (1, 3)),
    _Group(STATISTICS, 1000269000, names=("pipelineExecutableInfo",)),
)
# Plain robustness lets a stray write land anywhere in its buffer; with this one it is dropped.
_STRICT_ROBUSTNESS = _Group("VK_EXT_robustness2", 1000286000, wanted=2)
_FLOAT_ATOMICS = _Group("VK_EXT_shader_atomic_float", 1000260000)
_MATRICES = _Group("VK_KHR_cooperative_matrix", 1000506000, wanted=1)
_RECONVERGENCE = _Group("VK_KHR_shader_maximal_reconvergence", 1000434000)
_SCENES = (
    _Group("VK_KHR_acceleration_structure", 1000150013, wanted=1),
    _Group("VK_KHR_deferred_host_operations"),
)
# These are enabled only for a module that declares the SPIR-V extension.
_FOR_EXTENSION = {
    "SPV_EXT_shader_atomic_float_add": _FLOAT_ATOMICS,
    "SPV_EXT_shader_atomic_float_min_max": _Group(
        "VK_EXT_shader_atomic_float2", 1000273000, needs=(_FLOAT_ATOMICS,)
    ),
    "SPV_EXT_shader_image_int64": _Group("VK_EXT_shader_image_atomic_int64", 1000234000),
    "SPV_EXT_fragment_shader_interlock": _Group("VK_EXT_fragment_shader_interlock", 1000251000),
    "SPV_EXT_shader_stencil_export": _Group("VK_EXT_shader_stencil_export"),
    "SPV_EXT_shader_viewport_index_layer": _Group("VK_EXT_shader_viewport_index_layer", None, (1, 2)),
    "SPV_KHR_shader_clock": _Group("VK_KHR_shader_clock", 1000181000),
    "SPV_KHR_shader_ballot": _Group("VK_EXT_shader_subgroup_ballot"),
    "SPV_KHR_subgroup_vote": _Group("VK_EXT_shader_subgroup_vote"),
    "SPV_KHR_post_depth_coverage": _Group("VK_EXT_post_depth_coverage"),
    "SPV_KHR_workgroup_memory_explicit_layout": _Group("VK_KHR_workgroup_memory_explicit_layout", 1000336000),
    "SPV_KHR_fragment_shader_barycentric": _Group("VK_KHR_fragment_shader_barycentric", 1000203000),
    "SPV_KHR_subgroup_uniform_control_flow": _Group(
        "VK_KHR_shader_subgroup_uniform_control_flow", 1000323000
    ),
    "SPV_KHR_cooperative_matrix": _MATRICES,
    "SPV_KHR_bfloat16": _Group("VK_KHR_shader_bfloat16", 1000141000),
    "SPV_KHR_expect_assume": _Group("VK_KHR_shader_expect_assume", 1000544000),
    "SPV_KHR_float_controls2": _Group("VK_KHR_shader_float_controls2", 1000528000),
    "SPV_KHR_maximal_reconvergence": _RECONVERGENCE,
    "SPV_KHR_subgroup_rotate": _Group("VK_KHR_shader_subgroup_rotate", 1000416000),
    "SPV_KHR_quad_control": _Group("VK_KHR_shader_quad_control", 1000235000, needs=(_RECONVERGENCE,)),
    "SPV_KHR_compute_shader_derivatives": _Group("VK_KHR_compute_shader_derivatives", 1000201000),
    "SPV_KHR_relaxed_extended_instruction": _Group("VK_KHR_shader_relaxed_extended_instruction", 1000558000),
    "SPV_KHR_fma": _Group("VK_KHR_shader_fma", 1000579000),
    "SPV_EXT_replicated_composites": _Group("VK_EXT_shader_replicated_composites", 1000564000),
    "SPV_EXT_float8": _Group("VK_EXT_shader_float8", 1000567000),
    "SPV_KHR_ray_query": _Group("VK_KHR_ray_query", 1000348013, needs=_SCENES),
    "SPV_NV_cooperative_matrix2": _Group("VK_NV_cooperative_matrix2", 1000593000, needs=(_MATRICES,)),
    "SPV_NV_cooperative_matrix": _Group("VK_NV_cooperative_matrix", 1000249000, wanted=1),
    "SPV_NV_shader_sm_builtins": _Group("VK_NV_shader_sm_builtins", 1000154000),
    "SPV_NV_shader_subgroup_partitioned": _Group("VK_NV_shader_subgroup_partitioned"),
    "SPV_NV_compute_shader_derivatives": _Group("VK_NV_compute_shader_derivatives", 1000201000),
}


@dataclass(frozen=True)
class Enabled:
    features: Structure  # heads the chain for VkDeviceCreateInfo
    extensions: list[str]
    names: frozenset[str]  # of the features that regfuse asks about


def deciding(asked: Set[str]) -> frozenset[str]:
    """Those of a module's extensions that change how the device is opened."""
    return frozenset(name for name in asked if name in _FOR_EXTENSION or name.startswith(_SAME_NAME))


def unsupported(asked: Set[str], version: tuple[int, int], offered: Set[str]) -> list[str]:
    """Those of a module's extensions that the device is known to lack."""
    known = {name: _FOR_EXTENSION[name] for name in sorted(asked) if name in _FOR_EXTENSION}
    return [name for name, group in known.items() if not group.is_in(version, offered)]


def enable(
    vk: Commands, device: Handle, version: tuple[int, int], offered: Set[str], asked: Set[str], robust: bool
) -> Enabled:
    """What to enable. `offered` has the device's extensions, and `asked` the module's."""
    groups = [*_GROUPS, *(group for name, group in _FOR_EXTENSION.items() if name in asked)]
    groups += [needed for group in groups for needed in group.needs] + [_STRICT_ROBUSTNESS] * robust
    groups = [group for group in groups if group.is_in(version, offered)]
    rows = {group: _Features(sType=group.structure_type) for group in groups if group.structure_type}
    core = _Features()
    chain([core, *rows.values()])
    vk.call("vkGetPhysicalDeviceFeatures2", device, core)
    core.enabled[_CORE["robustBufferAccess"]] &= robust
    for index in _SPARSE_RESOURCES:
        core.enabled[index] = 0
    names = {name for name, index in _CORE.items() if core.enabled[index]}
    for group, row in rows.items():
        for index in range(group.wanted or len(row.enabled), len(row.enabled)):
            row.enabled[index] = 0
        names |= {name for name, has in zip(group.names, row.enabled, strict=False) if has}
    extensions = {group.extension for group in groups}
    extensions |= {name.replace("SPV_", "VK_", 1) for name in asked if name.startswith(_SAME_NAME)}
    extensions.add("VK_KHR_portability_subset")  # must be enabled wherever it is offered
    return Enabled(core, sorted(extensions & set(offered)), frozenset(names))
