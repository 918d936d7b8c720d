# Where a kernel fit stood when max_time cut it short.

cdef extern from "qp/checkpoint.h" nogil:
    cdef cppclass CoreCheckpoints "widemargin::qp::Checkpoints":
        CoreCheckpoints(const double*, Index, uint64_t) except +
        vector[double] take() except +


cdef class Checkpoints(Pins):
    cdef unique_ptr[CoreCheckpoints] core

    def __init__(self, saved, uint64_t data_key):
        self.core.reset(new CoreCheckpoints(self.floats(saved, len(saved)), len(saved), data_key))

    def take(self):
        cdef vector[double] saved = dereference(self.core).take()
        return copy_out(saved.data(), saved.size(), FLOAT64) if saved.size() > 0 else None
