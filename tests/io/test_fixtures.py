"""The files and pickles of every format so far must open whole. Never rewrite them."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support import oracle
from tests.support.saved_models import fitted_attributes, outputs
from widemargin import io
from widemargin._estimators.machines import MACHINES
from widemargin._estimators.state import FORMAT

FIXTURES = Path(__file__).parents[1] / "fixtures"
SAVED = sorted(path for path in FIXTURES.glob("format*/*") if path.suffix != ".json")

# A pipeline and a search hold scikit-learn's own objects, from whichever release wrote them.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def open_model(path):
    if path.suffix == ".skops":
        skops = pytest.importorskip("skops.io")
        return skops.load(path, trusted=skops.get_untrusted_types(file=path))
    return io.load(path) if path.suffix == ".wm" else pickle.loads(path.read_bytes())


def observations(model, rows):
    """All that a user can see of a model, as JSON values."""
    if not isinstance(model, tuple(MACHINES.values())):
        return observations_of_composite(model, rows)
    columns = getattr(model, "feature_names_in_", None)
    X = rows if columns is None else pd.DataFrame(rows, columns=columns)
    seen = fitted_attributes(model)
    report = seen.pop("report_")
    seen |= {f"report_.{name}": report[name] for name in report.dtype.names}
    for name, value in model.get_params().items():
        if isinstance(value, np.random.RandomState):
            value = value.get_state()[1][:4]
        seen[name] = getattr(value, "__name__", value)
    seen |= outputs(model, X) | {"machine": type(model).__name__}
    arrays = {name: oracle.dense(values) for name, values in seen.items()}
    return {
        name: (x.astype(str) if x.dtype == object else x).tolist() for name, x in arrays.items()
    }


def observations_of_composite(model, rows):
    seen = {name: values.tolist() for name, values in outputs(model, rows).items()}
    if hasattr(model, "cv_results_"):
        seen |= {"best_score_": model.best_score_, "best_index_": int(model.best_index_)}
        seen["mean_test_score"] = model.cv_results_["mean_test_score"].tolist()
        seen["summary"] = model.summary()
    return seen | {"machine": type(model).__name__}


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_it_opens_whole(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    seen = observations(open_model(path), np.array(expected.pop("rows")))
    for name, values in expected.items():
        found, wanted = np.array(seen[name]), np.array(values)
        assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype), name
        if wanted.dtype.kind == "f":  # sums round by instruction set
            np.testing.assert_allclose(found, wanted, rtol=1e-11, atol=1e-11, err_msg=name)
        else:
            np.testing.assert_array_equal(found, wanted, err_msg=name)


@pytest.mark.parametrize("suffix", ["wm", "pickle"])
def test_the_current_format_has_a_file_of_every_machine(suffix):
    paths = (FIXTURES / f"format{FORMAT}").glob(f"*.{suffix}")
    assert {type(open_model(path)).__name__ for path in paths} >= set(MACHINES)
