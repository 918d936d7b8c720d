# Training on partitions: the workers' checks and sums, and the driver's Newton steps.

cdef extern from "partitioned/check.h" namespace "widemargin::partitioned" nogil:
    cdef cppclass PartitionLoss "widemargin::partitioned::Loss":
        pass

    cdef cppclass PartitionBatch "widemargin::partitioned::Batch":
        Index rows
        const Index* numbers
        const double* targets
        const double* weights

    cdef cppclass DualCoefficients "widemargin::partitioned::Coefficients":
        Matrix values
        const Index* support
        const double* intercepts

    cdef cppclass GapSums:
        pass

    void check_batch "widemargin::partitioned::check_rows"(
        const PartitionLoss*, Index, const PartitionBatch&, const double*,
        const DualCoefficients&, double*, GapSums*, Team&
    ) except +


cdef extern from "partitioned/newton.h" namespace "widemargin::partitioned" nogil:
    cdef cppclass Probe:
        PartitionLoss loss
        const double* point
        double smoothing
        double reach
        cpp_bool hessian

    vector[double] sum_batch "widemargin::partitioned::sum_rows"(
        const Matrix&, double, const PartitionBatch&, const Probe&, Team&
    ) except +

    cdef cppclass SummedOptions "widemargin::partitioned::NewtonOptions":
        double tol
        double smoothing
        double reach
        cpp_bool hessian
        cpp_bool free_intercept

    cdef cppclass CoreSummedNewton "widemargin::partitioned::SummedNewton":
        CoreSummedNewton(const PartitionLoss&, vector[double], const SummedOptions&) except +
        const vector[double]& point()
        double smoothing()
        double reach()
        cpp_bool advance(const vector[double]&, Team&) except +
        const vector[double]& best_point()
        Report report()


cdef const PartitionLoss* as_losses(Pins pins, losses, Index count) except NULL:
    size = count * (sizeof(PartitionLoss) // sizeof(double))
    return <const PartitionLoss*>pins.floats(losses, size)


cdef PartitionBatch as_batch(Pins pins, rows) except *:
    cdef PartitionBatch batch
    batch.rows = len(rows)
    batch.numbers = <const Index*>pins.pointer(rows.numbers, INDEX, batch.rows)
    batch.targets = pins.floats(rows.targets, batch.rows)
    batch.weights = pins.floats(rows.weights, batch.rows)
    return batch


cdef vector[double] vector_of_floats(values) except *:
    cdef Pins pins = Pins()
    cdef vector[double] converted = vector[double](len(values))
    memcpy(converted.data(), pins.floats(values, len(values)), converted.size() * sizeof(double))
    return converted


cdef object array_of_floats(const vector[double]& values):
    return copy_out(values.const_data(), values.size(), FLOAT64)


def check_rows(losses, rows, scores, model, context):
    cdef Call call = Call(context)
    cdef Index problems = len(losses)
    cdef const PartitionLoss* table = as_losses(call, losses, problems)
    cdef PartitionBatch batch = as_batch(call, rows)
    cdef const double* values = call.floats(scores, batch.rows * problems)
    cdef DualCoefficients duals
    if model is not None:
        duals.values = call.matrix(model.coefficients)
        duals.support = <const Index*>call.pointer(model.support, INDEX, duals.values.columns)
        duals.intercepts = call.floats(model.intercept, problems)
    excesses, sums = empty(batch.rows), empty((problems, sizeof(GapSums) // sizeof(double)))
    cdef double* by_row = <double*>address(excesses)
    cdef GapSums* by_problem = <GapSums*>address(sums)
    with call, nogil:
        check_batch(
            table, problems, batch, values, duals, by_row, by_problem, dereference(call.team)
        )
    return excesses, sums


def sum_rows(rows, double constant, hessian, wanted, context):
    loss, point, smoothing, reach = wanted
    cdef Call call = Call(context)
    cdef Matrix view = call.matrix(rows.X)
    cdef PartitionBatch batch = as_batch(call, rows)
    cdef Probe probe
    probe.loss = as_losses(call, loss, 1)[0]
    probe.point = call.floats(point, view.columns + 1)
    probe.smoothing = smoothing
    probe.reach = reach
    probe.hessian = hessian
    cdef vector[double] sums
    with call, nogil:
        sums = sum_batch(view, constant, batch, probe, dereference(call.team))
    return array_of_floats(sums)


cdef class SummedNewton(Pins):
    cdef unique_ptr[CoreSummedNewton] solver
    cdef object loss

    def __init__(self, loss, start, tol, smoothing, reach, hessian, free_intercept):
        cdef SummedOptions options
        options.tol = tol
        options.smoothing = smoothing
        options.reach = reach
        options.hessian = hessian
        options.free_intercept = free_intercept
        self.loss = loss
        self.solver.reset(
            new CoreSummedNewton(as_losses(self, loss, 1)[0], vector_of_floats(start), options)
        )

    def probe(self):
        cdef CoreSummedNewton* solver = self.solver.get()
        return self.loss, array_of_floats(solver.point()), solver.smoothing(), solver.reach()

    def advance(self, sums, context):
        cdef Call call = Call(context)
        cdef vector[double] values = vector_of_floats(sums)
        cdef cpp_bool goes_on = False
        with call, nogil:
            goes_on = self.solver.get().advance(values, dereference(call.team))
        return goes_on

    def best_point(self):
        return array_of_floats(self.solver.get().best_point())

    def reports(self):
        cdef Report report = self.solver.get().report()
        return copy_out(&report, 1, REPORT)
