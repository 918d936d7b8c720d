# The steps of choosing a capped model's basis, for rows that are not all in memory.

cdef extern from "capped/basis.h" namespace "widemargin::capped" nogil:
    const Index kCandidatesAPlace
    uint64_t candidate_key(Index)
    vector[Index] core_split_cap "widemargin::capped::split_cap"(IndexSpan, Index) except +
    vector[Index] core_independent_rows "widemargin::capped::independent_rows"(
        const Matrix&, const Kernel&, Index, Team&
    ) except +


CANDIDATES_A_PLACE = kCandidatesAPlace


def candidate_keys(numbers):
    cdef Pins pins = Pins()
    cdef Index k, count = len(numbers)
    cdef const Index* rows = <const Index*>pins.pointer(numbers, INDEX, count)
    cdef vector[uint64_t] keys = vector[uint64_t](count)
    for k in range(count):
        keys[k] = candidate_key(rows[k])
    return copy_out(keys.data(), count, np.dtype(np.uint64))


def split_cap(sizes, Index cap):
    cdef Pins pins = Pins()
    cdef const Index* first = <const Index*>pins.pointer(sizes, INDEX, len(sizes))
    cdef vector[Index] places = core_split_cap(IndexSpan(first, len(sizes)), cap)
    return copy_out(places.data(), places.size(), INDEX)


def independent_rows(kernel, data, Index most, context):
    cdef Call call = Call(context)
    cdef Kernel formula = as_kernel(kernel)
    cdef Matrix view = call.matrix(data)
    cdef vector[Index] rows
    with call, nogil:
        rows = core_independent_rows(view, formula, most, dereference(call.team))
    return copy_out(rows.data(), rows.size(), INDEX)
