"""Our graphs as skl2onnx's converters. Importing this module registers them.

The outputs are those that skl2onnx gives scikit-learn's machines, so that its converters for
ensembles and calibration can build on them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from skl2onnx import update_registered_converter
from skl2onnx._parse import _parse_sklearn_classifier
from skl2onnx.common.data_types import (
    DoubleTensorType,
    Int64TensorType,
    StringTensorType,
    guess_tensor_type,
)
from sklearn.base import is_classifier, is_regressor

from widemargin._estimators.base import record_of, wants_probabilities
from widemargin._estimators.machines import MACHINES
from widemargin.io._onnx.graph import Graph, Value
from widemargin.io._onnx.outputs import Output, outputs_of

OLDEST_OPSET = 15  # where Shape got its attribute `start`
CLASSIFIER_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "nocl": [True, False],
    "output_class_labels": [False, True],
    "raw_scores": [True, False],
}


@contextmanager
def joining(scope: Any, operator: Any, container: Any) -> Iterator[Value]:
    """Yield the operator's input. What the block makes of it joins skl2onnx's graph."""
    if container.target_opset < OLDEST_OPSET:
        raise ValueError(f"widemargin's graphs need target_opset={OLDEST_OPSET} or later.")
    graph = Graph(scope.get_unique_variable_name("widemargin_step"))
    parts = [Value(graph, source.full_name).cast(np.float64) for source in operator.inputs]
    yield graph.apply("Concat", *parts, axis=1)
    container.initializers.extend(graph.constants)
    container.nodes.extend(graph.nodes)
    container.node_domain_version_pair_sets.add(("", container.target_opset))


def _outputs(operator: Any, X: Value, *, raw_scores: bool = False) -> list[Output]:
    machine, outputs = operator.raw_operator, outputs_of(operator.raw_operator, X)
    labels, scores = outputs["predictions"], outputs["scores"]
    if is_regressor(machine):
        return [scores]
    if not is_classifier(machine):
        return [labels, scores]
    if scores.columns == 1:  # a column for each class
        scores = Output(scores.value.apply("Neg").apply("Concat", scores.value, axis=1), 2)
    return [labels, scores if raw_scores else outputs.get("probabilities", scores)]


def _has_label_vector(operator: Any) -> bool:
    machine = operator.raw_operator
    return is_classifier(machine) and not record_of(machine).classes.indicators


def _declare_shapes(operator: Any) -> None:
    source, outputs = operator.inputs[0], _outputs(operator, Value(Graph(), "X"))
    rows, reals = source.get_first_dimension(), type(guess_tensor_type(source.type))
    for variable, output in zip(operator.outputs, outputs, strict=True):
        labels = StringTensorType if output.dtype == object else Int64TensorType
        kind = reals if output is outputs[-1] else labels
        is_vector = output is outputs[0] and _has_label_vector(operator)
        variable.type = kind([rows] if is_vector else [rows, output.columns])


def _convert(scope: Any, operator: Any, container: Any) -> None:
    raw_scores = container.get_options(operator.raw_operator).get("raw_scores", False)
    with joining(scope, operator, container) as X:
        outputs = _outputs(operator, X, raw_scores=raw_scores)
        for variable, (value, _, dtype) in zip(operator.outputs, outputs, strict=True):
            if variable is operator.outputs[0] and _has_label_vector(operator):
                value = value.columns(0)
            if variable is operator.outputs[-1]:
                is_double = isinstance(variable.type, DoubleTensorType)
                value = value.cast(np.float64 if is_double else np.float32)
            elif np.dtype(dtype).kind == "f":  # whole numbers, which skl2onnx holds as integers
                value = value.cast(np.float64)
                value = value.apply("IsNaN").apply("Where", -(2.0**63), value).cast(np.int64)
            value.named(variable.full_name)


def _parse_classifier(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    """Only the probabilities of one output go into dictionaries by class."""
    if not wants_probabilities(model) or record_of(model).classes.indicators:
        scope.add_options(id(model), {"zipmap": False})
    return _parse_sklearn_classifier(scope, model, inputs, custom_parsers)


for _name, _machine in MACHINES.items():
    _extras = {"parser": _parse_classifier, "options": CLASSIFIER_OPTIONS}
    update_registered_converter(
        _machine,
        f"Widemargin{_name}",
        _declare_shapes,
        _convert,
        **(_extras if is_classifier(_machine()) else {}),
    )
