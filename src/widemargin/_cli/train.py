"""``widemargin train``."""

import warnings
from argparse import Namespace

import numpy as np

from widemargin._cli.data import Rows, about, as_matrix, check_output, kernel_values, read_blocks
from widemargin._cli.job import KERNELS, KINDS, Job
from widemargin._cli.measures import Tally
from widemargin._cli.predict import REGRESSORS, start_context
from widemargin._cli.sources import file_name, open_data
from widemargin._common.context import Context
from widemargin._common.task import Classes, Examples, Task
from widemargin._common.types import Floats, Ints, Matrix
from widemargin._core import MachineKind
from widemargin._kernel.given import check_gram
from widemargin._kernel.imported import Imported
from widemargin._libsvm.density import density_marks
from widemargin._libsvm.writer import are_ints, write_model

# LIBSVM's estimate of a regressor's noise: its folds, and how many deviations make an outlier.
NOISE_FOLDS = 5
OUTLIER_DEVIATIONS = 5


def run(options: Namespace) -> None:
    path, kind = options.training_file, KINDS[options.svm_type]
    if not options.folds:
        check_output(output := options.model_file or f"{file_name(path)}.model", path)
    context = start_context(options)
    with about(path):
        examples, y, serials = _read(options, context)
        job = Job(options, examples, context)
        if options.folds:
            tally = Tally()
            tally.add(job.held_out_predictions(options.folds), y)
            for line in tally.regression() if kind in REGRESSORS else [tally.accuracy()]:
                print("Cross Validation", line)
            return
        fitted, notes = job.fit(), Imported(zero_based=True)
        if examples.classes is not None:
            notes = notes._replace(label_order=_label_order(examples.classes, y))
        elif options.probability and kind in REGRESSORS:
            notes = notes._replace(noise_scale=_noise(y - job.held_out_predictions(NOISE_FOLDS)))
        elif options.probability:
            marks = density_marks(fitted.model.predictor.decide(examples.X, context))
            notes = notes._replace(density_marks=marks)
    write_model(kind, fitted, output, notes, serials)
    if not options.quiet:
        print(f"Total nSV = {len(fitted.model.as_expansion().support)}")


def _read(options: Namespace, context: Context) -> tuple[Examples, Floats, Ints | None]:
    """Also the labels as written, and a precomputed kernel's serial numbers."""
    with open_data(options.training_file) as file:
        (rows,) = read_blocks(file, options.training_file, context, options.verbose, whole=True)
    if len(rows.entries.data) == 0:
        raise ValueError("no row has a feature; expected 'label index:value index:value ...'")
    precomputed = KERNELS[options.kernel_type] == "precomputed"
    X, serials = _gram_matrix(rows) if precomputed else (as_matrix(rows.entries), None)
    kind, y, weights = KINDS[options.svm_type], rows.y, np.ones(len(rows.lines))
    if options.weights and kind != MachineKind.c_svc:
        warnings.warn("-w is for C-SVC (-s 0) alone, and is ignored", stacklevel=1)
    if not kind.name.endswith("svc"):
        return Examples(X, [Task(weights, y if kind in REGRESSORS else None)]), y, serials
    rows.refuse(~are_ints(y), "a class label must be a 32-bit integer; -s 3 and -s 4 regress")
    labels, indices = np.unique(y.astype(np.int64), return_inverse=True)
    factors = _class_weights(labels, options.weights if kind == MachineKind.c_svc else None)
    return Examples(X, [Task(weights, indices, factors)], Classes(labels, factors)), y, serials


def _gram_matrix(rows: Rows) -> tuple[Matrix, Ints]:
    """The kernel among the file's rows, which may be any of the rows that its columns are for."""
    cause = f"with -t 4, a row starts with 0:serial_number, from 1 to {rows.entries.shape[1] - 1}"
    rows.refuse(rows.entries.indices[:1] != 0, cause)  # most likely, rows of features
    serials, values = kernel_values(rows)
    rows.refuse(~are_ints(serials, 1, values.shape[1]), cause)
    numbers = serials.astype(np.int64)
    check_gram(gram := values.take(numbers - 1, axis=1), Context.start(None))
    return gram, numbers


def _class_weights(labels: Ints, weights: list[list[float]] | None) -> Floats:
    factors = np.ones(len(labels))
    for label, weight in weights or ():
        if label not in labels:
            warnings.warn(f"-w{label:.17g} is ignored, as no row has that label", stacklevel=1)
        factors[labels == label] *= weight
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError("a class's weight (-w) must be finite and not negative")
    if np.count_nonzero(factors) < 2:
        raise ValueError("there is only one class with any weight, and a classifier needs two")
    return factors


def _label_order(classes: Classes, y: Floats) -> Ints:
    """As svm-train has them: as they first appear, but 1 before -1 if there are no others."""
    order = list(dict.fromkeys(y.tolist()))
    return np.searchsorted(classes.labels, [1, -1] if order == [-1, 1] else order)


def _noise(errors: Floats) -> float:
    """The errors' mean size. A Laplace distribution of scale s has the deviation s sqrt(2)."""
    sizes = np.abs(errors)
    return float(sizes[sizes <= OUTLIER_DEVIATIONS * np.sqrt(2) * sizes.mean()].mean())
