"""PathSearchCV."""

import math
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.model_selection import ParameterGrid, check_cv
from sklearn.utils import indexable
from sklearn.utils.validation import check_is_fitted

from widemargin._common.devices import on_host
from widemargin._common.progress import progress_bar
from widemargin._common.rows import row_count
from widemargin._common.sparse import canonical_csr, is_sparse
from widemargin._common.types import Data
from widemargin._estimators.base import BaseMachine
from widemargin._search.auto_grid import Result, choose
from widemargin._search.candidates import Candidate, Params, find_machine, weight_keyword
from widemargin._search.evaluation import Evaluation, Split
from widemargin._search.folds import Rows, SearchInputs
from widemargin._search.refit import REFIT_FRACTION, refit
from widemargin._search.sampling import affordable_splits
from widemargin._search.scales import class_indices
from widemargin._search.sklearn_compat import SearchBase, by_name
from widemargin._search.summary import summarise, warn_of
from widemargin._search.trial import Outcome


class PathSearchCV(SearchBase):
    """Choose a machine's parameters by cross-validation, with or without a grid.

    It stands in for ``GridSearchCV``, and gives the same scores up to the machine's ``tol``. It
    is faster because its fits share work.

    Parameters
    ----------
    estimator : estimator
        A widemargin classifier or regressor, or a Pipeline that ends in one. A Pipeline's
        transformers are fitted once for each fold and setting, on the fold's training rows. The
        machine may stand inside ``TransformedTargetRegressor`` or ``CalibratedClassifierCV``.
    param_grid : dict or list of dicts, default=None
        Lists of values to try, by parameter name. With None, the search tries the linear kernel
        and then RBF, on grids that follow the data's scale, and prefers linear within one
        standard error. The linear machines search ``C`` alone. Where fits on all the rows would
        take too long, it searches a sample.
    auto_grid : bool, default=False
        At each point of ``param_grid``, choose what that leaves open as if there were no grid.
    cv : int, splitter or iterable, default=5
        The folds, as for ``GridSearchCV``.
    scoring : str, callable, list or dict, default=None
        What to maximise, as for ``GridSearchCV``. None is the estimator's ``score``.
    refit : bool, str or callable, default=True
        Fit the best candidate to all the rows. With several metrics, the name of the one that
        decides. A callable takes ``cv_results_`` and returns the index to choose.
    n_jobs : int, default=None
        The number of threads for the whole search; -1 is all cores. None is the machine's own
        ``n_jobs``, which is all cores by default. Under a joblib backend of processes, such as
        Dask's, the folds go to its workers instead.
    max_time : float, default=None
        The seconds that the whole search may take, with the refit. Candidates that it leaves
        unfinished are scored NaN, with a ``ConvergenceWarning``.
    verbose : bool, default=False
        Show a progress bar.
    error_score : float or "raise", default=numpy.nan
        The score of a fit that fails. With "raise", the first failure ends the search.
    return_train_score : bool, default=False
        Score the training rows too.

    Attributes
    ----------
    cv_results_ : dict of ndarray
        Each candidate's parameters, scores, rank and times, as ``GridSearchCV`` lays them out.
    best_estimator_ : estimator
        The chosen candidate, fitted to all the rows; absent with ``refit=False``.
    best_params_ : dict
        Its parameters.
    best_score_ : float
        Its mean score over the folds.
    best_index_ : int
        Its place in ``cv_results_``. Without a grid, a linear model may be chosen below rank 1.
    scorer_ : callable or dict
        The scorer, or the scorers by name.
    multimetric_ : bool
        Whether there are several.
    n_splits_ : int
        The number of folds.
    refit_time_ : float
        The seconds that fitting ``best_estimator_`` took.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from widemargin import SVC, PathSearchCV
    >>> X, y = make_circles(200, noise=0.1, factor=0.4, random_state=0)
    >>> PathSearchCV(SVC()).fit(X, y).best_params_["kernel"]
    'rbf'
    """

    __module__ = "widemargin"
    auto_grid: bool = False  # for pickles that are older than these parameters
    max_time: float | None = None

    def __init__(
        self,
        estimator: Any,
        param_grid: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        *,
        auto_grid: bool = False,
        cv: Any = 5,
        scoring: Any = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        n_jobs: int | None = None,
        max_time: float | None = None,
        verbose: bool | int = False,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self.__dict__.update(locals())
        del self.__dict__["self"]

    def fit(self, X: Data, y: ArrayLike | None = None, **params: Any) -> Self:
        """Run the search. If that fails or is interrupted, the object stays as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows, as the estimator takes them.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Class labels, an indicator matrix, or regression targets.
        **params : dict
            ``groups`` for the splitter, ``sample_weight`` for the machine, and whatever else the
            estimator's ``fit`` takes. Arrays with one entry a row are split with the rows.

        Returns
        -------
        self : object
            The fitted search.
        """
        self._check_parameters()
        deadline = time.time() + (self.max_time or math.inf)
        grid = list(ParameterGrid({} if self.param_grid is None else self.param_grid))
        self._check_candidates(grid)
        inputs, splits = self._inputs(X, y, params)
        automatic, choice = self.auto_grid or self.param_grid is None, None
        if automatic:
            splits = affordable_splits(inputs, splits, grid, self.max_time)
        evaluation = Evaluation(inputs, splits)
        with progress_bar(self.verbose, type(self).__name__, unit="fit") as evaluation.bar:
            if automatic:
                choice = choose(evaluation, grid)
            else:
                evaluation.run(grid)
        warn_of(evaluation, shortfalls=not automatic)  # which tries extremes on purpose
        draft = copy(self)
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(draft, name)
        draft._conclude(evaluation, choice, deadline)
        self.__dict__ = draft.__dict__
        return self

    def score(self, X: Data, y: ArrayLike | None = None, **params: Any) -> Any:
        """Score ``best_estimator_`` on these rows, by the metric that chose it."""
        return super().score(on_host(X), on_host(y), **params)

    def summary(self) -> str:
        """Say what was tried, what won, and whether the features need scaling.

        Returns
        -------
        str
            A few lines, to print.
        """
        check_is_fitted(self)
        return self._summary

    def _check_candidates(self, grid: list[Params]) -> None:
        if not grid:
            raise ValueError("param_grid is an empty list, so there is nothing to try.")
        machines = (Candidate.of(0, self.estimator, params).machine for params in grid)
        ours = (machine for machine in machines if isinstance(machine, BaseMachine))
        if not any(is_classifier(machine) or is_regressor(machine) for machine in ours):
            kind = type(find_machine(self.estimator)[1])
            raise TypeError(
                "PathSearchCV needs a widemargin classifier or regressor, or a Pipeline that ends "
                f"in one, but got {kind.__module__}.{kind.__name__}. GridSearchCV takes any."
            )

    def _inputs(self, X: Data, y: Any, params: Params) -> tuple[SearchInputs, list[Split]]:
        seconds = (self.max_time or math.inf) * (1 - REFIT_FRACTION * bool(self.refit))
        deadline = time.time() + seconds
        if y is None:
            raise ValueError("PathSearchCV requires y to be passed, but the target y is None.")
        if is_sparse(X):
            canonical_csr(X)  # refuses bad indices, which SciPy would follow as it cuts the folds
        X, y = indexable(on_host(X), on_host(y))
        params = {name: on_host(value) for name, value in params.items()}
        scorer, for_fit, for_scorer, for_splitter = self._route(X, params)
        if "sample_weight" in for_fit and not get_config()["enable_metadata_routing"]:
            for_fit.setdefault(weight_keyword(self.estimator), for_fit.pop("sample_weight"))
        cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        rows = np.arange(row_count(X))  # a splitter may give masks, lists or negative numbers
        splits = [(rows[train], rows[test]) for train, test in cv.split(X, y, **for_splitter)]
        if not splits:
            raise ValueError("cv gave no folds. An iterator can be used once only: pass a list.")
        estimator, largest = clone(self.estimator), max(len(train) for train, _ in splits)
        data = Rows(X, y, for_fit), class_indices(estimator, y), largest
        options = self.refit, self.error_score, self.return_train_score, self.n_jobs
        return SearchInputs(estimator, *data, scorer, for_scorer, *options, deadline), splits

    def _conclude(self, evaluation: Evaluation, choice: Result | None, deadline: float) -> None:
        """Set the fitted attributes."""
        self.scorer_, self.n_splits_ = by_name(evaluation.inputs.scorer), len(evaluation.splits)
        outcomes = [outcome for row in evaluation.outcomes for outcome in row]
        named = (self.scorer_, *(outcome.test_scores for outcome in outcomes))
        metrics = next((each for each in named if isinstance(each, dict)), None)
        records = [self._record(outcome, metrics) for outcome in outcomes]
        with warnings.catch_warnings():
            if any(outcome.unfinished for outcome in outcomes):  # which has been warned of
                warnings.filterwarnings("ignore", "One or more of the .* scores are non-finite")
            results = self._tabulate([each.params for each in evaluation.candidates], records)
        self.cv_results_, self.multimetric_ = results, metrics is not None
        best, reason, metric = None, "", self.refit if self.multimetric_ else "score"
        if choice is not None and metric and not callable(self.refit):
            best, reason = choice.candidate, choice.reason
        elif metric:
            best = self._best_index(metric, results)
        self._summary = summarise(evaluation, self.scoring, best, reason)
        if best is None:  # of several metrics, none decides
            return
        self.best_index_, self.best_params_ = best, results["params"][best]
        if not callable(self.refit):
            self.best_score_ = results[f"mean_test_{metric}"][best]
        if self.refit:
            started = time.time()
            self.best_estimator_ = refit(evaluation, best, deadline)
            self.refit_time_ = time.time() - started
            if hasattr(self.best_estimator_, "feature_names_in_"):
                self.feature_names_in_ = self.best_estimator_.feature_names_in_

    def _record(self, outcome: Outcome, metrics: dict[str, Any] | None) -> dict[str, Any]:
        """An outcome as scikit-learn's formatter takes it."""
        score = np.nan if outcome.unfinished else self.error_score
        missing = score if metrics is None else dict.fromkeys(metrics, score)
        record: dict[str, Any] = {"fit_time": outcome.fit_time, "score_time": outcome.score_time}
        for name in ("test_scores", "train_scores"):
            scores = getattr(outcome, name)
            whole = scores is not None and isinstance(scores, dict) == (metrics is not None)
            record[name] = scores if whole else missing
        return record
