"""``widemargin predict``, a block of rows at a time."""

from argparse import Namespace

import numpy as np

from widemargin._cli.data import (
    about,
    as_matrix,
    check_output,
    kernel_values,
    open_data,
    read_blocks,
)
from widemargin._common.atomic import replacing
from widemargin._common.context import Context
from widemargin._common.devices import find_card
from widemargin._common.rows import row_batches
from widemargin._common.types import Floats, Matrix
from widemargin._core import MachineKind, write_table
from widemargin._kernel.imported import Imported
from widemargin._kernel.model import KernelFit
from widemargin._libsvm.models import read_model
from widemargin._libsvm.statistics import Tally, normal_and_outlier

REGRESSORS = MachineKind.epsilon_svr, MachineKind.nu_svr


def run(options: Namespace) -> None:
    path, probability = options.test_file, options.probability
    check_output(options.output_file, path, options.model_file)
    tally, context = Tally(), start_context(options)
    kind, fitted = read_model(options.model_file, True, as_matrix, context)
    model, notes = fitted.model, fitted.model.imported or Imported()
    means = fitted.calibration, notes.noise_scale, notes.density_marks
    if probability and all(each is None for each in means):
        raise ValueError(f"{options.model_file}: -b 1 needs a model that was trained with -b 1")

    with about(path), open_data(path) as file, replacing(options.output_file) as output:
        if probability and fitted.classes is not None:
            output.write(b"labels " + write_table([fitted.classes.labels[model.label_order]]))
        elif probability and kind == MachineKind.one_class:
            output.write(b"label normal outlier\n")
        for rows in read_blocks(file, path, context, options.verbose):
            if model.kernel.name == "precomputed":
                X = kernel_values(rows)[1]
            else:
                X = as_matrix(rows.entries, model.support_vectors.shape[1])
            for batch in row_batches(X.shape[0], model.classes if probability else 1):
                table = outputs(kind, fitted, X[batch], probability, context)
                output.write(write_table(table, exact=False))
                tally.add(table[:, 0], rows.y[batch])

    if kind in REGRESSORS and not options.quiet:
        if probability:
            print("Prob. model for test data: target value = predicted value + z,")
            print(f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={notes.noise_scale:g}")
        print(*(f"{line} (regression)" for line in tally.regression()), sep="\n")
    elif not options.quiet:
        print(f"{tally.accuracy()} ({tally.right}/{tally.rows}) (classification)")


def start_context(options: Namespace) -> Context:
    if options.device != "cpu":
        find_card(options.device)  # before a long file is read
    return Context.start(options.jobs, device=options.device)


def outputs(
    kind: MachineKind, fitted: KernelFit, X: Matrix, probability: bool, context: Context
) -> Floats:
    """Each row's prediction; and then, if they are asked for and known, its probabilities."""
    model, predictor = fitted.model, fitted.model.predictor
    if fitted.classes is None:
        scores, marks = predictor.decide(X, context), (model.imported or Imported()).density_marks
        table = scores if kind in REGRESSORS else np.where(scores > 0, 1.0, -1.0)
        if probability and marks is not None:
            return np.hstack([table, normal_and_outlier(marks, scores[:, 0])])
        return table
    labels = np.asarray(fitted.classes.labels, np.float64)
    if not probability or fitted.calibration is None:
        return labels[predictor.predict(X, context), None]
    shares = predictor.probabilities(X, fitted.calibration, context)[:, model.label_order]
    return np.column_stack([labels[model.label_order][shares.argmax(axis=1)], shares])
