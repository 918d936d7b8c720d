"""Damaged LIBSVM models: a ValueError that says how, or else a model that works."""

import warnings
from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.io.test_bad_files import assert_refused_or_usable, example, thorough
from tests.support.saved_models import assert_same_model
from widemargin import io


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("bad") / "model"


@cache
def libsvm_text(kind, path):
    io.save_libsvm(example(kind)[0], path)
    return path.read_bytes()


LIBSVM_KINDS = st.sampled_from(["SVC", "SVR", "OneClassSVM", "linear kernel", "precomputed"])


@thorough
@given(LIBSVM_KINDS, st.data())
def test_a_truncated_libsvm_model(path, kind, data):
    whole = libsvm_text(kind, path)
    ends = [index + 1 for index, byte in enumerate(whole[:-1]) if byte == ord("\n")]
    path.write_bytes(whole[: data.draw(st.integers(0, ends[-1]) | st.sampled_from(ends))])
    with pytest.raises(ValueError, match="model is truncated"):
        io.load_libsvm(path)


@pytest.mark.parametrize("kind", ["SVC", "SVR", "precomputed"])
def test_a_cut_in_the_last_line_is_never_silent(kind, path):
    whole = libsvm_text(kind, path)
    for size in range(whole.rindex(b"\n", 0, -1) + 2, len(whole)):
        path.write_bytes(whole[:size])
        with (
            warnings.catch_warnings(action="error"),
            pytest.raises((ValueError, UserWarning)) as told,
        ):
            io.load_libsvm(path)
        assert told.match("is truncated|has no last line ending")


def test_a_whole_model_without_its_last_line_ending(path):
    path.write_bytes(libsvm_text("SVC", path))
    expected = io.load_libsvm(path)
    path.write_bytes(libsvm_text("SVC", path).rstrip())
    with pytest.warns(UserWarning, match="model has no last line ending") as caught:
        assert_same_model(io.load_libsvm(path), expected, example("SVC")[1])
    assert caught[0].filename == __file__


FAULTS = "truncated", "corrupted", "inconsistent", "one class", "zero_based"
ODD_WORDS = st.sampled_from(
    b"0 1 -1 2 3 2147483647 99999999999999999999 nan inf 1e308 0:1 1:1 -1:1 0:0 0:61 0:1.5 9:nan "
    b"2147483647:1 2147483648:1 : 1: SV rho label probA precomputed one_class nu_svc \xff".split()
) | st.sampled_from([b"", b"\n", b"\0"])


@thorough
@given(LIBSVM_KINDS, ODD_WORDS, st.booleans(), st.data())
def test_any_edit_of_a_libsvm_model(path, kind, word, insert, data):
    lines = [line.split() for line in libsvm_text(kind, path).splitlines()]
    line = lines[data.draw(st.integers(0, 13))]
    place = data.draw(st.integers(0, len(line) - 1))
    line[place : place + 1 - insert] = [word]
    path.write_bytes(b"".join(b" ".join(line) + b"\n" for line in lines))
    X = example(kind)[1]
    try:
        model = io.load_libsvm(path)
    except ValueError as error:
        message = str(error)
    else:
        return assert_refused_or_usable(lambda: model, X)
    assert any(word in message for word in FAULTS)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b"total_sv ", b"total_sv 1000000", "truncated: it holds"),
        (b"nr_class 3", b"nr_class 2000000000", "inconsistent: rho has 3 values"),
        (b"label 0 1 2", b"label 0 1 1", "inconsistent: a label appears twice"),
        (b"nr_sv ", b"nr_sv 1", "inconsistent: nr_sv does not add up"),
        (b"gamma ", b"gamma -", "inconsistent: gamma"),
        (b"gamma 0.", b"gamma 0,", "corrupted: gamma"),
        (b" 1:", b" 0:", "uses index 0. Pass zero_based=True"),
        (b" 2:", b" 9:", r"corrupted: line \d+: index 3 follows 9"),
        (b"probB", b"probC", "corrupted: line 9 .* 'probC'"),
    ],
)
def test_libsvm_faults_are_named(old, new, words, path):
    path.write_bytes(libsvm_text("SVC", path).replace(old, new))
    with pytest.raises(ValueError, match=words):
        io.load_libsvm(path)
