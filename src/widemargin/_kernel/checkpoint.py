"""Lets a fit that max_time cut short go on where it stopped; see csrc/qp/checkpoint.h."""

import hashlib
import pickle
from types import SimpleNamespace

import numpy as np

from widemargin._common.sparse import Csr, is_sparse
from widemargin._common.types import Data, Floats
from widemargin._core import Checkpoints
from widemargin._kernel.settings import KernelSettings


def open_checkpoints(saved: Floats | None, X: Data, settings: KernelSettings) -> Checkpoints | None:
    """None if X holds objects that cannot be hashed, and so might change unseen."""
    digest = hashlib.sha256(
        repr((settings.kernel._replace(function=None), settings.gamma_rule)).encode()
    )
    # From protocol 5, arrays reach `write` without a copy.
    pickler = pickle.Pickler(SimpleNamespace(write=digest.update), protocol=5)
    try:
        pickler.dump(tuple(Csr.of(X)) if is_sparse(X) else X)
    except (pickle.PicklingError, AttributeError, TypeError):
        return None
    return Checkpoints(np.empty(0) if saved is None else saved, int.from_bytes(digest.digest()[:8]))
