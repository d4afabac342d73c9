from pathlib import Path

from tests.integrations.subprocesses import assert_cases_pass


def test_the_cases_pass(tmp_path):
    cases = Path(__file__).with_name("cases.py")
    assert_cases_pass([cases], tmp_path, TILELANG_CACHE_DIR=str(tmp_path / "cache"))
