# Prediction with a kernel model, and what is read off any model's decision values.

cdef extern from "model/readout.h" namespace "widemargin" nogil:
    const double kLeastPairProbability
    const double kLeastProbability

    cpdef enum class ReadoutKind(uint8_t):
        scores
        winner
        one_vs_rest
        coupled
        normalised

    cdef cppclass CoreReadout "widemargin::Readout":
        ReadoutKind kind
        Index functions
        Index classes
        const Index* rank
        const double* slopes
        const double* offsets
        const uint8_t* present
        Index width()
        void apply_in_parallel(const double*, Index, double*, Team&) except +


cdef extern from "model/predictor.h" namespace "widemargin" nogil:
    cdef cppclass Model:
        Kernel kernel
        Matrix vectors
        Matrix coefficients
        const double* intercepts
        cpp_bool indexed

    cdef cppclass Queries:
        Matrix rows
        const double* fading

    cdef cppclass CorePredictor "widemargin::Predictor":
        CorePredictor(const Model&, Team&) except +
        void evaluate(const Queries&, const CoreReadout&, double*, Team&) except +


cdef extern from "model/weights.h" namespace "widemargin" nogil:
    cdef cppclass LinearWeights:
        vector[double] values
        vector[int32_t] column_of
        vector[Index] row_start

    LinearWeights weights_of "widemargin::linear_weights"(
        const Matrix&, const Matrix&, Team&
    ) except +


LEAST_PAIR_PROBABILITY = kLeastPairProbability
LEAST_PROBABILITY = kLeastProbability


cdef class Readout(Pins):
    cdef CoreReadout readout

    def __init__(
        self, ReadoutKind kind, Index functions, Index classes=0, rank=None, calibration=None
    ):
        self.readout.kind, self.readout.functions, self.readout.classes = kind, functions, classes
        needed = classes if kind == ReadoutKind.normalised else classes * (classes - 1) // 2
        if classes > 2 and functions != needed:
            raise ValueError(f"{classes} classes need {needed} functions, not {functions}.")
        if kind == ReadoutKind.winner:
            self.readout.rank = <const Index*>self.pointer(rank, INDEX, classes)
        if kind in (ReadoutKind.coupled, ReadoutKind.normalised):
            self.readout.slopes = self.floats(calibration.slopes, functions)
            self.readout.offsets = self.floats(calibration.offsets, functions)
            self.readout.present = <const uint8_t*>self.pointer(calibration.present, BOOL, classes)

    def apply(self, decision_values, context):
        cdef Call call = Call(context)
        cdef Index rows = len(decision_values)
        cdef const double* given = call.floats(decision_values, rows * self.readout.functions)
        values = empty((rows, self.readout.width()))
        cdef double* out = <double*>address(values)
        with call, nogil:
            self.readout.apply_in_parallel(given, rows, out, dereference(call.team))
        return values


cdef class Predictor(Pins):
    cdef unique_ptr[CorePredictor] predictor
    cdef Index functions

    def __init__(self, kernel, vectors, coefficients, intercepts, context, indexed=False):
        cdef Model model
        model.indexed = indexed
        model.kernel = as_kernel(kernel)
        model.vectors = self.matrix(vectors)
        model.coefficients = self.matrix(coefficients)
        self.functions = model.coefficients.rows
        model.intercepts = self.floats(intercepts, self.functions)
        cdef Call call = Call(context)
        with call, nogil:
            self.predictor.reset(new CorePredictor(model, dereference(call.team)))

    def evaluate(self, rows, Readout readout not None, context, fading=None):
        if readout.readout.functions != self.functions:
            raise ValueError(f"Expected a readout of {self.functions} functions.")
        cdef Call call = Call(context)
        cdef Queries queries
        queries.rows = call.matrix(rows)
        if fading is not None:
            queries.fading = call.floats(fading, queries.rows.rows)
        values = empty((queries.rows.rows, readout.readout.width()))
        cdef double* out = <double*>address(values)
        with call, nogil:
            self.predictor.get().evaluate(queries, readout.readout, out, dereference(call.team))
        return values


def linear_weights(coefficients, vectors, context):
    """An array if the vectors are one, and else the three arrays of CSR."""
    cdef Call call = Call(context)
    cdef Matrix terms = call.matrix(coefficients), rows = call.matrix(vectors)
    if terms.columns != rows.rows:
        raise ValueError(f"Expected {terms.columns} vectors, but got {rows.rows}.")
    cdef LinearWeights found
    with call, nogil:
        found = weights_of(terms, rows, dereference(call.team))
    values = copy_out(found.values.data(), found.values.size(), FLOAT64)
    if isinstance(vectors, ndarray):
        return values.reshape(terms.rows, rows.columns)
    return (
        values,
        copy_out(found.column_of.data(), found.column_of.size(), INT32),
        copy_out(found.row_start.data(), found.row_start.size(), INDEX),
    )
