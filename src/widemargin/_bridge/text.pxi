# LIBSVM's text formats.

from libcpp.optional cimport optional
from libcpp.span cimport span
from libcpp.string cimport string
from libcpp.string_view cimport string_view


cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8AndSize(object, Py_ssize_t*) except NULL


cdef extern from "text/number.h" namespace "widemargin::text" nogil:
    const int kExactDigits
    const int kShortDigits


cdef extern from "text/reader.h" namespace "widemargin::text" nogil:
    cdef cppclass TextLayout "widemargin::text::Layout":
        Index leading
        string_view name

    cdef cppclass TextRows "widemargin::text::Rows":
        vector[double] leading
        vector[double] values
        vector[int32_t] indices
        vector[Index] row_start
        vector[Index] lines
        Index columns
        Index last_line

    TextRows core_read_rows "widemargin::text::read_rows"(
        string_view, Index, const TextLayout&
    ) except +


cdef extern from "text/writer.h" namespace "widemargin::text" nogil:
    string core_write_table "widemargin::text::write_table"(const Matrix&, int) except +
    string core_write_rows "widemargin::text::write_rows"(
        const Matrix&, const Matrix&, Index
    ) except +


cdef extern from "text/scale.h" namespace "widemargin::text" nogil:
    cdef cppclass Extent:
        double least
        double greatest

    cdef cppclass FeatureRange:
        pass

    cdef cppclass LinearMap:
        Extent source "from"
        Extent to

    cdef cppclass CoreSurvey "widemargin::text::Survey":
        void add(const double*, const Matrix&) except +
        vector[FeatureRange] features() except +
        Extent labels()
        Index stored()

    cdef cppclass CoreScaler "widemargin::text::Scaler":
        CoreScaler(span[FeatureRange], Extent, optional[LinearMap], const CoreSurvey&) except +
        Index write(const double*, const Matrix&, Index, string&) except +
        Index written()


cdef string_view utf8_view(str text) except *:
    cdef Py_ssize_t size
    cdef const char* first = PyUnicode_AsUTF8AndSize(text, &size)
    return string_view(first, size)


def read_rows(str text, Index last_line, Index leading, str name):
    cdef TextLayout layout
    layout.leading, layout.name = leading, utf8_view(name)
    cdef string_view view = utf8_view(text)
    cdef TextRows rows
    with nogil:
        rows = core_read_rows(view, last_line, layout)
    count = rows.lines.size()
    return (
        copy_out(rows.leading.data(), rows.leading.size(), FLOAT64).reshape(count, leading),
        (
            copy_out(rows.values.data(), rows.values.size(), FLOAT64),
            copy_out(rows.indices.data(), rows.indices.size(), INT32),
            copy_out(rows.row_start.data(), count + 1, INDEX),
            (count, rows.columns),
        ),
        copy_out(rows.lines.data(), count, INDEX),
        rows.last_line,
    )


def write_table(table, *, exact=True):
    cdef Pins pins = Pins()
    cdef Matrix view = pins.matrix(np.asarray(table, FLOAT64))
    return core_write_table(view, kExactDigits if exact else kShortDigits)


def write_rows(leading, entries, Index first_index):
    if len(leading) != entries.shape[0]:
        raise ValueError(f"Expected {len(leading)} rows, but got {entries.shape[0]}.")
    cdef Pins pins = Pins()
    return core_write_rows(pins.matrix(leading), pins.matrix(entries), first_index)


cdef class Survey:
    cdef CoreSurvey survey

    def add(self, labels, entries):
        cdef Pins pins = Pins()
        cdef Matrix view = pins.matrix(entries)
        self.survey.add(pins.floats(labels, view.rows), view)

    def features(self):
        cdef vector[FeatureRange] ranges = self.survey.features()
        return copy_out(ranges.data(), 3 * ranges.size(), FLOAT64).reshape(-1, 3)

    def labels(self):
        return self.survey.labels().least, self.survey.labels().greatest

    def stored(self):
        return self.survey.stored()


cdef Extent as_extent(ends) except *:
    cdef Extent extent
    extent.least, extent.greatest = ends
    return extent


cdef class Scaler:
    cdef unique_ptr[CoreScaler] scaler

    def __init__(self, ranges, Survey survey not None):
        cdef Pins pins = Pins()
        cdef size_t count = len(ranges.features)
        cdef FeatureRange* first = <FeatureRange*>pins.floats(ranges.features, 3 * count)
        cdef LinearMap line
        cdef optional[LinearMap] labels
        if ranges.targets is not None:
            line.to, line.source = as_extent(ranges.targets[0]), as_extent(ranges.targets[1])
            labels = line
        cdef Extent limits = as_extent(ranges.limits)
        self.scaler.reset(
            new CoreScaler(span[FeatureRange](first, count), limits, labels, survey.survey)
        )

    def write(self, labels, entries, file):
        cdef Pins pins = Pins()
        cdef Matrix view = pins.matrix(entries)
        cdef const double* values = pins.floats(labels, view.rows)
        cdef string text
        cdef Index row = 0
        while row < view.rows:
            text.clear()
            row = self.scaler.get().write(values, view, row, text)
            file.write(text)
            PyErr_CheckSignals()

    def written(self):
        return self.scaler.get().written()
