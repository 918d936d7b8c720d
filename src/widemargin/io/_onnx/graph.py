"""Builds an ONNX graph from expressions."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from widemargin._version import __version__

# Old enough for any runtime in use, and new enough to have every operator in float64.
OPSET = 17
IR_VERSION = 8
# A protocol buffer ends at 2 GiB. The rest is room for the nodes.
MOST_CONSTANT_BYTES = 2**31 - 2**24


class Graph:
    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._constant_bytes = 0
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._numbers = count()

    def input(self, name: str, columns: int | None) -> "Value":
        shape: list[str | int] = ["rows", columns or "columns"]
        self._inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return Value(self, name).cast(np.float64)

    def output(self, name: str, value: "Value", dtype: Any, columns: int | None = None) -> None:
        self._nodes.append(helper.make_node("Identity", [value.name], [name]))
        shape: list[str | int] = ["rows"] if columns is None else ["rows", columns]
        self._outputs.append(helper.make_tensor_value_info(name, _tensor_type(dtype), shape))

    def check_room(self, size: int) -> None:
        if self._constant_bytes + size > MOST_CONSTANT_BYTES:
            raise ValueError(
                f"The model needs {(self._constant_bytes + size) / 2**30:,.1f} GiB as dense "
                "arrays, and an ONNX model holds at most 2 GiB."
            )

    def constant(self, values: Any) -> "Value":
        """Python's integers become int64, and its floats float64."""
        if isinstance(values, Value):
            return values
        array = np.asarray(values)
        array = array.astype(np.int64) if array.dtype.kind == "i" else array
        self.check_room(array.nbytes)
        self._constant_bytes += array.nbytes
        self._constants.append(numpy_helper.from_array(array, self._name("constant")))
        return Value(self, self._constants[-1].name)

    def apply(self, operator: str, *operands: Any, **attributes: Any) -> "Value":
        inputs, name = [self.constant(operand).name for operand in operands], self._name(operator)
        self._nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return Value(self, name)

    def map_rows(self, function: Callable[["Value"], "Value"], rows: "Value") -> "Value":
        """Stacks function(row), so that its temporaries are those of one row."""
        outer, self._nodes = self._nodes, []
        row = Value(self, self._name("row"))
        ends = [
            [helper.make_tensor_value_info(value.name, TensorProto.DOUBLE, [None])]
            for value in (row, function(row))
        ]
        body: GraphProto = helper.make_graph(self._nodes, self._name("body"), ends[0], ends[1])
        self._nodes = outer
        # Scan cannot take an empty batch, so a row is added and dropped.
        padded = self.apply("Pad", rows, [0, 0, 1, 0])
        return self.apply("Scan", padded, body=body, num_scan_inputs=1).slice(0, -1, axis=0)

    def finish(self, name: str) -> ModelProto:
        return helper.make_model(
            helper.make_graph(self._nodes, name, self._inputs, self._outputs, self._constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="widemargin",
            producer_version=__version__,
        )

    def _name(self, stem: str) -> str:
        return f"{stem.lower()}_{next(self._numbers)}"


@dataclass(frozen=True)
class Value:
    """A tensor of the graph, with NumPy's spelling for what is done to it."""

    graph: Graph
    name: str

    def apply(self, operator: str, *operands: Any, **attributes: Any) -> "Value":
        return self.graph.apply(operator, self, *operands, **attributes)

    def __add__(self, other: Any) -> "Value":
        return self.apply("Add", other)

    def __sub__(self, other: Any) -> "Value":
        return self.apply("Sub", other)

    def __rsub__(self, other: Any) -> "Value":
        return self.graph.apply("Sub", other, self)

    def __mul__(self, other: Any) -> "Value":
        return self.apply("Mul", other)

    def __truediv__(self, other: Any) -> "Value":
        return self.apply("Div", other)

    def __matmul__(self, other: Any) -> "Value":
        return self.apply("MatMul", other)

    def cast(self, dtype: Any) -> "Value":
        return self.apply("Cast", to=_tensor_type(dtype))

    def sum(self, axis: int, *, keepdims: bool = False) -> "Value":
        return self.apply("ReduceSum", [axis], keepdims=int(keepdims))

    def argmax(self) -> "Value":
        """Each row's first largest column."""
        return self.apply("ArgMax", axis=1, keepdims=0)

    def columns(self, indices: Any) -> "Value":
        return self.apply("Gather", indices, axis=1)

    def slice(self, start: int, end: int, *, axis: int) -> "Value":
        return self.apply("Slice", [start], [end], [axis])

    def look_up(self, table: Any) -> "Value":
        return self.graph.apply("Gather", table, self)


def _tensor_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
