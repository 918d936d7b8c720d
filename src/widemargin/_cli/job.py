"""The fits that the flags of ``train`` ask for: on all the rows, or fold by fold."""

import warnings
from argparse import Namespace

import numpy as np

from widemargin._cli.predict import outputs
from widemargin._common import fitting
from widemargin._common.calibration import assign_folds
from widemargin._common.context import Context, cache_bytes
from widemargin._common.progress import progress_bar
from widemargin._common.task import Examples, Task
from widemargin._common.types import Floats, Matrix
from widemargin._core import MachineKind
from widemargin._kernel.feasible import largest_feasible_nu
from widemargin._kernel.kernels import Kernel
from widemargin._kernel.local import LocalKernelTrainer
from widemargin._kernel.model import KernelFit
from widemargin._kernel.settings import KernelSettings, Machine, Options

# By the numbers of -s and -t.
KINDS = [MachineKind[name] for name in ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")]
KERNELS = "linear", "poly", "rbf", "sigmoid", "precomputed"
SEED = 0


class Job:
    def __init__(self, flags: Namespace, examples: Examples, context: Context) -> None:
        self._context, self._examples, self._verbose = context, examples, flags.verbose
        kind, cap = KINDS[flags.svm_type], flags.max_support or 0
        if cap and kind.name.startswith("nu"):
            raise ValueError("--max-support is for -s 0, 2 and 3, not for the nu machines")
        self._machine = Machine(kind, flags.tol, flags.C, flags.nu, flags.epsilon, max_support=cap)
        gamma = flags.gamma or 1 / max(examples.shape[1] - 1, 1)
        self._kernel = Kernel.of(KERNELS[flags.kernel_type], gamma, flags.coef0, flags.degree)
        cache = cache_bytes(flags.cache_size, context.threads)
        self._options = Options(-1, bool(flags.shrinking), cache)
        self._calibrates = bool(flags.probability and examples.classes)
        if (largest := self._feasible_nu(examples.tasks[0])) < flags.nu:
            raise ValueError(f"nu={flags.nu} is infeasible: these classes allow at most {largest}")

    def fit(self) -> KernelFit:
        return self._fit(self._examples.tasks[0], self._verbose)

    def held_out_predictions(self, folds: int) -> Floats:
        """The folds are stratified. A class may have fewer rows than there are folds."""
        task = self._examples.tasks[0]
        if (rows := len(task.weights)) < 2:
            raise ValueError("cross-validation needs at least two rows")
        if folds > rows:
            warnings.warn(f"there are only {rows} rows, so each is a fold", stacklevel=1)
        folds, strata = min(folds, rows), task.labels if task.classes else np.zeros(rows, np.intp)
        fold_of, predictions = assign_folds(strata, task.weights, SEED, folds, 1), np.empty(rows)
        with progress_bar(self._verbose, "folds", iterable=range(folds), leave=False) as bar:
            for fold in bar or range(folds):
                held = np.flatnonzero(fold_of == fold)
                others = task._replace(weights=np.where(fold_of == fold, 0, task.weights))
                predictions[held] = self._predict(others, self._examples.X[held])
        return predictions

    def _predict(self, task: Task, X: Matrix) -> Floats:
        if self._examples.classes is not None and np.count_nonzero(task.present()) < 2:
            return np.full(X.shape[0], self._examples.classes.labels[task.present().argmax()])
        fitted = self._fit(task, False)
        return outputs(self._machine.kind, fitted, X, self._calibrates, self._context)[:, 0]

    def _fit(self, task: Task, verbose: bool) -> KernelFit:
        machine = self._machine._replace(nu=self._feasible_nu(task))
        settings = KernelSettings(machine, self._kernel, self._options)
        trainer = LocalKernelTrainer(settings, self._examples._replace(tasks=[task]))
        fitted, messages = fitting.fit(
            trainer,
            self._context,
            "the fit",
            probability=self._calibrates,
            seed=SEED,
            verbose=verbose,
        )
        if machine.nu < self._machine.nu:
            messages.append("nu is infeasible for a fold, which takes the largest that it allows")
        for message in messages:
            warnings.warn(message, stacklevel=1)
        return fitted

    def _feasible_nu(self, task: Task) -> float:
        nu, bounded = self._machine.nu, self._machine.kind == MachineKind.nu_svc
        return min(nu, largest_feasible_nu(task)[0]) if bounded else nu
