"""Model files."""

import os
from typing import Any

from widemargin._base import BaseMachine
from widemargin.io import _container, _state
from widemargin.io._atomic import FilePath, replacing
from widemargin.io._faults import blaming, inconsistent
from widemargin.io._fields import Fields


def save(model: BaseMachine, path: FilePath) -> None:
    """Write a fitted machine to a file that every later release opens.

    The file holds arrays and a JSON header, and no pickle. If saving fails or is killed, an old
    file at ``path`` stays whole.

    Parameters
    ----------
    model : estimator
        Any of widemargin's machines, fitted.
    path : str or path-like
        Where to write. No extension is added.

    Raises
    ------
    ValueError
        If the kernel is a callable, which is code.
    TypeError
        If ``model`` is something else, a subclass included.
    """
    name = _state.machine_name(model)
    if type(model) is not _state.MACHINES[name]:
        raise TypeError(
            f"{type(model).__name__} is a subclass of {name}, and a model file holds no code, so "
            f"it would come back as a plain {name}. Use pickle."
        )
    model._check_fitted()
    state = _state.capture(model) | {"parameters": model.get_params(deep=False)}
    fitted_function = state["fitted"].get("kernel", {}).get("function")
    if callable(state["parameters"].get("kernel")) or fitted_function is not None:
        raise ValueError(
            "A model with a callable kernel cannot be saved: the kernel is code, and a model file "
            "holds none. Use pickle, or kernel='precomputed'."
        )
    with blaming("The model"):
        _build(state)  # what would not load must not replace a good file
    with replacing(path) as file:
        _container.write(file, state)


def load(path: FilePath) -> Any:
    """Read a machine that ``save`` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path-like
        The model file.

    Returns
    -------
    estimator
        The fitted machine, with the same decision values bit for bit.

    Raises
    ------
    ValueError
        If the file is truncated, corrupted, inconsistent or of a newer format. It says which.
    """
    with blaming(os.fspath(path)), open(path, "rb") as file:
        return _build(_container.read(file, _state.check_format))


def _build(state: Any) -> BaseMachine:
    fields = Fields(state)
    machine = _state.MACHINES[fields.choice("machine", _state.MACHINES)]
    try:
        model = machine(**fields.raw("parameters"))
        model._validate_params()
    except (TypeError, ValueError, OverflowError) as error:
        raise inconsistent(f"its parameters are not valid ({str(error).rstrip('.')})") from None
    _state.restore_fitted(model, fields.raw("fitted"))
    return model
