# Sigmoids for the scores of held-out rows.

cdef extern from "calibration/sigmoid.h" namespace "widemargin" nogil:
    cdef cppclass Sigmoid:
        double slope
        double offset

    vector[Sigmoid] fit_each_sigmoid "widemargin::fit_sigmoids"(
        const Matrix&, const int32_t*, const double*, const Index*, Team&
    ) except +


cdef tuple as_sigmoids(const vector[Sigmoid]& sigmoids):
    """The slopes and the offsets."""
    values = copy_out(sigmoids.const_data(), 2 * sigmoids.size(), FLOAT64)
    return values[::2].copy(), values[1::2].copy()


def fit_sigmoids(scores, task, positive, context):
    cdef Call call = Call(context)
    cdef Matrix view = call.matrix(np.asarray(scores, FLOAT64))
    cdef const int32_t* labels = <const int32_t*>call.pointer(task.targets, INT32, view.rows)
    cdef const double* weights = call.floats(task.weights * (task.row_weights() > 0), view.rows)
    cdef const Index* classes = <const Index*>call.pointer(positive, INDEX, view.columns)
    cdef vector[Sigmoid] sigmoids
    with call, nogil:
        sigmoids = fit_each_sigmoid(view, labels, weights, classes, dereference(call.team))
    return as_sigmoids(sigmoids)
