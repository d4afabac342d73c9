import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers.examples import ROOT
from tests.helpers.pages import blocks_of, run_page

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = [
    pytest.param(page, kind, id=f"{page.stem}-{kind}", marks=[pytest.mark.gpu] if kind == "gpu" else [])
    for page in MANUAL
    for kind in ("run", "gpu")
    if any(kind in block.words for block in blocks_of(page))
]


@pytest.mark.parametrize(("page", "kind"), PAGES)
def test_the_code_on_a_page_runs(page, kind, tmp_path, tmp_path_factory):
    for folder in filter(Path.is_dir, (ROOT / "ir", ROOT / "examples")):
        shutil.copytree(folder, tmp_path / folder.name)
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])),
        "COLUMNS": "120",
    }
    if environment.pop("PYTHONDONTWRITEBYTECODE", None):
        # A page starts many processes, and each would spend a second compiling regfuse.
        environment["PYTHONPYCACHEPREFIX"] = str(tmp_path_factory.getbasetemp() / "bytecode")
    command = [sys.executable, "-m", "tests.helpers.pages", page, kind]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```sh run\nfalse\ntrue\n```", "ended with 1"),
        ("```sh run status=1\ntrue\n```", "ended with 0"),
        ("```python run\nprint(2)\n```\n```text output\n3\n```", "no '3'"),
        ("```sh rnu\ntrue\n```", "takes only"),
    ],
)
def test_a_page_that_is_wrong_fails(text, complaint, tmp_path):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError, match=complaint):
        run_page(tmp_path / "page.md", "run")


@pytest.mark.parametrize("page", [*MANUAL, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_every_link_leads_to_a_file_and_a_heading(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
        anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
        assert anchor in ["", *anchors], f"{path}#{anchor}"


def test_the_architecture_page_names_real_files():
    paths = re.findall(r"`([\w/]+(?:/|\.py))`", (ROOT / "docs/architecture.md").read_text())
    assert paths
    assert [
        path for path in paths if not ((ROOT / "regfuse" / path).exists() or (ROOT / path).exists())
    ] == []
