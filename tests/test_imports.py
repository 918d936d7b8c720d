"""The package's layers: imports point one way, and the lowest need no scikit-learn."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import widemargin
from tests.support.processes import run_python

PACKAGE = Path(widemargin.__file__).parent
ARRAYS_ONLY = ["_common", "_linear", "_kernel", "_libsvm"]
# Every other folder lies above these.
LAYERS = [
    "_common",
    "_gpu",
    *ARRAYS_ONLY[1:],
    "_estimators",
    "_interop",
]
FOLDERS = sorted(path.parent.name for path in PACKAGE.glob("*/__init__.py"))


def imported_by(folder):
    """Every dotted name in an import statement, inside functions too."""
    for path in (PACKAGE / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{path} has a relative import"
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from (prefix + alias.name for alias in node.names)


def folders_used_by(folder):
    ours = (name.split(".") for name in imported_by(folder) if name.startswith("widemargin."))
    # A public name at the top comes from the estimators, or from above them.
    used = {"_estimators" if parts[1][0].isupper() else parts[1] for parts in ours}
    return used.intersection(FOLDERS) - {folder}


@pytest.mark.parametrize("folder", LAYERS)
def test_a_layer_imports_only_those_below_it(folder):
    assert folders_used_by(folder) <= set(LAYERS[: LAYERS.index(folder)])


def test_the_folders_have_no_cycle():
    graph = {folder: folders_used_by(folder) for folder in FOLDERS}
    assert next(TopologicalSorter(graph).static_order()) == "_common"


def test_the_families_load_no_heavy_library():
    modules = [
        f"widemargin.{folder}.{path.stem}"
        for folder in ARRAYS_ONLY
        for path in (PACKAGE / folder).glob("[!_]*.py")
    ]
    loaded = run_python(f"import sys, {', '.join(modules)}; print(*sys.modules)", prelude="")
    assert not {"sklearn", "joblib", "threadpoolctl", "scipy.sparse"} & set(loaded.split())
    for folder in ARRAYS_ONLY:
        assert not [name for name in imported_by(folder) if name.startswith("sklearn")]


def test_few_modules_lie_loose():
    assert len(list(PACKAGE.glob("*.py"))) <= 8
