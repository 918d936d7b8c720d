"""The decision boundary of a classifier, and the tube of a regressor."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike
from sklearn.base import is_classifier, is_regressor

from widemargin._common.types import Bools, Data, Floats
from widemargin._estimators.probabilities import predicts_most_probable
from widemargin.plot import _style
from widemargin.plot._scene import DOT, Scene
from widemargin.plot._style import INK, Entries

REGION_ALPHA = 0.2


def decision_boundary(
    model: Any,
    X: Data,
    y: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
    resolution: int = 300,
) -> Axes:
    """Draw a fitted model over its rows, with support vectors circled and violators crossed.

    A classifier of two features shows its regions and, for two classes, the boundary and the
    margin lines. A regressor of one feature shows its curve and tube; of two, its level lines.
    A one-class model shows its boundary, and crosses the outliers.

    Parameters
    ----------
    model : estimator
        A fitted widemargin model, a Pipeline that ends in one, or a search around either.
    X : {array-like, sparse matrix} of shape (n_samples, 2) or (n_samples, 1)
        Rows, as for ``predict``. Column names label the axes. A kernel machine's support vectors
        are circled where they are among these rows. For a linear machine, which keeps none, the
        rows on or beyond the margin are.
    y : array-like of shape (n_samples,), default=None
        Their labels or targets. Only a one-class model needs none.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.
    resolution : int, default=300
        The number of points along each axis at which the model is evaluated.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    scene = Scene(model, X, y, resolution)
    draw = _draw_one_class
    if is_classifier(scene.machine):
        draw = _draw_classes
    elif is_regressor(scene.machine):
        draw = _draw_tube if len(scene.ticks) == 1 else _draw_levels
    ax = _style.axes_or_new(ax)
    _style.label_axes(ax, *scene.names[:2])
    _style.add_legend(ax, draw(ax, scene))
    return ax


def _draw_classes(ax: Axes, scene: Scene) -> Entries:
    machine, margins = scene.machine, scene.margins
    predicted = scene.on_mesh(machine.predict)
    values = scene.on_mesh(machine.decision_function) if len(machine.classes_) == 2 else None
    entries: Entries = []
    for index, label in enumerate(machine.classes_):
        inside = (predicted == label).astype(float)
        if values is not None and not predicts_most_probable(machine):  # for a smooth edge
            inside = 0.5 + (values if index else -values)
        _shade(ax, scene, inside, index)
        if values is None:
            _level_line(ax, scene, inside - 0.5, [0], "boundary", "-", 0.7)
        entries.append((_dots(ax, scene, scene.points[scene.y == label], index), label))
    if values is not None:
        entries += _level_line(ax, scene, values, [0], "boundary", "-", 1.6)
        entries += _level_line(ax, scene, values, [-1, 1], "margin", "--", 1.0)
    support = scene.support(margins <= 1 + scene.rounding)
    return entries + _marks(ax, scene, support, margins < 1 - scene.rounding, "violator")


def _draw_one_class(ax: Axes, scene: Scene) -> Entries:
    values = scene.on_mesh(scene.machine.decision_function)
    outliers = scene.predicted < 0
    _shade(ax, scene, 0.5 + values / (np.abs(values).max() or 1), 0)
    entries: Entries = [(_dots(ax, scene, scene.points, 0), "row")]
    entries += _level_line(ax, scene, values, [0], "boundary", "-", 1.6)
    return entries + _marks(ax, scene, scene.support(outliers), outliers, "outlier")


def _draw_tube(ax: Axes, scene: Scene) -> Entries:
    (x,), curve = scene.ticks, scene.on_mesh(scene.machine.predict)
    half_width, support, outside = _tube(scene)
    edges = curve - half_width, curve + half_width
    tube = ax.fill_between(x, *edges, color=_style.colour(1), alpha=2 * REGION_ALPHA, linewidth=0)
    for edge in edges:
        ax.plot(x, edge, "--", color=INK, linewidth=1.0)
    (line,) = ax.plot(x, curve, color=INK, linewidth=1.6)
    entries: Entries = [(_dots(ax, scene, scene.points, 0), "row"), (line, "prediction")]
    ax.set_xlim(x[0], x[-1])
    entries.append((tube, f"tube, \N{PLUS-MINUS SIGN}{half_width:.3g}"))
    return entries + _marks(ax, scene, support, outside, "outside the tube")


def _draw_levels(ax: Axes, scene: Scene) -> Entries:
    surface, targets = scene.on_mesh(scene.machine.predict), scene.y.astype(float)
    _, support, outside = _tube(scene)
    norm = Normalize(min(surface.min(), targets.min()), max(surface.max(), targets.max()))
    shades: dict[str, Any] = {"cmap": _style.COLOUR_MAP, "norm": norm}
    ax.contourf(*scene.ticks, surface, 12, alpha=0.6, **shades)
    x, y = scene.points.T
    dots = ax.scatter(x, y, scene.dot_size, targets, edgecolors="white", zorder=3, **shades)
    ax.figure.colorbar(dots, ax=ax).set_label(str(scene.names[2]), **_style.PLAIN_TEXT)
    return [(dots, "row"), *_marks(ax, scene, support, outside, "outside the tube")]


def _tube(scene: Scene) -> tuple[float, Bools, Bools]:
    """Its half-width, the support vectors, and the rows outside it."""
    machine, errors = scene.machine, np.abs(scene.y.astype(float) - scene.predicted)
    if hasattr(machine, "epsilon"):
        half_width = float(machine.epsilon)
    else:  # NuSVR finds its own: the nearest support vectors lie on the edge
        support = scene.support(np.zeros(len(errors), bool))
        if not support.any() and len(machine.support_) > 0:
            raise ValueError("NuSVR's tube follows from its training rows: pass those.")
        half_width = float(errors[support].min()) if support.any() else 0.0
    rounding = scene.rounding * (1 if hasattr(machine, "support_") else half_width or errors.mean())
    support = scene.support(errors >= half_width - rounding)
    return half_width, support, errors > half_width + rounding


def _shade(ax: Axes, scene: Scene, inside: Floats, index: int) -> None:
    """Tint the region where `inside` exceeds one half."""
    levels = [0.5, max(inside.max(), 1)]
    ax.contourf(*scene.ticks, inside, levels, colors=[_style.colour(index)], alpha=REGION_ALPHA)


def _level_line(
    ax: Axes, scene: Scene, values: Floats, levels: list[int], name: str, dashes: Any, width: float
) -> Entries:
    """Those that pass through the picture."""
    levels = [level for level in levels if values.min() < level < values.max()]
    for level in levels:
        ax.contour(*scene.ticks, values, [level], colors=INK, linestyles=dashes, linewidths=width)
    return [(Line2D([], [], color=INK, linestyle=dashes, linewidth=width), name)] if levels else []


def _dots(ax: Axes, scene: Scene, points: Floats, index: int) -> Artist:
    (x, y), shape = points.T, _style.MARKERS[index % len(_style.MARKERS)]
    return ax.scatter(x, y, scene.dot_size, _style.colour(index), marker=shape, lw=0, zorder=3)


def _marks(ax: Axes, scene: Scene, support: Bools, violators: Bools, name: str) -> Entries:
    size, (x, y) = scene.dot_size, scene.points.T
    style: dict[str, Any] = {"linewidths": 0.9 * (size / DOT) ** 0.5}
    rings = ax.scatter(x[support], y[support], 4.5 * size, "none", edgecolors=INK, **style)
    crosses = ax.scatter(x[violators], y[violators], 2.3 * size, INK, marker="x", **style)
    rings.set_label("support vector")
    crosses.set_label(name)
    marks = (rings, support), (crosses, violators)
    return [(mark, mark.get_label()) for mark, rows in marks if rows.any()]
