"""Model files."""

import os
from contextlib import nullcontext
from io import TextIOBase
from typing import Any, BinaryIO

from widemargin._common.atomic import FilePath, replacing
from widemargin._common.fields import BadModelError, Fields, naming_source
from widemargin._estimators.base import BaseMachine, adopt_state, machine_name, state_of
from widemargin._estimators.machines import MACHINES
from widemargin._estimators.sklearn_compat import check_parameters
from widemargin._estimators.state import check_format
from widemargin.io import _container

PATHS = (str, bytes, os.PathLike)


def save(model: BaseMachine, path: FilePath | BinaryIO) -> None:
    """Write a fitted machine to a file that every later release opens.

    The file holds arrays and a JSON header, and no pickle. If saving fails or is killed, an old
    file at ``path`` stays whole.

    Parameters
    ----------
    model : estimator
        Any of widemargin's machines, fitted.
    path : str, path-like or binary file object
        Where to write. No extension is added. A file object is left open.

    Raises
    ------
    ValueError
        If the kernel is a callable, which is code.
    TypeError
        If ``model`` is something else, a subclass included.
    """
    name = machine_name(model)
    if type(model) is not MACHINES[name]:
        raise TypeError(
            f"{type(model).__name__} is a subclass of {name}, and a model file holds no code, so "
            f"it would come back as a plain {name}. Use pickle."
        )
    saved = state_of(model) | {"parameters": model.get_params(deep=False)}
    fitted_function = saved["fitted"].get("kernel", {}).get("function")
    if callable(saved["parameters"].get("kernel")) or fitted_function is not None:
        raise ValueError(
            "A model with a callable kernel cannot be saved: the kernel is code, and a model file "
            "holds none. Use pickle, or kernel='precomputed'."
        )
    with naming_source("The model"):
        _build(saved)  # what would not load must not replace a good file
    with replacing(path) if isinstance(path, PATHS) else _binary(path) as file:
        _container.write(file, saved)


def load(path: FilePath | BinaryIO) -> Any:
    """Read a machine that ``save`` wrote. No code in the file is run.

    Parameters
    ----------
    path : str, path-like or binary file object
        The model file. A file object is read from its position to its end, and left open.

    Returns
    -------
    estimator
        The fitted machine, with the same decision values bit for bit.

    Raises
    ------
    ValueError
        If the file is truncated, corrupted, inconsistent or of a newer format. It says which.
    """
    with (
        open(path, "rb") if isinstance(path, PATHS) else _binary(path) as file,
        naming_source(getattr(file, "name", None) or "The file"),
    ):
        return _build(_container.read(file, check_format))


def _binary(file: Any) -> nullcontext[BinaryIO]:
    if isinstance(file, TextIOBase) or not (hasattr(file, "read") or hasattr(file, "write")):
        raise TypeError(f"Expected a path or a file in binary mode, not {type(file).__name__}.")
    return nullcontext(file)


def _build(saved: Any) -> BaseMachine:
    fields = Fields(saved)
    name = fields.choice("machine", MACHINES)
    try:
        model = MACHINES[name](**fields.raw("parameters"))
        check_parameters(model)
    except (TypeError, ValueError, OverflowError) as error:
        cause = str(error).rstrip(".")
        raise BadModelError(f"is inconsistent: its parameters are not valid ({cause})") from None
    fields.group("fitted")
    return adopt_state(model, saved)
