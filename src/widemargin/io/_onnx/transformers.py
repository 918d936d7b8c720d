"""A Pipeline's transformers in ONNX, by skl2onnx."""

from copy import copy
from typing import Any

import numpy as np
from onnx import ModelProto, helper, shape_inference
from skl2onnx import convert_sklearn
from skl2onnx.common import data_types
from skl2onnx.common._registration import get_converter
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, KBinsDiscretizer, OrdinalEncoder, PowerTransformer

from widemargin._common.types import Data
from widemargin._interop.pipelines import Stages
from widemargin.io._onnx.agreement import check_agreement
from widemargin.io._onnx.converter import joining
from widemargin.io._onnx.graph import Value

OPSETS = {"": 18, "ai.onnx.ml": 3}  # the oldest that all of its converters write
OUTPUTS = ("predictions", "scores", "probabilities")
WORDS = r"[\pL\pN_]{2,}"  # a vectoriser's default token_pattern, in ONNX Runtime's dialect


def convert_transformers(stages: Stages, X: Data, dtype: Any) -> ModelProto:
    inputs = _inputs(stages, X, dtype)
    model: ModelProto = convert_sklearn(
        make_pipeline(*stages.transformers),
        initial_types=inputs,
        target_opset=OPSETS,
        custom_conversion_functions={SimpleImputer: _impute, OrdinalEncoder: _rank}
        | dict.fromkeys((CountVectorizer, TfidfVectorizer), _find_words)
        | dict.fromkeys((Binarizer, KBinsDiscretizer, PowerTransformer), _keep_nan),
    )
    model.graph.output[0].ClearField("type")  # a mere guess, and the machine takes any
    try:
        shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except shape_inference.InferenceError as error:  # some of its converters mix the two precisions
        raise ValueError(
            f"skl2onnx cannot convert these transformers in {dtype}: {error}"
        ) from None
    for (name, _), declared in zip(inputs, model.graph.input, strict=True):
        if name in OUTPUTS:
            raise ValueError(f"The column {name!r} has the name of an output. Rename it.")
        if name != declared.name:  # skl2onnx has replaced its spaces and punctuation
            model.graph.node.insert(0, helper.make_node("Identity", [name], [declared.name]))
            declared.name = name
    check_agreement(model, stages, X, dtype)
    return model


def _inputs(stages: Stages, X: Data, dtype: Any) -> list[tuple[str, Any]]:
    numbers = data_types.DoubleTensorType if dtype == np.float64 else data_types.FloatTensorType
    first, names = stages.transformers[0], stages.feature_names
    if not isinstance(first, ColumnTransformer) or names is None:
        width = getattr(first, "n_features_in_", None)  # a vectoriser takes one text a row
        if width is None and X is None:
            raise ValueError("The Pipeline starts with text. Pass some typical texts as X.")
        kind = numbers if width and _is_numeric(X) else data_types.StringTensorType
        return [("X", kind([None, width or 1]))]
    if not hasattr(X, "columns"):
        raise ValueError(
            "The Pipeline starts with a ColumnTransformer over a DataFrame. Pass some of its rows "
            "as X, to tell which columns are text."
        )
    kinds = (numbers if _is_numeric(X[name]) else data_types.StringTensorType for name in names)
    return [(name, kind([None, 1])) for name, kind in zip(names, kinds, strict=True)]


def _is_numeric(values: Any) -> bool:
    if str(getattr(values, "dtype", "")).lower().startswith("str"):  # though all may be missing
        return False
    return not any(isinstance(value, str) for value in np.asarray(values).ravel())


def _find_words(scope: Any, operator: Any, container: Any) -> None:
    """skl2onnx would split a word at each letter outside ASCII, and count single letters."""
    if operator.raw_operator.token_pattern == CountVectorizer().token_pattern:
        container.add_options(id(operator.raw_operator), {"tokenexp": WORDS})
    get_converter(operator.type)(scope, operator, container)


def _rank(scope: Any, operator: Any, container: Any) -> None:
    """A category that the encoder would refuse, or leave missing, becomes NaN and not a number."""
    encoder = operator.raw_operator = copy(operator.raw_operator)
    if encoder.handle_unknown == "error":
        encoder.set_params(handle_unknown="use_encoded_value", unknown_value=np.nan)
    if np.isnan([encoder.unknown_value, encoder.encoded_missing_value]).all():
        encoder.categories_ = [each[each == each] for each in encoder.categories_]
    get_converter(operator.type)(scope, operator, container)


def _keep_nan(scope: Any, operator: Any, container: Any) -> None:
    """For the converters of skl2onnx that make an ordinary number of a NaN."""
    name = operator.outputs[0].full_name
    first, theirs = len(container.nodes), scope.get_unique_variable_name(name)
    get_converter(operator.type)(scope, operator, container)
    for node in container.nodes[first:]:
        node.output[:] = [theirs if each == name else each for each in node.output]
    with joining(scope, operator, container) as X:
        result, flaws = Value(X.graph, theirs), X * 0.0
        if isinstance(operator.raw_operator, KBinsDiscretizer):  # it may add columns
            flaws = flaws.sum(1, keepdims=True)
        (result + flaws.apply("CastLike", result)).named(name)


def _impute(scope: Any, operator: Any, container: Any) -> None:
    """Adds float64 and missing text to skl2onnx's converter, and refuses what it overlooks."""
    imputer, (source, *_) = operator.raw_operator, operator.inputs
    is_text = isinstance(source.type, data_types.StringTensorType)
    if imputer.add_indicator or (not is_text and np.isnan(imputer.statistics_.astype(float)).any()):
        raise ValueError("skl2onnx cannot convert a SimpleImputer that adds or drops columns.")
    if is_text and not isinstance(imputer.missing_values, str):  # ONNX's text has no NaN
        operator.raw_operator = copy(imputer).set_params(missing_values="")
    if not isinstance(source.type, data_types.DoubleTensorType):
        get_converter(operator.type)(scope, operator, container)
        return
    with joining(scope, operator, container) as X:
        marker = float(imputer.missing_values)
        missing = X.apply("IsNaN") if np.isnan(marker) else X.apply("Equal", marker)
        filled = missing.apply("Where", imputer.statistics_.astype(np.float64), X)
        filled.named(operator.outputs[0].full_name)
