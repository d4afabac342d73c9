"""Runs a host's cases in a process of their own: hooks stay for good, and one can't import two Tritons."""

import os
import subprocess
import sys

from tests.helpers.examples import ROOT

# PyTorch makes a million objects, and each collection, also those on the way out, would visit them all.
_MAIN = "import gc, sys; gc.disable(); import pytest; status = pytest.main(); gc.freeze(); sys.exit(status)"


def assert_cases_pass(arguments, folder, **variables):
    command = [sys.executable, "-c", _MAIN, "--quiet", "--tb=short", f"--basetemp={folder / 'cases'}"]
    command += ["--noconftest", "-p", "no:cacheprovider", "-p", "no:unraisableexception", *arguments]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "CUDA_VISIBLE_DEVICES": ""} | variables
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
