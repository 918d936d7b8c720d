# Whole kernel matrices. Each is a C-ordered float64 array, with a row and a column for each row of
# the data.

cdef extern from "kernel/block.h" namespace "widemargin" nogil:
    void core_base_block "widemargin::base_block"(
        const Matrix&, const Kernel&, double*, Team&
    ) except +
    void core_kernel_block "widemargin::kernel_block"(
        const Matrix&, const Kernel&, const double*, double*, Team&
    ) except +


def base_block(kernel, data, context):
    cdef Call call = Call(context)
    cdef Matrix view = call.matrix(data)
    cdef Kernel function = as_kernel(kernel)
    base = empty((view.rows, view.rows))
    cdef double* values = <double*>address(base)
    with call, nogil:
        core_base_block(view, function, values, dereference(call.team))
    return base


def fill_kernel_block(kernel, data, base, out, context):
    cdef Call call = Call(context)
    cdef Matrix view = call.matrix(data)
    cdef Kernel function = as_kernel(kernel)
    cdef const double* stored = NULL
    if base is not None:
        stored = call.floats(base, view.rows * view.rows)
    if out.dtype != FLOAT64 or out.shape != (view.rows, view.rows):
        raise ValueError(f"The block must be float64, and {view.rows} by {view.rows}.")
    cdef double* values = <double*>address(out)
    with call, nogil:
        core_kernel_block(view, function, stored, values, dereference(call.team))
