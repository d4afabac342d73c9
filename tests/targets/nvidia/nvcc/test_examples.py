import importlib.util
import os
import runpy
import subprocess
import sys

import numpy as np
import pytest

import regfuse
from bench.sass import count_instructions
from regfuse.runtime.emulator.runner import run_on_cpu
from regfuse.runtime.invocation import Buffer, Invocation
from tests.helpers.examples import IR, ROOT

EXAMPLES = ROOT / "examples"


def test_the_examples_expect_what_their_kernel_computes(workers):
    shared = runpy.run_path(str(EXAMPLES / "shuffle_deck.py"))
    result, seeds = regfuse.optimize(EXAMPLES / "shuffle_deck.cu", effort="low"), shared["SEEDS"][:64]
    arguments = Buffer(seeds.tobytes()), Buffer(bytes(seeds.nbytes)), np.int32(shared["SWAPS"]).tobytes()
    (outcome,) = run_on_cpu(
        workers, result.ir, [Invocation("shuffle_deck", (2, 1, 1), (32, 1, 1), 0, arguments)]
    )
    assert result.report.kernels[0].applied
    assert outcome.buffers[1] == shared["expected"](seeds).tobytes()
    with pytest.raises(SystemExit, match="are wrong"):
        shared["check"](shared["SEEDS"])


@pytest.mark.parametrize("name", ["shuffle_deck", "histogram"])
def test_a_small_array_leaves_the_stack(name):
    (kernel,) = regfuse.optimize(IR / f"{name}.cu", arch="sm_90").report.kernels
    assert kernel.before.stack_bytes > kernel.after.stack_bytes == 0


def test_small_counters_share_registers():
    (kernel,) = regfuse.optimize(IR / "lane_state.cu", arch="sm_90").report.kernels
    assert kernel.before.registers > 64 >= kernel.after.registers


def test_the_cap_keeps_ptxas_from_unrolling_the_k_loop():
    plain, capped = (
        regfuse.optimize(IR / "k_loop.cu", arch="sm_89", effort="low", **options).cubin
        for options in ({"passes": []}, {"passes": ["loops"], "max_unroll": 1})
    )
    assert count_instructions(plain, "IMMA") > count_instructions(capped, "IMMA") == 32


@pytest.mark.gpu
def test_source_is_tuned_with_a_loop_policy_and_the_tuning_replays():
    source, loops = IR / "shuffle_deck.cu", {"shuffle_deck.cu:6": 2}
    tuned = regfuse.tune(source, launch=IR / "shuffle_deck.toml", loops=loops, save="k.json", effort="low")
    assert regfuse.optimize(source, loops=loops, tuning="k.json").ptx == tuned.ptx
    assert regfuse.verify(source, tuned.ptx, launch=IR / "shuffle_deck.toml", device="gpu").exit_status == 0


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["cupy", "cuda_python"])
def test_the_cubin_loads_and_gives_the_right_results(library):
    if library == "cupy" and not importlib.util.find_spec("cupy"):
        pytest.skip("CuPy is not installed")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])}
    command = [sys.executable, EXAMPLES / f"load_with_{library}.py"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "all 16384 results are right\n"), done.stderr
