"""Trains a kernel machine on rows in memory, with the core's solver."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from widemargin import _core
from widemargin._common.calibration import FOLDS, NEVER_HELD_OUT, Calibration, assign_folds
from widemargin._common.context import Context
from widemargin._common.report import Reports, relative_gaps
from widemargin._common.rows import SMALL_ARRAY, take_rows
from widemargin._common.sparse import Csr, UsedColumns
from widemargin._common.task import Examples
from widemargin._common.types import Data, Floats, Ints, Seed
from widemargin._kernel.checkpoint import open_checkpoints
from widemargin._kernel.device import sources_on
from widemargin._kernel.feasible import refuse_infeasible
from widemargin._kernel.given import block_function, rows_of_one_call
from widemargin._kernel.kernels import Kernel
from widemargin._kernel.model import KernelFit, KernelModel
from widemargin._kernel.predictor import weights_of
from widemargin._kernel.settings import KernelSettings
from widemargin._kernel.trainer import KernelTrainer, Solution, as_start


class Folds(NamedTuple):
    """See csrc/train/folds.h."""

    weights: Floats
    scored: Sequence[Ints]
    class_weights: Any
    scales_gamma: bool
    only_winners: bool


class LocalKernelTrainer(KernelTrainer):
    """`sources` may give the kernel values from elsewhere, such as a block that fits share."""

    def __init__(
        self, settings: KernelSettings, examples: Examples, sources: _core.Sources | None = None
    ) -> None:
        outputs, largest = len(examples.tasks), examples.largest_target()
        super().__init__(settings, examples.shape, examples.classes, outputs, largest)
        self.examples, self.sources = examples, sources
        self._session: _core.Session | None = None

    def train(self, previous: KernelFit | None, context: Context) -> KernelFit:
        options, saved = self.settings.options, previous.checkpoint if previous else None
        if not options.resumable or (saved is None and context.seconds_left() == np.inf):
            return super().train(previous, context)
        checkpoints = open_checkpoints(saved, self.examples.X, self.settings)
        self.settings = self.settings._replace(options=options._replace(checkpoints=checkpoints))
        fitted = super().train(previous, context)
        return fitted._replace(checkpoint=checkpoints.take() if checkpoints else None)

    def variance(self, context: Context) -> float | None:
        X, weights = self.examples.X, self.examples.tasks[0].weights
        variance = _core.weighted_variance(X, weights, context)
        if variance == 0 and (rows := X[weights > 0]).min() == rows.max():
            return None
        return variance

    def solve(self, kernel: Kernel, start: Csr | None, context: Context) -> Solution:
        refuse_infeasible(self.settings.machine, self.examples)
        raw = self.solve_problems(kernel, start, context)
        if not self.settings.options.has_folds:
            self._session = None  # the support vectors can then take its kernel values' memory
        X, support, reports = self.examples.X, raw["support"], raw["reports"]
        _show_end(context, len(reports), reports)
        vectors, coefficients = (
            support_vectors(X, kernel, support, context),
            Csr(*raw["coefficients"]),
        )
        weights = None
        if raw["weights"] is not None:  # for some problems; the others' follow from their vectors
            known, columns = Csr(*raw["weights"]).to_scipy(), UsedColumns.if_needed(X)
            others = coefficients.data * (np.diff(known.indptr) == 0)[coefficients.rows]
            weights = weights_of(coefficients._replace(data=others), vectors)
            weights = weights + (columns.expand(known) if columns else known)
        model = KernelModel(
            kernel,
            self.problems,
            support,
            vectors,
            raw["n_support"],
            coefficients,
            raw["intercepts"],
            reports["squared_norm"].copy() if kernel.spec.is_given else None,
            weights=weights,
            training_rows=rows_of_one_call(kernel, X),
        )
        return Solution(model, reports)

    def solve_problems(self, kernel: Kernel, start: Csr | None, context: Context) -> dict[str, Any]:
        return self._open(kernel, context).train(self.settings, self.problems, start, context)

    def calibrate(
        self, fitted: KernelFit, seed: Seed, context: Context
    ) -> tuple[Calibration, Reports]:
        tasks, start = self.examples.tasks, as_start(fitted.model, self.shape[0])
        fold_of = [assign_folds(task.labels, task.row_weights(), seed) for task in tasks]
        if context.seconds_left() == 0:  # so that each problem is passed over once, not by fold
            fold_of = [np.full_like(own, NEVER_HELD_OUT) for own in fold_of]
        slopes, offsets, reports = self._open(fitted.model.kernel, context).calibrate(
            self.settings, self.problems, start, fold_of, context
        )
        _show_end(context, FOLDS * len(slopes), reports)
        return Calibration.of(slopes, offsets, tasks), reports

    def score_folds(
        self, kernel: Kernel, model: KernelModel | None, folds: Folds, context: Context
    ) -> tuple[Floats, Reports, Ints]:
        """Start each fold from `model`, which is of all the rows."""
        session, start = self._open(kernel, context), model and as_start(model, self.shape[0])
        return session.score_folds(self.settings, self.problems, start, folds, context)

    def _open(self, kernel: Kernel, context: Context) -> _core.Session:
        """The session keeps its kernel values for as long as the kernel is the same."""
        if self._session is None or self._session.kernel != kernel:
            X, tasks, sources = self.examples.X, self.examples.tasks, self.sources
            if context.device != "cpu":
                sources = sources_on(context.device, kernel, X)
            data = core_data(X, kernel)
            self._session = _core.Session(kernel, data, tasks, self.settings, context, sources)
        return self._session


def core_data(X: Data, kernel: Kernel) -> Data:
    """X as the core takes it; for a callable kernel, a function of two lists of rows."""
    if kernel.function is not None:
        return block_function(kernel, X)
    columns = UsedColumns.if_needed(X)
    return columns.compact(X) if columns else X


def support_vectors(X: Data, kernel: Kernel, support: Ints, context: Context | None = None) -> Data:
    if kernel.spec.is_given:
        return take_rows(X, support) if kernel.name == "callable" else np.empty((0, 0))
    if context is not None and type(X) is np.ndarray and X.size > SMALL_ARRAY:
        return _core.copy_rows(X, support, np.float64, context)
    return take_rows(X, support).astype(np.float64, copy=False)


def _show_end(context: Context, solved: int, reports: Reports) -> None:
    if context.on_progress is not None:
        measure = relative_gaps(reports) if reports["capped"].any() else reports["kkt_violation"]
        context.on_progress(solved, measure.max(initial=0))
