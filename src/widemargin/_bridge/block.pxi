# A block of kernel values that many fits share.

cdef extern from "<span>" nogil:
    cdef cppclass IndexSpan "std::span<const widemargin::Index>":
        IndexSpan()
        IndexSpan(const Index*, size_t)


cdef extern from "kernel/block.h" namespace "widemargin" nogil:
    cdef cppclass SourceFactory:
        pass

    SourceFactory cpu_sources "widemargin::make_cpu_source"

    cdef cppclass CoreKernelBlock "widemargin::KernelBlock":
        CoreKernelBlock(const Matrix&, IndexSpan, KernelKind, Team&) except +
        SourceFactory factory(IndexSpan) except +


cdef class Sources:
    """Where a session gets its kernel values."""

    cdef SourceFactory factory
    cdef object owner  # of what the factory points to
    cdef Call call  # the one under way


cdef class KernelBlock(Pins):
    cdef unique_ptr[CoreKernelBlock] block

    def __init__(self, KernelKind kind, data, keys, context):
        """Rows with equal `keys` are kept together."""
        cdef Matrix view = self.matrix(data)
        order = np.argsort(keys, kind="stable")
        cdef const Index* first = <const Index*>self.pointer(order, INDEX, view.rows)
        cdef IndexSpan rows = IndexSpan(first, view.rows)
        cdef Call call = Call(context)
        with call, nogil:
            self.block.reset(new CoreKernelBlock(view, rows, kind, dereference(call.team)))

    def sources(self, rows):
        cdef Pins pins = Pins()
        cdef Sources sources = Sources()
        cdef const Index* first = <const Index*>pins.pointer(rows, INDEX, len(rows))
        sources.factory, sources.owner = self.block.get().factory(IndexSpan(first, len(rows))), self
        return sources
