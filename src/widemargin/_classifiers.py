"""The kernel classifiers."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils._param_validation import StrOptions

from widemargin import _pairs
from widemargin._base import POSITIVE_OR_INFINITE, SHARE
from widemargin._calibration import Calibration, calibrate, signed_scores
from widemargin._config import Run
from widemargin._docs import KERNEL_ATTRIBUTES, documented
from widemargin._kernel_machine import KernelMachine
from widemargin._kernels import KernelFunction, row_batches, take_rows
from widemargin._margins import MarginMixin
from widemargin._platt import FOLDS
from widemargin._probabilities import ProbabilityMixin
from widemargin._progress import progress_bar
from widemargin._report import not_separable, shortfalls, with_status
from widemargin._training import Machine, Solution, Task, Trainer
from widemargin._types import Data, Floats, Ints, Labels, Seed
from widemargin._validation import check_labels, check_weights, class_weights, row_count

ATTRIBUTES = f"""\
classes_ : ndarray of shape (n_classes,)
    The labels, sorted.
class_weight_ : ndarray of shape (n_classes,)
    The factor on each class's weights.
{KERNEL_ATTRIBUTES}"""


class KernelClassifier(ClassifierMixin, KernelMachine, MarginMixin, ProbabilityMixin):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **KernelMachine._parameter_constraints,
        "probability": ["boolean"],
        "class_weight": [None, dict, StrOptions({"balanced"})],
        "decision_function_shape": [StrOptions({"ovr", "ovo"})],
        "break_ties": ["boolean"],
        "random_state": ["random_state"],
    }

    probability: bool
    class_weight: dict[Any, float] | str | None
    decision_function_shape: str
    break_ties: bool
    random_state: Seed
    _calibration: Calibration | None = None

    def _fit(self, X: Data, y: Any, sample_weight: ArrayLike | None, run: Run) -> list[str]:
        self.classes_, labels = check_labels(self, y)
        X = self._check_training_rows(X)
        weights = check_weights(sample_weight, X, labels)
        self.class_weight_ = class_weights(self.class_weight, self.classes_, labels, weights)
        task = Task(weights * self.class_weight_[labels], labels, len(self.classes_))
        self._check_task(task)
        trainer = self._trainer(X, self._resolve_kernel(X, weights, run), run)
        messages = self._train(trainer, task, run)
        self._calibration = None
        return messages + (self._calibrate(trainer, task, run) if self.probability else [])

    def _check_task(self, task: Task) -> None:
        """Refuse a task that has no solution."""

    def _refuse_failure(self, solution: Solution) -> None:
        for pair in with_status(solution.reports, "unbounded"):
            first, second = sorted(side[pair] for side in _pairs.sides(len(self.classes_)))
            bound = solution.reports["norm_bound"][pair]
            raise not_separable(self.classes_[first], self.classes_[second], bound)
        super()._refuse_failure(solution)

    def _calibrate(self, trainer: Trainer, task: Task, run: Run) -> list[str]:
        title = f"{type(self).__name__}'s calibration"
        problems = FOLDS * _pairs.pair_count(task.classes)
        with progress_bar(run, self.verbose, title, problems, self.tol) as watched:
            self._calibration, reports = calibrate(
                trainer, task, self._model, self.random_state, watched
            )
        return shortfalls(reports, title, self.tol)

    def _map_scores(self, X: Data, convert: Callable[[Floats], Any], run: Run) -> Any:
        """convert(pair scores) of checked rows, in batches: there may be very many pairs."""
        batches = row_batches(row_count(X), len(self.classes_) ** 2)
        parts = [convert(self._model.decide(take_rows(X, rows), run)) for rows in batches]
        return np.concatenate(parts)

    def decision_function(self, X: Data) -> Floats:
        """Return decision values, accurate in float64.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows. For a precomputed kernel, their values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,), (n_samples, n_classes) or (n_samples, n_pairs)
            For two classes, f(x), positive for ``classes_[1]``. For more, by
            ``decision_function_shape``: each class's votes plus a tie-breaking fraction, or each
            pair's f(x), positive for its first class.
        """
        self._check_fitted()
        classes = len(self.classes_)
        if classes == 2:
            return self._decide(X)[:, 0]
        if self.decision_function_shape == "ovo":
            return self._decide(X)
        values: Floats = self._map_scores(
            self._check_queries(X),
            lambda scores: _pairs.one_vs_rest(scores, classes),
            Run.start(self.n_jobs),
        )
        return values

    def predict(self, X: Data) -> Labels:
        """Return each row's class: by vote, or the most probable with ``probability=True``.

        A model from LIBSVM or scikit-learn always predicts by vote, as it did there.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows. For a precomputed kernel, their values against the training rows.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from ``classes_``.
        """
        self._check_fitted()
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        if self._predicts_by_probability:
            likeliest: Ints = self.predict_proba(X).argmax(axis=1)
            return self.classes_.take(likeliest)
        X = self._check_queries(X)
        run = Run.start(self.n_jobs)
        winners = self._model.screen(X, run)
        (close,) = (winners < 0).nonzero()
        if len(close) > 0:
            rows = X if len(close) == len(winners) else take_rows(X, close)
            winners[close] = self._map_scores(rows, self._elect, run)
        return self.classes_.take(winners)

    @property
    def _predicts_by_probability(self) -> bool:
        return bool(self.probability and self._calibration and not self._model.imported)

    def _elect(self, scores: Floats) -> Ints:
        if not self.break_ties or len(self.classes_) == 2:
            return _pairs.elect(scores, self._model.label_order)
        winners: Ints = _pairs.one_vs_rest(scores, len(self.classes_)).argmax(axis=1)
        return winners

    @property
    def label_order_(self) -> Labels:
        """The labels as a LIBSVM model file lists them. The earlier wins a tied vote."""
        self._check_fitted()
        return self.classes_.take(self._model.label_order)

    def _probabilities(self, X: Data) -> Floats:
        assert self._calibration is not None
        X, run = self._check_queries(X), Run.start(self.n_jobs)
        probabilities: Floats = self._map_scores(X, self._calibration.probabilities, run)
        return probabilities

    def _squared_norms(self) -> Floats:
        return self._model.squared_norms(Run.start(self.n_jobs))

    def _signed_scores(self, X: Data, labels: Ints) -> tuple[Floats, Ints]:
        X = self._check_queries(X)
        scores, pairs = signed_scores(self._model, X, labels, Run.start(self.n_jobs))
        # Against a class without weight there is no boundary, only a constant vote.
        walkover = (np.diff(self._model.coefficients.indptr) == 0) & (self.intercept_ != 0)
        return np.where(walkover[pairs] & (scores > 0), np.inf, scores), pairs


@documented(ATTRIBUTES)
class SVC(KernelClassifier):
    """Support vector classifier, with a soft or a hard margin.

    It minimises ``norm(w)**2 / 2 + C * sum(slack)`` in the kernel's feature space, for each pair
    of classes.

    Examples
    --------
    >>> from widemargin import SVC
    >>> model = SVC(kernel="linear", C=float("inf")).fit([[3, 3], [4, 3], [1, 1]], [1, 1, -1])
    >>> model.coef_, model.intercept_
    (array([[0.5, 0.5]]), array([-2.]))
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **KernelClassifier._parameter_constraints,
        "C": [POSITIVE_OR_INFINITE],
    }
    C: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | KernelFunction = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    def _machine(self) -> Machine:
        return Machine("c_svc", float(self.tol), C=float(self.C))


@documented(
    ATTRIBUTES,
    nu="""nu : float, default=0.5
    In (0, 1]: at most this share of each pair's weight lies inside the band or beyond, and at
    least this share is support vectors. It cannot exceed twice the smaller class's share.""",
)
class NuSVC(KernelClassifier):
    """Support vector classifier, set by the share of margin errors in place of C.

    Examples
    --------
    >>> from widemargin import NuSVC
    >>> NuSVC(nu=0.5).fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]).predict([[0.5], [4.5]])
    array(['a', 'b'], dtype='<U1')
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **KernelClassifier._parameter_constraints,
        "nu": [SHARE],
    }
    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: str | KernelFunction = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())

    def _machine(self) -> Machine:
        return Machine("nu_svc", float(self.tol), nu=float(self.nu))

    def _check_task(self, task: Task) -> None:
        totals = np.bincount(np.asarray(task.targets, np.intp), task.weights)
        light, heavy = np.where(totals > 0, totals, np.inf).argmin(), totals.argmax()
        largest = 2 * totals[light] / (totals[light] + totals[heavy])
        if self.nu > largest * (1 + 1e-12):
            unit = 10.0 ** (np.floor(np.log10(largest)) - 5)
            shown = np.floor(largest / unit * (1 + 1e-13)) * unit  # rounded down, so it works
            raise ValueError(
                f"nu={self.nu} is infeasible: class {self.classes_[light]} has too little weight "
                f"beside class {self.classes_[heavy]}. The largest feasible nu is {shown:.6g}; "
                "class_weight='balanced' allows any."
            )
