"""Plots along the functional margin, y f(x)."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils import column_or_1d

from widemargin._common.types import Data
from widemargin.plot import _style
from widemargin.plot._style import INK, Entries

FUNCTIONAL = "functional margin, y f(x)"
MOST_FILLED = 3  # classes: more would hide each other


def hinge_loss(*, ax: Axes | None = None) -> Axes:
    """Draw the hinge loss, beside the squared hinge and the 0-1 loss.

    Parameters
    ----------
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    ax = _style.axes_or_new(ax)
    margin = np.linspace(-2, 2.5, 181)
    hinge = np.maximum(1 - margin, 0)
    ax.set_prop_cycle(color=_style.COLOURS[:3], linestyle=_style.LINES, linewidth=[2.2] * 3)
    lines = ax.plot(margin, hinge, margin, hinge**2, [margin[0], 0, 0, margin[-1]], [1, 1, 0, 0])
    ax.set(xlim=(margin[0], margin[-1]), ylim=(-0.15, 4))
    _style.label_axes(ax, FUNCTIONAL, "loss")
    _style.add_legend(ax, [*zip(lines, ["hinge", "squared hinge", "0-1"], strict=True)])
    return ax


def margins(
    model: Any,
    X: Data,
    y: ArrayLike,
    *,
    ax: Axes | None = None,
    geometric: bool = False,
    bins: int = 40,
) -> Axes:
    """Draw the distribution of the rows' margins, by class, for any number of features.

    Rows left of 0 are on the wrong side of a boundary, and rows left of 1 violate the margin.
    Counts are on a logarithmic scale, so that a rare class shows, and even a single row.

    Parameters
    ----------
    model : estimator
        A fitted widemargin classifier, a Pipeline that ends in one, or a search around either.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        Rows, as for ``predict``.
    y : array-like of shape (n_samples,)
        Their labels.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.
    geometric : bool, default=False
        Show distances in feature space, in place of ``y f(x)``.
    bins : int, default=40
        The number of bins, which the classes share.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    stages = _style.stages_to_draw(model)
    if not is_classifier(machine := stages.machine):
        raise TypeError(f"Margins by class need a classifier, not {type(machine).__name__}.")
    labels = column_or_1d(y)
    measure = machine.geometric_margin if geometric else machine.functional_margin
    values = measure(stages.transform(X), labels)
    if not np.isfinite(values).all():
        raise ValueError("The model has no geometric margin: w is zero, or it has no norm.")
    band = machine.margin_ if geometric else np.ones(1)
    edge = [float(band[0])] if len(band) == 1 else []  # or each boundary has its own
    edges = np.histogram_bin_edges(np.concatenate([values, [0], edge]), bins)

    ax = _style.axes_or_new(ax)
    entries: Entries = []
    for index, label in enumerate(machine.classes_):
        steps = ax.stairs(
            np.histogram(values[labels == label], edges)[0],
            edges,
            fill=len(machine.classes_) <= MOST_FILLED,
            facecolor=to_rgba(_style.colour(index), 0.25),
            edgecolor=_style.colour(index),
            linestyle=_style.LINES[index // len(_style.COLOURS) % len(_style.LINES)],
            linewidth=1.5,
        )
        entries.append((steps, label))
    entries.append((ax.axvline(0, color=INK, linewidth=1.6), "boundary"))
    entries += [(ax.axvline(at, color=INK, linewidth=1, linestyle="--"), "margin") for at in edge]
    ax.set_yscale("log")
    ax.set_ylim(0.5, max(ax.get_ylim()[1], 10))
    ax.yaxis.set_major_formatter("{x:,.0f}")
    _style.label_axes(ax, "geometric margin, y f(x) / |w|" if geometric else FUNCTIONAL, "rows")
    _style.add_legend(ax, entries)
    return ax
