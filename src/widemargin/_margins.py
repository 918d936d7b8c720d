"""Margins of a classifier and of single rows."""

from abc import ABCMeta, abstractmethod

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_consistent_length, column_or_1d

from widemargin._types import Data, Floats, Ints, Labels


class MarginMixin(metaclass=ABCMeta):
    classes_: Labels

    @abstractmethod
    def _check_fitted(self) -> None: ...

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
        self._check_fitted()
        with np.errstate(divide="ignore", invalid="ignore"):
            return 1 / np.sqrt(self._squared_norms())

    def functional_margin(self, X: Data, y: ArrayLike) -> Floats:
        """Return y f(x): negative for a wrong decision, and below 1 inside the band.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows, as for ``predict``.
        y : array-like of shape (n_samples,)
            Their labels.

        Returns
        -------
        ndarray of shape (n_samples,)
            For each row, the least over the binary problems that its class is in.
        """
        scores, _ = self._signed_scores(X, self._label_indices(X, y))
        least: Floats = scores.min(axis=1)
        return least

    def geometric_margin(self, X: Data, y: ArrayLike) -> Floats:
        """Return y f(x) / norm(w): the signed distance to the boundary in feature space.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows, as for ``predict``.
        y : array-like of shape (n_samples,)
            Their labels.

        Returns
        -------
        ndarray of shape (n_samples,)
            For each row, the least over the binary problems that its class is in.
        """
        scores, problems = self._signed_scores(X, self._label_indices(X, y))
        with np.errstate(invalid="ignore"):  # 0 * inf, where w is zero
            least: Floats = (scores * self.margin_[problems]).min(axis=1)
        return least

    def slack(self, X: Data, y: ArrayLike) -> Floats:
        """Return max(0, 1 - y f(x)), the hinge loss. The largest often mark mislabelled rows.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            Rows, as for ``predict``.
        y : array-like of shape (n_samples,)
            Their labels.

        Returns
        -------
        ndarray of shape (n_samples,)
            For each row, the greatest over the binary problems that its class is in.
        """
        return np.maximum(1 - self.functional_margin(X, y), 0)

    def _label_indices(self, X: Data, y: ArrayLike) -> Ints:
        self._check_fitted()
        values = column_or_1d(y, warn=True)
        check_consistent_length(X, values)
        index_of = {label: index for index, label in enumerate(self.classes_.tolist())}
        try:
            return np.array([index_of[label] for label in values.tolist()], np.intp)
        except KeyError as error:
            raise ValueError(f"y holds the label {error}, which fit did not see.") from None
