"""Margins of a classifier and of single rows."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from widemargin._common.task import Classes
from widemargin._common.types import Data, Floats, Ints
from widemargin._estimators.base import BaseMachine
from widemargin._estimators.targets import label_indices


class MarginMixin(BaseMachine):
    @abstractmethod
    def _classes(self) -> Classes: ...

    @abstractmethod
    def _squared_norms(self) -> Floats:
        """|w|^2 of each binary problem."""

    @abstractmethod
    def _signed_scores(self, X: Data, labels: Ints) -> tuple[Floats, Ints]:
        """y f(x) in each binary problem that a row's class is in, and which problems those are."""

    @property
    def margin_(self) -> Floats:
        """1 / norm(w) in feature space, for each binary problem. The band is twice as wide.

        It is NaN where an indefinite kernel gives w no norm.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            return 1 / np.sqrt(self._squared_norms())

    def functional_margin(self, X: Data, y: ArrayLike) -> Floats:
        """Return y f(x): negative for a wrong decision, and below 1 inside the band.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows, as for ``predict``.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Their labels, as for ``fit``.

        Returns
        -------
        ndarray of shape (n_samples,)
            For each row, the least over the binary problems that its class is in.
        """
        return self._least_score(X, y)

    def geometric_margin(self, X: Data, y: ArrayLike) -> Floats:
        """Return y f(x) / norm(w): the signed distance to the boundary in feature space.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows, as for ``predict``.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Their labels, as for ``fit``.

        Returns
        -------
        ndarray of shape (n_samples,)
            For each row, the least over the binary problems that its class is in.
        """
        scores, problems = self._signed_scores(X, label_indices(self._classes(), X, y))
        with np.errstate(invalid="ignore"):  # 0 * inf, where w is zero
            least: Floats = (scores * self.margin_[problems]).min(axis=1)
        return least

    def slack(self, X: Data, y: ArrayLike) -> Floats:
        """Return max(0, 1 - y f(x)), the hinge loss. The largest often mark mislabelled rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows, as for ``predict``.
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
            Their labels, as for ``fit``.

        Returns
        -------
        ndarray of shape (n_samples,)
            For each row, the greatest over the binary problems that its class is in.
        """
        return np.maximum(1 - self._least_score(X, y), 0)

    def _least_score(self, X: Data, y: ArrayLike) -> Floats:
        scores, _ = self._signed_scores(X, label_indices(self._classes(), X, y))
        least: Floats = scores.min(axis=1)
        return least
