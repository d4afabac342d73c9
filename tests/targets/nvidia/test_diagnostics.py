"""Failures of the tools themselves, which are never blamed on the module."""

import pytest

from regfuse.support.errors import CannotRunError
from regfuse.support.workers import WorkerLostError
from regfuse.targets.nvidia.assemblers.ptxas import Ptxas
from regfuse.targets.nvidia.diagnostics import llvm_failure


def script(folder, text):
    path = folder / "ptxas"
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("behaviour", "message"),
    [
        ("exec sleep 30", "did not finish in 1 seconds"),
        ("kill -9 $$", "signal 9"),
        ("head -c 100 /bin/sh >kernel.cubin", "only part of its output"),
        (": >kernel.cubin", "only part of its output"),
        ("exit 7", "status 7"),
        ("echo 'ptxas fatal   : Memory allocation failure'; exit 255", "memory"),
        ("echo \"ptxas fatal   : Value 'sm_90' is not defined for option 'gpu-name'\"; exit 255", "too old"),
    ],
)
def test_ptxas_breaking_down(tmp_path, monkeypatch, behaviour, message):
    ptxas = Ptxas(script(tmp_path, behaviour))
    monkeypatch.setenv("REGFUSE_TIMEOUT", "1")
    with pytest.raises(CannotRunError, match=message):
        ptxas.compile("", "sm_90")


def test_a_program_that_is_not_ptxas(tmp_path):
    with pytest.raises(CannotRunError, match="is not a ptxas"):
        Ptxas(script(tmp_path, "echo hello")).description  # noqa: B018
    with pytest.raises(CannotRunError, match="could not run"):
        Ptxas(tmp_path / "absent").compile("", "sm_90")


@pytest.mark.parametrize(
    ("lost", "message"),
    [
        (WorkerLostError("", -9, True), "in 600 seconds"),
        (WorkerLostError("", -11, False), "signal 11"),
        (WorkerLostError("LLVM ERROR: out of memory\nAllocation failed\n", -6, False), "memory"),
    ],
)
def test_llvm_breaking_down(lost, message):
    error = llvm_failure(lost, "sm_90")
    assert isinstance(error, CannotRunError)
    assert message in str(error)
