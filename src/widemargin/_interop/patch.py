"""Makes ``sklearn.svm`` give our machines."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import joblib
from sklearn import calibration, svm
from sklearn.svm import l1_min_c  # the objective is the same, and so is its bound on C

from widemargin._estimators.machines import MACHINES

__all__ = ["l1_min_c", "lifted", "patch_sklearn", "unpatch_sklearn"]

# Only public names change. A pickle of scikit-learn's names the private module that defines its
# class, so it still finds that class.
PLACES = [*((svm, name) for name in MACHINES if name in svm.__all__), (calibration, "LinearSVC")]
_originals: list[type] = []


def patch_sklearn() -> None:
    """Make ``sklearn.svm`` give widemargin's machines, here and in joblib's worker processes.

    Call it before importing the code that should use them: a module that has already run
    ``from sklearn.svm import SVC`` keeps that class. A second call does nothing.
    """
    if _originals:
        return
    for module, name in PLACES:
        _originals.append(getattr(module, name))
        setattr(module, name, MACHINES[name])
    joblib.register_parallel_backend("loky", _PatchedWorkers)


def unpatch_sklearn() -> None:
    """Undo ``patch_sklearn``. Modules that were imported in between keep widemargin's machines."""
    if not _originals:
        return
    for (module, name), original in zip(PLACES, _originals, strict=True):
        setattr(module, name, original)
    _originals.clear()
    joblib.register_parallel_backend("loky", joblib.parallel.LokyBackend)


@contextmanager
def lifted() -> Iterator[None]:
    """A block without the patch."""
    was_patched = bool(_originals)
    unpatch_sklearn()
    try:
        yield
    finally:
        if was_patched:
            patch_sklearn()


class _PatchedWorkers(joblib.parallel.LokyBackend):
    """joblib's default backend. It replaces workers that were started with another initializer."""

    def configure(self, *arguments: Any, **options: Any) -> Any:
        given = getattr(self, "backend_kwargs", {}) | options
        theirs = given.get("initializer"), given.get("initargs", ())
        options.update(initializer=_start_worker, initargs=theirs)
        return super().configure(*arguments, **options)


def _start_worker(initializer: Callable[..., object] | None, arguments: tuple[Any, ...]) -> None:
    patch_sklearn()
    if initializer is not None:
        initializer(*arguments)
