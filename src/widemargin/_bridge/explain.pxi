# Shapley values of a kernel model.

cdef extern from "explain/shapley.h" namespace "widemargin::explain" nogil:
    cdef cppclass ProductModel:
        Kernel kernel
        Matrix vectors
        Matrix coefficients

    void sum_shapley_values "widemargin::explain::shapley_values"(
        const ProductModel&, const Matrix&, const Matrix&, double*, Team&
    ) except +


def shapley_values(kernel, vectors, coefficients, rows, background, context):
    cdef Call call = Call(context)
    cdef ProductModel model
    model.kernel = as_kernel(kernel)
    model.vectors = call.matrix(vectors)
    model.coefficients = call.matrix(coefficients)
    cdef Matrix explained = call.matrix(rows)
    cdef Matrix baseline = call.matrix(background)
    values = empty((explained.rows, explained.columns, model.coefficients.columns))
    cdef double* out = <double*>address(values)
    with call, nogil:
        sum_shapley_values(model, explained, baseline, out, dereference(call.team))
    return values
