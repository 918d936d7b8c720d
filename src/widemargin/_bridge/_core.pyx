# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
"""The bridge to the C++ core: buffers, the GIL, signals and exceptions. See _core.pyi."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cython.operator cimport dereference
from libc.math cimport INFINITY, fabs, isnan
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy
from libcpp cimport bool as cpp_bool
from libcpp.memory cimport unique_ptr
from libcpp.vector cimport vector

from threading import get_ident, main_thread

import numpy as np

include "arrays.pxi"
include "process.pxi"
include "call.pxi"
include "report.pxi"
include "checkpoint.pxi"
include "calibration.pxi"
include "kernel.pxi"
include "block.pxi"
include "device.pxi"
include "input.pxi"
include "session.pxi"
include "capped.pxi"
include "model.pxi"
include "explain.pxi"
include "linear.pxi"
include "text.pxi"
include "partitioned.pxi"
