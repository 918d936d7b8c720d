"""Puts together an ONNX model: its inputs, any transformers, and the machine's outputs."""

from typing import Any

from onnx import ModelProto, helper

from widemargin._common.types import Data
from widemargin._interop.pipelines import Stages
from widemargin._version import __version__
from widemargin.io._onnx.graph import IR_VERSION, OPSET, Graph, Value, describe
from widemargin.io._onnx.outputs import outputs_of


def export(stages: Stages, X: Data, dtype: Any) -> ModelProto:
    """Starts from a model whose one output is the machine's rows."""
    if stages.transformers:
        from widemargin.io._onnx.transformers import convert_transformers

        model = convert_transformers(stages, X, dtype)
    else:
        width = getattr(stages.machine, "n_features_in_", "columns")
        ends = [describe("X", dtype, ["rows", width])]
        model = helper.make_model(helper.make_graph([], "", ends, ends), opset_imports=[])
    graph = Graph()
    rows = Value(graph, model.graph.output.pop().name)
    for name, (value, columns, kind) in outputs_of(stages.machine, rows).items():
        (value.columns(0) if columns == 1 else value).named(name)
        model.graph.output.append(describe(name, kind, ["rows"] + [columns] * (columns > 1)))
    model.graph.node.extend(graph.nodes)
    model.graph.initializer.extend(graph.constants)
    opsets = {opset.domain: opset.version for opset in model.opset_import}
    opsets[""] = max(opsets.get("", 0), OPSET)
    del model.opset_import[:]
    model.opset_import.extend(helper.make_opsetid(*opset) for opset in opsets.items())
    model.graph.name, model.ir_version = type(stages.machine).__name__, IR_VERSION
    model.producer_name, model.producer_version = "widemargin", __version__
    return model
