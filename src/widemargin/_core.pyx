# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
"""The bridge to the C++ core: buffers, the GIL, signals and exceptions. See _core.pyi."""

from cpython.exc cimport PyErr_CheckSignals
from cython.operator cimport dereference
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy
from libcpp cimport bool as cpp_bool
from libcpp.memory cimport unique_ptr
from libcpp.vector cimport vector

from . cimport _cpp as cpp

from threading import current_thread, main_thread

import numpy as np

REPORT = np.dtype(
    [("status", np.uint8), ("steps", np.int64)]
    + [
        (name, np.float64)
        for name in (
            "kkt_violation", "primal_objective", "dual_objective", "duality_gap",
            "squared_norm", "norm_bound", "kernel_scale",
        )
    ],
    align=True,
)
assert REPORT.itemsize == sizeof(cpp.Report)


def isa_is_available(int isa):
    return cpp.is_available(<cpp.Isa>isa)


cdef class Pins:
    """Hands out pointers into arrays, and keeps the arrays alive."""

    cdef list arrays

    def __cinit__(self):
        self.arrays = []

    cdef const void* pointer(self, values, dtype, Py_ssize_t size) except NULL:
        array = np.ascontiguousarray(values, dtype)
        if array.size != size:
            raise ValueError(f"Expected {size} values, but got {array.size}.")
        if size == 0 or not array.flags.aligned:
            array = np.append(array, dtype(0))
        self.arrays.append(array)
        cdef const unsigned char[::1] raw = array.reshape(-1).view(np.uint8)
        return &raw[0]

    cdef cpp.Matrix matrix(self, data) except *:
        """A view of an array or of CSR. A mere row count gives a matrix without columns."""
        cdef cpp.Matrix view
        if isinstance(data, int):
            view.rows = data
            return view
        view.rows, view.columns = data.shape
        if not isinstance(data, np.ndarray):
            view.row_start = <const int64_t*>self.pointer(data.indptr, np.int64, view.rows + 1)
            stored = view.row_start[view.rows]
            view.column_of = <const int32_t*>self.pointer(data.indices, np.int32, stored)
            view.float64 = <const double*>self.pointer(data.data, np.float64, stored)
        elif data.dtype == np.float32:
            view.float32 = <const float*>self.pointer(data, np.float32, data.size)
        else:
            view.float64 = <const double*>self.pointer(data, np.float64, data.size)
        return view


cdef object copy_out(const void* values, size_t count, dtype):
    array = np.empty(count, dtype)
    cdef unsigned char[::1] raw = array.view(np.uint8)
    if count > 0:
        memcpy(&raw[0], values, raw.shape[0])
    return array


cdef class Call(Pins):
    """One call into the core. As a context, it raises what a callback or a signal raised."""

    cdef unique_ptr[cpp.Team] team
    cdef object on_progress
    cdef object kernel_block
    cdef object error

    def __init__(self, run):
        cdef cpp.TeamSettings settings
        settings.threads = run.threads
        settings.isa = <cpp.Isa><int>run.isa
        settings.max_seconds = run.seconds_left()
        # Only the main thread gets signals; another has no need to take the GIL.
        if run.on_progress is not None or current_thread() is main_thread():
            settings.poll = poll
        settings.host = <void*>self
        self.on_progress = run.on_progress
        self.team.reset(new cpp.Team(settings))

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        self.team.reset()
        cause, self.error = self.error, None
        if cause is not None:
            try:
                raise cause from cause.__cause__
            finally:
                cause = None  # or its traceback would hold this frame, and the data, in a cycle


cdef cpp_bool poll(void* host, const cpp.Progress& progress) noexcept with gil:
    cdef Call call = <Call>host
    try:
        PyErr_CheckSignals()
        if call.on_progress is not None:
            call.on_progress(progress.problems_done, progress.violation)
    except BaseException as error:
        call.error = error
        return False
    return True


cdef cpp_bool kernel_block(
    void* host,
    const int64_t* left,
    int64_t left_count,
    const int64_t* right,
    int64_t right_count,
    double* out,
) noexcept with gil:
    cdef Call call = <Call>host
    try:
        block = call.kernel_block(
            copy_out(left, left_count, np.int64), copy_out(right, right_count, np.int64)
        )
        pins = Pins()
        size = left_count * right_count
        memcpy(out, pins.pointer(block, np.float64, size), size * sizeof(double))
    except BaseException as error:
        call.error = error
        return False
    return True


cdef cpp.Kernel as_kernel(kernel) except *:
    cdef cpp.Kernel converted
    converted.kind = <cpp.KernelKind><int>kernel.code
    converted.gamma = kernel.gamma
    converted.coef0 = kernel.coef0
    converted.degree = kernel.degree
    return converted


cdef object as_reports(const vector[cpp.Report]& reports):
    return copy_out(reports.const_data(), reports.size(), REPORT)


def weighted_variance(data, weights, run):
    cdef Call call = Call(run)
    cdef cpp.Matrix view = call.matrix(data)
    cdef const double* row_weights = <const double*>call.pointer(weights, np.float64, view.rows)
    cdef double variance = 0
    with call, nogil:
        variance = cpp.weighted_variance(view, row_weights, dereference(call.team))
    return variance


cdef cpp.TrainingSet as_training_set(Pins pins, data, task, start) except *:
    cdef cpp.TrainingSet converted
    converted.data = pins.matrix(data)
    rows = converted.data.rows
    converted.weights = <const double*>pins.pointer(task.weights, np.float64, rows)
    converted.classes = task.classes
    if task.classes > 0:
        converted.labels = <const int32_t*>pins.pointer(task.targets, np.int32, rows)
    elif task.targets is not None:
        converted.targets = <const double*>pins.pointer(task.targets, np.float64, rows)
    if start is not None:
        converted.start = pins.matrix(start)
    return converted


def train(machine, kernel, data, task, start, options, run):
    cdef Call call = Call(run)
    cdef cpp.Machine parameters
    parameters.kind = <cpp.MachineKind><int>machine.code
    parameters.C = machine.C
    parameters.nu = machine.nu
    parameters.epsilon = machine.epsilon
    parameters.tol = machine.tol

    cdef cpp.Options limits
    limits.max_steps = options.max_steps
    limits.shrinking = options.shrinking
    limits.cache_bytes = options.cache_bytes
    limits.overrides = options.overrides._asdict()

    cdef cpp.Kernel function = as_kernel(kernel)
    if callable(data):
        function.callback = kernel_block
        function.host = <void*>call
        call.kernel_block, data = data, len(task.weights)
    cdef cpp.TrainingSet examples = as_training_set(call, data, task, start)

    cdef cpp.Trained trained
    with call, nogil:
        trained = cpp.train(parameters, function, examples, limits, dereference(call.team))
    return {
        "row_start": copy_out(trained.row_start.data(), trained.row_start.size(), np.int64),
        "samples": copy_out(trained.samples.data(), trained.samples.size(), np.int64),
        "coefficients": copy_out(trained.coefficients.data(), trained.samples.size(), np.float64),
        "scores": copy_out(trained.scores.data(), trained.scores.size(), np.float64),
        "intercepts": copy_out(trained.intercepts.data(), trained.intercepts.size(), np.float64),
        "reports": as_reports(trained.reports),
        "counters": trained.counters,
    }


cdef class Predictor(Pins):
    cdef unique_ptr[cpp.Predictor] predictor
    cdef int64_t functions

    def __init__(self, kernel, vectors, coefficients, intercepts, classes, run):
        cdef cpp.Model model
        model.kernel = as_kernel(kernel)
        model.vectors = self.matrix(vectors)
        model.coefficients = self.matrix(coefficients)
        self.functions = model.coefficients.rows
        model.intercepts = <const double*>self.pointer(intercepts, np.float64, self.functions)
        model.classes = classes
        cdef Call call = Call(run)
        with call, nogil:
            self.predictor.reset(new cpp.Predictor(model, dereference(call.team)))

    def decide(self, queries, run):
        cdef Call call = Call(run)
        cdef cpp.Matrix view = call.matrix(queries)
        scores = np.empty((view.rows, self.functions))
        cdef double[:, ::1] out = scores
        with call, nogil:
            self.predictor.get().decide(view, &out[0, 0], dereference(call.team))
        return scores

    def screen(self, queries, run):
        cdef Call call = Call(run)
        cdef cpp.Matrix view = call.matrix(queries)
        winners = np.empty(view.rows, np.int32)
        cdef int32_t[::1] out = winners
        with call, nogil:
            self.predictor.get().screen(view, &out[0], dereference(call.team))
        return winners


include "_linear.pxi"
