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


cdef extern from "text/model.h" namespace "widemargin::text" nogil:
    cdef cppclass TextHeader "widemargin::text::Header":
        string svm_type
        string kernel_type
        cpp_map[string, vector[double]] numbers

    cdef cppclass TextCoefficients "widemargin::text::Coefficients":
        vector[double] values
        vector[int32_t] vectors
        vector[Index] pair_start

    cdef cppclass TextModel "widemargin::text::Model":
        TextHeader header
        vector[Index] order
        TextCoefficients coefficients
        TextRows vectors
        cpp_bool cut_short

    void check_model_start(string_view) except +
    TextModel core_read_model "widemargin::text::read_model"(string_view, Team&) except +

    cdef cppclass ModelWriter:
        ModelWriter(TextHeader, span[Index], const Matrix&, const Matrix&, Index) except +
        string next() except +


cdef extern from "text/writer.h" namespace "widemargin::text" nogil:
    string core_write_table "widemargin::text::write_table"(const Matrix&, int) except +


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


cdef tuple csr_parts(
    const vector[double]& values,
    const vector[int32_t]& indices,
    const vector[Index]& starts,
    Index columns,
):
    return (
        copy_out(values.data(), values.size(), FLOAT64),
        copy_out(indices.data(), indices.size(), INT32),
        copy_out(starts.data(), starts.size(), INDEX),
        (starts.size() - 1, columns),
    )


cdef tuple entries_of(const TextRows& rows):
    return csr_parts(rows.values, rows.indices, rows.row_start, rows.columns)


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
        labels = copy_out(self.rows.leading.data(), self.rows.leading.size(), FLOAT64)
        lines = copy_out(self.rows.lines.data(), self.rows.lines.size(), INDEX)
        entries = make_csr(*entries_of(self.rows))
        self.rows.clear()
        return labels, entries, lines


def read_model(file, make_csr, context):
    start = file.read(4096)  # a large file of another kind is refused unread
    check_model_start(utf8_view(start))
    text = start + file.read()
    cdef string_view view = utf8_view(text)
    cdef TextModel model
    cdef Call call = Call(context)
    with call, nogil:
        model = core_read_model(view, dereference(call.team))
    header = {
        "svm_type": model.header.svm_type.decode(),
        "kernel_type": model.header.kernel_type.decode(),
    }
    for line in model.header.numbers:
        header[line.first.decode()] = copy_out(line.second.data(), line.second.size(), FLOAT64)
    if not model.order.empty():
        header["order"] = copy_out(model.order.data(), model.order.size(), INDEX)
    vectors = make_csr(*entries_of(model.vectors))
    cdef TextCoefficients* found = &model.coefficients
    coefficients = csr_parts(found.values, found.vectors, found.pair_start, vectors.shape[0])
    return header, make_csr(*coefficients), vectors, model.cut_short


def write_model(file, dict header, coefficients, vectors, Index first):
    lines = {key: values for key, values in header.items() if values is not None}
    cdef TextHeader core_header
    core_header.svm_type = lines.pop("svm_type").encode()
    core_header.kernel_type = lines.pop("kernel_type").encode()
    cdef vector[Index] order = lines.pop("order", ())
    for key, values in lines.items():
        core_header.numbers[key.encode()] = np.ravel(values).tolist()
    cdef Pins pins = Pins()
    cdef Matrix by_pair = pins.matrix(coefficients), rows = pins.matrix(vectors)
    cdef span[Index] listed = span[Index](order.data(), order.size())
    cdef unique_ptr[ModelWriter] writer
    writer.reset(new ModelWriter(core_header, listed, by_pair, rows, first))
    cdef string text = writer.get().next()
    while not text.empty():
        file.write(text)
        text = writer.get().next()


def write_table(table, *, exact=True):
    cdef Pins pins = Pins()
    cdef Matrix view = pins.matrix(np.asarray(table, FLOAT64))
    return core_write_table(view, kExactDigits if exact else kShortDigits)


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
