"""Wraps a host's functions where it offers no hook.

A wrapper stays for good, since others may wrap it in turn. While regfuse is disabled it only passes calls on.
"""

import functools
import importlib.abc
import importlib.machinery
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any


def wrap(owner: object, name: str, wrapper: Callable[..., Any]) -> None:
    """`wrapper` is called with the function that it replaces, and then that function's arguments."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def replacement(*arguments: Any, **keywords: Any) -> Any:
        return wrapper(original, *arguments, **keywords)

    setattr(owner, name, replacement)


def when_imported(name: str, action: Callable[[ModuleType], None]) -> None:
    """Now if the module is loaded, and else as soon as it is: importing it here would take seconds."""
    if name in sys.modules:
        action(importlib.import_module(name))  # which waits, if another thread is still loading it
    else:
        sys.meta_path.insert(0, _Watcher(name, action))


class _Watcher(importlib.abc.MetaPathFinder):
    def __init__(self, name: str, action: Callable[[ModuleType], None]) -> None:
        self._name = name
        self._action = action

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name != self._name:
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        if (spec := next(filter(None, specs), None)) and spec.loader:
            wrap(spec.loader, "exec_module", self._load)
        return spec

    def _load(self, load: Callable[[ModuleType], None], module: ModuleType) -> None:
        load(module)
        if module.__name__ == self._name:  # some loaders serve many modules
            self._action(module)
