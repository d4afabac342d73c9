import os

import pytest

from regfuse.explanation.source.lookup import read_source
from regfuse.formats.debug_info import DebugFile
from regfuse.report.html.page import page
from tests.explanation.sources import cuda, printed

CODE = "// a\fb\r\nvoid k(int n) {}\r\n"
CLAIM = DebugFile(functions={("k", 2)})


def test_source_is_found_where_it_was_built_or_beside_the_module(tmp_path):
    (tmp_path / "k.cu").write_bytes(CODE.encode())
    lines = ("// a\fb", "void k(int n) {}")
    assert read_source("k.cu", DebugFile(str(tmp_path), None, CLAIM.functions), None) == lines
    assert read_source(str(tmp_path / "gone/k.cu"), CLAIM, tmp_path) == lines


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("notes.txt", CODE),
        ("no_suffix", CODE),
        (".hidden.h", CODE),
        ("settings.py", "\ndef k(): pass\n"),
        ("another.h", "\nvoid other() {}\n"),
        ("binary.cu", CODE + "\0"),
        ("huge.cu", CODE + " " * (3 << 20)),
    ],
    ids=lambda value: value[:12],
)
def test_what_is_not_plainly_this_source_is_not_read(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert read_source(str(tmp_path / name), CLAIM, tmp_path) is None


def test_links_pipes_and_impossible_names_are_not_read(tmp_path):
    (tmp_path / "notes.txt").write_text(CODE)
    (tmp_path / "link.cu").symlink_to("notes.txt")
    (tmp_path / "loop.cu").symlink_to("loop.cu")
    (tmp_path / "folder.cu").mkdir()
    os.mkfifo(tmp_path / "pipe.cu")
    for name in ("link.cu", "loop.cu", "folder.cu", "pipe.cu", "a\0.cu", "a" * 5000 + ".cu", ""):
        assert read_source(name, CLAIM, tmp_path) is None


def test_a_module_that_names_another_file_gets_none_of_it_into_the_report(explain, tmp_path):
    module = cuda(tmp_path, "KERNEL void k(float *x) { x[global_id()] *= 2; }")
    (tmp_path / "private.txt").write_text("void k(confidential)\n" * 9)
    module.write_text(module.read_text().replace("k.cu", "private.txt"))
    explanation = explain(module, effort="low")
    assert str(explanation.kernels[0].peak.place) == "private.txt:2"
    assert "private.txt was not found, or is not this module's source" in printed(explanation)
    assert "confidential" not in printed(explanation) + page([explanation]) + str(explanation.to_json())
