# Kernels, machines and options, as the core takes them.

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


cdef extern from "kernel/given/given_source.h" namespace "widemargin" nogil:
    const Index kMostRowsInOneCall


cdef extern from "kernel/given/gram_check.h" namespace "widemargin" nogil:
    cdef struct GramCheck:
        cpp_bool sums_are_finite
        cpp_bool is_symmetric

    GramCheck gram_check_of "widemargin::check_gram"(const Matrix&, Team&) except +


cdef extern from "qp/problem.h" namespace "widemargin::qp" nogil:
    cdef struct Overrides:
        Index working_set
        cpp_bool cache
        cpp_bool float32
        cpp_bool pilot

    cdef struct Seconds:
        double all
        double shared

    cdef struct PhaseSeconds:
        Seconds scan
        Seconds shrink
        Seconds select
        Seconds fill
        Seconds smo
        Seconds update
        Seconds recheck

    cdef struct Counters:
        Index rounds
        Index blocks
        Index shrinks
        Index focuses
        Index evictions
        Index newton_steps
        Index float32_rounds
        Index rechecked_rows
        Index pilots
        Index shared_rows
        PhaseSeconds seconds

    cdef cppclass Options:
        Index max_steps
        cpp_bool shrinking
        Index cache_bytes
        Overrides overrides
        CoreCheckpoints* checkpoints


cdef extern from "train/machine.h" namespace "widemargin" nogil:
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
        Index max_support


MOST_ROWS_IN_ONE_CALL = kMostRowsInOneCall


cdef Kernel as_kernel(kernel) except *:
    cdef Kernel converted
    converted.kind = kernel.spec.kind
    converted.gamma = kernel.gamma
    converted.coef0 = kernel.coef0
    converted.degree = kernel.degree
    return converted


cdef extern from "kernel/native/sliced_source.h" namespace "widemargin" nogil:
    cpp_bool is_very_wide(Index rows, Index columns)


def is_read_by_columns(data):
    """Whether `data` is in Fortran order, and a kernel fit reads it in place all the same."""
    return lies_by_columns(data) and is_very_wide(data.shape[0], data.shape[1])


cdef Matrix training_matrix(Pins pins, data) except *:
    return pins.in_either_order(data) if is_read_by_columns(data) else pins.matrix(data)


def weighted_variance(data, weights, context):
    cdef Call call = Call(context)
    cdef Matrix view = training_matrix(call, data)
    cdef const double* row_weights = call.floats(weights, view.rows)
    cdef double variance = 0
    with call, nogil:
        variance = variance_of(view, row_weights, dereference(call.team))
    return variance


def check_gram(gram, context):
    cdef Call call = Call(context)
    cdef Matrix view = call.matrix(gram)
    cdef GramCheck found
    with call, nogil:
        found = gram_check_of(view, dereference(call.team))
    return found.sums_are_finite, found.is_symmetric


cdef Machine as_machine(machine) except *:
    cdef Machine converted
    converted.kind = machine.kind
    converted.C = machine.C
    converted.nu = machine.nu
    converted.epsilon = machine.epsilon
    converted.tol = machine.tol
    converted.max_support = machine.max_support
    return converted


cdef Options as_options(options) except *:
    cdef Options converted
    overrides = options.overrides
    converted.max_steps = options.max_steps
    converted.shrinking = options.shrinking
    converted.cache_bytes = options.cache_bytes
    converted.overrides = Overrides(
        overrides.working_set, overrides.cache, overrides.float32, overrides.pilot
    )
    if options.checkpoints is not None:
        converted.checkpoints = (<Checkpoints?>options.checkpoints).core.get()
    return converted
