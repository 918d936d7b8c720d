# One call into the core: its threads, its clock, and the way back to Python.

cdef extern from "base/team.h" namespace "widemargin" nogil:
    cpdef enum class Isa(uint8_t):
        baseline
        neon
        avx2
        avx512

    cpp_bool is_available(Isa)
    cpdef double shared_seconds()

    cdef cppclass Progress:
        Index problems_done
        double partly_done
        double violation

    cdef cppclass TeamSettings:
        int threads
        Isa isa
        double max_seconds
        cpp_bool (*poll)(void*, const Progress&) noexcept
        void* host

    cdef cppclass Team:
        Team(const TeamSettings&) except +


def isa_is_available(Isa isa):
    return is_available(isa)


cdef class Call(Pins):
    """As a context manager, it raises what a callback or a signal raised."""

    cdef unique_ptr[Team] team
    cdef object on_progress
    cdef object error

    def __init__(self, context):
        cdef TeamSettings settings
        settings.threads = context.threads
        settings.isa = context.isa
        settings.max_seconds = context.seconds_left()
        self.on_progress = context.on_progress
        on_main_thread = get_ident() == main_thread().ident
        if not on_main_thread:
            unpin()
        # Only the main thread gets signals; another has no need to take the GIL.
        if self.on_progress is not None or on_main_thread:
            settings.poll = poll
        settings.host = <void*>self
        self.team.reset(new Team(settings))

    cdef void fail(self, error) noexcept:
        """The first error is kept, as those of other threads may follow from it."""
        if self.error is None:
            self.error = error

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


cdef cpp_bool poll(void* host, const Progress& progress) noexcept with gil:
    cdef ExitGuard guard
    guard.hold()
    cdef Call call = <Call>host
    try:
        PyErr_CheckSignals()
        if call.on_progress is not None and not ExitGuard.exit_has_begun():
            done = progress.problems_done + progress.partly_done
            delaying_exit(call.on_progress, (done, progress.violation))
    except BaseException as error:
        call.fail(error)
        return False
    return True
