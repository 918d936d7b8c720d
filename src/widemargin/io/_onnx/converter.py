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
from widemargin.io._onnx.outputs import outputs_of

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


def _outputs(operator: Any, X: Value, raw_scores: bool = False) -> Iterator[tuple[Value, Any]]:
    """Each one's value and type: any labels, and then the scores or probabilities."""
    machine, source = operator.raw_operator, operator.inputs[0]
    outputs, rows = outputs_of(machine, X), source.get_first_dimension()
    if not is_regressor(machine):
        labels, columns, dtype = outputs["predictions"]
        if np.dtype(dtype).kind == "f":  # whole numbers, which skl2onnx holds as integers
            labels = labels.cast(np.float64)
            labels = labels.apply("IsNaN").apply("Where", -(2.0**63), labels).cast(np.int64)
        kind = StringTensorType if np.dtype(dtype).kind == "O" else Int64TensorType
        is_vector = is_classifier(machine) and columns == 1
        yield (labels.columns(0), kind([rows])) if is_vector else (labels, kind([rows, columns]))
    scores, columns, _ = outputs["scores"]
    if "probabilities" in outputs and not raw_scores:
        scores, columns, _ = outputs["probabilities"]
    if is_classifier(machine) and columns == 1:  # a column for each class
        scores, columns = scores.apply("Neg").apply("Concat", scores, axis=1), 2
    yield scores, type(guess_tensor_type(source.type))([rows, columns])


def _declare_shapes(operator: Any) -> None:
    outputs = _outputs(operator, Value(Graph(), "X"))
    for variable, (_, kind) in zip(operator.outputs, outputs, strict=True):
        variable.type = kind


def _convert(scope: Any, operator: Any, container: Any) -> None:
    raw_scores = container.get_options(operator.raw_operator).get("raw_scores", False)
    is_double = isinstance(operator.outputs[-1].type, DoubleTensorType)
    with joining(scope, operator, container) as X:
        values = [value for value, _ in _outputs(operator, X, raw_scores)]
        values[-1] = values[-1].cast(np.float64 if is_double else np.float32)
        for variable, value in zip(operator.outputs, values, strict=True):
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
