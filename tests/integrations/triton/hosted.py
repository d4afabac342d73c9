"""Fixtures for the cases that run beside a real Triton. test_hosts.py starts those."""

import warnings

import pytest

import regfuse.integrations.triton as integration
from regfuse.integrations import RegfuseWarning, acceptance, fallback
from regfuse.integrations.triton import optimizer
from tests.integrations.triton import stand_in


@pytest.fixture(autouse=True)
def launches(monkeypatch, tmp_path):
    """Each case has a cache of its own, and fails on a warning that it doesn't expect."""
    stand_in.install_driver()
    monkeypatch.setattr(stand_in.Driver, "launches", [])
    monkeypatch.setattr(fallback, "_warned", set())
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
    with warnings.catch_warnings():
        warnings.simplefilter("error", RegfuseWarning)
        yield stand_in.Driver.launches
    integration.disable()


@pytest.fixture
def gpu(monkeypatch):
    return stand_in.Gpu(monkeypatch)


@pytest.fixture
def searches(gpu, monkeypatch):
    """Every kernel is worth a search, whose choice is a cubin that names the effort."""
    efforts = []

    def tuned(compiled, settings, benchmark):
        efforts.append(settings.effort)
        return optimizer.ChosenBuild(ir=compiled.ir, ptx="", cubin=settings.effort.encode(), summary="tuned")

    monkeypatch.setattr(optimizer, "tuned", tuned)
    monkeypatch.setattr(acceptance.HostKernel, "why_not_to_try", None)
    return efforts
