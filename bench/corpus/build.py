"""Builds sources into the cache, as `ptx/SOURCE/NAME.ptx` or `held_out/SOURCE/NAME.ptx`, from `packages/`.

A source's folder is renamed into place once all its kernels are written, so one that exists is finished.
"""

import contextlib
import fcntl
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.corpus.packages import Store
from bench.corpus.source import Source
from regfuse.support.errors import CannotRunError

_SCRATCH_PREFIX = ".regfuse-scratch-"


def is_built(source: Source, cache: Path) -> bool:
    return len(list(source.folder(cache).glob("*.ptx"))) == source.kernel_count


@contextlib.contextmanager
def open_store(cache: Path) -> Iterator[Store]:
    """Take the cache for one build, which may then clear what a killed one left behind."""
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CannotRunError("another build is using this cache", "Wait for it.", str(cache)) from None
        for abandoned in cache.glob(f"{_SCRATCH_PREFIX}*"):
            shutil.rmtree(abandoned)
        with tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX, dir=cache) as scratch:
            yield Store(cache / "packages", Path(scratch))


def build(source: Source, cache: Path, store: Store, on_kernel: Callable[[str], None]) -> None:
    """Compile all of a source's kernels. If that fails, an earlier build of it stays as it was."""
    staged = store.scratch / f"{source.name}.new"
    staged.mkdir()
    credit = f"Compiled from {source.package}. Licence: {source.package.licence}.\n"
    for kernel in source.compile(store):
        (staged / f"{kernel.name}.ptx").write_text(f"// {credit}{kernel.ptx}", encoding="utf-8")
        if kernel.llvm_ir:
            (staged / f"{kernel.name}.ll").write_text(f"; {credit}{kernel.llvm_ir}", encoding="utf-8")
        on_kernel(kernel.name)
    if (count := len(list(staged.glob("*.ptx")))) != source.kernel_count:
        raise CannotRunError(
            f"{count} kernels with distinct names came out, not {source.kernel_count}",
            "If you changed this source's list, update its `kernel_count`.",
        )
    move_into_place(staged, source.folder(cache))


def move_into_place(staged: Path, target: Path) -> None:
    """`staged` is in the store's scratch folder, where what it replaces goes."""
    target.parent.mkdir(exist_ok=True)
    if target.exists():
        target.rename(staged.with_suffix(".old"))
    staged.rename(target)
