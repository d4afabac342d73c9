import errno
import os
import resource
import signal
import stat

import pytest

from regfuse.support.errors import CannotRunError, InputError
from regfuse.support.writing import check_destination, write_file


@pytest.fixture(params=["nameless", "named"])
def earlier(request, tmp_path, monkeypatch):
    """An output from an earlier run, on a system with and without files that have no name."""
    if request.param == "named":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    (tmp_path / "k.ll").write_text("earlier")
    return tmp_path / "k.ll"


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_file_keeps_its_mode_and_a_link_its_target(earlier, tmp_path):
    earlier.chmod(0o640)
    (tmp_path / "link").symlink_to(earlier)
    write_file(tmp_path / "link", b"later")
    assert contents(tmp_path) == {"k.ll": "later", "link": "later"}
    assert (stat.S_IMODE(earlier.stat().st_mode), (tmp_path / "link").is_symlink()) == (0o640, True)


def test_a_write_that_stops_half_way_leaves_nothing(earlier, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(CannotRunError, match=os.strerror(errno.EFBIG)):
            write_file(earlier, bytes(2000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == {"k.ll": "earlier"}


def test_nor_does_ctrl_c(earlier, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: signal.default_int_handler(signal.SIGINT, None))
    with pytest.raises(KeyboardInterrupt):
        write_file(earlier, b"later")
    assert contents(tmp_path) == {"k.ll": "earlier"}


def test_sigkill_would_find_no_temporary_file_while_the_disk_is_waited_for(tmp_path, monkeypatch):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
    except (AttributeError, OSError):
        pytest.skip("every file here has a name")
    seen = []
    monkeypatch.setattr(os, "fsync", lambda _: seen.append(contents(tmp_path)))
    write_file(tmp_path / "k.ll", b"whole")
    assert (seen, contents(tmp_path)) == ([{}], {"k.ll": "whole"})


def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "k.ll")
    for attempt in (check_destination, lambda path: write_file(path, b"")):
        with pytest.raises(InputError, match="a device or a pipe"):
            attempt(pipe)
    assert pipe.is_fifo()


@pytest.mark.parametrize("attempt", [check_destination, lambda path: write_file(path, b"later")])
def test_a_read_only_file_is_kept(earlier, tmp_path, attempt):
    earlier.chmod(0o444)
    with pytest.raises(InputError, match="read-only"):
        attempt(earlier)
    assert contents(tmp_path) == {"k.ll": "earlier"}
