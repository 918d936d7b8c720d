# Prediction with a kernel model.

cdef extern from "model/predictor.h" namespace "widemargin" nogil:
    cdef cppclass Model:
        Kernel kernel
        Matrix vectors
        Matrix coefficients
        const double* intercepts
        Index classes

    cdef cppclass CorePredictor "widemargin::Predictor":
        CorePredictor(const Model&, Team&) except +
        void decide(const Matrix&, double*, Team&) except +
        void screen(const Matrix&, int32_t*, Team&) except +


cdef class Predictor(Pins):
    cdef unique_ptr[CorePredictor] predictor
    cdef Index functions

    def __init__(self, kernel, vectors, coefficients, intercepts, classes, context):
        cdef Model model
        model.kernel = as_kernel(kernel)
        model.vectors = self.matrix(vectors)
        model.coefficients = self.matrix(coefficients)
        self.functions = model.coefficients.rows
        model.intercepts = self.floats(intercepts, self.functions)
        model.classes = classes
        cdef Call call = Call(context)
        with call, nogil:
            self.predictor.reset(new CorePredictor(model, dereference(call.team)))

    def decide(self, queries, context):
        cdef Call call = Call(context)
        cdef Matrix view = call.matrix(queries)
        scores = empty((view.rows, self.functions))
        cdef double* out = <double*>address(scores)
        with call, nogil:
            self.predictor.get().decide(view, out, dereference(call.team))
        return scores

    def screen(self, queries, context):
        cdef Call call = Call(context)
        cdef Matrix view = call.matrix(queries)
        winners = empty(view.rows, INT32)
        cdef int32_t* out = <int32_t*>address(winners)
        with call, nogil:
            self.predictor.get().screen(view, out, dereference(call.team))
        return winners
