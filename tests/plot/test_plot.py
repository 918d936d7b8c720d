"""What the plots draw, read back from the axes."""

import io
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from matplotlib import pyplot as plt
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from sklearn import svm
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from tests.support.samples import blobs
from widemargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, PathSearchCV, plot

X, y = blobs(2, features=2)
LINE = np.linspace(0, 5, 40)[:, None]
WAVE = LINE[:, 0] + np.sin(7 * LINE[:, 0])


@pytest.fixture(autouse=True)
def _no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def marked(ax, label):
    (marks,) = [each for each in ax.collections if each.get_label() == label]
    return np.asarray(marks.get_offsets())


def contours(ax, *, filled):
    return [
        each for each in ax.collections if isinstance(each, ContourSet) and each.filled == filled
    ]


@pytest.mark.parametrize(
    "model",
    [
        SVC(),
        NuSVC(kernel="linear"),
        make_pipeline(StandardScaler(copy=False), PolynomialFeatures(2), SVC(kernel="linear")),
        make_pipeline(StandardScaler(), make_pipeline("passthrough", SVC(kernel=np.inner))),
    ],
)
def test_lines_support_vectors_and_violators(model):
    model.fit(X.copy(), y)
    rows = X.copy()
    ax = plot.decision_boundary(model, rows, y)
    np.testing.assert_array_equal(rows, X)
    assert legend(ax) == ["0", "1", "boundary", "margin", "support vector", "violator"]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("feature 0", "feature 1")
    lines = contours(ax, filled=False)
    assert [line.levels[0] for line in lines] == [0, -1, 1]
    for line in lines:
        values = model.decision_function(line.get_paths()[0].vertices.copy())
        np.testing.assert_allclose(values, line.levels[0], atol=0.01)
    machine = model
    while hasattr(machine, "steps"):
        machine = machine[-1]
    np.testing.assert_array_equal(marked(ax, "support vector"), X[np.sort(machine.support_)])
    margins = (2 * y - 1) * model.decision_function(X.copy())
    np.testing.assert_array_equal(marked(ax, "violator"), X[margins < 0.999])


def test_only_true_support_vectors_are_circled_among_other_rows():
    model = SVC().fit(X[::2], y[::2])
    ax = plot.decision_boundary(model, X[::-1], y[::-1])
    assert sorted(marked(ax, "support vector").tolist()) == sorted(model.support_vectors_.tolist())


def test_a_linear_machine_s_support_vectors_are_those_of_the_kernel_machine():
    linear = LinearSVC(loss="hinge", penalize_intercept=False, tol=1e-9).fit(X, y)
    ax = plot.decision_boundary(linear, sp.csr_array(X), y)
    support = np.sort(SVC(kernel="linear", tol=1e-9).fit(X, y).support_)
    np.testing.assert_array_equal(marked(ax, "support vector"), X[support])


@pytest.mark.parametrize("machine", [SVC(), LinearSVC(), SVC(probability=True, random_state=0)])
@pytest.mark.parametrize("classes", [2, 4])
def test_each_region_holds_the_rows_predicted_for_it(machine, classes):
    rows, labels = blobs(classes, features=2)
    ax = plot.decision_boundary(machine.fit(rows, labels), rows, labels)
    regions = [each.get_paths()[0] for each in contours(ax, filled=True)]
    inside = np.array([region.contains_points(rows) for region in regions])
    assert len(regions) == classes
    assert (inside.argmax(axis=0) == machine.predict(rows)).mean() > 0.97


@pytest.mark.parametrize("machine", [SVR(epsilon=0.4), LinearSVR(epsilon=0.4), NuSVR(nu=0.4)])
def test_the_tube(machine):
    ax = plot.decision_boundary(machine.set_params(tol=1e-9).fit(LINE, WAVE), LINE, WAVE)
    lower, upper, curve = ax.lines
    np.testing.assert_allclose(curve.get_ydata(), machine.predict(curve.get_xdata()[:, None]))
    half_width = (upper.get_ydata() - lower.get_ydata()).mean() / 2
    errors = np.abs(WAVE - machine.predict(LINE))
    if isinstance(machine, NuSVR):
        free = machine.support_[np.abs(machine.dual_coef_[0]) < 0.999]
        np.testing.assert_allclose(errors[free], half_width, atol=1e-6)
    else:
        assert half_width == pytest.approx(0.4)
    outside = marked(ax, "outside the tube")[:, 0]
    np.testing.assert_array_equal(outside, LINE[errors > half_width + 1e-4, 0])
    assert 0 < len(outside) < len(marked(ax, "support vector")) < len(LINE)


def test_other_models():
    novelty = OneClassSVM(nu=0.3).fit(X)
    outliers = marked(plot.decision_boundary(novelty, X), "outlier")
    np.testing.assert_array_equal(outliers, X[novelty.predict(X) < 0])
    surface = plot.decision_boundary(SVR().fit(X, X.sum(axis=1)), X, X.sum(axis=1))
    assert surface.figure.axes[1].get_ylabel() == "target"
    positive = np.abs(X)
    ax = plot.decision_boundary(SVC(kernel="chi2").fit(positive, y), positive, y)
    assert "boundary" in legend(ax)
    search = PathSearchCV(SVC(), {"C": [1, 2]}).fit(X, y)
    circled = marked(plot.decision_boundary(search, X, y), "support vector")
    assert len(circled) == len(search.best_estimator_.support_)


def test_names_stay_text():
    names, classes = [r"$\bad{$", "_cost in $ or $"], np.array(["$5 to $^", "_other"])
    frame = pd.DataFrame(X, columns=names)
    model = make_pipeline(make_column_transformer((StandardScaler(), names)), SVC())
    model.fit(frame, classes[y])
    boundary = plot.decision_boundary(model, frame, classes[y])
    assert [boundary.get_xlabel(), boundary.get_ylabel()] == names
    target = pd.Series(WAVE, name="$^$")
    tube = plot.decision_boundary(SVR().fit(LINE, target), LINE, target)
    assert tube.get_ylabel() == "$^$"
    histogram = plot.margins(model, frame, classes[y])
    for ax in (boundary, histogram):
        assert legend(ax)[:2] == classes.tolist()
    for ax in (boundary, histogram, tube):
        ax.figure.savefig(io.BytesIO())  # none of the names parses as a formula


def test_the_losses():
    ax = plot.hinge_loss()
    assert legend(ax) == ["hinge", "squared hinge", "0-1"]
    at = [[np.interp(m, *line.get_data()) for m in (-1, 0.5, 2)] for line in ax.lines]
    np.testing.assert_allclose(at, [[2, 0.5, 0], [4, 0.25, 0], [1, 0, 0]], atol=1e-9)


@pytest.mark.parametrize("geometric", [False, True])
@pytest.mark.parametrize("machine", [SVC(), LinearSVC()])
def test_margins_by_class(machine, geometric):
    rows, labels = blobs(3, features=6)
    ax = plot.margins(machine.fit(rows, labels), rows, labels, geometric=geometric)
    values = (machine.geometric_margin if geometric else machine.functional_margin)(rows, labels)
    assert len(ax.patches) == 3
    for label, steps in enumerate(ax.patches):
        counts, edges, _ = steps.get_data()
        assert counts.sum() == 20
        np.testing.assert_array_equal(counts, np.histogram(values[labels == label], edges)[0])


def test_margins_show_a_class_of_three_percent():
    rows, labels = (part[:3100] for part in blobs(rows=3000))
    ax = plot.margins(SVC().fit(rows, labels), rows, labels)
    counts = ax.patches[1].get_data().values
    heights = (ax.transScale + ax.transLimits).transform([[0, 1], [0, counts.max()]])[:, 1]
    assert heights[0] > 0.05  # a single row, as a share of the axes
    assert heights[1] > 0.25


@pytest.mark.parametrize("layout", [None, "constrained"])
def test_no_legend_covers_the_axes_or_leaves_the_figure(layout):
    rows, labels = blobs(50, rows=4, features=2)
    many, search = SVC().fit(rows, labels), GridSearchCV(SVC(), {"C": [0.001, 1]}).fit(X, y)
    for draw, arguments in (
        (partial(plot.decision_boundary, resolution=20), (search, X, y)),
        (plot.decision_boundary, (SVR().fit(LINE, WAVE), LINE, WAVE)),
        (partial(plot.decision_boundary, resolution=20), (SVR().fit(X, y), X, y)),
        (plot.margins, (many, rows, labels)),
        (plot.search_scores, (search,)),
        (plot.hinge_loss, ()),
    ):
        figure = Figure(layout=layout)
        ax = draw(*arguments, ax=figure.subplots())
        figure.draw_without_rendering()
        box = ax.get_legend().get_window_extent()
        assert not box.overlaps(ax.get_window_extent())
        assert not box.overlaps(ax.xaxis.label.get_window_extent())
        assert all(figure.bbox.contains(*corner) for corner in box.corners())


@pytest.mark.parametrize("kind", [PathSearchCV, GridSearchCV])
def test_scores_over_c_and_gamma(kind):
    grid = [
        {"svc__C": [10, 0.1], "svc__gamma": [1, 0.01, "scale"], "svc__tol": [1e-3, 3]},
        {"svc__C": [1], "svc__kernel": ["linear"]},
    ]
    search = kind(make_pipeline(StandardScaler(), SVC()), grid, cv=3).fit(X, y)
    ax = plot.search_scores(search)
    rows, columns = ([t.get_text() for t in axis.get_ticklabels()] for axis in (ax.yaxis, ax.xaxis))
    assert (rows, columns) == (["0.1", "1", "10"], ["linear", "scale", "0.01", "1"])
    assert (ax.get_ylabel(), ax.get_xlabel()) == ("C", "gamma")
    cells, means = ax.images[0].get_array(), search.cv_results_["mean_test_score"]
    assert cells.count() == 7
    assert (cells[2, 3], cells[1, 0]) == (means[:2].max(), means[-1])
    column, row = (round(value) for value in ax.patches[0].get_center())
    best = search.best_params_
    assert (rows[row], columns[column]) == (
        str(best["svc__C"]),
        str(best.get("svc__gamma", "linear")),
    )


def test_scores_of_a_wrapped_machine():
    wrapped = make_pipeline(StandardScaler(), TransformedTargetRegressor(SVR()))
    grid = {"transformedtargetregressor__regressor__C": [1, 5]}
    ax = plot.search_scores(GridSearchCV(wrapped, grid, cv=2).fit(LINE, WAVE))
    assert [label.get_text() for label in ax.get_xticklabels()] == ["1", "5"]


@pytest.mark.parametrize(
    ("machine", "name"), [(LinearSVC(), "C"), (NuSVC(), "nu"), (SVC(), "gamma")]
)
def test_scores_over_one_parameter(machine, name):
    options = {"scoring": ["f1", "roc_auc"], "refit": "roc_auc"}
    search = PathSearchCV(machine, {name: [0.5, 0.7, 0.9]}, **options).fit(X, y)
    for metric in (None, "f1"):
        ax = plot.search_scores(search, metric=metric)
        means = search.cv_results_[f"mean_test_{metric or 'roc_auc'}"]
        np.testing.assert_array_equal(ax.lines[0].get_ydata(), means)
        assert (ax.get_xlabel(), ax.lines[1].get_xdata()[0]) == (name, search.best_index_)


def test_each_function_draws_on_the_axes_given():
    search = PathSearchCV(SVC(), {"C": [1, 2], "gamma": [1, 2]}).fit(X, y)
    for draw, arguments in (
        (plot.decision_boundary, (search, X, y)),
        (plot.margins, (search, X, y)),
        (plot.search_scores, (search,)),
        (plot.hinge_loss, ()),
    ):
        ax = Figure().subplots()
        assert draw(*arguments, ax=ax) is ax
        assert all([ax.get_xlabel(), ax.get_ylabel(), ax.has_data()])
    assert plt.get_fignums() == []


def test_misuse():
    model, wide = SVC().fit(X, y), blobs()
    for error, message, call in (
        (ValueError, "X has 3", lambda: plot.decision_boundary(SVC().fit(*wide), *wide)),
        (ValueError, "expecting 3", lambda: plot.decision_boundary(SVC().fit(*wide), X, y)),
        (ValueError, "y is needed", lambda: plot.decision_boundary(model, X)),
        (ValueError, "label 2", lambda: plot.decision_boundary(model, X, y + 1)),
        (ValueError, "inconsistent", lambda: plot.decision_boundary(model, X, y[1:])),
        (NotFittedError, "not fitted", lambda: plot.decision_boundary(SVC(), X, y)),
        (TypeError, "widemargin model", lambda: plot.margins(svm.SVC().fit(X, y), X, y)),
        (ValueError, "several outputs", lambda: plot.margins(SVC().fit(X, X > 0), X, X > 0)),
        (ValueError, "several outputs", lambda: plot.decision_boundary(SVR().fit(X, X), X, X)),
        (ValueError, "several out", lambda: plot.decision_boundary(LinearSVR().fit(X, X), X, y)),
        (TypeError, "classifier", lambda: plot.margins(SVR().fit(X, y), X, y)),
        (NotFittedError, "not fitted", lambda: plot.search_scores(PathSearchCV(SVC()))),
        (ValueError, "neither", lambda: plot.search_scores(PathSearchCV(SVC(), {}).fit(X, y))),
    ):
        with pytest.raises(error, match=message):
            call()
    assert plt.get_fignums() == []
