"""``widemargin train``: a fit to all the rows, or one for each fold."""

import os
import warnings
from argparse import Namespace
from typing import Any

import numpy as np

from widemargin._cli import data
from widemargin._cli.predict import REGRESSORS, outputs, start_context
from widemargin._common import fitting
from widemargin._common.calibration import assign_folds
from widemargin._common.context import Context, cache_bytes
from widemargin._common.progress import progress_bar
from widemargin._common.task import Classes, Examples, Task
from widemargin._common.types import Floats, Ints, Matrix
from widemargin._core import MachineKind
from widemargin._kernel.feasible import largest_feasible_nu
from widemargin._kernel.given import check_gram
from widemargin._kernel.kernels import Kernel
from widemargin._kernel.local import LocalKernelTrainer
from widemargin._kernel.model import KernelFit
from widemargin._kernel.settings import KernelSettings, Machine, Options
from widemargin._libsvm.models import are_ints, write_model
from widemargin._libsvm.statistics import NOISE_FOLDS, Tally, density_marks, noise_scale

# By the numbers of -s and -t.
KINDS = [MachineKind[name] for name in ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")]
KERNELS = "linear", "poly", "rbf", "sigmoid", "precomputed"
SEED = 0


def run(options: Namespace) -> None:
    path = options.training_file
    if not options.folds:
        if path == data.STANDARD_INPUT and not options.model_file:
            raise ValueError("standard input has no name, so the model file needs one")
        data.check_output(output := options.model_file or f"{os.path.basename(path)}.model", path)
    context = start_context(options)
    with data.about(path):
        training = Training(options, context)
        if options.folds:
            tally = Tally()
            tally.add(training.held_out_predictions(options.folds), training.y)
            for line in tally.regression() if training.kind in REGRESSORS else [tally.accuracy()]:
                print("Cross Validation", line)
            return
        fitted = training.fit(training.task, options.verbose)
        notes = training.notes(fitted)
    write_model(training.kind, fitted, output, training.serials, zero_based=True, **notes)
    if not options.quiet:
        print(f"Total nSV = {len(fitted.model.as_expansion().support)}")


class Training:
    """The rows of the training file, and the machine that the flags ask for."""

    def __init__(self, options: Namespace, context: Context) -> None:
        self.options, self.context, self.kind = options, context, KINDS[options.svm_type]
        kernel, cap = KERNELS[options.kernel_type], options.max_support or 0
        if cap and self.kind.name.startswith("nu"):
            raise ValueError("--max-support is for -s 0, 2 and 3, not for the nu machines")
        with data.open_data(path := options.training_file) as file:
            (rows,) = data.read_blocks(file, path, context, options.verbose, whole=True)
        if len(rows.entries.data) == 0:
            raise ValueError("no row has a feature; expected 'label index:value index:value ...'")
        self.X, self.serials = _matrix(rows, kernel)
        self.task, self.classes = _task(rows, self.kind, options.weights)
        self.y = rows.y
        if (most := self._feasible_nu(self.task)) < options.nu:
            raise ValueError(f"nu={options.nu} is infeasible: these classes allow at most {most}")

        gamma = options.gamma or 1 / max(self.X.shape[1] - 1, 1)
        self.calibrates = bool(options.probability and self.classes)
        cache = cache_bytes(options.cache_size, context.threads)
        self.settings = KernelSettings(
            Machine(self.kind, options.tol, options.C, options.nu, options.epsilon, cap),
            Kernel.of(kernel, gamma, options.coef0, options.degree),
            Options(-1, bool(options.shrinking), cache, has_folds=self.calibrates),
        )

    def fit(self, task: Task, verbose: bool = False) -> KernelFit:
        machine = self.settings.machine._replace(nu=self._feasible_nu(task))
        examples, calibrates = Examples(self.X, [task], self.classes), self.calibrates
        trainer = LocalKernelTrainer(self.settings._replace(machine=machine), examples)
        fitted, messages = fitting.fit(
            trainer, self.context, "the fit", probability=calibrates, seed=SEED, verbose=verbose
        )
        if machine.nu < self.options.nu:
            messages.append("nu is infeasible for a fold, which takes the largest that it allows")
        for message in messages:
            warnings.warn(message, stacklevel=1)
        return fitted

    def notes(self, fitted: KernelFit) -> dict[str, Any]:
        """What a model file holds beside the fit."""
        if self.classes is not None:
            # As in svm-train: as they first appear, but 1 before -1 if there are no others.
            seen = list(dict.fromkeys(self.y.tolist()))
            order = np.searchsorted(self.classes.labels, [1, -1] if seen == [-1, 1] else seen)
            return {"label_order": order}
        if not self.options.probability:
            return {}
        if self.kind in REGRESSORS:
            return {"noise_scale": noise_scale(self.y - self.held_out_predictions(NOISE_FOLDS))}
        return {"density_marks": density_marks(fitted.model.predictor.decide(self.X, self.context))}

    def held_out_predictions(self, folds: int) -> Floats:
        """The folds are stratified. A class may have fewer rows than there are folds."""
        task, rows = self.task, len(self.y)
        if rows < 2:
            raise ValueError("cross-validation needs at least two rows")
        if folds > rows:
            warnings.warn(f"there are only {rows} rows, so each is a fold", stacklevel=1)
        folds, strata = min(folds, rows), task.labels if task.classes else np.zeros(rows, np.intp)
        fold_of, predictions = assign_folds(strata, task.weights, SEED, folds, 1), np.empty(rows)
        with progress_bar(self.options.verbose, "folds", iterable=range(folds), leave=False) as bar:
            for fold in bar or range(folds):
                held = np.flatnonzero(fold_of == fold)
                others = task._replace(weights=np.where(fold_of == fold, 0, task.weights))
                predictions[held] = self._predict(others, self.X[held])
        return predictions

    def _predict(self, task: Task, X: Matrix) -> Floats:
        if self.classes is not None and np.count_nonzero(task.present()) < 2:
            return np.full(X.shape[0], self.classes.labels[task.present().argmax()])
        return outputs(self.kind, self.fit(task), X, self.calibrates, self.context)[:, 0]

    def _feasible_nu(self, task: Task) -> float:
        nu: float = self.options.nu
        return min(nu, largest_feasible_nu(task)[0]) if self.kind == MachineKind.nu_svc else nu


def _matrix(rows: data.FileRows, kernel: str) -> tuple[Matrix, Ints | None]:
    """X, and any serial numbers. A precomputed kernel's file may hold any of its rows."""
    if kernel != "precomputed":
        return data.as_matrix(rows.entries), None
    cause = f"with -t 4, a row starts with 0:serial_number, from 1 to {rows.entries.shape[1] - 1}"
    rows.refuse(rows.entries.indices[:1] != 0, cause)  # most likely, rows of features
    serials, values = data.kernel_values(rows)
    rows.refuse(~are_ints(serials, 1, values.shape[1]), cause)
    numbers = serials.astype(np.int64)
    check_gram(gram := values.take(numbers - 1, axis=1), Context.start(None))
    return gram, numbers


def _task(rows: data.FileRows, kind: MachineKind, weights: Any) -> tuple[Task, Classes | None]:
    """`weights` holds the label and the factor of each -w."""
    if weights and kind != MachineKind.c_svc:
        warnings.warn("-w is for C-SVC (-s 0) alone, and is ignored", stacklevel=1)
        weights = None
    if not kind.name.endswith("svc"):
        return Task(np.ones(len(rows.y)), rows.y if kind in REGRESSORS else None), None
    rows.refuse(~are_ints(rows.y), "a class label must be a 32-bit integer; -s 3 and -s 4 regress")
    labels, indices = np.unique(rows.y.astype(np.int64), return_inverse=True)
    factors = np.ones(len(labels))
    for label, weight in weights or ():
        if label not in labels:
            warnings.warn(f"-w{label:.17g} is ignored, as no row has that label", stacklevel=1)
        factors[labels == label] *= weight
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError("a class's weight (-w) must be finite and not negative")
    if np.count_nonzero(factors) < 2:
        raise ValueError("there is only one class with any weight, and a classifier needs two")
    return Task(np.ones(len(rows.y)), indices, factors), Classes(labels, factors)
