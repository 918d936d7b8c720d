# NumPy arrays in and out of the core.

cdef extern from "base/matrix.h" namespace "widemargin" nogil:
    ctypedef int64_t Index

    cdef cppclass Matrix:
        Index rows
        Index columns
        const double* float64
        const float* float32
        const int32_t* column_of
        const Index* row_start
        cpp_bool by_columns


cdef object ascontiguousarray = np.ascontiguousarray
cdef object empty = np.empty
cdef object ndarray = np.ndarray
cdef object FLOAT64 = np.dtype(np.float64)
cdef object FLOAT32 = np.dtype(np.float32)
cdef object INDEX = np.dtype(np.int64)
cdef object INT32 = np.dtype(np.int32)
cdef object BOOL = np.dtype(np.bool_)


cdef void* address(array) except? NULL:
    """Of a C-contiguous array's first value."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef void* first = view.buf
    PyBuffer_Release(&view)
    return first


cdef object copy_out(const void* values, size_t count, dtype):
    array = empty(count, dtype)
    if count > 0:
        memcpy(address(array), values, count * <size_t>dtype.itemsize)
    return array


cdef bint lies_by_columns(data) except *:
    return isinstance(data, ndarray) and data.flags.fnc


cdef class Pins:
    """Hands out pointers into arrays, and keeps the arrays alive."""

    cdef list arrays

    def __cinit__(self):
        self.arrays = []

    cdef const void* pointer(self, values, dtype, Py_ssize_t size) except NULL:
        array = ascontiguousarray(values, dtype)
        cdef Py_buffer view
        PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
        cdef void* first = view.buf
        cdef Py_ssize_t length = view.len, item = view.itemsize
        PyBuffer_Release(&view)
        if length != size * item:
            raise ValueError(f"Expected {size} values, but got {array.size}.")
        if size == 0 or <size_t>first % <size_t>item != 0:
            array = np.append(array, dtype.type(0))
            first = address(array)
        self.arrays.append(array)
        return first

    cdef const double* floats(self, values, Py_ssize_t size) except NULL:
        return <const double*>self.pointer(values, FLOAT64, size)

    cdef Matrix matrix(self, data) except *:
        """A view of an array or of CSR. A mere row count gives a matrix without columns."""
        cdef Matrix view
        if isinstance(data, int):
            view.rows = data
            return view
        view.rows, view.columns = data.shape
        if not isinstance(data, ndarray):
            view.row_start = <const Index*>self.pointer(data.indptr, INDEX, view.rows + 1)
            stored = view.row_start[view.rows]
            view.column_of = <const int32_t*>self.pointer(data.indices, INT32, stored)
            view.float64 = self.floats(data.data, stored)
        elif data.dtype == FLOAT32:
            view.float32 = <const float*>self.pointer(data, FLOAT32, view.rows * view.columns)
        else:
            view.float64 = self.floats(data, view.rows * view.columns)
        return view

    cdef Matrix in_either_order(self, data) except *:
        if not lies_by_columns(data):
            return self.matrix(data)
        cdef Matrix view = self.matrix(data.T)
        view.rows, view.columns, view.by_columns = view.columns, view.rows, True
        return view


def largest_size(values, weights=None):
    """Among the entries that have weight; infinite if one is NaN.

    On a small array, NumPy's reductions take ten times as long.
    """
    cdef Pins pins = Pins()
    cdef Py_ssize_t at, count = values.size
    cdef const double* each = pins.floats(values, count)
    cdef const double* weight = NULL
    if weights is not None:
        weight = pins.floats(weights, count)
    cdef double largest = 0
    for at in range(count):
        if not fabs(each[at]) <= largest and (weight == NULL or weight[at] > 0):
            largest = INFINITY if isnan(each[at]) else fabs(each[at])
    return largest
