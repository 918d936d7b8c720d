# The process around the core: its environment, its CPUs and its exit.

import atexit
from time import sleep

from libc.stdlib cimport getenv
from libcpp.string cimport string


cdef extern from "base/affinity.h" namespace "widemargin::affinity" nogil:
    string mask() except +
    void note_pinned(const vector[int]&) except +
    void unpin()


cdef extern from * nogil:
    """
    #include <atomic>
    #include <chrono>
    #include <thread>

    // Many packages have a _core. threadpoolctl knows ours by this symbol.
    extern "C" Py_EXPORTED_SYMBOL void widemargin_core() {}

    // Once Python is finalising, it ends any other thread that asks for the GIL by unwinding its
    // stack, which aborts the process in the core's noexcept frames. A callback that holds one of
    // these sleeps instead until the process is gone, as every thread does from Python 3.14 on.
    struct ExitGuard {
      static inline std::atomic<std::thread::id> exiting{};

      ExitGuard() { sleep_if_finalising(); }
      ~ExitGuard() { sleep_if_finalising(); }
      void hold() {}  // Cython leaves out a variable that is never used

      static void begin_exit() { exiting = std::this_thread::get_id(); }
      static bool exit_has_begun() { return exiting.load() != std::thread::id(); }
      static void sleep_if_finalising() {
        while (exit_has_begun() && exiting.load() != std::this_thread::get_id() &&
               !Py_IsInitialized()) {
          std::this_thread::sleep_for(std::chrono::hours(1));
        }
      }
    };
    """
    cdef cppclass ExitGuard:
        void hold()

        @staticmethod
        void begin_exit()

        @staticmethod
        cpp_bool exit_has_begun()


# How many callbacks are running that the exit must wait for.
cdef int callbacks = 0


@atexit.register
def begin_exit():
    """Python aborts if a thread is still in stderr or PyTorch, so this waits up to 10 seconds."""
    ExitGuard.begin_exit()
    for _ in range(10_000):
        if callbacks == 0:
            break
        sleep(0.001)


cdef object delaying_exit(callback, arguments):
    global callbacks
    callbacks += 1
    try:
        return callback(*arguments)
    finally:
        callbacks -= 1


cdef bytes variable(const char* name):
    cdef const char* value = getenv(name)
    return b"" if value == NULL else value


def surroundings():
    return variable("WIDEMARGIN_ISA"), variable("OMP_NUM_THREADS"), <bytes>mask()


def note_thread_pinned(given):
    note_pinned(given)
