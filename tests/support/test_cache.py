import errno
import json
import os
import stat
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from regfuse.support import cache as module
from regfuse.support.cache import Cache, use_users_folder
from regfuse.support.errors import InputError


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "new/builds", 1 << 20)


def is_hit(cache, *key):
    """Either way, the answer must be the key's own."""
    record, misses = {"key": repr(key)}, []
    assert cache.get_or_compute(key, lambda: misses.append(key) or record) == record
    return not misses


def files(cache):
    return sorted(path for path in cache.folder.rglob("*") if path.is_file())


def test_a_record_is_private_json_for_one_key_and_one_regfuse(cache, monkeypatch):
    assert [is_hit(cache, "ab", b"c") for _ in range(2)] == [False, True]
    (file,) = files(cache)
    assert json.loads(zlib.decompress(file.read_bytes()[32:])) == {"key": "('ab', b'c')"}
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file, *file.parents[:2])] == [0o600, 0o700, 0o700]
    assert not is_hit(cache, "a", b"bc")
    monkeypatch.setattr(module, "__version__", "99")
    monkeypatch.setattr(module, "_own_identity", module._own_identity.__wrapped__)
    assert not is_hit(cache, "ab", b"c")


def test_any_damage_is_a_miss_and_is_mended(cache):
    is_hit(cache, "other")
    (other,) = files(cache)
    is_hit(cache, "k")
    (file,) = set(files(cache)) - {other}
    good = file.read_bytes()
    flipped = [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in range(len(good))]
    for damaged in (*flipped, *(good[:end] for end in range(len(good))), good + b"\0", other.read_bytes()):
        file.write_bytes(damaged)
        assert [is_hit(cache, "k"), is_hit(cache, "k")] == [False, True]


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo, lambda path: path.symlink_to(path)])
def test_something_else_in_a_records_place_is_a_miss(cache, make):
    is_hit(cache, "k")
    (file,) = files(cache)
    file.unlink()
    make(file)
    assert not is_hit(cache, "k")


def test_what_another_user_could_have_written_is_not_read(cache, monkeypatch):
    is_hit(cache, "k")
    files(cache)[0].chmod(0o660)
    assert [is_hit(cache, "k"), is_hit(cache, "k")] == [False, True]
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert [is_hit(cache, "k"), is_hit(cache, "new"), len(files(cache))] == [False, False, 1]


@pytest.mark.parametrize("number", [errno.EROFS, errno.ENOSPC])
def test_a_folder_that_takes_no_writes_still_gives_what_it_has(cache, monkeypatch, number):
    def refuse(*_, **__):
        raise OSError(number, os.strerror(number))

    is_hit(cache, "old")
    for name in ("utime", "replace"):
        monkeypatch.setattr(os, name, refuse)
    monkeypatch.setattr("pathlib.Path.replace", refuse)
    assert [is_hit(cache, key) for key in ("old", "new", "new")] == [True, False, False]
    assert len(files(cache)) == 1


def test_a_folder_that_cannot_be_made_is_no_cache(tmp_path):
    (tmp_path / "file").touch()
    assert [is_hit(Cache(tmp_path / "file/builds"), "k") for _ in range(2)] == [False, False]


def test_the_least_recently_used_go_and_nothing_that_is_not_the_caches(cache, monkeypatch):
    monkeypatch.setattr(module, "_PARTS", 1)
    monkeypatch.setattr(module, "_name_for", lambda key: f"{int(key[-1]):064}")
    cache = Cache(cache.folder, 3 * module._LEAST_BYTES)
    for key in "123":
        is_hit(cache, key)
    part = files(cache)[0].parent
    for name in ("notes.txt", ".regfuse-0a.tmp"):
        (part / name).touch()
    for age, file in enumerate(files(cache)):
        os.utime(file, (age, age))
    (part / ".regfuse-0b.tmp").touch()  # another run is writing it
    assert [is_hit(cache, key) for key in "14"] == [True, False]
    assert [file.name.lstrip("0") for file in files(cache)] == [".regfuse-0b.tmp", "1", "3", "4", "notes.txt"]


def test_runs_that_share_it_get_their_own_answers_and_it_keeps_its_bound(cache):
    def ask(number):
        record = {"text": os.urandom(30_000).hex() if number < 0 else "x", "number": number}
        return cache.get_or_compute([str(number)], lambda: record)["number"]

    numbers = [number % 90 for number in range(360)]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(ask, numbers)) == numbers
    for number in range(-100, 0):
        ask(number)
    assert cache.most_bytes / 4 < sum(file.stat().st_size for file in files(cache)) <= cache.most_bytes
    assert cache.get_or_compute(["huge"], lambda: {"text": os.urandom(70_000).hex()})
    assert not is_hit(cache, "huge")


def test_the_environment_chooses_the_folder_the_bound_or_none(monkeypatch, tmp_path):
    def chosen(**variables):
        monkeypatch.setattr(os, "environ", variables)
        library = Cache.from_environment()
        use_users_folder()
        return library, Cache.from_environment()

    home = tmp_path / ("Library/Caches" if sys.platform == "darwin" else ".cache")
    assert chosen(HOME=str(tmp_path)) == (None, Cache(home / "regfuse/builds", 512 << 20))
    assert chosen(XDG_CACHE_HOME=str(tmp_path)) == (None, Cache(tmp_path / "regfuse/builds"))
    named = Cache(tmp_path / "builds", 3 << 20)
    assert chosen(REGFUSE_CACHE_DIR=str(tmp_path), REGFUSE_CACHE_MB="3") == (named, named)
    assert chosen(REGFUSE_CACHE_DIR=str(tmp_path), REGFUSE_CACHE_MB="0") == (None, None)
    with pytest.raises(InputError, match="REGFUSE_CACHE_MB is '2G'"):
        chosen(REGFUSE_CACHE_MB="2G")
