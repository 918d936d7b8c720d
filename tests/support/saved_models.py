"""Fitted models to send on a journey, and the test that they arrive whole."""

import json
import struct
import zlib

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier

from tests.support import oracle
from tests.support.samples import MACHINES, blobs, targets_for
from widemargin import LinearSVC, LinearSVR

ALL_MACHINES = [*MACHINES, LinearSVC, LinearSVR]
METHODS = ["predict", "decision_function", "predict_proba", "score_samples"]


def fitted(machine, classes=3, form=np.asarray, **params):
    """A model, with probabilities if it can have them, and rows to query it with."""
    X, y = blobs(classes, features=4)
    X = np.abs(X) * (np.abs(X) > 0.3)
    model = machine()
    if is_classifier(model):
        model.set_params(probability=True, random_state=0)
    model.set_params(**params)
    X = X @ X.T if params.get("kernel") == "precomputed" else form(X)
    return model.fit(X, y if is_classifier(model) else targets_for(machine, y)), X


def fitted_attributes(model):
    names = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
    return {name: getattr(model, name) for name in names if hasattr(model, name)}


def outputs(model, X):
    return {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}


def assert_same_model(ours, original, X):
    assert type(ours) is type(original)
    assert ours.get_params() == original.get_params()
    attributes = fitted_attributes(original)
    assert fitted_attributes(ours).keys() == attributes.keys()
    for name, other in attributes.items():
        mine = getattr(ours, name)
        assert sp.issparse(mine) == sp.issparse(other), name
        if name == "report_":
            assert (type(mine), mine.dtype) == (type(other), other.dtype)
            assert mine.tobytes() == other.tobytes()
        else:
            np.testing.assert_array_equal(
                oracle.dense(mine), oracle.dense(other), err_msg=name, strict=True
            )
    mine, other = outputs(ours, X), outputs(original, X)
    assert mine.keys() == other.keys()
    for name, values in mine.items():
        np.testing.assert_array_equal(values, other[name], err_msg=name, strict=True)


def split_file(content):
    """The header and the arrays' bytes, as docs/file-format.md lays them out."""
    (header_size,) = struct.unpack_from("<Q", content, 8)
    return json.loads(content[32 : 32 + header_size]), content[32 + header_size :]


def join_file(header, data, data_size=None):
    """A file with good checksums."""
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    sizes = len(text), len(data) if data_size is None else data_size
    prefix = b"\x89WMSVM\r\n" + struct.pack("<QQI", *sizes, zlib.crc32(text + data))
    return prefix + struct.pack("<I", zlib.crc32(prefix)) + text + data
