"""What a device can't take is refused with its figures. Lavapipe would crash on it."""

from dataclasses import replace

import pytest

from regfuse.runtime.verify.verifier import verify_modules
from regfuse.runtime.vulkan.runner import pick_device
from regfuse.support.errors import CannotRunError
from regfuse.targets.vulkan.api.pipelines import check_version
from tests.runtime.vulkan.shaders import compute


def test_more_descriptors_than_a_stage_can_have(workers):
    most = pick_device(workers, "cpu").limits["maxPerStageDescriptorUniformBuffers"]
    if most > 1000:
        pytest.skip("this lavapipe has no limit worth reaching")
    declaration = f"layout(binding = 1) uniform Block {{ uint word; }} blocks[{most + 1}];"
    module = compute(f"data[i] = blocks[{most}].word;", declaration)
    (kernel,) = verify_modules(workers, module, module, device="cpu").kernels
    assert kernel.verdict == "could_not_run"
    assert f"needs {most + 1} uniform buffers" in kernel.reason


@pytest.mark.parametrize(
    ("vulkan", "extensions", "newest"), [((1, 1), [], 3), ((1, 1), ["VK_KHR_spirv_1_4"], 4), ((1, 2), [], 5)]
)
def test_a_version_of_spirv_that_is_too_new(workers, vulkan, extensions, newest):
    device = replace(pick_device(workers, "cpu"), version=vulkan, extensions=frozenset(extensions))
    check_version(device, (1, newest))
    with pytest.raises(CannotRunError, match=rf"is SPIR-V 1\.{newest + 1}, .* takes up to 1\.{newest}"):
        check_version(device, (1, newest + 1))
