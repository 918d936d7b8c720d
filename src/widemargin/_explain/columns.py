"""Which of the caller's columns each of a machine's features comes from.

Shapley values only compare rows feature by feature. So a step that maps each column alone leaves
them as they are, and any other step has no exact ones here.
"""

from typing import Any

import numpy as np
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer

from widemargin._common.types import Data, Ints
from widemargin._interop.pipelines import steps_of

SCALERS = (
    preprocessing.Binarizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.OrdinalEncoder,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


def places_in(X: Data, fitted_names: Any) -> Ints:
    """Where X has each column of the fit, or -1: a ColumnTransformer finds them by name."""
    if fitted_names is None or not hasattr(X, "columns"):
        return np.arange(np.shape(X)[-1])
    places = {name: place for place, name in enumerate(X.columns)}
    if places.keys().isdisjoint(fitted_names):  # numbered columns go by position
        return np.arange(len(X.columns))
    return np.array([places.get(name, -1) for name in fitted_names])


def origins(steps: list[Any], columns: Ints) -> Ints:
    """Follows `columns` through the steps, which may drop and reorder them."""
    for step in steps:
        if type(step) is ColumnTransformer:
            columns = _through_parts(step, columns)
        elif not _maps_each_column_alone(step):
            raise ValueError(
                f"explain needs steps that scale each column alone, and {type(step).__name__} is "
                "not known to. Explain the machine itself, on the transformed rows."
            )
    return columns


def _maps_each_column_alone(step: Any) -> bool:
    if type(step) is preprocessing.FunctionTransformer:
        is_elementwise = isinstance(step.func, np.ufunc) and step.func.signature is None
        return step.func is None or is_elementwise
    if type(step) is SimpleImputer:  # unless it adds or drops columns
        return not step.add_indicator and len(step.get_feature_names_out()) == step.n_features_in_
    return type(step) in SCALERS


def _through_parts(step: ColumnTransformer, columns: Ints) -> Ints:
    names = list(getattr(step, "feature_names_in_", ()))
    parts = [
        origins(steps_of(part), columns[_places(selection, names)])
        for name, part, selection in step.transformers_
        if step.output_indices_[name].stop > step.output_indices_[name].start
    ]
    columns = np.concatenate(parts)
    if len(np.unique(columns)) < len(columns):
        raise ValueError("explain cannot follow a ColumnTransformer that takes a column twice.")
    return columns


def _places(selection: Any, names: list[str]) -> Any:
    """A ColumnTransformer's choice of columns, as a NumPy index."""
    if not isinstance(selection, slice):
        return [names.index(c) if isinstance(c, str) else c for c in np.ravel(selection).tolist()]
    start, stop = selection.start, selection.stop
    return slice(
        names.index(start) if isinstance(start, str) else start,
        names.index(stop) + 1 if isinstance(stop, str) else stop,  # a slice of names holds its end
        selection.step,
    )
