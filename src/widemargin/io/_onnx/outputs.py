"""From decision values to labels and probabilities in ONNX, step for step as the machines go."""

from typing import Any, NamedTuple

import numpy as np

from widemargin._common import pairs
from widemargin._common.calibration import Calibration
from widemargin._common.types import Bools, Ints, Labels
from widemargin._core import LEAST_PAIR_PROBABILITY, LEAST_PROBABILITY
from widemargin._estimators.base import record_of, wants_probabilities
from widemargin._estimators.probabilities import predicts_most_probable
from widemargin._interop.pipelines import function_count, refuse_own_outputs
from widemargin._linear.model import LinearFit
from widemargin.io._onnx.graph import Value
from widemargin.io._onnx.scores import kernel_scores, linear_scores


class Output(NamedTuple):
    value: Value  # rows by columns
    columns: int
    dtype: Any = np.float64


def outputs_of(machine: Any, X: Value) -> dict[str, Output]:
    """Predictions, scores and any probabilities. A row that `predict` would refuse gets NaN."""
    refuse_own_outputs(machine, "exported")
    fitted, columns, X = record_of(machine), function_count(machine), X.cast(np.float64)
    if isinstance(fitted, LinearFit):
        scores = linear_scores(X, machine.coef_.reshape(columns, -1), machine.intercept_)
    else:
        scores = kernel_scores(X, fitted.model)
        X = X.apply("Sqrt") if fitted.model.kernel.name == "chi2" else X
    flaw = (X * 0.0).sum(1, keepdims=True) + (scores * 0.0).sum(1, keepdims=True)  # 0 or NaN
    if fitted.classes is not None:
        return _classifier(machine, scores, columns, flaw)
    predictions = values = Output(scores + flaw, columns)
    if hasattr(machine, "offset_"):
        inside = scores.apply("Greater" if fitted.model.imported else "GreaterOrEqual", 0.0)
        predictions = _labels(inside, 1, np.array([-1, 1]), flaw)
    return {"predictions": predictions, "scores": values}


def _classifier(machine: Any, scores: Value, columns: int, flaw: Value) -> dict[str, Output]:
    fitted, classes, extra = record_of(machine), len(machine.classes_), {}
    linear, (labels, _, indicators) = isinstance(fitted, LinearFit), fitted.classes[:3]
    if wants_probabilities(machine) and fitted.calibration is not None:
        convert = _normalised_sigmoids if linear else _pairwise_probabilities
        extra["probabilities"] = Output(convert(scores, fitted.calibration) + flaw, classes)

    by_class = scores if linear or len(labels) == 2 else _one_vs_rest(scores, classes)
    if predicts_most_probable(machine):
        winners = extra["probabilities"].value.argmax()
    elif indicators or (linear and columns == 1):
        winners = scores.apply("Greater", 0.0)
    elif linear or (machine.break_ties and classes > 2):
        winners = by_class.argmax()
    else:
        order = fitted.model.label_order
        winners = _votes(scores, order).columns(order).argmax().look_up(order)

    if by_class is not scores and machine.decision_function_shape == "ovr":
        scores, columns = by_class, classes
    predictions = _labels(winners, indicators or 1, labels, flaw)
    return {"predictions": predictions, "scores": Output(scores + flaw, columns), **extra}


def _labels(winners: Value, columns: int, labels: Labels, flaw: Value) -> Output:
    """A flawed row gets a label that is no class."""
    if all(isinstance(label, str) for label in labels.tolist()):
        table = np.array([*labels.tolist(), ""], object)
        while table[-1] in table[:-1]:
            table[-1] += "?"
    elif labels.dtype.kind == "f":
        table = np.append(labels, labels.dtype.type(np.nan))
    elif labels.dtype.kind in "biu" and int(labels.max()) < 2**63:
        table = np.append(labels.astype(np.int64), np.iinfo(np.int64).min)
    else:
        raise ValueError(f"ONNX cannot hold these {labels.dtype} labels: use int64, float or text.")
    places = flaw.apply("IsNaN").apply("Where", len(labels), winners.cast(np.int64))
    return Output(places.look_up(table), columns, table.dtype)


def _sigmoids(scores: Value, calibration: Calibration) -> Value:
    logits: Value = scores * calibration.slopes + calibration.offsets
    return (logits.apply("Exp") + 1.0).apply("Reciprocal")


def _normalised_sigmoids(scores: Value, calibration: Calibration) -> Value:
    slopes, offsets, present = calibration[:3]
    if len(present) == 2 and len(slopes) > 1:
        return _sigmoids(scores, calibration).apply("Max", LEAST_PROBABILITY)
    logits: Value = scores * -slopes - offsets
    if len(present) == 2:
        logits = logits.apply("Neg").apply("Concat", logits, axis=1)
    # The logarithm of the sigmoid, in a form that cannot overflow.
    tails = (logits.apply("Abs").apply("Neg").apply("Exp") + 1.0).apply("Log")
    logarithms = logits.apply("Min", 0.0) - tails
    fractions = logarithms.columns(np.flatnonzero(present)).apply("Softmax", axis=1)
    return _with_absent_classes(fractions.apply("Max", LEAST_PROBABILITY), present)


def _with_absent_classes(fractions: Value, present: Bools) -> Value:
    return fractions.columns(np.maximum(present.cumsum() - 1, 0)) * present.astype(np.float64)


def _signed_sums(by_pair: Value, classes: int) -> Value:
    """For each class, the sum over its pairs, negated where it is the negative side."""
    own, signs = pairs.own_pairs(np.arange(classes), classes)
    return (by_pair.columns(own) * signs).sum(2)


def _votes(scores: Value, order: Ints) -> Value:
    at_zero = scores.apply("GreaterOrEqual", 0.0).apply("And", pairs.wins_at_zero(order))
    won = scores.apply("Greater", 0.0).apply("Or", at_zero).cast(np.float64)
    return _signed_sums(won - 0.5, len(order)) + (len(order) - 1) / 2


def _one_vs_rest(scores: Value, classes: int) -> Value:
    confidence = _signed_sums(scores, classes)
    squeezed = confidence / ((confidence.apply("Abs") + 1.0) * 3.0)
    return _votes(scores, np.arange(classes)) + squeezed


def _pairwise_probabilities(scores: Value, calibration: Calibration) -> Value:
    present, first = calibration.present, _sigmoids(scores, calibration)
    first = first.apply("Max", LEAST_PAIR_PROBABILITY).apply("Min", 1 - LEAST_PAIR_PROBABILITY)
    if len(present) > 2:
        return _with_absent_classes(_couple(first, np.flatnonzero(present), len(present)), present)
    return first if len(calibration.slopes) > 1 else (1.0 - first).apply("Concat", first, axis=1)


def _couple(first: Value, members: Ints, classes: int) -> Value:
    """As csrc/model/readout.cpp couples pairs, among the classes `members`.

    ONNX has no solver. The system is positive definite, so Gauss-Jordan needs no pivoting.
    """
    size = len(members)
    own, other, identity = members[:, None], members[None, :], np.eye(size)
    between = np.where(own == other, 0, pairs.pair_index(own, other, classes))
    r = first.columns(between) * np.sign(other - own).astype(np.float64) + np.tri(size, k=-1)
    diagonal = (r * r).sum(1, keepdims=True) * identity
    system = 1.0 - r * r.apply("Transpose", perm=[0, 2, 1]) + diagonal
    system = system.apply("Pad", [0, 0, 0, 0, 0, 1], 1.0)  # the right-hand side
    for i in range(size):
        row = system.slice(i, i + 1, axis=1)
        factors = system.slice(i, i + 1, axis=2) - identity[:, i : i + 1]
        system -= factors * (row / row.slice(i, i + 1, axis=2))
    p: Value = system.apply("Gather", size, axis=2).apply("Max", np.finfo(np.float64).eps)
    return p / p.sum(1, keepdims=True)
