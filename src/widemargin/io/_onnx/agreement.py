"""Runs the converted transformers, as some of skl2onnx's converters are only approximate."""

import warnings
from typing import Any

import numpy as np
import onnxruntime
from onnx import ModelProto, TensorProto
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from widemargin._common.rows import row_count, take_rows
from widemargin._common.sparse import dense
from widemargin._common.types import Data
from widemargin._interop.pipelines import Stages, decision_values

# On up to this many rows, the scores must agree to this share of their size, which is the solver's
# default tolerance. On ordinary data, float32 is off by 1e-7 to 1e-4.
TRIED_ROWS, AGREEMENT = 200, 1e-3


def check_agreement(model: ModelProto, stages: Stages, X: Data, dtype: Any) -> None:
    first = stages.transformers[0]
    if X is not None:
        X = take_rows(X, slice(None, None, row_count(X) // TRIED_ROWS + 1))
    elif isinstance(first, MinMaxScaler | RobustScaler | StandardScaler):  # it knows typical rows
        X = first.inverse_transform(
            np.random.default_rng(0).random((TRIED_ROWS, first.n_features_in_))
        )
    else:
        return
    with warnings.catch_warnings():  # the scaler's rows have no names
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        wanted = decision_values(stages.machine, stages.transform(X), check_names=False)
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), providers=["CPUExecutionProvider"]
    )
    by_name = [each.name for each in model.graph.input] != ["X"]
    feed = {}
    for each in model.graph.input:
        values = np.asarray(dense(X[each.name] if by_name else X)).reshape(len(wanted), -1)
        if each.type.tensor_type.elem_type == TensorProto.STRING:
            feed[each.name] = np.where(np.vectorize(isinstance)(values, str), values, "")
        else:
            feed[each.name] = values.astype(dtype)
    found = decision_values(stages.machine, session.run(None, feed)[0], check_names=False)
    if (error := np.abs(found - wanted).max()) > AGREEMENT * np.abs(wanted).max():
        advice = "Pass dtype=np.float64, which holds timestamps and IDs, or export"
        raise ValueError(
            f"As skl2onnx converts these transformers in {dtype}, the scores are off by "
            f"{error:.2g}. {advice if dtype == np.float32 else 'Export'} the machine alone."
        )
