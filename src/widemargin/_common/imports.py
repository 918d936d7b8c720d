"""Registers us with another package when that is imported, so that we need not import it."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

Surrounding = Callable[[], AbstractContextManager[object]]
_CALLBACKS: dict[str, tuple[Callable[[], object], Surrounding]] = {}


def after_import(
    name: str, callback: Callable[[], object], around: Surrounding = nullcontext
) -> None:
    """Call back once the top-level module `name` is imported; now, if it is already.

    The import itself runs inside `around()`.
    """
    if sys.modules.get(name) is not None:
        callback()
        return
    _CALLBACKS[name] = callback, around
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        callback, around = _CALLBACKS[self.name]
        with around():
            super().exec_module(module)
        callback()


class _Finder:
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name in _CALLBACKS else None
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        spec.loader = _Loader(name, spec.loader.path)
        return spec


_FINDER = _Finder()
