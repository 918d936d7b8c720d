"""Enters our machines among skl2onnx's converters, whichever of the two is imported first.

skl2onnx has no entry points, and takes too long to import for us to do so in advance.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType


def _register() -> None:
    import_module("widemargin.io._onnx.converter")


class _Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        # Its own converters must get the classes whose private parts they read.
        with import_module("widemargin._interop.patch").lifted():
            super().exec_module(module)
        _register()


class _Finder:
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "skl2onnx" else None
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        spec.loader = _Loader(name, spec.loader.path)
        return spec


def install() -> None:
    if sys.modules.get("skl2onnx") is None:
        sys.meta_path.insert(0, _Finder())
    else:
        _register()
