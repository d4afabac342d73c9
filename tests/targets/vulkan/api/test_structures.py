"""The ctypes declarations, against Vulkan's own header and its validation layer."""

import ctypes
import re
import subprocess
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from regfuse.formats.spirv.reflection.entry_points import entry_points
from regfuse.support.workers import Workers
from regfuse.targets.amd.architectures import architecture
from regfuse.targets.amd.mesa import offline_device
from regfuse.targets.vulkan.api import features
from regfuse.targets.vulkan.api.devices import NO_DISK_CACHE, choose_device, list_devices, open_device
from regfuse.targets.vulkan.api.native import Structure
from regfuse.targets.vulkan.api.pipelines import compute_pipeline
from regfuse.targets.vulkan.api.shader import Shader
from regfuse.targets.vulkan.api.statistics import compile_shader
from regfuse.targets.vulkan.partner_stage import graphics_state_for
from tests.targets.vulkan import shaders

HEADER = Path("/usr/include/vulkan/vulkan_core.h")


def declared():
    modules = (
        import_module(f"regfuse.targets.vulkan.api.{n}") for n in ("structures", "graphics", "statistics")
    )
    return [
        item for module in modules for item in vars(module).values() if item in Structure.__subclasses__()
    ]


def structure_types():
    found = re.findall(r"VK_STRUCTURE_TYPE_(\w+) = (\d+),", HEADER.read_text())
    return {int(value): name.replace("_", "") for name, value in found}


def test_sizes_and_offsets_are_the_headers():
    checks = []
    for each in declared():
        checks.append(f"sizeof({each.__name__}) == {ctypes.sizeof(each)}")
        named = (name for name, _ in each._fields_ if not name.startswith("skipped"))
        checks += [f"offsetof({each.__name__}, {name}) == {getattr(each, name).offset}" for name in named]
    checks += [f"offsetof(VkPhysicalDeviceFeatures, {name}) == {4 * i}" for name, i in features._CORE.items()]
    source = f'#include "{HEADER}"\n' + "".join(f'static_assert({check}, "");\n' for check in checks)
    run = subprocess.run(["c++", "-fsyntax-only", "-xc++", "-"], input=source, capture_output=True, text=True)
    assert len(checks) > 200
    assert run.returncode == 0, run.stderr


def test_structure_types_are_the_headers():
    names = structure_types()
    for each in declared():
        if each.structure_type is not None:
            assert names[each.structure_type] == each.__name__[2:].upper()


def test_each_feature_structure_belongs_to_its_extension():
    names, header = structure_types(), HEADER.read_text()
    groups = [
        *features._GROUPS,
        *features._FOR_EXTENSION.values(),
        *features._SCENES,
        features._STRICT_ROBUSTNESS,
    ]
    # An older header lacks the newest extensions, and one of those had its structure only in the core.
    checked = [group for group in groups if group.structure_type and f"#define {group.extension} 1" in header]
    assert len(checked) > 30
    for group in checked:
        section = header.partition(f"#define {group.extension} 1")[2].split("_EXTENSION_NAME")[1].upper()
        name = names[group.structure_type]
        assert "FEATURES" in name
        assert f"VK{name}" in section or group.extension == "VK_KHR_shader_draw_parameters"


def complaints(tmp_path, environment, function, *arguments):
    log, settings = tmp_path / "log", tmp_path / "vk_layer_settings.txt"
    settings.write_text(
        f"khronos_validation.log_filename = {log}\nkhronos_validation.enable_message_limit = false\n"
    )
    validating = {
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_LAYER_SETTINGS_PATH": str(settings),
    }
    with Workers() as pool:
        pool.call(
            function, *arguments, environment={**environment, **validating, "XDG_CACHE_HOME": str(tmp_path)}
        )
    return [line for line in log.read_text().splitlines() if "Validation Error" in line]


def compile_all(device, work):
    for shader, drawing in work:
        compile_shader(device, shader, drawing)


def build_robustly(device, code, entry):
    with ExitStack() as stack:
        compute_pipeline(stack, open_device(device, entry.extensions, robust=True), code, entry, {3: 8, 7: 1})


def work():
    for code in (shaders.compute(), shaders.vertex(), shaders.fragment()):
        entry = entry_points(code)["main"]
        yield (
            Shader.of(code, entry, {3: 64, 7: 1}),
            None if entry.workgroup_size else graphics_state_for(entry),
        )


def test_pipelines_for_radv_are_valid(workers, tmp_path):
    device, environment = offline_device(workers, architecture("gfx1010"))
    assert complaints(tmp_path, environment, compile_all, device, list(work())) == []


def test_a_robust_pipeline_on_lavapipe_is_valid(workers, tmp_path):
    device = choose_device(workers.call(list_devices, environment=NO_DISK_CACHE), gpu=False)
    code = shaders.compute()
    assert complaints(tmp_path, NO_DISK_CACHE, build_robustly, device, code, entry_points(code)["main"]) == []


def test_the_validation_layer_is_listening(workers, tmp_path):
    device, environment = offline_device(workers, architecture("gfx1010"))
    shader, _ = next(work())
    found = complaints(
        tmp_path, environment, compile_all, device, [(replace(shader, push_constant_bytes=18), None)]
    )
    assert any("VkPushConstantRange" in line for line in found)
