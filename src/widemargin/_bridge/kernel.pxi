# Training a kernel machine.

cdef extern from "kernel/kernel.h" namespace "widemargin" nogil:
    cpdef enum class KernelKind(uint8_t):
        linear
        poly
        rbf
        sigmoid
        laplacian
        chi2
        precomputed
        callback

    cdef cppclass Kernel:
        KernelKind kind
        double gamma
        double coef0
        int degree
        cpp_bool (*callback)(void*, const Index*, Index, const Index*, Index, double*) noexcept
        void* host


cdef extern from "kernel/variance.h" namespace "widemargin" nogil:
    double variance_of "widemargin::weighted_variance"(const Matrix&, const double*, Team&) except +


cdef extern from "qp/problem.h" namespace "widemargin::qp" nogil:
    cdef struct Overrides:
        Index working_set
        cpp_bool cache
        cpp_bool float32
        cpp_bool pilot

    cdef struct Counters:
        Index rounds
        Index shrinks
        Index evictions
        Index newton_steps
        Index float32_rounds
        Index rechecked_rows
        Index pilots
        Index shared_rows

    cdef cppclass Options:
        Index max_steps
        cpp_bool shrinking
        Index cache_bytes
        Overrides overrides
        CoreCheckpoints* checkpoints


cdef extern from "train/train.h" namespace "widemargin" nogil:
    cpdef enum class MachineKind(uint8_t):
        c_svc
        nu_svc
        epsilon_svr
        nu_svr
        one_class

    cdef cppclass Machine:
        MachineKind kind
        double C
        double nu
        double epsilon
        double tol

    cdef cppclass TrainingSet:
        Matrix data
        const double* weights
        const double* targets
        const int32_t* labels
        Index classes
        Matrix start

    cdef cppclass Trained:
        vector[Index] row_start
        vector[Index] samples
        vector[double] coefficients
        vector[double] scores
        vector[double] intercepts
        vector[Report] reports
        Counters counters

    Trained train_kernel "widemargin::train"(
        const Machine&, const Kernel&, const TrainingSet&, const Options&, Team&
    ) except +


cdef cpp_bool kernel_block(
    void* host,
    const Index* left,
    Index left_count,
    const Index* right,
    Index right_count,
    double* out,
) noexcept with gil:
    cdef ExitGuard guard
    guard.hold()
    cdef Call call = <Call>host
    try:
        block = call.kernel_block(
            copy_out(left, left_count, INDEX), copy_out(right, right_count, INDEX)
        )
        pins = Pins()
        size = left_count * right_count
        memcpy(out, pins.floats(block, size), size * sizeof(double))
    except BaseException as error:
        call.error = error
        return False
    return True


cdef Kernel as_kernel(kernel) except *:
    cdef Kernel converted
    converted.kind = kernel.spec.kind
    converted.gamma = kernel.gamma
    converted.coef0 = kernel.coef0
    converted.degree = kernel.degree
    return converted


def weighted_variance(data, weights, context):
    cdef Call call = Call(context)
    cdef Matrix view = call.matrix(data)
    cdef const double* row_weights = call.floats(weights, view.rows)
    cdef double variance = 0
    with call, nogil:
        variance = variance_of(view, row_weights, dereference(call.team))
    return variance


cdef TrainingSet as_training_set(Pins pins, data, task, start) except *:
    cdef TrainingSet converted
    converted.data = pins.matrix(data)
    rows = converted.data.rows
    converted.weights = pins.floats(task.row_weights(), rows)
    converted.classes = task.classes
    if converted.classes > 0:
        converted.labels = <const int32_t*>pins.pointer(task.targets, INT32, rows)
    elif task.targets is not None:
        converted.targets = pins.floats(task.targets, rows)
    if start is not None:
        converted.start = pins.matrix(start)
    return converted


def train(machine, kernel, data, task, start, options, context):
    cdef Call call = Call(context)
    cdef Machine parameters
    parameters.kind = machine.kind
    parameters.C = machine.C
    parameters.nu = machine.nu
    parameters.epsilon = machine.epsilon
    parameters.tol = machine.tol

    cdef Options limits
    limits.max_steps = options.max_steps
    limits.shrinking = options.shrinking
    limits.cache_bytes = options.cache_bytes
    limits.overrides = options.overrides._asdict()
    if options.checkpoints is not None:
        limits.checkpoints = (<Checkpoints?>options.checkpoints).core.get()

    cdef Kernel function = as_kernel(kernel)
    if callable(data):
        function.callback = kernel_block
        function.host = <void*>call
        call.kernel_block, data = data, len(task.weights)
    cdef TrainingSet examples = as_training_set(call, data, task, start)

    cdef Trained trained
    with call, nogil:
        trained = train_kernel(parameters, function, examples, limits, dereference(call.team))
    return {
        "row_start": copy_out(trained.row_start.data(), trained.row_start.size(), INDEX),
        "samples": copy_out(trained.samples.data(), trained.samples.size(), INDEX),
        "coefficients": copy_out(trained.coefficients.data(), trained.samples.size(), FLOAT64),
        "scores": copy_out(trained.scores.data(), trained.scores.size(), FLOAT64),
        "intercepts": copy_out(trained.intercepts.data(), trained.intercepts.size(), FLOAT64),
        "reports": as_reports(trained.reports),
        "counters": trained.counters,
    }
