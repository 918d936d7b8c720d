"""A machine's pickle: its ordinary attributes, with the fitted ones as one versioned state."""

from collections.abc import Callable
from typing import Any

from widemargin._base import BaseMachine
from widemargin.io import _state
from widemargin.io._faults import blaming, require
from widemargin.io._fields import Fields, State

KEY = "_widemargin_state"


def blank(machine: str | type[BaseMachine]) -> BaseMachine:
    """Every pickle names this function, which leaves the classes free to move. It must not."""
    if isinstance(machine, str) and machine not in _state.MACHINES:
        raise ValueError(f"The pickle holds a {machine}, from a newer release. Upgrade widemargin.")
    return object.__new__(_state.MACHINES[machine] if isinstance(machine, str) else machine)


def constructor(model: BaseMachine) -> tuple[Callable[..., BaseMachine], tuple[Any, ...]]:
    kind = type(model)
    return blank, (kind.__name__ if kind in _state.MACHINES.values() else kind,)


def pack(model: BaseMachine, attributes: State) -> State:
    covered = _state.fitted_attributes(model)
    kept = {name: value for name, value in attributes.items() if name not in covered}
    return kept | {KEY: _state.capture(model)}


def unpack(model: BaseMachine, pickled: State) -> None:
    """The parameters go unchecked, as in ``set_params``: a search ships bad ones to its workers."""
    draft = object.__new__(type(model))
    if KEY not in pickled and type(model).__getstate__ is not BaseMachine.__getstate__:
        draft.__dict__.update(pickled)  # a subclass gave its __dict__, without asking its base
        pickled = pack(draft, pickled)
    with blaming("The pickled model"):
        state = Fields(pickled).raw(KEY)
        _state.check_format(state)
        fields, name = Fields(state), _state.machine_name(model)
        require(fields.choice("machine", _state.MACHINES) == name, f"it holds no {name}")
        defaults = vars(_state.MACHINES[name]())  # for parameters newer than the pickle
        draft.__dict__.update(defaults | pickled)
        del draft.__dict__[KEY]
        if fields.has("fitted"):
            _state.restore_fitted(draft, fields.raw("fitted"))
    model.__dict__.update(draft.__dict__)
