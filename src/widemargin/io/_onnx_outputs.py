"""From decision values to labels and probabilities in ONNX, step for step as the machines go."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from onnx import ModelProto

from widemargin import _pairs
from widemargin._calibration import LEAST_PAIR_PROBABILITY, Calibration
from widemargin._classifiers import KernelClassifier
from widemargin._linear_calibration import LEAST_PROBABILITY, LinearCalibration
from widemargin._linear_classifier import LinearSVC
from widemargin._linear_machine import LinearMachine
from widemargin._one_class import OneClassSVM
from widemargin._types import Ints, Labels
from widemargin.io._onnx_graph import Graph, Value
from widemargin.io._onnx_scores import kernel_scores, linear_scores


def export(machine: Any, name: str) -> ModelProto:
    graph = Graph()
    if isinstance(machine, LinearMachine):
        coef = machine.coef_ if sp.issparse(machine.coef_) else np.atleast_2d(machine.coef_)
        intercept = np.zeros(coef.shape[0]) + machine.intercept_
        scores = linear_scores(graph.input("X", coef.shape[1]), coef, intercept)
    else:
        X = graph.input("X", getattr(machine, "n_features_in_", None))
        scores = kernel_scores(X, machine._model)

    if isinstance(machine, LinearSVC):
        _linear_classifier(machine, scores, coef.shape[0])
    elif isinstance(machine, KernelClassifier):
        _kernel_classifier(machine, scores)
    elif isinstance(machine, OneClassSVM):
        comparison = "Greater" if machine._model.imported else "GreaterOrEqual"
        inside = scores.columns(0).apply(comparison, 0.0)
        _outputs(np.array([-1, 1]), inside.cast(np.int64), scores, 1)
    else:
        graph.output("predictions", scores.columns(0), np.float64)
        graph.output("scores", scores.columns(0), np.float64)
    return graph.finish(name)


def _outputs(
    classes: Labels, winners: Value, scores: Value, columns: int, probabilities: Value | None = None
) -> None:
    graph, labels = scores.graph, _onnx_labels(np.asarray(classes))
    graph.output("predictions", winners.look_up(labels), labels.dtype)
    if columns == 1:
        graph.output("scores", scores.columns(0), np.float64)
    else:
        graph.output("scores", scores, np.float64, columns)
    if probabilities is not None:
        graph.output("probabilities", probabilities, np.float64, len(labels))


def _onnx_labels(classes: Labels) -> Labels:
    if all(isinstance(label, str) for label in classes.tolist()):
        return np.array(classes.tolist(), object)
    if classes.dtype.kind not in "biuf":
        raise ValueError(f"ONNX cannot hold labels of type {classes.dtype}, only numbers and text.")
    return classes.astype(np.int64) if classes.dtype.kind == "i" else classes


def _linear_classifier(machine: LinearSVC, scores: Value, outputs: int) -> None:
    probabilities = None
    if machine.probability and machine._calibration is not None:
        probabilities = _normalised_sigmoids(scores, machine._calibration)
        winners = probabilities.argmax()
    elif outputs == 1:
        winners = scores.columns(0).apply("Greater", 0.0).cast(np.int64)
    else:
        winners = scores.argmax()
    _outputs(machine.classes_, winners, scores, outputs, probabilities)


def _normalised_sigmoids(scores: Value, calibration: LinearCalibration) -> Value:
    slopes, offsets, present = calibration
    logits: Value = scores * -slopes - offsets
    if len(present) == 2:
        logits = logits.apply("Neg").apply("Concat", logits, axis=1)
    # The logarithm of the sigmoid, in a form that cannot overflow.
    tails = (logits.apply("Abs").apply("Neg").apply("Exp") + 1.0).apply("Log")
    logarithms = logits.apply("Min", 0.0) - tails
    shares = logarithms.columns(np.flatnonzero(present)).apply("Softmax", axis=1)
    return _with_absent_classes(shares.apply("Max", LEAST_PROBABILITY), present)


def _with_absent_classes(shares: Value, present: NDArray[np.bool_]) -> Value:
    return shares.columns(np.maximum(present.cumsum() - 1, 0)) * present.astype(np.float64)


def _kernel_classifier(machine: KernelClassifier, scores: Value) -> None:
    classes, order = len(machine.classes_), machine._model.label_order
    probabilities = None
    if machine.probability and machine._calibration is not None:
        probabilities = _pairwise_probabilities(scores, machine._calibration)
    if probabilities is not None and machine._predicts_by_probability:
        winners = probabilities.argmax()
    elif machine.break_ties and classes > 2:
        winners = _one_vs_rest(scores, classes).argmax()
    else:
        winners = _votes(scores, order).columns(order).argmax().look_up(order)
    if classes > 2 and machine.decision_function_shape == "ovr":
        _outputs(machine.classes_, winners, _one_vs_rest(scores, classes), classes, probabilities)
    else:
        _outputs(machine.classes_, winners, scores, _pairs.pair_count(classes), probabilities)


def _signed_sums(by_pair: Value, classes: int) -> Value:
    """For each class, the sum over its pairs, negated where it is the negative side."""
    pairs, signs = _pairs.own_pairs(np.arange(classes), classes)
    return (by_pair.columns(pairs) * signs).sum(2)


def _votes(scores: Value, order: Ints) -> Value:
    at_zero = scores.apply("GreaterOrEqual", 0.0).apply("And", _pairs.wins_at_zero(order))
    won = scores.apply("Greater", 0.0).apply("Or", at_zero).cast(np.float64)
    return _signed_sums(won - 0.5, len(order)) + (len(order) - 1) / 2


def _one_vs_rest(scores: Value, classes: int) -> Value:
    confidence = _signed_sums(scores, classes)
    squeezed = confidence / ((confidence.apply("Abs") + 1.0) * 3.0)
    return _votes(scores, np.arange(classes)) + squeezed


def _pairwise_probabilities(scores: Value, calibration: Calibration) -> Value:
    slopes, offsets, present = calibration
    logits = scores * (-slopes if len(present) == 2 else slopes) + offsets
    first = (logits.apply("Exp") + 1.0).apply("Reciprocal")
    first = first.apply("Max", LEAST_PAIR_PROBABILITY).apply("Min", 1 - LEAST_PAIR_PROBABILITY)
    if len(present) == 2:
        return first.apply("Concat", 1.0 - first, axis=1)
    return _with_absent_classes(_couple(first, np.flatnonzero(present), len(present)), present)


def _couple(first: Value, members: Ints, classes: int) -> Value:
    """As `_calibration._couple`, among the classes `members`.

    ONNX has no solver. The system is positive definite, so Gauss-Jordan needs no pivoting.
    """
    size = len(members)
    own, other, identity = members[:, None], members[None, :], np.eye(size)
    pairs = np.where(own == other, 0, _pairs.pair_index(own, other, classes))
    r = first.columns(pairs) * np.sign(other - own).astype(np.float64) + np.tri(size, k=-1)
    diagonal = (r * r).sum(1, keepdims=True) * identity
    system = 1.0 - r * r.apply("Transpose", perm=[0, 2, 1]) + diagonal
    system = system.apply("Pad", [0, 0, 0, 0, 0, 1], 1.0)  # the right-hand side
    for i in range(size):
        row = system.slice(i, i + 1, axis=1)
        factors = system.slice(i, i + 1, axis=2) - identity[:, i : i + 1]
        system -= factors * (row / row.slice(i, i + 1, axis=2))
    p: Value = system.apply("Gather", size, axis=2).apply("Max", np.finfo(np.float64).eps)
    return p / p.sum(1, keepdims=True)
