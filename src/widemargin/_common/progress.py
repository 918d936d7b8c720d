"""The progress bar of ``verbose=True``."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np

from widemargin._common.context import Context

# Short enough for 80 columns. The unit counts whole problems, as the bar shows parts too.
LAYOUT = "{desc}: {bar} {unit} [{elapsed}<{remaining}{postfix}]"


def progress_bar(verbose: bool | int, title: str, **options: Any) -> AbstractContextManager[Any]:
    """A tqdm bar; or None, as even a disabled bar leaves a thread behind."""
    if not verbose:
        return nullcontext()
    from tqdm.auto import tqdm  # slow to import, as it looks for a notebook

    return tqdm(desc=title, **options)


@contextmanager
def watching(
    context: Context, title: str, problems: int, unit: str, measure: str, tol: float
) -> Iterator[Context]:
    """Yield a context that reports to a bar; its last report should be the final one."""
    options = {"total": problems, "miniters": 0, "smoothing": 0, "bar_format": LAYOUT}
    with progress_bar(True, title, unit=f"0/{problems} {unit}s", **options) as bar:

        def show(done: float, value: float) -> None:
            if not np.isnan(value):
                bar.set_postfix_str(f"{measure} {value:.2g}, tol {tol:g}", refresh=False)
            bar.n = min(max(done, bar.n), problems)
            bar.unit = f"{int(bar.n)}/{problems} {unit}s"
            bar.update(0)

        yield context._replace(on_progress=show)


def counting_on(context: Context, done: int) -> Context:
    """A context whose progress counts on from the problems already solved."""
    show = context.on_progress
    if show is None:
        return context
    return context._replace(on_progress=lambda count, value: show(done + count, value))
