"""Run the guide's code, check what it prints, and save its figures: python docs/make_figures.py

Each image in a page shows the figure that the code above it drew.
"""

import doctest
import io
import re
from pathlib import Path

from matplotlib import pyplot as plt
from PIL import Image

DOCS = Path(__file__).parent
CODE_OR_IMAGE = re.compile(
    r"^```(?P<kind>python|pycon)\n(?P<code>.*?)^```$|\]\(figures/(?P<image>\S+)\)", re.S | re.M
)
STYLE = {"figure.figsize": (6, 4), "figure.constrained_layout.use": True, "font.size": 10}
DPI = 110
COLOURS = 256  # a palette makes a file a third of the size


def save(figure, path):
    raw = io.BytesIO()
    figure.savefig(raw, format="png", dpi=DPI)
    picture = Image.open(raw).convert("RGB")
    picture.quantize(COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=2).save(path, optimize=True)


def run_page(page, folder):
    """Run every block in turn. Return how many prompts failed, and how many ran."""
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    with plt.rc_context(STYLE):
        for match in CODE_OR_IMAGE.finditer(text):
            line = text.count("\n", 0, match.start()) + 1
            if match["kind"] == "python":
                exec(compile("\n" * line + match["code"], page, "exec"), names)
            elif match["kind"] == "pycon":
                test = doctest.DocTestParser().get_doctest(
                    match["code"], names, page.name, page, line
                )
                runner.run(test, clear_globs=False)
                names.update(test.globs)
            elif plt.get_fignums():  # otherwise another page draws it
                (number,) = plt.get_fignums()
                save(plt.figure(number), folder / match["image"])
                plt.close(number)
    return runner.failures, runner.tries


if __name__ == "__main__":
    plt.switch_backend("agg")
    raise SystemExit(run_page(DOCS / "guide.md", DOCS / "figures")[0])
