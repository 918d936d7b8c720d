"""plot.explanation, read back from the axes."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure

from widemargin import Explanation, plot

VALUES = np.array([[1.0, -4, 2, 0.5], [3, 0, -4, -0.5]])
NAMES = ["a", r"$\bad{$", "c", "d"]
ONE = Explanation(VALUES, np.full(2, 10.0), np.arange(8.0).reshape(2, 4), NAMES)
TWO = Explanation(np.dstack([VALUES, -3 * VALUES]), np.eye(2), ONE.data, NAMES, ["u", "v"])


def drawn(explanation, **options):
    ax = Figure().subplots()
    assert plot.explanation(explanation, ax=ax, **options) is ax
    ax.figure.savefig(io.BytesIO())  # no name parses as a formula
    labels = [label.get_text() for label in ax.get_yticklabels()]
    return list(zip(labels, [bar.get_width() for bar in ax.patches], strict=True)), ax.get_xlabel()


def test_one_row():
    bars, title = drawn(ONE, row=0, max_features=2)
    assert bars == [(f"{NAMES[1]} = 1", -4), ("c = 2", 2), ("sum of 2 more", 1.5)]
    assert title == "Shapley value: from 10 to 9.5"
    assert drawn(TWO, row=1, output="v", max_features=1) == (
        [("c = 6", 12), ("sum of 3 more", -7.5)],
        "Shapley value for v: from 1 to 5.5",
    )


def test_importance():
    assert drawn(ONE)[0] == [("c", 3), ("a", 2), (NAMES[1], 2), ("d", 0.5)]
    assert [drawn(TWO, output=output)[0][0] for output in (None, 1)] == [("c", 6), ("c", 9)]


@pytest.mark.parametrize("options", [{"row": 0}, {"output": 2}, {"output": "w"}], ids=str)
def test_an_output_must_be_named(options):
    with pytest.raises(ValueError, match="one of the 2 outputs, such as 0 or 'u'"):
        drawn(TWO, **options)
