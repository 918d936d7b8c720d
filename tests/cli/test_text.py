"""The core's text reader and writer, against Python's own, and on any text at all."""

import io
import locale
import math
import re
from contextlib import suppress
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from widemargin import _core
from widemargin._common.context import Context
from widemargin._common.sparse import Csr

thorough = settings(max_examples=10 * settings().max_examples)
FLOATS = st.floats(allow_nan=False, allow_infinity=False)
NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
BLANK = "[ \t\r\v\f]"
ODD = st.sampled_from(
    [
        *"0127.eE+-:#,;",
        *["-1", "nan", "inf", "1e308", "1e999", "1e-999", "qid:", "0:", "3:", "2147483647:"],
        *["2147483648:", "9" * 25, "SV", "rho", "label", "x", "y", "precomputed", "nu_svr"],
        *" \t\n\r\0\ufffd\u2212",
    ]
) | st.text(max_size=2)
DATA = "1 1:0.5 3:-2e-05\n-1 qid:2 0:1 2:1.2500000000000002 # note\n\n+1.0 7:12345678\n"
MODEL = (
    "svm_type c_svc\nkernel_type rbf\ngamma 0.5\nnr_class 3\ntotal_sv 3\nrho 1 2 3\nlabel 4 2 9\n"
    "probA -1 -1 -1\nprobB 0 0 0\nnr_sv 1 1 1\nSV\n1 1 1:2\n-1 1 2:0.5 3:1\n-1 -1\n"
)
RANGES = "y\n0 1\n-1 1\nx\n-1 1\n0 0 1\n1 0 4\n3 -1 2.5\n"


def read(text, threads=1):
    reader = _core.DataReader()
    reader.add(text, Context.start(threads))
    return reader.take(Csr)


def assert_read_as_by_python(words):
    expected = np.array([float(word) for word in words])
    np.testing.assert_array_equal(read("\n".join(words))[0].view(np.int64), expected.view(np.int64))


def by_the_grammar(text):
    """Each row's line number, label and entries; or the number of the first bad line."""
    entry, rows = f"([-+]?[0-9]+):{BLANK}*({NUMBER})", []
    row = f"({NUMBER})(?:{BLANK}+qid:[^ \t\r\v\f]*)?((?:{BLANK}+{entry})*)"
    for number, line in enumerate(text.split("\n"), 1):
        if not (line := line.partition("#")[0].strip(" \t\r\v\f")):
            continue
        if not (match := re.fullmatch(row, line)):
            return number
        entries = [(int(index), float(value)) for index, value in re.findall(entry, match[2])]
        indices = [-1, *(index for index, _ in entries), 2**31]
        finite = np.isfinite([float(match[1]), *(value for _, value in entries)]).all()
        if not finite or indices != sorted(set(indices)):
            return number
        rows.append((number, float(match[1]), entries))
    return rows


@st.composite
def edited(draw, text):
    for _ in range(draw(st.integers(1, 3))):
        place = draw(st.integers(0, len(text)))
        text = text[:place] + draw(ODD) + text[place + draw(st.sampled_from([0, 1, 3, 999])) :]
    return text


@thorough
@given(edited(DATA) | st.lists(ODD, max_size=12).map("".join))
def test_any_data_is_read_by_the_grammar_or_refused_by_its_line(text):
    if isinstance(expected := by_the_grammar(text), int):
        with pytest.raises(ValueError, match=f"^line {expected}: [ -~]+$"):
            read(text)
        return
    y, X, lines = read(text)
    entries = list(zip(X.indices.tolist(), X.data.tolist(), strict=True))
    rows = [entries[start:end] for start, end in zip(X.indptr, X.indptr[1:], strict=False)]
    assert list(zip(lines.tolist(), y.tolist(), rows, strict=True)) == expected
    assert X.shape == (len(y), int(X.indices.max(initial=-1)) + 1)


@thorough
@given(edited(MODEL) | edited(MODEL.replace("rbf", "precomputed")))
def test_any_model_adds_up_or_is_refused(text):
    try:
        header, pairs, vectors, _ = _core.read_model(io.StringIO(text), Csr, Context.start(1))
    except ValueError as error:
        message = str(error)
    else:
        count, classes = header["total_sv"].item(), header["nr_class"].item()
        assert (pairs.shape, vectors.shape[0]) == ((classes * (classes - 1) / 2, count), count)
        return
    assert re.match("is (truncated|corrupted|inconsistent|not a LIBSVM)|was trained", message)


@thorough
@given(edited(RANGES) | st.just(RANGES), edited(DATA) | st.just(DATA))
def test_any_scaling_fails_before_it_writes_or_not_at_all(ranges, data):
    scaler, context, output = _core.Scaler(), Context.start(1), io.BytesIO()
    try:
        scaler.restore(ranges, context)
        y, X, _ = read(data)
        scaler.measure(y, X)
        scaler.prepare((-1, 1), None)
    except ValueError as error:
        message = str(error)
    else:
        scaler.write(y, X, output, context)
        assert read(output.getvalue().decode())[1].indptr[[len(y)]] == [scaler.written]
        return
    assert re.match(r"line \d+: |the file ends early|a value cannot be scaled", message)


@thorough
@given(st.from_regex(NUMBER, fullmatch=True))
@example("9007199254740993")
@example("2.4703282292062328e-324")
@example("1.7976931348623158e308")
@example("0." + "0" * 400 + "1e401")
@example("1e-99999999999999999999")
def test_any_spelling_of_a_number(word):
    if math.isfinite(float(word)):
        assert_read_as_by_python([word])
    else:
        with pytest.raises(ValueError, match="the label is NaN or infinite"):
            read(word)


@pytest.mark.parametrize("digits", [6, 15, 16, 17, 18, 19, 20])
def test_numbers_next_to_a_tie_round_correctly(digits):
    rng = np.random.default_rng(digits)
    values = [
        *rng.normal(size=3000) * 10.0 ** rng.integers(-9, 20, 3000),
        *2.0 ** np.arange(-30, 66),
    ]
    with localcontext(prec=60):
        ties = [
            (Decimal(value) + Decimal(math.nextafter(value, side))) / 2
            for value in values
            for side in (-math.inf, math.inf)
        ]
    assert_read_as_by_python([f"{number:.{digits - 1}e}" for number in [*values, *ties]])


@given(st.lists(FLOATS, max_size=20), st.integers(0, 2**32 - 1))
@example([0.5, 999999.5, 999999.4, 99999.95, 1e-4, 9.999995e-5, 1.000005, 2**-13, 1e6, 1e17], 0)
def test_numbers_are_written_as_by_printf(values, seed):
    rng = np.random.default_rng(seed)
    near_ties = (rng.integers(10**5, 10**6, 200) + 0.5) / 10.0 ** rng.integers(0, 12, 200)
    values = [*values, *near_ties, *rng.normal(size=200) * 10.0 ** rng.integers(-6, 8, 200)]
    written = _core.write_table(np.column_stack([values, values]), exact=False).decode()
    assert written.splitlines() == [f"{x + 0.0:.17g} {x + 0.0:g}" for x in values]


@pytest.mark.parametrize("threads", [1, 3])
def test_a_long_text_keeps_its_order_and_names_its_first_fault(threads):
    lines = [f"{k} {k}:{k}.5 {k + 1}:1" if k % 7 else "" for k in range(1, 30_000)]
    y, X, numbers = read("\n".join(lines), threads)
    for same in (y, X.indices[::2], X.data[X.indptr[:-1]] - 0.5):
        np.testing.assert_array_equal(same, numbers)
    assert numbers.tolist() == [k for k in range(1, 30_000) if k % 7]
    lines[9000:] = ["bad " * 5] * 20_000
    with pytest.raises(ValueError, match="line 9001: "):
        read("\n".join(lines), threads)


def test_a_locale_with_a_decimal_comma_changes_nothing():
    before = locale.setlocale(locale.LC_NUMERIC)
    try:
        for name in "de_DE.UTF-8", "de_DE", "fr_FR.UTF-8":
            with suppress(locale.Error):
                locale.setlocale(locale.LC_NUMERIC, name)
        if locale.localeconv()["decimal_point"] != ",":
            pytest.skip("needs a locale with a decimal comma")
        assert_read_as_by_python(["1.5", "1.5e-200", "0.123456789012345678901234"])
        assert _core.write_table([[0.1, 1.5e-9]], exact=False) == b"0.10000000000000001 1.5e-09\n"
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)
