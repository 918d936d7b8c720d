"""What a trainer, kernel or linear, is asked to learn."""

from typing import NamedTuple, cast

import numpy as np

from widemargin._common.types import Bools, Data, Floats, Ints, Labels
from widemargin._core import largest_size


class Task(NamedTuple):
    """One output: a column of y. A row of weight zero is left out."""

    weights: Floats
    targets: Floats | Ints | None = None  # class indices, if there are classes
    class_weights: Floats | None = None  # a factor for each class

    @property
    def classes(self) -> int:
        return 0 if self.class_weights is None else len(self.class_weights)

    @property
    def labels(self) -> Ints:
        return np.asarray(self.targets, np.intp)

    def row_weights(self) -> Floats:
        """The sample weights times the class weights."""
        if self.class_weights is None:
            return self.weights
        return self.weights * self.class_weights[self.labels]

    def class_totals(self) -> Floats:
        """The sum of each class's sample weights."""
        return cast(Floats, np.bincount(self.labels, self.weights, self.classes))

    def present(self) -> Bools:
        """Which classes have any weight."""
        assert self.class_weights is not None
        return self.class_totals() * self.class_weights > 0


class Classes(NamedTuple):
    """What a classifier's class indices stand for."""

    labels: Labels  # sorted; or the 0 and 1 of an indicator matrix, in its type
    weights: Floats | None  # by class, or by indicator and value; an import may not know them
    indicators: int = 0  # the columns of y, if it is an indicator matrix

    def matches(self, functions: int) -> bool:
        """Whether a model has one function for each class or indicator, or one for two classes."""
        if self.indicators:
            return functions == self.indicators
        return len(self.labels) == max(functions, 2)


class Examples(NamedTuple):
    """Checked training data in memory."""

    X: Data
    tasks: list[Task]
    classes: Classes | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(getattr(self.X, "shape", None) or (len(self.X),))

    @property
    def labels(self) -> Ints:
        """The class indices, with a column for each indicator if there are any."""
        columns = [task.labels for task in self.tasks]
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def largest_target(self) -> float:
        """In size, among the rows with weight; 0 if there is no regression."""
        if self.classes is not None or self.tasks[0].targets is None:
            return 0.0
        return max([largest_size(task.targets, task.weights) for task in self.tasks])
