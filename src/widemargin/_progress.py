"""The progress bar of ``verbose=True``."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from widemargin._config import Run

# Short enough for 80 columns. Problems differ too much for a rate or a forecast to mean anything.
LAYOUT = "{desc}: {bar} {n}/{total} {unit}s [{elapsed}{postfix}]"


@contextmanager
def progress_bar(
    run: Run,
    verbose: bool | int,
    title: str,
    problems: int,
    tol: float,
    *,
    unit: str = "pair",
    measure: str = "violation",
) -> Iterator[Run]:
    """Yield a run that reports to a bar; its last report should be the final one."""
    if not verbose:
        yield run
        return
    from tqdm.auto import tqdm  # slow to import, as it looks for a notebook

    with tqdm(desc=title, total=problems, unit=unit, miniters=0, bar_format=LAYOUT) as bar:

        def show(done: int, value: float) -> None:
            if not np.isnan(value):
                bar.set_postfix_str(f"{measure} {value:.2g}, tol {tol:g}", refresh=False)
            bar.update(done - bar.n)

        yield run._replace(on_progress=show)


def counting_on(run: Run, done: int) -> Run:
    """A run whose progress counts on from the problems already solved."""
    show = run.on_progress
    if show is None:
        return run
    return run._replace(on_progress=lambda count, value: show(done + count, value))
