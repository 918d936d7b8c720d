"""Module paths that stored pickles and skops files name, and where their contents are now."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

FORMAT_1 = "widemargin._estimators.format1"
MOVED = {
    "widemargin._classifiers": "widemargin",
    "widemargin._regressors": "widemargin",
    "widemargin._one_class": "widemargin",
    "widemargin._linear_classifier": "widemargin",
    "widemargin._linear_regressor": "widemargin",
    "widemargin._report": "widemargin",
    "widemargin._model": FORMAT_1,
    "widemargin._kernels": FORMAT_1,
    "widemargin._calibration": FORMAT_1,
    "widemargin._linear_calibration": FORMAT_1,
}


class _Redirect:
    """Unpickling imports a path before any of our code runs, so only an import hook can help."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None  # type: ignore[arg-type]

    def create_module(self, _: ModuleSpec) -> None:
        """The default module will do."""

    def exec_module(self, module: ModuleType) -> None:
        home = import_module(MOVED[module.__name__])
        vars(module)["__getattr__"] = lambda name: getattr(home, name)


def install() -> None:
    sys.meta_path.append(_Redirect())
