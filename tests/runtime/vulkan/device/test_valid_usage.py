"""Lavapipe forgives a missing barrier or a wrong flag, and a GPU doesn't. Khronos's layer catches both."""

import ctypes
import re
import subprocess
from contextlib import ExitStack

from regfuse.runtime.verify.shaders.derived_launches import derive_launches
from regfuse.runtime.vulkan import runner
from regfuse.runtime.vulkan.builds import ShaderBuild, ShaderBuilds
from regfuse.runtime.vulkan.device import drawing, structures
from regfuse.runtime.vulkan.device.commands import CommandBuffer
from regfuse.runtime.vulkan.device.descriptors import DeviceResources
from regfuse.runtime.vulkan.images import FORMATS
from regfuse.runtime.vulkan.invocation import DescriptorSlot
from regfuse.runtime.vulkan.timing import time_in_process
from regfuse.support.workers import Workers
from regfuse.targets.vulkan.api.devices import open_device
from regfuse.targets.vulkan.api.native import Structure
from tests.runtime.vulkan.device.test_drawing import DRAWN, IMAGES, SAMPLING
from tests.runtime.vulkan.shaders import compute, stage
from tests.targets.vulkan.api.test_structures import HEADER, structure_types

SETTINGS = """khronos_validation.log_filename = {}
khronos_validation.enables = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT
"""


def prepared(module):
    builds = ShaderBuilds(ShaderBuild(module, "main"))
    return builds.runnable(builds.original), derive_launches(builds)[0][-1].invocation()


def copy_twice_without_a_barrier(info, module, invocation):
    with ExitStack() as stack:
        commands = CommandBuffer(stack, open_device(info))
        buffer = DeviceResources(stack, commands, invocation, [ShaderBuild(module, "main").entry()]).held[
            DescriptorSlot(0, 0)
        ]
        with commands.submission():
            buffer.restore()
            buffer.download()


def test_running_drawing_and_timing_are_valid_and_synchronized(tmp_path, monkeypatch):
    log, settings = tmp_path / "log", tmp_path / "vk_layer_settings.txt"
    settings.write_text(SETTINGS.format(log))
    environment = runner.ENVIRONMENT | {
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_LAYER_SETTINGS_PATH": str(settings),
        "XDG_CACHE_HOME": str(tmp_path),
    }
    monkeypatch.setattr(runner, "ENVIRONMENT", environment)
    module, invocation = prepared(compute(SAMPLING.format("data[i]++"), IMAGES))
    drawn = [prepared(stage(kind, source.format(*values))) for kind, (source, values, _) in DRAWN.items()]
    with Workers() as workers:
        device = runner.pick_device(workers, "cpu")
        for binary, launch in ((module, invocation), *drawn):
            runner.run_shader(workers, binary, [launch])
        workers.call(time_in_process, device, [module] * 2, invocation, 1, 60, environment=environment)
        assert re.findall(r"Validation Error.*", log.read_text()) == []
        workers.call(copy_twice_without_a_barrier, device, module, invocation, environment=environment)
        assert "SYNC-HAZARD-READ-AFTER-WRITE" in log.read_text()


def test_declarations_are_the_headers():
    declared = [
        item
        for module in (structures, drawing)
        for item in vars(module).values()
        if item in Structure.__subclasses__()
    ]
    header, names, checks = HEADER.read_text(), structure_types(), []
    for each in declared:
        assert each.structure_type is None or names[each.structure_type] == each.__name__[2:].upper()
        members = re.search(rf"struct {each.__name__} {{(.*?)}}", header, re.DOTALL)[1]
        checks.append(f"sizeof({each.__name__}) == {ctypes.sizeof(each)}")
        checks += [
            f"offsetof({each.__name__}, {name}) == {getattr(each, name).offset}"
            for name, _ in each._fields_
            if re.search(rf" {name}[;[]", members)  # the others are members of a nested structure
        ]
    suffixes = {"": "UNORM", "_snorm": "SNORM", "ui": "UINT", "i": "SINT", "f": "SFLOAT"}
    for name, format in FORMATS.items():
        if plain := re.fullmatch(r"(r|rg|rgba)(\d+)(|_snorm|ui|i|f)", name):
            channels = "".join(letter.upper() + plain[2] for letter in plain[1])
            checks.append(f"VK_FORMAT_{channels}_{suffixes[plain[3]]} == {format.number}")
    source = f'#include "{HEADER}"\n' + "".join(f'static_assert({check}, "");\n' for check in checks)
    run = subprocess.run(["c++", "-fsyntax-only", "-xc++", "-"], input=source, capture_output=True, text=True)
    assert len(checks) > 200
    assert run.returncode == 0, run.stderr
