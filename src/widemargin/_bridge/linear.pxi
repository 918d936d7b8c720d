# Training a linear machine, and prediction with one.

cdef extern from "linear/train.h" namespace "widemargin::linear" nogil:
    cpdef enum class Method(uint8_t):
        automatic
        cholesky
        conjugate_gradients
        descent

    cdef struct Objective:
        double C
        double epsilon
        double intercept_scaling
        cpp_bool squared
        cpp_bool l1
        cpp_bool free_intercept

    cdef struct Contrast:
        int32_t positive
        int32_t negative
        double positive_factor
        double negative_factor

    cdef cppclass LinearTask "widemargin::linear::Task":
        Matrix data
        const double* weights
        const double* targets
        const int32_t* labels
        Index classes
        vector[Contrast] contrasts
        cpp_bool wants_multipliers

    cdef cppclass Start:
        const double* coefficients
        const double* intercepts
        Matrix multipliers

    cdef cppclass LinearOptions "widemargin::linear::Options":
        double tol
        Index max_steps
        Method method

    cdef cppclass LinearTrained "widemargin::linear::Trained":
        vector[Report] reports
        vector[Index] row_start
        vector[Index] samples
        vector[double] multipliers

    LinearTrained solve_linear "widemargin::linear::train"(
        const Objective&, const LinearTask&, const Start&, const LinearOptions&, double*, double*,
        Team&
    ) except +

    void score(const Matrix&, const Matrix&, double*, Team&) except +


cdef LinearTask as_linear_task(Pins pins, data, task, contrasts) except *:
    cdef LinearTask converted
    converted.data = pins.matrix(data)
    rows = converted.data.rows
    converted.weights = pins.floats(task.weights, rows)
    converted.classes = task.classes
    if converted.classes > 0:
        converted.labels = <const int32_t*>pins.pointer(task.targets, INT32, rows)
    else:
        converted.targets = pins.floats(task.targets, rows)
    converted.contrasts = [contrast._asdict() for contrast in contrasts]
    return converted


cdef Start as_linear_start(Pins pins, start, functions, columns) except *:
    cdef Start converted
    if start is None:
        return converted
    converted.coefficients = pins.floats(start.coef, functions * columns)
    converted.intercepts = pins.floats(start.intercept, functions)
    if start.multipliers is not None:
        if start.multipliers.shape[0] != functions:
            raise ValueError(f"Expected multipliers for {functions} functions.")
        converted.multipliers = pins.matrix(start.multipliers)
    return converted


def train_linear(objective, data, task, contrasts, start, options, context):
    cdef Call call = Call(context)
    cdef Objective parameters = objective._asdict()
    cdef LinearTask examples = as_linear_task(call, data, task, contrasts)
    examples.wants_multipliers = options.multipliers
    functions = len(contrasts) or task.classes or 1
    cdef Start earlier = as_linear_start(call, start, functions, data.shape[1])

    cdef LinearOptions limits
    limits.tol = options.tol
    limits.max_steps = options.max_steps
    limits.method = options.method

    coef, intercept = empty((functions, data.shape[1])), empty(functions)
    cdef double* weights = <double*>address(coef)
    cdef double* constants = <double*>address(intercept)
    cdef LinearTrained trained
    with call, nogil:
        trained = solve_linear(
            parameters, examples, earlier, limits, weights, constants, dereference(call.team)
        )
    multipliers = (
        copy_out(trained.multipliers.data(), trained.samples.size(), FLOAT64),
        copy_out(trained.samples.data(), trained.samples.size(), INDEX),
        copy_out(trained.row_start.data(), trained.row_start.size(), INDEX),
    )
    return coef, intercept, multipliers, as_reports(trained.reports)


def linear_scores(queries, coef, context):
    cdef Call call = Call(context)
    cdef Matrix view = call.matrix(queries)
    cdef Matrix weights = call.matrix(np.asarray(coef, FLOAT64))
    if weights.columns != view.columns:
        raise ValueError(f"X has {view.columns} features, but coef_ has {weights.columns}.")
    scores = empty((view.rows, weights.rows))
    cdef double* out = <double*>address(scores)
    with call, nogil:
        score(view, weights, out, dereference(call.team))
    return scores
