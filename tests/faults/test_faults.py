"""Real faults, through the command and the library. `sandbox.changes` also checks for strays."""

import errno
import os
import resource
import signal
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import regfuse
from regfuse.cli.main import app
from regfuse.support import processes
from tests.faults.sandbox import eventually

SOURCES = {"nvcc": "k.cu", "driver": "k.spv", "spirv-val": "k.spv"}


def arguments_for(tool):
    source = Path(SOURCES.get(tool, "in/k.ll"))
    output = f"out/k{source.suffix}".replace(".cu", ".ptx")
    return source, output, "gfx1030" if source.suffix == ".spv" else "sm_90"


def optimize(tool=None):
    source, output, arch = arguments_for(tool)
    return regfuse.optimize(source, output=output, arch=arch, effort="low")


@pytest.mark.parametrize("tool", ["parser", "llc", "ptxas", "nvcc", "spirv-val"])
def test_a_crash_on_the_original_is_one_error(sandbox, tool):
    sandbox.sabotage(tool, "crash")
    with pytest.raises(regfuse.CannotRunError, match="was ended by signal"):
        optimize(tool)
    assert sandbox.changes() == []


@pytest.mark.parametrize("tool", ["parser", "nvcc", "spirv-val"])
def test_so_is_a_hang_after_the_users_time(sandbox, monkeypatch, tool):
    sandbox.sabotage(tool, "hang")
    monkeypatch.setenv("REGFUSE_TIMEOUT", "1")
    with pytest.raises(regfuse.CannotRunError, match=r"did not finish in 1 seconds\. Set REGFUSE_TIMEOUT"):
        optimize(tool)
    assert sandbox.changes() == []


@pytest.mark.parametrize("tool", ["llc", "ptxas", "driver"])
def test_a_crash_on_a_candidate_costs_that_candidate(sandbox, tool):
    sandbox.sabotage(tool, "crash", call=2)
    (kernel,) = optimize(tool).report.kernels
    assert any(remark.startswith("warning: a candidate failed to build") for remark in kernel.remarks)
    assert sandbox.changes() == [arguments_for(tool)[1]]


@pytest.mark.parametrize(
    ("number", "tool", "source", "status"),
    [
        (signal.SIGINT, "llc", "in/k.ll", 130),
        (signal.SIGTERM, "ptxas", "in/k.ll", 143),
        (signal.SIGKILL, "ptxas", "in", -9),
    ],
)
def test_a_signal_while_a_candidate_hangs(sandbox, number, tool, source, status):
    sandbox.sabotage(tool, "hang", call=2)
    with sandbox.start("optimize", source, "-o", "out", "--arch", "sm_90", "--effort", "low") as command:
        try:
            assert eventually(sandbox.is_hanging)
            (os.killpg if number == signal.SIGINT else os.kill)(command.pid, number)  # as a terminal does
            said = command.communicate(timeout=60)[1]
        finally:
            command.kill()
    assert (command.returncode, sandbox.changes()) == (status, [])
    assert said.endswith("regfuse: interrupted\n") == (status > 0)


@pytest.mark.parametrize(("most_bytes", "message"), [(100, "could not write temporary"), (3000, "ptxas")])
def test_a_full_temporary_folder(sandbox, monkeypatch, most_bytes, message):
    # Python 3.11 would save half a .pyc under this limit, and later fail to load it.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, limits[1]))
    try:
        with pytest.raises(regfuse.CannotRunError, match=f"{message}.* space"):
            optimize()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert sandbox.changes() == []


@pytest.mark.parametrize("output", ["in/k.ll", "out/../in/k.ll", "../link.ll"])
def test_an_output_never_replaces_its_input(sandbox, output):
    Path("../link.ll").symlink_to(Path("in/k.ll").resolve())
    with pytest.raises(regfuse.InputError, match="would overwrite this input"):
        regfuse.optimize(Path("in/k.ll"), output=output)
    assert CliRunner().invoke(app, ["optimize", "in/k.ll", "-o", output]).exit_code == 2
    assert sandbox.changes() == []


@pytest.mark.parametrize("text", ["soon", "0", "-1", "nan", "inf"])
def test_a_bad_time_limit_is_refused_before_any_file(monkeypatch, text):
    monkeypatch.setenv("REGFUSE_TIMEOUT", text)
    result = CliRunner().invoke(app, ["optimize", "missing.ll"])
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert f"REGFUSE_TIMEOUT is '{text}'" in result.stderr


def test_a_huge_time_limit_works(monkeypatch):
    monkeypatch.setenv("REGFUSE_TIMEOUT", "1e30")
    assert processes.run_program(["cat"], b"text", remedy="").stdout == b"text"


def test_a_full_disk_under_the_report_is_not_called_a_bug(monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("regfuse.cli.optimize.print_report", full)
    result = CliRunner().invoke(app, ["optimize", "k.ll"])
    assert (result.exit_code, "a write failed: No space left" in result.stderr) == (3, True)
