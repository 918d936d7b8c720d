# The C++ core's declarations.

from libc.stdint cimport int32_t, int64_t
from libcpp cimport bool
from libcpp.vector cimport vector


cdef extern from "base/matrix.h" namespace "widemargin" nogil:
    cdef cppclass Matrix:
        int64_t rows
        int64_t columns
        const double* float64
        const float* float32
        const int32_t* column_of
        const int64_t* row_start


cdef extern from "base/report.h" namespace "widemargin" nogil:
    cdef enum class Status:
        pass

    cdef cppclass Report:
        Status status
        int64_t steps
        double kkt_violation
        double primal_objective
        double dual_objective
        double duality_gap
        double squared_norm
        double norm_bound
        double kernel_scale


cdef extern from "base/team.h" namespace "widemargin" nogil:
    cdef enum class Isa:
        pass

    bool is_available(Isa)

    cdef cppclass Progress:
        int64_t problems_done
        double violation

    cdef cppclass TeamSettings:
        int threads
        Isa isa
        double max_seconds
        bool (*poll)(void*, const Progress&) noexcept
        void* host

    cdef cppclass Team:
        Team(const TeamSettings&) except +


cdef extern from "kernel/kernel.h" namespace "widemargin" nogil:
    cdef enum class KernelKind:
        pass

    cdef cppclass Kernel:
        KernelKind kind
        double gamma
        double coef0
        int degree
        bool (*callback)(void*, const int64_t*, int64_t, const int64_t*, int64_t, double*) noexcept
        void* host


cdef extern from "kernel/variance.h" namespace "widemargin" nogil:
    double weighted_variance(const Matrix&, const double*, Team&) except +


cdef extern from "qp/problem.h" namespace "widemargin::qp" nogil:
    cdef struct Overrides:
        int64_t working_set
        bool cache
        bool float32
        bool pilot

    cdef struct Counters:
        int64_t rounds
        int64_t shrinks
        int64_t evictions
        int64_t newton_steps
        int64_t float32_rounds
        int64_t rechecked_rows
        int64_t pilots
        int64_t shared_rows

    cdef cppclass Options:
        int64_t max_steps
        bool shrinking
        int64_t cache_bytes
        Overrides overrides


cdef extern from "train/train.h" namespace "widemargin" nogil:
    cdef enum class MachineKind:
        pass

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
        int64_t classes
        Matrix start

    cdef cppclass Trained:
        vector[int64_t] row_start
        vector[int64_t] samples
        vector[double] coefficients
        vector[double] scores
        vector[double] intercepts
        vector[Report] reports
        Counters counters

    Trained train(const Machine&, const Kernel&, const TrainingSet&, const Options&, Team&) except +


cdef extern from "model/predictor.h" namespace "widemargin" nogil:
    cdef cppclass Model:
        Kernel kernel
        Matrix vectors
        Matrix coefficients
        const double* intercepts
        int64_t classes

    cdef cppclass Predictor:
        Predictor(const Model&, Team&) except +
        void decide(const Matrix&, double*, Team&) except +
        void screen(const Matrix&, int32_t*, Team&) except +


cdef extern from "linear/train.h" namespace "widemargin::linear" nogil:
    cdef enum class Method:
        pass

    cdef struct Objective:
        double C
        double epsilon
        double intercept_scaling
        bool squared
        bool l1
        bool free_intercept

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
        int64_t classes
        vector[Contrast] contrasts
        bool wants_multipliers

    cdef cppclass Start:
        const double* coefficients
        const double* intercepts
        Matrix multipliers

    cdef cppclass LinearOptions "widemargin::linear::Options":
        double tol
        int64_t max_steps
        Method method

    cdef cppclass LinearTrained "widemargin::linear::Trained":
        vector[Report] reports
        vector[int64_t] row_start
        vector[int64_t] samples
        vector[double] multipliers

    LinearTrained train_linear "widemargin::linear::train"(
        const Objective&, const LinearTask&, const Start&, const LinearOptions&, double*, double*,
        Team&
    ) except +

    void score(const Matrix&, const Matrix&, double*, Team&) except +
