"""The class order and the signs of LIBSVM's model files."""

from typing import NamedTuple

import numpy as np

from widemargin._common import pairs
from widemargin._common.types import Bools, Floats, Ints

# Labels and indices are C ints.
LARGEST_INT = 2**31 - 1


def are_ints(values: Floats, low: int = -LARGEST_INT - 1, high: int = LARGEST_INT) -> Bools:
    return (values >= low) & (values <= high) & (values == np.floor(values))


class OneVsOne(NamedTuple):
    """A model in LIBSVM's signs: a positive score favours a pair's first class, even of two."""

    vectors: Ints  # where each one is found
    n_support: Ints
    dual_coef: Floats
    intercept: Floats
    sigmoids: tuple[Floats, Floats] | None  # slopes and offsets

    def reordered(self, order: Ints) -> "OneVsOne":
        """The same decisions, with class ``order[i]`` as class i.

        A pair whose classes change places negates its score f. As 1 - 1 / (1 + exp(A f + B)) is
        1 / (1 + exp(A (-f) - B)), its sigmoid keeps the slope and negates the offset.
        """
        classes = len(order)
        first, second = (order[side] for side in np.triu_indices(classes, 1))
        moved, signs = pairs.pair_index(first, second, classes), np.where(first < second, 1, -1)

        old_class = np.repeat(np.arange(classes), self.n_support)
        new_class = np.argsort(order)[old_class]
        vectors = np.argsort(new_class, kind="stable")
        slots = np.arange(classes - 1)[:, None]
        own, other = old_class[vectors], order[slots + (slots >= new_class[vectors])]
        # A coefficient changes sign with its pair's score.
        kept = (own < other) == (slots >= new_class[vectors])
        dual_coef = np.where(kept, 1, -1) * self.dual_coef[other - (other > own), vectors]

        sigmoids = self.sigmoids and (self.sigmoids[0][moved], signs * self.sigmoids[1][moved])
        intercept = signs * self.intercept[moved]
        return OneVsOne(
            self.vectors[vectors], self.n_support[order], dual_coef, intercept, sigmoids
        )

    def with_other_signs(self) -> "OneVsOne":
        """To or from scikit-learn's signs, which differ for two classes alone."""
        if len(self.n_support) != 2:
            return self
        sigmoids = self.sigmoids and (self.sigmoids[0], -self.sigmoids[1])
        return OneVsOne(self.vectors, self.n_support, -self.dual_coef, -self.intercept, sigmoids)
