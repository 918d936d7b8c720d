"""From decision values to labels and probabilities in ONNX, step for step as the machines go."""

from typing import Any

import numpy as np
from onnx import ModelProto

from widemargin._common import pairs
from widemargin._common.calibration import Calibration
from widemargin._common.sparse import is_sparse
from widemargin._common.types import Bools, Ints, Labels
from widemargin._core import LEAST_PAIR_PROBABILITY, LEAST_PROBABILITY
from widemargin._estimators.base import record_of, wants_probabilities
from widemargin._estimators.probabilities import predicts_most_probable
from widemargin._linear.model import LinearFit
from widemargin.io._onnx.graph import Graph, Value
from widemargin.io._onnx.scores import kernel_scores, linear_scores


def export(machine: Any, name: str) -> ModelProto:
    graph, fitted = Graph(), record_of(machine)
    if isinstance(fitted, LinearFit):
        coef = machine.coef_ if is_sparse(machine.coef_) else np.atleast_2d(machine.coef_)
        intercept = np.zeros(coef.shape[0]) + machine.intercept_
        scores = linear_scores(graph.input("X", coef.shape[1]), coef, intercept)
    else:
        intercept = fitted.model.intercept
        X = graph.input("X", getattr(machine, "n_features_in_", None))
        scores = kernel_scores(X, fitted.model)

    if name.endswith("SVC"):
        _classifier(machine, scores, len(intercept))
    elif name == "OneClassSVM":
        inside = scores.apply("Greater" if fitted.model.imported else "GreaterOrEqual", 0.0)
        _output("predictions", inside.cast(np.int64).look_up(np.array([-1, 1])), 1, np.int64)
        _output("scores", scores, 1)
    else:
        _output("predictions", scores, len(intercept))
        _output("scores", scores, len(intercept))
    return graph.finish(name)


def _output(name: str, value: Value, columns: int, dtype: Any = np.float64) -> None:
    """A single column becomes a vector."""
    if columns == 1:
        value.graph.output(name, value.columns(0), dtype)
    else:
        value.graph.output(name, value, dtype, columns)


def _classifier(machine: Any, scores: Value, columns: int) -> None:
    fitted, classes = record_of(machine), len(machine.classes_)
    linear, labels = isinstance(fitted, LinearFit), _onnx_labels(fitted.classes.labels)
    probabilities = None
    if wants_probabilities(machine) and fitted.calibration is not None:
        convert = _normalised_sigmoids if linear else _pairwise_probabilities
        probabilities = convert(scores, fitted.calibration)

    by_class = scores if linear or len(labels) == 2 else _one_vs_rest(scores, classes)
    if fitted.classes.indicators or (
        linear and columns == 1 and not predicts_most_probable(machine)
    ):
        winners = scores.apply("Greater", 0.0).cast(np.int64)
        _output("predictions", winners.look_up(labels), columns, labels.dtype)
    else:
        if probabilities is not None and predicts_most_probable(machine):
            winners = probabilities.argmax()
        elif linear or (machine.break_ties and classes > 2):
            winners = by_class.argmax()
        else:
            order = fitted.model.label_order
            winners = _votes(scores, order).columns(order).argmax().look_up(order)
        scores.graph.output("predictions", winners.look_up(labels), labels.dtype)

    if by_class is not scores and machine.decision_function_shape == "ovr":
        scores, columns = by_class, classes
    _output("scores", scores, columns)
    if probabilities is not None:
        _output("probabilities", probabilities, classes)


def _onnx_labels(classes: Labels) -> Labels:
    if all(isinstance(label, str) for label in classes.tolist()):
        return np.array(classes.tolist(), object)
    if classes.dtype.kind not in "biuf":
        raise ValueError(f"ONNX cannot hold labels of type {classes.dtype}, only numbers and text.")
    return classes.astype(np.int64) if classes.dtype.kind == "i" else classes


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
    if len(present) == 2:
        return (
            first if len(calibration.slopes) > 1 else (1.0 - first).apply("Concat", first, axis=1)
        )
    return _with_absent_classes(_couple(first, np.flatnonzero(present), len(present)), present)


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
