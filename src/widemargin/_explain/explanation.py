"""``widemargin.explain`` and what it returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin import _core
from widemargin._common import pairs
from widemargin._common.context import Context
from widemargin._common.devices import on_host
from widemargin._common.progress import progress_bar
from widemargin._common.sparse import Csr, canonical_csr, dense, is_sparse, with_width
from widemargin._common.types import Data, Floats, Matrix
from widemargin._estimators.base import record_of
from widemargin._explain.columns import origins, places_in
from widemargin._interop.pipelines import Stages, decision_values, refuse_own_outputs
from widemargin._kernel.model import KernelFit, KernelModel

# 4 GiB. Hundreds of classes have tens of thousands of pairs, each with its own values.
MOST_VALUES = 2**29
PRODUCT_KERNELS = "rbf", "laplacian", "chi2"  # they are products over the features
LAYOUT = "{desc}: {bar} {percentage:3.0f}% [{elapsed}<{remaining}]"


@dataclass(frozen=True, eq=False)
class Explanation:
    """Shapley values. ``shap.Explanation(**vars(explanation))`` hands them to shap's plots.

    Attributes
    ----------
    values : ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_outputs)
        Each feature's share of a row's output less its base.
    base_values : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        The mean output over the background, repeated for each row.
    data : ndarray of shape (n_samples, n_features)
        The rows that were explained.
    feature_names : list of str
        The columns' names, or "x0", "x1" and so on.
    output_names : list of str or None
        With several outputs: each pair of classes (positive for its first), class or column of y.
    """

    __module__ = "widemargin"

    values: Floats
    base_values: Floats
    data: Any
    feature_names: list[str]
    output_names: list[str] | None = None


def explain(model: Any, X: Data, background: Data, *, verbose: bool = False) -> Explanation:
    """Compute the exact Shapley values of a model's decision function.

    They are interventional: a feature that is left out takes its value from a background row, and
    the result is the mean over those. A regressor's prediction is explained, and each pair's
    decision value for a kernel classifier of several classes. The machine's ``n_jobs`` applies.

    Parameters
    ----------
    model : estimator
        A fitted linear machine, or a kernel machine with the linear, RBF, laplacian or chi2 kernel.
        Also a Pipeline whose earlier steps scale each column alone, or a search around either.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows to explain, as for ``predict``.
    background : {array-like, sparse matrix} of shape (n_background, n_features)
        Typical rows, such as 100 of the training rows. A kernel's time grows with their number.
    verbose : bool, default=False
        Show a progress bar.

    Returns
    -------
    Explanation
        A row's ``values`` and its ``base_values`` add up to its output.

    Raises
    ------
    ValueError
        Naming any other kernel or step.
    """
    stages, X, background = Stages.of(model), on_host(X), on_host(background)
    machine, fitted = stages.machine, record_of(stages.machine)
    refuse_own_outputs(machine, "explained")
    kernel = fitted.model.kernel.name if isinstance(fitted, KernelFit) else "linear"
    if kernel != "linear" and kernel not in PRODUCT_KERNELS:
        raise ValueError(
            f"explain has no exact values for the {kernel} kernel, only for linear, "
            f"{', '.join(PRODUCT_KERNELS)}."
        )
    seen_background, seen = stages.transform(background), stages.transform(X)
    base = decision_values(machine, seen_background).mean(axis=0)
    rows, features = np.shape(X)[0], np.shape(X)[-1]
    columns = origins(stages.transformers, places_in(X, stages.feature_names))
    if rows * features * len(base) > MOST_VALUES:
        raise ValueError(
            f"{rows:,} rows, {features:,} features and {len(base):,} outputs make more than "
            f"{MOST_VALUES:,} values. Explain fewer rows at a time."
        )
    decision_values(machine, seen)  # refuses what predict would
    matrices = _matrix(seen), _matrix(seen_background)
    if matrices[0].shape[1] != matrices[1].shape[1]:  # a LIBSVM model takes any width
        raise ValueError(f"X has {features} columns, and background {np.shape(background)[1]}.")

    if kernel == "linear":
        values = _linear_values(machine.coef_.reshape(len(base), -1), *matrices)
    else:
        values = _kernel_values(fitted.model, *matrices, Context.start(machine.n_jobs), verbose)
    if not np.array_equal(columns, np.arange(features)):
        values, by_seen = np.zeros((rows, features, len(base))), values
        values[:, columns] = by_seen

    names = getattr(X, "columns", stages.feature_names)
    names = [f"x{j}" for j in range(features)] if names is None else [str(name) for name in names]
    data = np.array(dense(X))
    if len(base) == 1:
        return Explanation(values[:, :, 0], np.repeat(base, rows), data, names)
    return Explanation(values, np.tile(base, (rows, 1)), data, names, _names(fitted, len(base)))


def _linear_values(weights: Matrix, X: Matrix, background: Matrix) -> Floats:
    """A feature's value is its weight times its distance from the background's mean."""
    X = dense(X)
    if not is_sparse(background):  # an offset such as a timestamp's would cost the mean its digits
        X, background = X - background[0], background - background[0]
    distances = X - np.asarray(background.mean(axis=0))
    values: Floats = distances[:, :, None] * dense(with_width(weights, X.shape[1])).T
    return values


def _kernel_values(
    model: KernelModel, X: Matrix, background: Matrix, context: Context, verbose: bool
) -> Floats:
    """csrc/explain has the maths."""
    width = max(X.shape[1], model.support_vectors.shape[1])  # a LIBSVM model takes any
    vectors, rows = with_width(model.support_vectors, width), with_width(X, width)
    background = with_width(background, width)
    by_vector = Csr.of(model.coefficients.to_scipy().T.tocsr())
    total = X.shape[0] * vectors.shape[0]
    with progress_bar(verbose, "explain", total=total, bar_format=LAYOUT) as bar:
        if bar is not None:
            context = context._replace(on_progress=lambda n, *_: bar.update(int(n) - bar.n))
        values = _core.shapley_values(model.kernel, vectors, by_vector, rows, background, context)
        if bar is not None:
            bar.update(total - bar.n)
    return values[:, : X.shape[1]]


def _matrix(X: Data) -> Matrix:
    return canonical_csr(X) if is_sparse(X) else np.ascontiguousarray(X, np.float64)


def _names(fitted: Any, outputs: int) -> list[str]:
    if fitted.classes is None or fitted.classes.indicators:
        return [f"y{output}" for output in range(outputs)]
    labels = fitted.classes.labels
    if not isinstance(fitted, KernelFit):
        return [str(label) for label in labels]
    sides = zip(*pairs.sides(len(labels)), strict=True)
    return [f"{labels[first]} vs {labels[second]}" for first, second in sides]
