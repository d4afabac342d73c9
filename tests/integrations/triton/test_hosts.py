import os
import sys
from pathlib import Path

import pytest

from tests.helpers.examples import ROOT
from tests.integrations.subprocesses import assert_cases_pass

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    ("triton", "cases"),
    [("3.6.0", ["inductor", "compiling", "tuning"]), ("3.9.0", ["compiling", "tuning"])],
    ids=["triton-3.6-and-inductor", "triton-3.9"],
)
def test_the_cases_pass(triton, cases, tmp_path):
    folder = Path(sys.prefix, "hosts", f"triton-{triton}")
    assert folder.is_dir(), f"Triton {triton} is missing: run {HERE / 'install'}"
    files = [HERE / f"cases_{name}.py" for name in cases]
    arguments = ["-p", "no:logging", "-p", f"{__package__}.hosted", *files]
    assert_cases_pass(arguments, tmp_path, PYTHONPATH=os.pathsep.join(map(str, (folder, ROOT))))
