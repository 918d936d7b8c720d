# Passes over the caller's arrays.

cdef extern from "<span>" nogil:
    cdef cppclass Span32 "std::span<const float>":
        Span32(const float*, size_t)

    cdef cppclass Span64 "std::span<const double>":
        Span64(const double*, size_t)


cdef extern from "input/arrays.h" namespace "widemargin" nogil:
    cdef cppclass Strided[T]:
        const T* first
        Index row_step
        Index column_step
        Index columns

    cpp_bool finite32 "widemargin::are_finite"(Span32)
    cpp_bool finite64 "widemargin::are_finite"(Span64)
    cpp_bool finite32_on "widemargin::are_finite"(Span32, Team&) except +
    cpp_bool finite64_on "widemargin::are_finite"(Span64, Team&) except +
    cpp_bool is_canonical_core "widemargin::is_canonical"(const Matrix&)
    void gather "widemargin::copy_rows"[T, Out](Strided[T]&, IndexSpan, Out*, Team&) except +
    vector[Index] encode_core_labels "widemargin::encode_labels"(IndexSpan, Index*) except +


def are_finite(values, context=None):
    """Without a context, on this thread and with the GIL, which suits a small array."""
    cdef Pins pins = Pins() if context is None else Call(context)
    cdef size_t count = values.size
    cdef bint is_short = values.dtype == FLOAT32
    dtype = FLOAT32 if is_short else FLOAT64
    cdef const void* first = pins.pointer(values, dtype, count)
    if context is None:
        if is_short:
            return finite32(Span32(<const float*>first, count))
        return finite64(Span64(<const double*>first, count))
    cdef Call call = <Call>pins
    cdef cpp_bool finite
    with call, nogil:
        if is_short:
            finite = finite32_on(Span32(<const float*>first, count), dereference(call.team))
        else:
            finite = finite64_on(Span64(<const double*>first, count), dereference(call.team))
    return finite


def is_canonical(X):
    """Whether CSR with 32-bit indices is well formed, with sorted, distinct columns."""
    cdef Pins pins = Pins()
    if X.ndim != 2 or len(X.indptr) != X.shape[0] + 1:
        return False
    return len(X.data) == len(X.indices) == X.indptr[-1] and is_canonical_core(pins.matrix(X))


def copy_rows(matrix, rows, dtype, context):
    """`matrix` is float32 or float64, in any order; `dtype` is its own or float64."""
    cdef Call call = Call(context)
    cdef Index k, count = len(rows), columns = matrix.shape[1], size = matrix.itemsize
    cdef const Index* listed = <const Index*>call.pointer(rows, INDEX, count)
    cdef size_t limit = len(matrix)
    for k in range(count):
        if <size_t>listed[k] >= limit:
            raise IndexError(f"There is no row {listed[k]}.")
    if not matrix.flags.aligned:
        matrix = matrix.copy()
    copy = empty((count, columns), dtype)
    cdef void* out = address(copy)
    cdef bint is_long_copy = copy.dtype == FLOAT64
    cdef Py_buffer view
    PyObject_GetBuffer(matrix, &view, PyBUF_STRIDES)
    cdef Strided[float] short_rows
    cdef Strided[double] long_rows
    short_rows.first, long_rows.first = <const float*>view.buf, <const double*>view.buf
    short_rows.row_step = long_rows.row_step = view.strides[0] // size
    short_rows.column_step = long_rows.column_step = view.strides[1] // size
    short_rows.columns = long_rows.columns = columns
    PyBuffer_Release(&view)
    with call, nogil:
        if size == 8:
            gather(long_rows, IndexSpan(listed, count), <double*>out, dereference(call.team))
        elif is_long_copy:
            gather(short_rows, IndexSpan(listed, count), <double*>out, dereference(call.team))
        else:
            gather(short_rows, IndexSpan(listed, count), <float*>out, dereference(call.team))
    return copy


def encode_labels(labels):
    """The distinct labels, sorted, and each row's place among them."""
    cdef Pins pins = Pins()
    cdef Index count = len(labels)
    cdef vector[Index] distinct
    if labels.dtype.kind in "biu" and labels.dtype != np.uint64:
        places = empty(count, INDEX)
        distinct = encode_core_labels(
            IndexSpan(<const Index*>pins.pointer(labels, INDEX, count), count),
            <Index*>address(places),
        )
    if distinct.empty():
        # Objects are slow to sort, so their repeats go first.
        classes = np.unique(np.fromiter(set(labels), object) if labels.dtype == object else labels)
        return classes, classes.searchsorted(labels)
    classes = copy_out(distinct.data(), distinct.size(), INDEX)
    return classes.astype(labels.dtype, copy=False), places
