"""Colours, markers and text that the plots share."""

from copy import deepcopy
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from widemargin._common.types import Data
from widemargin._estimators.base import BaseMachine
from widemargin._search.candidates import final_step

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#777777")
# Their counts have no factor in common, so the pairs go on being distinct when the colours repeat.
MARKERS = ("o", "s", "^", "D", "v", "P", "<", "p", ">")
LINES = ("-", "--", ":")
INK = "#222222"
COLOUR_MAP = "cividis"
LONGEST_LEGEND_COLUMN = 14


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def marker(index: int) -> str:
    return MARKERS[index % len(MARKERS)]


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # it picks a window system, which a caller's own axes need not

    return pyplot.subplots(layout="constrained")[1]


def label_axes(ax: Axes, x: object, y: object) -> None:
    ax.set_xlabel(str(x), parse_math=False, usetex=False)
    ax.set_ylabel(str(y), parse_math=False, usetex=False)


def add_legend(ax: Axes, entries: list[tuple[Artist, object]], **layout: Any) -> None:
    """The names are set afterwards, or a leading _ would hide one and a $ would start a formula."""
    layout = layout or {"loc": "best", "ncols": -(-len(entries) // LONGEST_LEGEND_COLUMN)}
    handles = [handle for handle, _ in entries]
    legend = ax.legend(handles, ["entry"] * len(entries), fontsize="small", **layout)
    for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=str(name), parse_math=False, usetex=False)


def unwrap(model: Any) -> tuple[Any, Any]:
    """The fitted machine or Pipeline behind a search, and the machine that it ends in."""
    if hasattr(model, "refit"):  # every search of scikit-learn has it
        check_is_fitted(model)
        if not hasattr(model, "best_estimator_"):
            raise ValueError("The search has no model to draw: fit it with refit=True.")
        model = model.best_estimator_
    machine = final_step(model)[1]
    if not isinstance(machine, BaseMachine):
        kind = type(machine)
        raise TypeError(
            "Expected a widemargin model, or a Pipeline or search around one, but got "
            f"{kind.__module__}.{kind.__name__}."
        )
    check_is_fitted(machine)
    return model, machine


def as_seen(model: Any, X: Data) -> Data:
    """X as it reaches the last step, in a copy that a transformer is free to change."""
    if not isinstance(model, Pipeline):
        return X
    X = deepcopy(X)
    for _, step in model.steps[:-1]:
        X = X if step in (None, "passthrough") else step.transform(X)
    return as_seen(model[-1], X)
