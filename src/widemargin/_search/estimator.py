"""PathSearchCV."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.model_selection import ParameterGrid, check_cv
from sklearn.model_selection._search import BaseSearchCV
from sklearn.utils import indexable
from sklearn.utils.validation import _check_method_params, check_is_fitted

from widemargin._common.progress import progress_bar
from widemargin._common.rows import row_count
from widemargin._common.types import Data, Floats, Ints
from widemargin._estimators.base import N_JOBS
from widemargin._search.candidates import (
    Candidate,
    Params,
    final_step,
    is_supervised_machine,
)
from widemargin._search.evaluation import Evaluation
from widemargin._search.folds import Study
from widemargin._search.rule import Rule, Verdict
from widemargin._search.summary import report_failures, report_shortfalls, summarise
from widemargin._search.trial import Outcome


class PathSearchCV(BaseSearchCV):
    """Choose a machine's parameters by cross-validation, with or without a grid.

    It stands in for ``GridSearchCV``, and gives the same scores up to the machine's ``tol``. It
    is faster because its fits share work.

    Parameters
    ----------
    estimator : estimator
        A widemargin classifier or regressor, or a Pipeline that ends in one. A Pipeline's
        transformers are fitted once for each fold and setting, on the fold's training rows.
    param_grid : dict or list of dicts, default=None
        Lists of values to try, by parameter name. With None, the search tries the linear kernel
        and then RBF, on grids that follow the data's scale, and prefers linear within one
        standard error. The linear machines search ``C`` alone.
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
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseSearchCV._parameter_constraints,
        "param_grid": [dict, list, None],
        "n_jobs": N_JOBS,
    }
    del _parameter_constraints["pre_dispatch"]

    def __init__(
        self,
        estimator: Any,
        param_grid: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        *,
        cv: Any = 5,
        scoring: Any = None,
        refit: bool | str | Callable[[dict[str, Any]], int] = True,
        n_jobs: int | None = None,
        verbose: bool | int = False,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.cv = cv
        self.scoring = scoring
        self.refit = refit
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.error_score = error_score
        self.return_train_score = return_train_score

    def fit(self, X: Data, y: ArrayLike | None = None, **params: Any) -> Self:
        """Run the search. If that fails or is interrupted, the object stays as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows, as the estimator takes them.
        y : array-like of shape (n_samples,)
            Class labels, or regression targets.
        **params : dict
            ``groups`` for the splitter, ``sample_weight`` for the machine, and whatever else the
            estimator's ``fit`` takes. Arrays with one entry a row are split with the rows.

        Returns
        -------
        self : object
            The fitted search.
        """
        self._validate_params()
        grid = None if self.param_grid is None else list(ParameterGrid(self.param_grid))
        self._check_candidates([{}] if grid is None else grid)
        study, splits = self._study(X, y, params)
        with progress_bar(self.verbose, type(self).__name__, unit="fit") as bar:
            evaluation = Evaluation(
                clone(self.estimator), study, splits, self.n_jobs, bar, keep_folds=grid is None
            )
            verdict = None
            if grid is None:
                verdict = Rule(evaluation, self._deciding_scores).follow()
            else:
                evaluation.run(grid)
        report_failures(evaluation)
        if grid is not None:  # the rule probes extremes on purpose, and the refit speaks for itself
            report_shortfalls(evaluation)
        fitted = self._conclude(evaluation, verdict)
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        self.__dict__.update(fitted)
        return self

    def summary(self) -> str:
        """Say what was tried, what won, and whether the features need scaling.

        Returns
        -------
        str
            A few lines, to print.
        """
        check_is_fitted(self)
        return str(self._summary)

    def _check_candidates(self, grid: list[Params]) -> None:
        if not grid:
            raise ValueError("param_grid is an empty list, so there is nothing to try.")
        machines = (Candidate.of(0, self.estimator, params).machine for params in grid)
        if not any(map(is_supervised_machine, machines)):
            kind = type(final_step(self.estimator)[1])
            raise TypeError(
                "PathSearchCV needs a widemargin classifier or regressor, or a Pipeline that ends "
                f"in one, but got {kind.__module__}.{kind.__name__}. GridSearchCV takes any."
            )

    def _study(self, X: Data, y: Any, params: Params) -> tuple[Study, list[tuple[Ints, Ints]]]:
        if y is None:
            raise ValueError("PathSearchCV requires y to be passed, but the target y is None.")
        scorer, _ = self._get_scorers()
        X, y = indexable(X, y)
        routed = self._get_routed_params_for_fit(_check_method_params(X, params))
        fit_params, config = dict(routed.estimator.fit), get_config()
        if "sample_weight" in fit_params and not config["enable_metadata_routing"]:
            weights = fit_params.pop("sample_weight")
            fit_params.setdefault(f"{final_step(self.estimator)[0]}sample_weight", weights)
        cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        rows = np.arange(row_count(X))  # a splitter may give masks, lists or negative numbers
        splits = [
            (rows[train], rows[test]) for train, test in cv.split(X, y, **routed.splitter.split)
        ]
        if not splits:
            raise ValueError("cv gave no folds. An iterator can be used once only: pass a list.")
        score_params = dict(routed.scorer.score)
        settings = self.error_score, self.return_train_score, config
        return Study(X, y, fit_params, score_params, scorer, *settings), splits

    def _deciding_scores(self, outcomes: list[Outcome]) -> Floats:
        """By fold. Of several metrics, that which `refit` names, or else the first."""

        def deciding(scores: Any) -> Any:
            if not isinstance(scores, dict):
                return self.error_score if scores is None else scores
            return scores[self.refit if self.refit in scores else next(iter(scores))]

        return np.array([deciding(outcome.test_scores) for outcome in outcomes], float)

    def _conclude(self, evaluation: Evaluation, verdict: Verdict | None) -> dict[str, Any]:
        """The fitted attributes."""
        study, folds = evaluation.study, len(evaluation.splits)
        outcomes = [outcome for row in evaluation.outcomes for outcome in row]
        metrics = next((o.test_scores for o in outcomes if isinstance(o.test_scores, dict)), None)
        if metrics is not None:
            self._check_refit_for_multimetric(metrics)
        records = [self._record(outcome, metrics) for outcome in outcomes]
        results = self._format_results(evaluation.params, folds, records)
        fitted = {
            "cv_results_": results,
            "multimetric_": metrics is not None,
            "n_splits_": folds,
            "scorer_": getattr(study.scorer, "_scorers", study.scorer),
        }
        scores = np.array([self._deciding_scores(row) for row in evaluation.outcomes])
        best, reason = None, ""
        if self.refit or metrics is None:
            metric = "score" if metrics is None else self.refit
            if verdict is None or callable(self.refit):
                best = self._select_best_index(self.refit, metric, results)
            else:
                best, reason = verdict
            fitted |= {"best_index_": best, "best_params_": results["params"][best]}
            if not callable(self.refit):
                fitted["best_score_"] = results[f"mean_test_{metric}"][best]
        if best is not None and self.refit:
            fitted |= _refit(evaluation.candidates[best], study, self.n_jobs)
        return fitted | {"_summary": summarise(evaluation, scores, best, reason)}

    def _record(self, outcome: Outcome, metrics: dict[str, float] | None) -> dict[str, Any]:
        """An outcome as scikit-learn's formatter takes it."""
        failed = self.error_score if metrics is None else dict.fromkeys(metrics, self.error_score)
        record: dict[str, Any] = {"fit_time": outcome.fit_time, "score_time": outcome.score_time}
        for name in ("test_scores", "train_scores"):
            scores = getattr(outcome, name)
            whole = scores is not None and isinstance(scores, dict) == (metrics is not None)
            record[name] = scores if whole else failed
        return record


def _refit(candidate: Candidate, study: Study, n_jobs: int | None) -> dict[str, Any]:
    started = time.perf_counter()
    estimator = clone(candidate.estimator)
    machine = final_step(estimator)[1]
    limited = n_jobs is not None and is_supervised_machine(machine)
    if limited:
        machine.n_jobs = n_jobs
    estimator.fit(study.X, study.y, **study.fit_params)
    if limited:
        machine.n_jobs = candidate.machine.n_jobs
    fitted = {"best_estimator_": estimator, "refit_time_": time.perf_counter() - started}
    if hasattr(estimator, "feature_names_in_"):
        fitted["feature_names_in_"] = estimator.feature_names_in_
    return fitted
