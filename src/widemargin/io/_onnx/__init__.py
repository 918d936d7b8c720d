"""Export to ONNX, which is optional and imported only here."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from widemargin._estimators.base import BaseMachine, machine_name, record_of

if TYPE_CHECKING:
    from onnx import ModelProto


def to_onnx(model: BaseMachine) -> "ModelProto":
    """Return a fitted machine as an ONNX model. Needs the extra ``onnx``.

    The graph uses standard operators only, and computes in float64.

    Parameters
    ----------
    model : estimator
        Any of widemargin's machines, fitted, with any kernel but a callable.

    Returns
    -------
    onnx.ModelProto
        Its input ``X`` is float32 rows. Its outputs are ``predictions``, as from ``predict``;
        ``scores``, as from ``decision_function`` (for a regressor, the predictions again); and,
        with ``probability=True``, ``probabilities``.
    """
    name = machine_name(model)
    record_of(model)
    if find_spec("onnx") is None:
        raise ImportError("to_onnx needs the onnx package: install widemargin's extra 'onnx'.")
    from widemargin.io._onnx.outputs import export

    return export(model, name)
