"""Every example in the manual runs, prints what the page shows, and draws the page's figures."""

import re
from pathlib import Path

import pytest

from tests.support.processes import run_python

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
# tests/ecosystem runs this page, as it needs other libraries and a process for each block.
ELSEWHERE = {DOCS / "shipping.md"}
TEXTS = {page: page.read_text("utf-8") for page in [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]}
PAGES = [page for page, text in TEXTS.items() if "```py" in text and page not in ELSEWHERE]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    text, figures = TEXTS[page], tmp_path / "figures"
    figures.mkdir()
    output = run_python(
        f"""
        import os, runpy, warnings
        from pathlib import Path
        from sklearn.exceptions import ConvergenceWarning

        warnings.simplefilter("error", ConvergenceWarning)
        os.chdir({str(tmp_path)!r})
        run_page = runpy.run_path({str(DOCS / "make_figures.py")!r})["run_page"]
        print("\\nfailed, ran:", run_page(Path({str(page)!r}), Path("figures")))
        """,
        prelude="",
        MPLBACKEND="agg",
    )
    prompts = len(re.findall("^>>> ", text, re.MULTILINE))
    assert f"failed, ran: (0, {prompts})" in output, output
    if page.name == "guide.md":
        drawn, kept = ({path.name for path in top.iterdir()} for top in (figures, DOCS / "figures"))
        assert drawn == kept


def test_no_example_is_fenced_so_that_it_would_not_run():
    texts = (text for page, text in TEXTS.items() if page not in ELSEWHERE)
    fences = {fence for text in texts for fence in re.findall(r".*```py.*", text)}
    assert fences == {"```python", "```pycon"}
