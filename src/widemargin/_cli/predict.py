"""``widemargin predict``."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils import gen_batches
from tqdm import tqdm

from widemargin import io
from widemargin._cli.data import about, check_output, kernel_values, read_rows
from widemargin._cli.measures import regression_measures
from widemargin._common.atomic import replacing
from widemargin._common.types import Floats, Matrix

# Enough to keep many threads busy, and few enough for the progress bar to move.
BATCH_ROWS = 8192
# Seconds before the bar appears.
PATIENCE = 0.5


def run(options: Namespace) -> None:
    check_output(options.output_file, options.test_file, options.model_file)
    model = io.load_libsvm(options.model_file).set_params(n_jobs=options.jobs)
    regresses, precomputed = is_regressor(model), model.kernel == "precomputed"
    able = model.noise_scale_ is not None if regresses else hasattr(model, "predict_proba")
    if options.probability and not able:
        raise ValueError(
            f"{options.model_file}: -b 1 needs a classifier or regressor trained with -b 1"
        )
    rows = read_rows(options.test_file, precomputed=precomputed)
    with about(options.test_file):
        X = kernel_values(rows) if precomputed else rows.X
        if options.probability and not regresses:
            predictions, lines = _with_probabilities(model, X, options.quiet)
        else:
            predictions = _in_batches(model.predict, X, options.quiet)
            lines = [f"{value:.17g}" for value in predictions.tolist()]
    with replacing(options.output_file) as file:
        file.writelines(f"{line}\n".encode() for line in lines)
    if options.quiet:
        return
    if options.probability and regresses:
        print("Prob. model for test data: target value = predicted value + z,")
        print(f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={model.noise_scale_:g}")
    _report(predictions, rows.y, regresses)


def _in_batches(method: Callable[[Matrix], Any], X: Matrix, quiet: bool) -> Any:
    parts, hidden = [], quiet or None  # None hides the bar, unless on a terminal
    with tqdm(total=X.shape[0], unit="row", disable=hidden, delay=PATIENCE, leave=False) as bar:
        for batch in gen_batches(X.shape[0], BATCH_ROWS):
            parts.append(method(X[batch]))
            bar.update(len(parts[-1]))
    return np.concatenate(parts)


def _with_probabilities(model: Any, X: Matrix, quiet: bool) -> tuple[Floats, list[str]]:
    """The likeliest labels, and the lines of the output, whose columns follow the model file."""
    labels = model.label_order_
    columns = np.searchsorted(model.classes_, labels)
    probabilities = _in_batches(model.predict_proba, X, quiet)[:, columns]
    predictions = labels[probabilities.argmax(axis=1)]
    lines = [" ".join(["labels", *map(str, labels)])]
    for label, shares in zip(predictions, probabilities, strict=True):
        lines.append(" ".join([str(label), *(f"{share:g}" for share in shares.tolist())]))
    return predictions, lines


def _report(predictions: Floats, y: Floats, regresses: bool) -> None:
    if regresses:
        for name, value in regression_measures(predictions, y).items():
            print(f"{name} = {value:g} (regression)")
    else:
        right = np.count_nonzero(predictions == y)
        print(f"Accuracy = {right / len(y) * 100:g}% ({right}/{len(y)}) (classification)")
