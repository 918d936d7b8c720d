"""A search's scores over C and gamma."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import Normalize
from matplotlib.patches import Rectangle
from sklearn.utils.validation import check_is_fitted

from widemargin._common.types import Floats, Ints
from widemargin.plot import _style
from widemargin.plot._style import INK

# Failed corners score far below the rest, and would leave one colour for all the good points.
DARKEST_QUANTILE = 0.2
MOST_NUMBERED = 11  # cells along a side, if each is to show its score
WRAPPED = ("estimator", "regressor")  # the parameters under which a wrapper holds a machine
BEST = _style.COLOURS[5]


class Scale(NamedTuple):
    """One parameter's distinct values, and each candidate's place among them."""

    name: str
    labels: list[str]
    places: Ints

    @classmethod
    def of(cls, name: str, values: list[Any]) -> "Scale":
        distinct = sorted(set(values), key=lambda value: (isinstance(value, Real), value))
        labels = [f"{float(each):.4g}" if isinstance(each, Real) else each for each in distinct]
        return cls(name, labels, np.array([distinct.index(value) for value in values]))

    def label(self, axis: Axis, **style: Any) -> None:
        axis.set_ticks(range(len(self.labels)), self.labels, parse_math=False, **style)


def search_scores(search: Any, *, ax: Axes | None = None, metric: str | None = None) -> Axes:
    """Draw a search's mean scores over C and gamma, with the best point marked.

    Candidates without a gamma, such as linear ones, have a column of their own. Where candidates
    differ in other parameters too, a cell shows the best of them. If only one of C and gamma
    varies, the scores are drawn as a curve. For ``NuSVC``, nu takes the place of C.

    Parameters
    ----------
    search : PathSearchCV or GridSearchCV
        A fitted search.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.
    metric : str, default=None
        Which of several metrics to show. None is the one that chose the best point.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    check_is_fitted(search, "cv_results_")
    results, stem = search.cv_results_, "mean_test_"
    known = [key.removeprefix(stem) for key in results if key.startswith(stem)]
    metric = metric or (search.refit if search.refit in known else known[0])
    if metric not in known:
        raise ValueError(f"The search has no metric {metric!r}, only {', '.join(known)}.")
    means = np.asarray(results[f"{stem}{metric}"], float)
    if not np.isfinite(means).any():
        raise ValueError("No candidate has a score to draw.")
    scales = [scale for scale in _scales(search) if len(scale.labels) > 1]
    if not scales:
        raise ValueError("The search varies neither C nor gamma, so there is nothing to draw.")
    best = int(getattr(search, "best_index_", np.nanargmax(means)))
    name = search.scoring if isinstance(search.scoring, str) else metric
    title = f"mean cross-validated {name}"

    ax = _style.axes_or_new(ax)
    if len(scales) == 1:
        _style.label_axes(ax, scales[0].name, title)
        _draw_curve(ax, scales[0], means, results[f"std_test_{metric}"], best)
    else:
        _draw_cells(ax, scales[0], scales[1], means, best, title)
        _style.label_axes(ax, scales[1].name, scales[0].name)
    return ax


def _scales(search: Any) -> list[Scale]:
    """Of C (or nu) and of gamma, whether the grid or the estimator sets them."""
    prefix, machine, grid = "", search.estimator, search.cv_results_["params"]
    while inner := getattr(machine, "steps", [p for p in vars(machine).items() if p[0] in WRAPPED]):
        prefix, machine = f"{prefix}{inner[-1][0]}__", inner[-1][1]

    def values(name: str) -> list[Any]:
        return [
            params.get(prefix + name, getattr(params.get(prefix[:-2], machine), name, "none"))
            for params in grid
        ]

    gammas = [
        "linear" if kernel in ("linear", "none") else gamma
        for kernel, gamma in zip(values("kernel"), values("gamma"), strict=True)
    ]
    price = "nu" if len(set(values("nu"))) > 1 and len(set(values("C"))) == 1 else "C"
    return [Scale.of(price, values(price)), Scale.of("gamma", gammas)]


def _draw_curve(ax: Axes, scale: Scale, means: Floats, deviations: Floats, best: int) -> None:
    places = np.arange(len(scale.labels))
    ranked = np.argsort(-means, kind="stable")  # failures last
    shown = ranked[np.unique(scale.places[ranked], return_index=True)[1]]  # each place's best
    low, high = means[shown] - deviations[shown], means[shown] + deviations[shown]
    band = ax.fill_between(places, low, high, color=_style.colour(0), alpha=0.2, linewidth=0)
    (line,) = ax.plot(places, means[shown], "o-", color=_style.colour(0))
    (star,) = ax.plot(scale.places[best], means[best], "*", color=BEST, markersize=16, label="best")
    scale.label(ax.xaxis, rotation=45, ha="right", rotation_mode="anchor")
    _style.add_legend(ax, [(line, "mean"), (band, "deviation over the folds"), (star, "best")])


def _draw_cells(
    ax: Axes, rows: Scale, columns: Scale, means: Floats, best: int, title: str
) -> None:
    cells = np.full((len(rows.labels), len(columns.labels)), np.nan)
    np.fmax.at(cells, (rows.places, columns.places), means)
    scored = cells[np.isfinite(cells)]
    darkest = float(np.quantile(scored, DARKEST_QUANTILE))
    norm = Normalize(darkest if darkest < scored.max() else scored.min(), scored.max())
    image = ax.imshow(cells, _style.COLOUR_MAP, norm, origin="lower", aspect="auto")
    clipped = scored.min() < norm.vmin
    bar = ax.figure.colorbar(image, ax=ax, extend="min" if clipped else "neither")
    bar.set_label(title, **_style.PLAIN_TEXT)
    for row, column in sorted(set(zip(rows.places, columns.places, strict=True))):
        score = cells[row, column]
        if max(cells.shape) <= MOST_NUMBERED:
            ink = "white" if norm(score) < 0.5 else INK
            text = "failed" if np.isnan(score) else f"{score:#.3g}"
            ax.text(column, row, text, color=ink, ha="center", va="center", fontsize="x-small")
    corner = columns.places[best] - 0.5, rows.places[best] - 0.5
    frame = Rectangle(corner, 1, 1, fill=False, color=BEST, linewidth=3, zorder=5, label="best")
    ax.add_patch(frame).set_clip_on(False)
    rows.label(ax.yaxis)
    columns.label(ax.xaxis, rotation=45, ha="right", rotation_mode="anchor")
    # Above the cells, so that it hides none.
    ax.legend(handles=[frame], loc="lower right", bbox_to_anchor=(1, 1), frameon=False, borderpad=0)
