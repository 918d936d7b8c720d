"""Colours, markers and text that the plots share."""

from typing import Any, TypeAlias

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.transforms import offset_copy

from widemargin._interop.pipelines import Stages, output_count

Entries: TypeAlias = list[tuple[Artist, object]]

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#777777")
# Their counts have no factor in common, so the pairs go on being distinct when the colours repeat.
MARKERS = ("o", "s", "^", "D", "v", "P", "<", "p", ">")
LINES = ("-", "--", ":")
INK = "#222222"
COLOUR_MAP = "cividis"
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
LEGEND = {"loc": "upper center", "fontsize": "small", "frameon": False, "columnspacing": 1.0}
MOST_LEGEND_COLUMNS = 6
LONGEST_LEGEND = 36  # entries: more would crowd out the picture


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # it picks a window system, which a caller's own axes need not

    return pyplot.subplots(layout="constrained")[1]


def label_axes(ax: Axes, x: object, y: object) -> None:
    ax.set_xlabel(str(x), **PLAIN_TEXT)
    ax.set_ylabel(str(y), **PLAIN_TEXT)


def add_legend(ax: Axes, entries: Entries) -> None:
    """Below the axes and their labels, where it covers nothing. So it is drawn last."""
    figure: Any = ax.figure
    box, labels = ax.get_window_extent(), ax.xaxis.get_tightbbox()
    depth = box.y0 - labels.y0 if labels else 0
    below = offset_copy(ax.transAxes, figure, y=-depth / figure.dpi)
    layout: dict[str, Any] = LEGEND | {"bbox_to_anchor": (0.5, 0), "bbox_transform": below}
    if len(entries) > LONGEST_LEGEND:  # the classes come first, and the marks last
        entries = [*entries[: LONGEST_LEGEND - 5], (Patch(visible=False), "..."), *entries[-4:]]
    handles, names = zip(*entries, strict=True)
    for columns in range(MOST_LEGEND_COLUMNS, 0, -1):
        legend = ax.legend(handles, ["entry"] * len(names), ncols=columns, **layout)
        # Set afterwards, or a leading _ would hide a name and a $ would start a formula.
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(text=str(name), **PLAIN_TEXT)
        if legend.get_window_extent().width <= box.width:
            break
    if figure.get_layout_engine() is None:  # nothing else will make room
        left, bottom, width, height = ax.get_position(original=True).bounds
        overhang = max(box.y0 - depth, 1) - legend.get_window_extent().y0
        room = min(overhang / figure.bbox.height, height / 2)
        ax.set_position((left, bottom + room, width, height - room))
        ax.set_in_layout(True)  # for a later tight_layout


def stages_to_draw(model: Any) -> Stages:
    stages = Stages.of(model)
    if (outputs := output_count(stages.machine)) > 1:
        raise ValueError(f"A model of several outputs cannot be drawn, and this has {outputs}.")
    return stages
