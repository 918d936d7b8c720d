"""Builds an ONNX graph from expressions."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

# Old enough for any runtime in use, and new enough to have every operator in float64.
OPSET = 17
IR_VERSION = 8
# A protocol buffer ends at 2 GiB. The rest is room for the nodes.
MOST_CONSTANT_BYTES = 2**31 - 2**24


class Graph:
    """Nodes and constants, whose names start with `prefix` so that they can join another graph."""

    def __init__(self, prefix: str = "widemargin") -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._constant_bytes = 0
        self._names = (f"{prefix}_{number}" for number in count())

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
        self.constants.append(numpy_helper.from_array(array, next(self._names)))
        return Value(self, self.constants[-1].name)

    def apply(self, operator: str, *operands: Any, **attributes: Any) -> "Value":
        inputs, name = [self.constant(operand).name for operand in operands], next(self._names)
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return Value(self, name)

    def map_rows(self, function: Callable[["Value"], "Value"], rows: "Value") -> "Value":
        """Stacks function(row), so that its temporaries are those of one row."""
        outer, self.nodes = self.nodes, []
        row = Value(self, next(self._names))
        ends = [[describe(value.name, np.float64, [None])] for value in (row, function(row))]
        body = helper.make_graph(self.nodes, next(self._names), ends[0], ends[1])
        self.nodes = outer
        # Scan cannot take an empty batch, so a row is added and dropped.
        padded = self.apply("Pad", rows, [0, 0, 1, 0])
        return self.apply("Scan", padded, body=body, num_scan_inputs=1).slice(0, -1, axis=0)


def _infix(operator: str) -> Callable[["Value", Any], "Value"]:
    return lambda left, right: left.apply(operator, right)


@dataclass(frozen=True)
class Value:
    """A tensor of the graph, with NumPy's spelling for what is done to it."""

    graph: Graph
    name: str

    def apply(self, operator: str, *operands: Any, **attributes: Any) -> "Value":
        return self.graph.apply(operator, self, *operands, **attributes)

    __add__, __sub__, __mul__ = _infix("Add"), _infix("Sub"), _infix("Mul")
    __truediv__, __matmul__ = _infix("Div"), _infix("MatMul")

    def __rsub__(self, other: Any) -> "Value":
        return self.graph.apply("Sub", other, self)

    def named(self, name: str) -> None:
        self.graph.nodes.append(helper.make_node("Identity", [self.name], [name]))

    def cast(self, dtype: Any) -> "Value":
        return self.apply("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def sum(self, axis: int, *, keepdims: bool = False) -> "Value":
        return self.apply("ReduceSum", [axis], keepdims=int(keepdims))

    def argmax(self) -> "Value":
        """Each row's first largest column, as a column."""
        return self.apply("ArgMax", axis=1)

    def columns(self, indices: Any) -> "Value":
        return self.apply("Gather", indices, axis=1)

    def slice(self, start: int, end: int, *, axis: int) -> "Value":
        return self.apply("Slice", [start], [end], [axis])

    def look_up(self, table: Any) -> "Value":
        return self.graph.apply("Gather", table, self)


def describe(name: str, dtype: Any, shape: list[Any]) -> ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, shape)
