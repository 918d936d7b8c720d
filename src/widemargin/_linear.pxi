# The linear machines' part of the bridge; included by _core.pyx.


cdef cpp.LinearTask as_linear_task(Pins pins, data, task, contrasts) except *:
    cdef cpp.TrainingSet examples = as_training_set(pins, data, task, None)
    cdef cpp.LinearTask converted
    converted.data = examples.data
    converted.weights = examples.weights
    converted.targets = examples.targets
    converted.labels = examples.labels
    converted.classes = examples.classes
    converted.contrasts = [contrast._asdict() for contrast in contrasts]
    return converted


cdef cpp.Start as_linear_start(Pins pins, start, outputs, columns) except *:
    cdef cpp.Start converted
    if start is None:
        return converted
    size = outputs * columns
    converted.coefficients = <const double*>pins.pointer(start.coef, np.float64, size)
    converted.intercepts = <const double*>pins.pointer(start.intercept, np.float64, outputs)
    if start.multipliers is not None:
        if start.multipliers.shape[0] != outputs:
            raise ValueError(f"Expected multipliers for {outputs} outputs.")
        converted.multipliers = pins.matrix(start.multipliers)
    return converted


def train_linear(objective, data, task, contrasts, start, options, run):
    cdef Call call = Call(run)
    cdef cpp.Objective parameters = objective._asdict()
    cdef cpp.LinearTask examples = as_linear_task(call, data, task, contrasts)
    examples.wants_multipliers = options.multipliers
    outputs = len(contrasts) or task.classes or 1
    cdef cpp.Start earlier = as_linear_start(call, start, outputs, data.shape[1])

    cdef cpp.LinearOptions limits
    limits.tol = options.tol
    limits.max_steps = options.max_steps
    limits.method = <cpp.Method><int>options.code

    coef, intercept = np.empty((outputs, data.shape[1])), np.empty(outputs)
    cdef double[:, ::1] weights = coef
    cdef double[::1] constants = intercept
    cdef cpp.LinearTrained trained
    with call, nogil:
        trained = cpp.train_linear(
            parameters, examples, earlier, limits, &weights[0, 0], &constants[0],
            dereference(call.team),
        )
    multipliers = (
        copy_out(trained.multipliers.data(), trained.samples.size(), np.float64),
        copy_out(trained.samples.data(), trained.samples.size(), np.int64),
        copy_out(trained.row_start.data(), trained.row_start.size(), np.int64),
    )
    return coef, intercept, multipliers, as_reports(trained.reports)


def linear_scores(queries, coef, run):
    cdef Call call = Call(run)
    cdef cpp.Matrix view = call.matrix(queries)
    cdef cpp.Matrix weights = call.matrix(np.asarray(coef, np.float64))
    if weights.columns != view.columns:
        raise ValueError(f"X has {view.columns} features, but coef_ has {weights.columns}.")
    scores = np.empty((view.rows, weights.rows))
    cdef double[:, ::1] out = scores
    with call, nogil:
        cpp.score(view, weights, &out[0, 0], dereference(call.team))
    return scores
