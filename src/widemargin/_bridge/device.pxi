# Kernel values from a device: the core's calls, answered by Python on whichever thread makes them.

from cpython.ref cimport Py_INCREF, Py_XDECREF, PyObject
from libcpp.set cimport set as cpp_set


cdef extern from "simd/tiles.h" namespace "widemargin::simd" nogil:
    cpdef enum class Metric(uint8_t):
        dot
        squared_distance
        manhattan
        chi2

    cpdef enum class Link(uint8_t):
        identity
        power
        exp2
        tanh


cdef extern from "kernel/device/device.h" namespace "widemargin" nogil:
    cdef cppclass Bias:
        double constant
        double slope

    cdef cppclass Range:
        Index begin
        Index end

    cdef cppclass TilePlan:
        Metric metric
        Link link
        double scale
        int degree
        Bias bias
        vector[double] centre
        double value_cost

    cdef cppclass TileCall:
        void* tile
        void* list
        Range range
        const Index* terms
        const double* weights
        Index count
        cpp_bool float32

    cdef cppclass Device:
        void* (*open_tile)(void*, const TilePlan&) noexcept
        void* (*upload_list)(void*, const Index*, Index) noexcept
        void* (*evaluate)(void*, const TileCall&, const void**) noexcept
        void (*release)(void*) noexcept
        void* host
        double batch_cycles
        double call_cycles
        double fetch_cycles

    SourceFactory device_sources(const Device&) except +
    TilePlan plan_of "widemargin::plan_tile"(const Matrix&, const Kernel&, Team&) except +


cdef extern from "kernel/conformance.h" namespace "widemargin" nogil:
    cpp_set[string] broken_promises(
        const SourceFactory&, const Matrix&, const Kernel&, cpp_bool, Team&
    ) except +


cdef tuple as_plan(const TilePlan& plan):
    centre = copy_out(plan.centre.data(), plan.centre.size(), FLOAT64)
    bias = plan.bias.constant, plan.bias.slope
    return plan.metric, plan.link, plan.scale, plan.degree, bias, centre, plan.value_cost


def plan_tile(kernel, vectors, context):
    cdef Call call = Call(context)
    cdef Kernel formula = as_kernel(kernel)
    cdef Matrix view = call.matrix(vectors)
    cdef TilePlan plan
    with call, nogil:
        plan = plan_of(view, formula, dereference(call.team))
    return as_plan(plan)


cdef class DeviceSources(Sources):
    cdef void* data

    def __dealloc__(self):
        release_object(self.data)

    def __init__(self, device_data, costs):
        cdef Device device
        device.open_tile, device.upload_list = open_tile, upload_list
        device.evaluate, device.release = evaluate_tile, release_object
        device.host = <void*>self
        device.batch_cycles, device.call_cycles, device.fetch_cycles = costs
        self.factory, self.data = device_sources(device), hand_over(device_data)

    def broken_promises(self, kernel, data, bint last_digits, context):
        cdef Call call = Call(context)
        cdef Kernel formula = as_kernel(kernel)
        cdef Matrix view = call.matrix(data)
        cdef cpp_set[string] found
        self.call = call
        with call, nogil:
            found = broken_promises(
                self.factory, view, formula, last_digits, dereference(call.team)
            )
        return [promise.decode() for promise in found]


cdef object ask(void* host, str method, tuple arguments):
    """PyTorch would abort a daemon thread that outlasted Python, so the exit ends that thread."""
    if ExitGuard.exit_has_begun():
        raise SystemExit
    return delaying_exit(getattr(<object>(<DeviceSources>host).data, method), arguments)


cdef void* hand_over(held) noexcept:
    Py_INCREF(held)
    return <void*>held


cdef void release_object(void* held) noexcept with gil:
    """Freeing a tensor enters PyTorch too, so the exit waits for it, and then frees none."""
    global callbacks
    cdef ExitGuard guard
    guard.hold()
    if not ExitGuard.exit_has_begun():
        callbacks += 1
        Py_XDECREF(<PyObject*>held)
        callbacks -= 1


cdef void* open_tile(void* host, const TilePlan& plan) noexcept with gil:
    cdef ExitGuard guard
    guard.hold()
    try:
        return hand_over(ask(host, "open_tile", (as_plan(plan),)))
    except BaseException as error:
        (<Sources>host).call.fail(error)
        return NULL


cdef void* upload_list(void* host, const Index* samples, Index count) noexcept with gil:
    cdef ExitGuard guard
    guard.hold()
    try:
        return hand_over(ask(host, "upload_list", (copy_out(samples, count, INDEX),)))
    except BaseException as error:
        (<Sources>host).call.fail(error)
        return NULL


cdef void* evaluate_tile(void* host, const TileCall& call, const void** values) noexcept with gil:
    cdef ExitGuard guard
    guard.hold()
    try:
        terms = copy_out(call.terms, call.count, INDEX)
        weights = None if call.weights == NULL else copy_out(call.weights, call.count, FLOAT64)
        positions = <object>call.list, slice(call.range.begin, call.range.end)
        found = ask(host, "evaluate", (<object>call.tile, terms, weights, *positions, call.float32))
        values[0] = address(found)
        return hand_over(found)
    except BaseException as error:
        (<Sources>host).call.fail(error)
        return NULL
