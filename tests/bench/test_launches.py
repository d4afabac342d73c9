import tomllib

import numpy as np
import pytest

from bench.launches import launch_file, timed_cuda_kernels, timed_kernels
from bench.launches.ggml import divisor, quantized
from bench.launches.spec import NULL, LaunchSpec, struct, uniform
from regfuse.runtime.launch.file import LaunchFile
from regfuse.runtime.signature.llvm import read_interface
from regfuse.support.errors import InputError
from tests.runtime.kernels import kernel


def test_the_timed_kernels_are_all_there():
    assert (len(timed_cuda_kernels()), len(timed_kernels())) == (34, 38)


def test_every_launch_is_written_and_names_arrays_that_exist(tmp_path):
    for name in timed_kernels():
        file = launch_file(name, tmp_path, "small")
        arguments = tomllib.loads(file.read_text())["arguments"]
        arrays = [each["file"] for each in arguments if isinstance(each, dict) and "file" in each]
        assert arguments and all((file.parent / array).is_file() for array in arrays)


def test_an_unknown_kernel_is_refused(tmp_path):
    with pytest.raises(InputError, match="no launch for ggml/absent"):
        launch_file("ggml/absent", tmp_path)


def test_regfuse_reads_back_what_a_launch_spec_says(workers, tmp_path):
    array = np.arange(6, dtype=np.int32).reshape(2, 3)
    arguments = [array, NULL, True, 1e-7, struct({"u8": 1}, array), uniform("u8", 2, 2, low=9, high=9)]
    LaunchSpec(grid=(2, 3), block=32, arguments=arguments).write(tmp_path / "k.toml", tmp_path / "arrays")
    module = kernel("", "ptr %a, ptr %b, i1 %c, float %d, ptr byval({ i8, ptr }) %e, ptr %f")
    launch = LaunchFile(tmp_path / "k.toml").launch(read_interface(workers, module).kernels["k"])
    buffers = {number: buffer.data for number, buffer in launch.invocation().buffers.items()}
    assert buffers == {0: array.tobytes(), 5: b"\t" * 4, 6: array.tobytes()}
    assert launch.arguments[1:4] == (bytes(8), b"\x01", np.float32(1e-7).tobytes())
    assert launch.grid == (2, 3, 1)
    assert len(list((tmp_path / "arrays").iterdir())) == 1


@pytest.mark.parametrize("value", [1, 2, 3, 16, 100, 1023])
def test_a_divisor_divides_as_ggml_does(value):
    multiplier, shift, _ = divisor(value)["struct"][0]["u32"]
    assert all(((n * multiplier >> 32) + n) >> shift == n // value for n in [*range(3000), 2**31 - 1])


def test_quantized_blocks_hold_only_small_finite_scales():
    halves = quantized(1000, seed=0).view(np.float16)
    assert 0.5 < halves.max() < 1 and halves.min() >= 0
