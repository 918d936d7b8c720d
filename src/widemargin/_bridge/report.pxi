# The solvers' reports, as a structured array.

cdef extern from "base/report.h" namespace "widemargin" nogil:
    cpdef enum class Status(uint8_t):
        optimal
        max_iter
        max_time
        stalled
        imprecise
        no_margin
        unbounded
        skipped

    cdef cppclass Report:
        Status status
        Index steps
        double kkt_violation
        double primal_objective
        double dual_objective
        double duality_gap
        double squared_norm
        double norm_bound
        double kernel_scale
        cpp_bool capped


cdef object report_dtype():
    """With the offsets that the compiler chose."""
    cdef Report report
    cdef char* start = <char*>&report
    fields = {
        "status": (np.uint8, <char*>&report.status - start),
        "steps": (INDEX, <char*>&report.steps - start),
        "kkt_violation": (FLOAT64, <char*>&report.kkt_violation - start),
        "primal_objective": (FLOAT64, <char*>&report.primal_objective - start),
        "dual_objective": (FLOAT64, <char*>&report.dual_objective - start),
        "duality_gap": (FLOAT64, <char*>&report.duality_gap - start),
        "squared_norm": (FLOAT64, <char*>&report.squared_norm - start),
        "norm_bound": (FLOAT64, <char*>&report.norm_bound - start),
        "kernel_scale": (FLOAT64, <char*>&report.kernel_scale - start),
        "capped": (np.bool_, <char*>&report.capped - start),
    }
    return np.dtype(fields, align=True)


REPORT = report_dtype()
assert REPORT.itemsize == sizeof(Report)


cdef object as_reports(const vector[Report]& reports):
    return copy_out(reports.const_data(), reports.size(), REPORT)
