"""`torch.compile`, whose Triton code for host tensors is here compiled for the stand-in H100."""

import json
from pathlib import Path

import pytest
import torch
from torch._dynamo.utils import counters
from torch._inductor import config
from torch._inductor.async_compile import AsyncCompile, shutdown_compile_workers
from torch._inductor.runtime import hints
from triton import knobs

from regfuse.integrations import RegfuseWarning
from regfuse.integrations.triton import choosing, disable, enable
from tests.integrations.triton import stand_in
from tests.integrations.triton.stand_in import Launched

H100 = hints.DeviceProperties(
    type="cuda", index=0, multi_processor_count=132, cc=90, major=9, max_threads_per_block=1024, warp_size=32
)
ROWS = torch.linspace(-1, 1, 4 * 64).reshape(4, 64)


class StaticLauncher:
    @staticmethod
    def _load_kernel(path, name, shared, device):
        loaded = Path(path).read_bytes(), 0, 0
        return loaded if torch.__version__.startswith("2.11.") else (object(), *loaded)

    @staticmethod
    def _unload_kernel(module):
        pass

    @staticmethod
    def _launch_kernel(function, x, y, z, warps, shared, types, arguments, stream):
        stand_in.Driver.launches.append(Launched(function, (x, y, z), arguments))


@pytest.fixture(autouse=True)
def inductor(monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "inductor"))
    monkeypatch.setattr(hints.DeviceProperties, "create", lambda device: H100)
    monkeypatch.setattr(torch._C, "_StaticCudaLauncher", StaticLauncher, raising=False)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch._dynamo.device_interface.CudaInterface, "exchange_device", lambda _: 0)
    monkeypatch.setattr(torch._dynamo.device_interface.CudaInterface, "maybe_exchange_device", lambda _: 0)
    settings = {"cpu_backend": "triton", "compile_threads": 1, "triton.autotune_pointwise": False}
    settings |= {"pattern_matcher": False, "use_joint_graph_passes": False}  # these trace for seconds
    with config.patch(settings | {"use_static_triton_launcher": True, "cpp.vec_isa_ok": False}):
        yield
    torch.compiler.reset()


def weighted(rows):
    return rows * (rows * rows).sum(1, keepdim=True)


def summaries():
    """What regfuse did to each kernel in Triton's cache, by its cubin."""
    return {
        cubin.read_bytes(): json.loads(cubin.with_suffix(".json").read_text()).get("regfuse")
        for cubin in Path(knobs.cache.dir).glob("*/triton_*.cubin")
    }


def limiting(blueprint, effort):
    ir = blueprint.ir.replace("nvvm.reqntid", 'nvvm.maxnreg"="40" "nvvm.reqntid')
    return choosing.Choice(ir=ir, ptx="", cubin=b"", summary="limited")


def test_no_cache_of_inductors_serves_a_kernel_built_under_other_settings(launches, monkeypatch):
    monkeypatch.setattr(choosing, "optimized", limiting)
    counters.clear()
    function = torch.compile(weighted)
    for switch in (disable, enable, disable, enable):
        switch()
        function(ROWS)
    assert [summaries()[launch.cubin] for launch in launches] == [None, "limited", None, "limited"]
    assert counters["inductor"]["fxgraph_cache_hit"] == 2


def test_a_pool_that_is_already_running_follows_the_settings(launches, tmp_path, monkeypatch):
    # A forked pool has the stand-in driver. It also inherits the settings of its time, which must not last.
    monkeypatch.setattr(choosing, "optimized", limiting)
    with config.patch(compile_threads=2, worker_start_method="fork", fx_graph_cache=False):
        enable(effort="low")
        AsyncCompile.wait_pool_ready()
        monkeypatch.setattr(choosing, "optimized", None)  # this process has no more compiling to do
        try:
            for switch in (disable, enable):
                switch()
                torch.compile(weighted)(ROWS)
        finally:
            shutdown_compile_workers()
    assert [summaries()[launch.cubin] for launch in launches] == [None, "limited"]


def test_a_warning_in_the_pool_reaches_the_user(monkeypatch):
    with config.patch(compile_threads=2, worker_start_method="fork"):
        with monkeypatch.context() as only_in_the_pool:
            only_in_the_pool.setattr(choosing, "optimized", lambda *_: 1 / 0)
            AsyncCompile.wait_pool_ready()
        enable()
        try:
            with pytest.warns(RegfuseWarning, match="left triton_.* unchanged: ZeroDivisionError"):
                torch.compile(weighted)(ROWS)
        finally:
            shutdown_compile_workers()


def test_a_generated_kernel_goes_through_the_search(launches):
    enable(effort="low")
    torch.compile(weighted)(ROWS)
    assert "fewer registers would gain nothing" in summaries()[launches[0].cubin]


@pytest.mark.parametrize("is_static", [True, False])
def test_both_launchers_tune_once_on_the_first_call(gpu, launches, monkeypatch, is_static):
    def tuned(blueprint, effort, track):
        gpu.builds[b"tuned"] = blueprint.ir, None
        track._run(b"tuned")
        return choosing.Choice(ir=blueprint.ir, ptx="", cubin=b"tuned", summary="tuned")

    monkeypatch.setattr(choosing, "tuned", tuned)
    enable(tune=True)
    with config.patch(use_static_triton_launcher=is_static, strict_static_triton_launcher=is_static):
        function = torch.compile(weighted)
        function(ROWS)
        function(ROWS)
        disable()
        enable(tune=True)
        function(ROWS)  # from Inductor's cache on disk
    assert [launch.cubin for launch in launches] == [b"tuned"] * 3
    ((outcome,), (region, offset)) = gpu.runs, gpu.races[0].pointers[1]
    result = torch.frombuffer(bytearray(outcome.buffers[region]), dtype=torch.float32, offset=offset)
    torch.testing.assert_close(result.reshape(4, 64), weighted(ROWS))
