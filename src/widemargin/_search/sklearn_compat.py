"""Every private name of scikit-learn that the search relies on."""

from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import accuracy_score, make_scorer, r2_score
from sklearn.metrics._scorer import _BaseScorer, _MultimetricScorer, _PassthroughScorer, _Scorer
from sklearn.model_selection._search import BaseSearchCV
from sklearn.model_selection._validation import _score as call_scorer
from sklearn.utils import _safe_indexing as take
from sklearn.utils._param_validation import Interval
from sklearn.utils.metaestimators import _safe_split as split_rows
from sklearn.utils.validation import _check_method_params as split_params

from widemargin._estimators.base import N_JOBS

__all__ = ["SearchBase", "call_scorer", "split_params", "split_rows", "take"]


class SearchBase(BaseSearchCV):
    """What GridSearchCV does before and after its fits, under names of our own."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseSearchCV._parameter_constraints,
        "param_grid": [dict, list, None],
        "auto_grid": ["boolean"],
        "max_time": [None, Interval(Real, 0, float("inf"), closed="right")],
        "n_jobs": N_JOBS,
    }
    _parameter_constraints.pop("pre_dispatch", None)

    def _check_parameters(self) -> None:
        self._validate_params()

    def _route(self, X: Any, params: dict[str, Any]) -> tuple[Any, ...]:
        """The scorer; then the parameters for `fit`, for the scorer and for the splitter."""
        scorer, _ = self._get_scorers()
        routed = self._get_routed_params_for_fit(split_params(X, params))
        return scorer, dict(routed.estimator.fit), dict(routed.scorer.score), routed.splitter.split

    def _tabulate(self, grid: list[Any], records: list[dict[str, Any]]) -> Any:
        """``cv_results_``, from a record of scores and times for each candidate's each fold."""
        if isinstance(scores := records[0]["test_scores"], dict):
            self._check_refit_for_multimetric(scores)
        return self._format_results(grid, len(records) // len(grid), records)

    def _best_index(self, metric: Any, results: dict[str, Any]) -> Any:
        return self._select_best_index(self.refit, metric, results)


def by_name(scorer: Any) -> Any:
    """Several scorers as a dict; a single one as it is."""
    return scorer._scorers if isinstance(scorer, _MultimetricScorer) else scorer


def strict(scorer: Any) -> Any:
    """The same scorer, but several metrics pass on what any of them raises."""
    several = isinstance(scorer, _MultimetricScorer)
    return _MultimetricScorer(scorers=scorer._scorers, raise_exc=True) if several else scorer


def only_predicts(scorer: Any) -> bool:
    """scikit-learn's own scorers only ask for predictions; any other may look at anything."""
    scorers = _scorers(scorer).values()
    return all(isinstance(each, _BaseScorer | _PassthroughScorer) for each in scorers)


class Metric(NamedTuple):
    """A scorer that is sign * function(y, response, **options)."""

    function: Any
    sign: int
    options: dict[str, Any]
    positive: Any  # the label that it takes for the positive one, if any
    method: str  # the estimator's, which gives the response


def metrics_of(scorer: Any, machine: Any) -> dict[str | None, Metric]:
    """By name, or under None if there is one. Empty if any needs more than decision values."""
    metrics = {}
    for name, each in _scorers(scorer).items():
        if type(each) is _PassthroughScorer:
            each = make_scorer(accuracy_score if is_classifier(machine) else r2_score)
        methods = np.ravel(each._response_method).tolist() if type(each) is _Scorer else []
        method = next((method for method in methods if hasattr(machine, method)), None)
        if method not in ("predict", "decision_function"):
            return {}
        parts = each._score_func, each._sign, each._kwargs, each._get_pos_label()
        metrics[name] = Metric(*parts, method)
    return metrics


def _scorers(scorer: Any) -> dict[str | None, Any]:
    return named if isinstance(named := by_name(scorer), dict) else {None: named}
