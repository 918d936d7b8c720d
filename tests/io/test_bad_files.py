"""Damaged model files and pickles: a ValueError that says how, or else a model that works."""

import copy
import pickle
import tracemalloc
from contextlib import suppress
from functools import cache, reduce
from operator import getitem

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.saved_models import ALL_MACHINES, fitted, join_file, outputs, split_file
from widemargin import SVC, LinearSVC, io
from widemargin._estimators.state import FORMAT

KINDS = {
    **{machine.__name__: (machine, {}) for machine in ALL_MACHINES},
    "sparse": (SVC, {"form": sp.csr_array}),
    "linear kernel": (SVC, {"form": sp.csr_array, "kernel": "linear"}),
    "warm": (LinearSVC, {"warm_start": True, "multi_class": "crammer_singer"}),
    "precomputed": (SVC, {"kernel": "precomputed"}),
}
ODD_VALUES = st.one_of(
    st.sampled_from([None, True, "", "rbf", "callable", "precomputed", "SVR", "|O", "<U1", "<i2"]),
    st.sampled_from([[], {}, [0], [[1]], [0, 0], [2**62, 2**62], {"$float": "nan"}, {"$x": 1}]),
    st.sampled_from([2**31, 2**63, 10**30, -1.0, 0.0, 1e308]),
    st.integers(-2, 70),
)
thorough = settings(max_examples=8 * settings().max_examples)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("bad") / "model"


@cache
def example(kind):
    machine, params = KINDS[kind]
    return fitted(machine, **params)


@cache
def content(kind, path):
    io.save(example(kind)[0], path)
    return path.read_bytes()


def load(path, content):
    path.write_bytes(content)
    return io.load(path)


def places(value, trail=()):
    """The path to everything inside nested dictionaries and lists."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*trail, key)
            yield from places(value[key], (*trail, key))


def assert_refused_or_usable(open_model, X):
    try:
        model = open_model()
    except ValueError as error:
        message = str(error)
    else:
        with suppress(ValueError), np.errstate(all="ignore"):  # it may now want other rows
            assert all(len(values) == X.shape[0] for values in outputs(model, X).values())
        return
    assert " is inconsistent: " in message or " is newer " in message


@given(st.sampled_from(list(KINDS)), st.data())
def test_truncated(path, kind, data):
    whole = content(kind, path)
    size = data.draw(st.integers(0, 40) | st.integers(0, len(whole) - 1))
    with pytest.raises(ValueError, match="model is truncated"):
        load(path, whole[:size])


@thorough
@given(st.sampled_from(list(KINDS)), st.integers(1, 255), st.data())
def test_any_changed_byte_is_corruption(path, kind, flip, data):
    damaged = bytearray(content(kind, path))
    damaged[data.draw(st.integers(0, 40) | st.integers(0, len(damaged) - 1))] ^= flip
    with pytest.raises(ValueError, match=r"(is|are) corrupted"):
        load(path, damaged)


def test_added_bytes_are_corruption(path):
    with pytest.raises(ValueError, match="is corrupted"):
        load(path, content("SVC", path) + b"\n")


@thorough
@given(st.sampled_from(list(KINDS)), ODD_VALUES, st.booleans(), st.data())
def test_any_edit_of_the_header(path, kind, value, delete, data):
    header, arrays = split_file(content(kind, path))
    *trail, last = data.draw(st.sampled_from(list(places(header))))
    holder = reduce(getitem, trail, header)
    if delete:
        del holder[last]
    else:
        holder[last] = value
    if last == "n_jobs":
        return  # any count is valid, and would start as many threads
    assert_refused_or_usable(lambda: load(path, join_file(header, arrays)), example(kind)[1])


@thorough
@given(st.sampled_from(list(KINDS)), st.data())
def test_any_edit_of_a_pickled_array(kind, data):
    model, X = example(kind)
    state = copy.deepcopy(model.__getstate__())
    arrays = [p for p in places(state) if isinstance(reduce(getitem, p, state), np.ndarray)]
    *trail, last = data.draw(st.sampled_from(arrays))
    holder = reduce(getitem, trail, state)
    array = holder[last]
    if array.dtype.kind in "if" and array.size and data.draw(st.integers(0, 2)):
        odd = st.integers(-2, 70) | st.sampled_from([2**31 - 1, -(2**31)])
        odd = odd if array.dtype.kind == "i" else st.floats()
        array.flat[data.draw(st.integers(0, array.size - 1))] = data.draw(odd)
    else:
        forms = [array[1:], array[::-1], array[None], array.T, array.astype(str), array.tolist()]
        holder[last] = data.draw(st.sampled_from(forms))

    def unpickle():
        blank = type(model)()
        blank.__setstate__(state)
        return blank

    assert_refused_or_usable(unpickle, X)


BAD_ENTRIES = [
    ("sparse", "support_vectors/indices", 0, -1, "indices holds a value outside 0 to 3"),
    ("sparse", "support_vectors/indices", -1, 4, "indices holds a value outside 0 to 3"),
    ("sparse", "support_vectors/indices", slice(None), 0, "do not ascend"),
    ("sparse", "support_vectors/indptr", 1, 10**6, "indptr holds a value outside"),
    ("sparse", "support_vectors/indptr", 3, 0, "do not add up"),
    ("sparse", "support_vectors/indptr", 0, 1, "do not add up"),
    ("precomputed", "support", 0, 60, "support holds a value outside 0 to 59"),
    ("warm", "dual/multipliers/indices", -1, 60, "indices holds a value outside 0 to 59"),
    ("LinearSVR", "coef", 0, np.nan, "coef holds NaN"),
    ("SVC", "support", 0, -1, "support holds a value outside"),
    ("SVC", "n_support", 0, 1, "n_support does not add up"),
    ("SVC", "coefficients/data", 0, np.nan, "data holds NaN"),
    ("SVC", "support_vectors", 0, np.inf, "support_vectors holds NaN or infinity"),
    ("SVC", "calibration/slopes", 0, np.inf, "slopes holds NaN or infinity"),
]


@pytest.mark.parametrize(("kind", "name", "index", "value", "words"), BAD_ENTRIES)
def test_bad_entries_in_files_and_pickles(kind, name, index, value, words, path, monkeypatch):
    header, arrays = split_file(content(kind, path))
    entry = reduce(getitem, name.split("/"), header["fitted"])["$array"]
    arrays = bytearray(arrays)
    np.frombuffer(arrays, entry["dtype"], np.prod(entry["shape"]), entry["offset"])[index] = value
    with pytest.raises(ValueError, match=f"is inconsistent: .*{words}"):
        load(path, join_file(header, bytes(arrays)))

    model = example(kind)[0]
    state = copy.deepcopy(model.__getstate__())
    reduce(getitem, name.split("/"), state["_widemargin_state"]["fitted"]).flat[index] = value
    monkeypatch.setattr(type(model), "__getstate__", lambda _: state)
    with pytest.raises(ValueError, match=f"pickled model is inconsistent: .*{words}"):
        pickle.loads(pickle.dumps(model))


def test_a_newer_format_is_named_before_anything_is_decoded(path):
    header = {"format": FORMAT + 1, "written_by": "7.0.0", "novelty": {"$unheard_of": 1}}
    with pytest.raises(
        ValueError, match=rf"newer.*version {FORMAT + 1}, from widemargin 7.0.0.*Upgrade"
    ):
        load(path, join_file(header, b""))
    with pytest.raises(ValueError, match="pickled model is newer"):
        SVC().__setstate__({"_widemargin_state": header})


@pytest.mark.parametrize("claimant", ["prefix", "array"])
def test_a_large_claim_allocates_nothing(claimant, path):
    header, arrays = split_file(content("SVC", path))
    if claimant == "array":
        header["fitted"]["support_vectors"]["$array"]["shape"] = [2**24, 4]
    path.write_bytes(join_file(header, arrays, 2**29 if claimant == "prefix" else None))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="claims"):
            io.load(path)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("text", [b"{", b"[]", b"\xff", b"[" * 10**5], ids=len)
def test_a_header_that_is_no_json_object(text, path):
    with pytest.raises(ValueError, match="is inconsistent"):
        load(path, join_file(text, b""))


def test_other_kinds_of_file_are_named(path):
    model = example("SVC")[0]
    with pytest.raises(ValueError, match="not a widemargin model file"):
        load(path, pickle.dumps(model))
    io.save_libsvm(model, path)
    with pytest.raises(ValueError, match="load_libsvm"):
        io.load(path)
    io.save(model, path)
    with pytest.raises(ValueError, match="not a LIBSVM model"):
        io.load_libsvm(path)
