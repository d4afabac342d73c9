import os
import struct

import numpy as np
import pytest

from regfuse.runtime.faults import KernelFaultError
from regfuse.runtime.vulkan import runner
from regfuse.runtime.vulkan.device.memory import choose_memory_type
from regfuse.runtime.vulkan.images import FORMATS, ImageShape, ImageType
from regfuse.runtime.vulkan.invocation import DescriptorSlot, ShaderInvocation, Texels
from regfuse.runtime.vulkan.runner import call_in_worker, pick_device, run_shader
from regfuse.support.errors import CannotRunError
from regfuse.support.workers import Workers
from tests.runtime.vulkan.shaders import compute, read, words


def test_every_kind_of_input_reaches_the_shader(workers, device):
    shader = compute(
        "data[i] += tables[1].x[i] * scale + bias + EXTRA;",
        """layout(set = 2, binding = 5) readonly buffer Table { uint x[]; } tables[2];
        layout(binding = 1) uniform Settings { uint bias; };
        layout(push_constant) uniform Pushed { uint unused, scale; };
        layout(constant_id = 7) const uint EXTRA = 1;""",
        threads=2,
    )
    bound = {
        DescriptorSlot(2, 5, 0): words(9, 9, 9, 9),
        DescriptorSlot(2, 5, 1): words(1, 2, 3, 4),
        DescriptorSlot(0, 0): words(1, 1, 1, 1, 1),
        DescriptorSlot(0, 1): words(500, 0, 0, 0),
        DescriptorSlot(1, 1): words(42),
    }
    invocations = [
        ShaderInvocation(
            grid=(2, 1, 1), bound=bound, push_constants=struct.pack("<2I", 0, 10), specialization=chosen
        )
        for chosen in ({7: 3000}, {})
    ]
    first, second = run_shader(workers, shader, invocations, device=pick_device(workers, device))
    assert read(first, 2) == [3511, 3521, 3531, 3541, 1]
    assert read(second, 2) == [512, 522, 532, 542, 1]
    assert (read(first, 1), read(first, 4)) == ([1, 2, 3, 4], [42])


def test_a_stray_index_is_harmless(workers, device):
    shader = compute("data[i + 50000000] = 7; data[0] = data[60000000] + 1;", threads=1)
    invocation = ShaderInvocation(bound={DescriptorSlot(0, 0): words(5, 5, 5, 5)})
    (outcome,) = run_shader(workers, shader, [invocation], device=pick_device(workers, device))
    assert read(outcome, 0) == [1, 5, 5, 5]


def test_images_are_read_and_written_row_by_row(workers, device):
    shader = compute(
        """ivec3 at = ivec3(i % 2, i / 2 % 2, i / 4);
        imageStore(result, at, uvec4(texelFetch(source, at.xy, 0).r + texelFetch(row, at.z).r));""",
        """layout(binding = 1) uniform usampler2D source;
        layout(binding = 2) uniform usamplerBuffer row;
        layout(binding = 3, r32ui) uniform uimage2DArray result;""",
    )

    def texels(values, format, size, **type):
        data = np.array(values, FORMATS[format].element.storage).tobytes()
        return Texels(data, ImageShape(ImageType(**type), FORMATS[format], size))

    bound = {
        DescriptorSlot(0, 1): texels([1, 2, 3, 4], "r8ui", (2, 2, 1)),
        DescriptorSlot(0, 2): texels([10, 20], "r32ui", (2, 1, 1), dim="Buffer"),
        DescriptorSlot(0, 3): texels([0] * 8, "r32ui", (2, 2, 2), arrayed=True),
    }
    (outcome,) = run_shader(
        workers, shader, [ShaderInvocation(bound=bound)], device=pick_device(workers, device)
    )
    assert read(outcome, 2) == [11, 12, 13, 14, 21, 22, 23, 24]


def test_a_shader_that_does_not_end_costs_only_its_own_run(workers):
    shader = compute("for (uint n = 0; n < data[0]; n++) data[1] = data[1] * 3 + n;")
    bound = {DescriptorSlot(0, 0): words(60_000, 0)}
    with pytest.raises(KernelFaultError, match=r"ran for over 0\.05 seconds"):
        run_shader(workers, shader, [ShaderInvocation(grid=(65535, 65535, 1), bound=bound)], timeout=0.05)
    (outcome,) = run_shader(workers, shader, [ShaderInvocation(bound={DescriptorSlot(0, 0): words(3, 0)})])
    assert read(outcome, 0) == [3, 5]


def test_a_crash_is_a_fault():
    with Workers() as workers, pytest.raises(KernelFaultError, match=r"crashed the Vulkan driver \(Abort"):
        call_in_worker(workers, os.abort, 0)


@pytest.mark.parametrize(
    ("invocation", "message"),
    [
        (ShaderInvocation(bound={}), "uses binding 0, and the launch gives it nothing"),
        (ShaderInvocation(bound={DescriptorSlot(0, 0): words()}), "is empty"),
        (ShaderInvocation(kernel="other", bound={}), "no entry point 'other'"),
        (
            ShaderInvocation(grid=(1, 1 << 31, 1), bound={DescriptorSlot(0, 0): words(1)}),
            "Use a smaller grid",
        ),
    ],
)
def test_what_would_crash_a_driver_is_refused(workers, invocation, message):
    with pytest.raises(CannotRunError, match=message):
        run_shader(workers, compute("data[i] = i;"), [invocation])


def test_without_lavapipe_the_error_names_its_package(monkeypatch, tmp_path):
    nowhere = str(tmp_path / "none.json")
    monkeypatch.setattr(runner, "ENVIRONMENT", {"VK_ICD_FILENAMES": nowhere, "VK_DRIVER_FILES": nowhere})
    with Workers() as workers, pytest.raises(CannotRunError, match="mesa-vulkan-drivers"):
        pick_device(workers, "cpu")


LOCAL, VISIBLE, COHERENT, CACHED, PROTECTED = 1, 2, 4, 8, 0x20


def test_memory_types_are_chosen_as_a_discrete_gpu_needs():
    host = VISIBLE | COHERENT
    types = [0, LOCAL | PROTECTED, LOCAL, VISIBLE | CACHED, host, host | CACHED, LOCAL | host]
    assert choose_memory_type(types, 0b1111111, 0, LOCAL) == 2
    assert choose_memory_type(types, 0b1111111, host, CACHED) == 5
    assert choose_memory_type(types, 0b1011111, host, CACHED) == 4
    assert choose_memory_type(types, 0b0000001, 0, LOCAL) == 0
    with pytest.raises(CannotRunError, match="no suitable kind of memory"):
        choose_memory_type(types, 0b0001111, host, CACHED)
