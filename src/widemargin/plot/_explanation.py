"""Shapley values as bars."""

from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from widemargin._common.types import Floats
from widemargin.plot import _style
from widemargin.plot._style import INK

RAISES, LOWERS = _style.COLOURS[5], _style.COLOURS[0]
LONGEST_LABEL = 40  # characters: more would squeeze the bars


def explanation(
    explanation: Any,
    *,
    row: int | None = None,
    output: int | str | None = None,
    max_features: int = 12,
    ax: Axes | None = None,
) -> Axes:
    """Draw one row's Shapley values, or the features' importance over many rows.

    Parameters
    ----------
    explanation : Explanation
        From ``widemargin.explain``.
    row : int, default=None
        The row to draw. None draws each feature's mean absolute value, unless there is one row.
    output : int or str, default=None
        Which of several outputs, by position or from ``output_names``. One row needs it. Over many
        rows, None takes the mean over the outputs too.
    max_features : int, default=12
        How many of the largest get a bar. For one row, the others share one more.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. None makes a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    if max_features < 1:
        raise ValueError(f"max_features must be at least 1, but it is {max_features}.")
    values, names = np.atleast_3d(explanation.values), explanation.feature_names
    row = 0 if row is None and len(values) == 1 else row
    known = list(explanation.output_names or ["the output"])
    outputs = [place for place, name in enumerate(known) if output in (None, place, name)]
    if not outputs or (output is None and row is not None and len(known) > 1):
        raise ValueError(
            f"output must be one of the {len(known)} outputs, such as 0 or {known[0]!r}."
        )
    subject = "" if output is None else f" for {known[outputs[0]]}"
    if row is None:
        bars = np.abs(values[:, :, outputs]).mean(axis=(0, 2))
        title = f"mean |Shapley value|{subject}, over {len(values):,} rows"
    else:
        bars, base = values[row, :, outputs[0]], np.ravel(explanation.base_values[row])[outputs[0]]
        names = [_with_value(*pair) for pair in zip(names, explanation.data[row], strict=True)]
        title = f"Shapley value{subject}: from {base:.3g} to {base + bars.sum():.3g}"
    ax = _style.axes_or_new(ax)
    _draw_bars(ax, bars, names, max_features, signed=row is not None)
    _style.label_axes(ax, title, "")
    return ax


def _with_value(name: str, value: Any) -> str:
    return f"{name} = {float(value):.4g}" if isinstance(value, Real) else f"{name} = {value}"


def _draw_bars(ax: Axes, values: Floats, names: list[str], most: int, *, signed: bool) -> None:
    order = np.argsort(-np.abs(values), kind="stable")
    own, rest = order[:most], order[most:]
    lengths, labels = values[own].tolist(), [_shortened(names[feature]) for feature in own]
    colours = [RAISES if signed and length > 0 else LOWERS for length in lengths]
    if signed and len(rest) > 0:  # so that the bars add up
        lengths.append(values[rest].sum())
        labels.append(f"sum of {len(rest):,} more")
        colours.append(_style.COLOURS[-1])
    bars = ax.barh(range(len(lengths)), lengths, color=colours)
    ax.bar_label(bars, fmt="{:+.2g}" if signed else "{:.2g}", padding=3, fontsize="small")
    ax.set_yticks(range(len(labels)), labels, **_style.PLAIN_TEXT)
    ax.axvline(0, color=INK, linewidth=1)
    ax.set_ylim(len(labels) - 0.4, -0.6)  # the largest on top
    ax.margins(x=0.18)  # room for the numbers
    ax.locator_params(axis="x", nbins=4)  # long names leave the axes narrow


def _shortened(label: str) -> str:
    half = LONGEST_LABEL // 2
    return label if len(label) <= LONGEST_LABEL else f"{label[:half]}...{label[-half:]}"
