# LIBSVM's text formats.

from libcpp.map cimport map as cpp_map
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
    cdef cppclass Lines:
        string_view rest

    cdef cppclass TextLayout "widemargin::text::Layout":
        pass

    cdef cppclass TextRows "widemargin::text::Rows":
        vector[double] leading
        vector[double] values
        vector[int32_t] indices
        vector[Index] row_start
        vector[Index] lines
        Index columns
        void clear()

    void read_rows(Lines&, const TextLayout&, TextRows&, Team&) except +


cdef extern from "text/model_file.h" namespace "widemargin::text" nogil:
    cdef cppclass ModelFile:
        string svm_type
        string kernel_type
        cpp_map[string, vector[double]] numbers
        TextRows vectors
        cpp_bool cut_short

    void check_model_start(string_view) except +
    ModelFile read_model_file(string_view, Team&) except +


cdef extern from "text/file_order.h" namespace "widemargin::text" nogil:
    cdef cppclass FileCoefficients "widemargin::text::Coefficients":
        vector[double] values
        vector[int32_t] vectors
        vector[Index] pair_start

    cdef cppclass CoreFileOrder "widemargin::text::FileOrder":
        CoreFileOrder(span[Index], span[Index]) except +
        vector[Index] rows() except +
        vector[Index] places() except +
        vector[double] signs() except +
        Index slots()
        void to_file(const Matrix&, double*) except +
        FileCoefficients from_file(const double*) except +


cdef extern from "text/writer.h" namespace "widemargin::text" nogil:
    string core_write_table "widemargin::text::write_table"(const Matrix&, int) except +
    string core_write_rows "widemargin::text::write_rows"(
        const Matrix&, const Matrix&, Index
    ) except +


cdef extern from "text/scale.h" namespace "widemargin::text" nogil:
    cdef cppclass Extent:
        double least
        double greatest

    cdef cppclass Ranges:
        pass

    Ranges read_ranges(string_view, Team&) except +
    string write_ranges(const Ranges&) except +

    cdef cppclass Survey:
        void add(const double*, const Matrix&) except +

    cdef cppclass ScaledText:
        string text
        Index rows
        Index entries

    cdef cppclass CoreScaler "widemargin::text::Scaler":
        CoreScaler(const Survey&, const optional[Ranges]&, Extent, optional[Extent]) except +
        Ranges ranges()
        vector[Index] unknown()
        ScaledText write(const double*, const Matrix&, Index, Team&) except +


cdef string_view utf8_view(str text) except *:
    cdef Py_ssize_t size
    cdef const char* first = PyUnicode_AsUTF8AndSize(text, &size)
    return string_view(first, size)


cdef tuple as_arrays(const TextRows& rows):
    cdef size_t count = rows.lines.size()
    cdef tuple entries = (
        copy_out(rows.values.data(), rows.values.size(), FLOAT64),
        copy_out(rows.indices.data(), rows.indices.size(), INT32),
        copy_out(rows.row_start.data(), count + 1, INDEX),
        (count, rows.columns),
    )
    cdef object leading = copy_out(rows.leading.data(), rows.leading.size(), FLOAT64)
    return leading, entries, copy_out(rows.lines.data(), count, INDEX)


cdef class DataReader:
    cdef Lines lines
    cdef TextLayout layout
    cdef TextRows rows
    cdef readonly Index count

    def add(self, str text, context):
        self.lines.rest = utf8_view(text)
        cdef Index before = self.rows.lines.size()
        cdef Call call = Call(context)
        with call, nogil:
            read_rows(self.lines, self.layout, self.rows, dereference(call.team))
        self.count += self.rows.lines.size() - before
        return self.rows.lines.size()

    def take(self, make_csr):
        labels, entries, lines = as_arrays(self.rows)
        self.rows.clear()
        return labels, make_csr(*entries), lines


def read_model(file, context):
    start = file.read(4096)  # a large file of another kind is refused unread
    check_model_start(utf8_view(start))
    text = start + file.read()
    cdef string_view view = utf8_view(text)
    cdef ModelFile model
    cdef Call call = Call(context)
    with call, nogil:
        model = read_model_file(view, dereference(call.team))
    header = {"svm_type": model.svm_type.decode(), "kernel_type": model.kernel_type.decode()}
    for line in model.numbers:
        header[line.first.decode()] = copy_out(line.second.data(), line.second.size(), FLOAT64)
    coefficients, vectors, _ = as_arrays(model.vectors)
    return header, coefficients, vectors, model.cut_short


cdef class FileOrder:
    cdef unique_ptr[CoreFileOrder] core
    cdef readonly object rows, places, signs

    def __init__(self, order, counts):
        cdef Pins pins = Pins()
        cdef size_t classes = len(counts)
        cdef Index* listed = <Index*>pins.pointer(order, INDEX, classes)
        cdef Index* sizes = <Index*>pins.pointer(counts, INDEX, classes)
        self.core.reset(
            new CoreFileOrder(span[Index](listed, classes), span[Index](sizes, classes))
        )
        cdef vector[Index] rows = self.core.get().rows()
        cdef vector[Index] places = self.core.get().places()
        cdef vector[double] signs = self.core.get().signs()
        self.rows = copy_out(rows.data(), rows.size(), INDEX)
        self.places = copy_out(places.data(), places.size(), INDEX)
        self.signs = copy_out(signs.data(), signs.size(), FLOAT64)

    def to_file(self, coefficients):
        if coefficients.shape[0] != len(self.places):
            raise ValueError(f"Expected {len(self.places)} pairs, but got {coefficients.shape[0]}.")
        cdef Pins pins = Pins()
        table = np.zeros((len(self.rows), self.core.get().slots()))
        self.core.get().to_file(pins.matrix(coefficients), <double*>address(table))
        return table

    def from_file(self, table):
        cdef Pins pins = Pins()
        cdef const double* cells = pins.floats(table, len(self.rows) * self.core.get().slots())
        cdef FileCoefficients found = self.core.get().from_file(cells)
        return (
            copy_out(found.values.data(), found.values.size(), FLOAT64),
            copy_out(found.vectors.data(), found.vectors.size(), INT32),
            copy_out(found.pair_start.data(), found.pair_start.size(), INDEX),
            (len(self.places), len(self.rows)),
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


cdef Extent as_extent(ends) except *:
    cdef Extent extent
    extent.least, extent.greatest = ends
    return extent


cdef class Scaler:
    cdef Survey survey
    cdef optional[Ranges] saved
    cdef unique_ptr[CoreScaler] scaler
    cdef readonly Index stored, written

    def restore(self, str text, context):
        cdef Call call = Call(context)
        with call:
            self.saved = read_ranges(utf8_view(text), dereference(call.team))

    def measure(self, labels, entries):
        cdef Pins pins = Pins()
        cdef Matrix view = pins.matrix(entries)
        self.survey.add(pins.floats(labels, view.rows), view)
        self.stored += len(entries.data)

    def prepare(self, limits, label_limits):
        cdef optional[Extent] labels
        if label_limits is not None:
            labels = as_extent(label_limits)
        self.scaler.reset(new CoreScaler(self.survey, self.saved, as_extent(limits), labels))
        return self.scaler.get().unknown()

    cdef CoreScaler* prepared(self) except NULL:
        if self.scaler.get() == NULL:
            raise RuntimeError("The scaler is not prepared.")
        return self.scaler.get()

    def ranges(self):
        return write_ranges(self.prepared().ranges())

    def write(self, labels, entries, file, context):
        cdef CoreScaler* scaler = self.prepared()
        cdef Call call = Call(context)
        cdef Matrix view = call.matrix(entries)
        cdef const double* values = call.floats(labels, view.rows)
        cdef ScaledText scaled
        cdef Index row = 0
        with call:
            while row < view.rows:
                with nogil:
                    scaled = scaler.write(values, view, row, dereference(call.team))
                file.write(scaled.text)
                row += scaled.rows
                self.written += scaled.entries
