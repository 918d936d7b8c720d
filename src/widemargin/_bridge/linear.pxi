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
        const double* weights
        const double* targets
        const int32_t* labels
        Index classes
        vector[Contrast] contrasts

    cdef cppclass Start:
        const double* coefficients
        const double* intercepts
        Matrix multipliers

    cdef cppclass Destination:
        double* coefficients
        double* intercepts
        cpp_bool wants_multipliers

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
        const Objective&, const Matrix&, const vector[LinearTask]&, const Start&, LinearOptions,
        const Destination&, Team&
    ) except +


cdef extern from "linear/predict.h" namespace "widemargin::linear" nogil:
    cpp_bool score_linear "widemargin::linear::score"(
        const Matrix&, const Matrix&, const double*, double*, Team&
    ) except +


cdef LinearTask as_linear_task(Pins pins, rows, task, contrasts) except *:
    cdef LinearTask converted
    converted.weights = pins.floats(task.weights, rows)
    converted.classes = task.classes
    if converted.classes > 0:
        converted.labels = <const int32_t*>pins.pointer(task.targets, INT32, rows)
    else:
        converted.targets = pins.floats(task.targets, rows)
    for positive, negative, positive_factor, negative_factor in contrasts:
        converted.contrasts.push_back(
            Contrast(positive, negative, positive_factor, negative_factor)
        )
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


def train_linear(objective, data, jobs, start, options, context):
    cdef Call call = Call(context)
    cdef Objective parameters = objective._asdict()
    cdef Matrix view = call.matrix(data)
    cdef vector[LinearTask] tasks
    functions = 0
    for task, contrasts in jobs:
        tasks.push_back(as_linear_task(call, view.rows, task, contrasts))
        functions += len(contrasts) or task.classes or 1
    cdef Start earlier = as_linear_start(call, start, functions, data.shape[1])

    cdef LinearOptions limits
    limits.tol = options.tol
    limits.max_steps = options.max_steps
    limits.method = options.method

    coef, intercept = empty((data.shape[1], functions)), empty(functions)
    cdef Destination destination
    destination.coefficients = <double*>address(coef)
    destination.intercepts = <double*>address(intercept)
    destination.wants_multipliers = options.multipliers
    cdef LinearTrained trained
    with call, nogil:
        trained = solve_linear(
            parameters, view, tasks, earlier, limits, destination, dereference(call.team)
        )
    multipliers = (
        copy_out(trained.multipliers.data(), trained.samples.size(), FLOAT64),
        copy_out(trained.samples.data(), trained.samples.size(), INDEX),
        copy_out(trained.row_start.data(), trained.row_start.size(), INDEX),
    )
    return coef.T, intercept, multipliers, as_reports(trained.reports)


def linear_scores(queries, coef, intercept, context):
    """None if the queries are malformed or not finite, or the scores overflow."""
    cdef Call call = Call(context)
    cdef Matrix rows = call.in_either_order(queries)
    if isinstance(coef, ndarray):
        coef = (coef if coef.ndim == 2 else coef.reshape(1, -1)).astype(FLOAT64, copy=False)
    cdef Matrix weights = call.in_either_order(coef)
    features, functions = weights.columns, weights.rows
    if features != rows.columns:
        raise ValueError(f"X has {rows.columns} features, but coef_ has {features}.")
    if not (isinstance(intercept, ndarray) and intercept.size == functions):
        intercept = np.full(functions, intercept)
    cdef const double* constants = call.floats(intercept, functions)
    scores = empty((rows.rows, functions))
    cdef double* out = <double*>address(scores)
    cdef cpp_bool sound
    with call, nogil:
        sound = score_linear(rows, weights, constants, out, dereference(call.team))
    return scores if sound else None
