# The steps of choosing a capped model's basis, for rows that are not all in memory.

cdef extern from "capped/basis.h" namespace "widemargin::capped" nogil:
    Index candidates_for(Index places)
    vector[Index] candidates_of(const Matrix&, IndexSpan, Index, Team&, const Index*) except +
    vector[Index] core_split_cap "widemargin::capped::split_cap"(IndexSpan, Index) except +
    vector[Index] core_independent_rows "widemargin::capped::independent_rows"(
        const Matrix&, const Kernel&, Index, bint, Team&
    ) except +


def candidate_rows(data, numbers, rows, Index places, context):
    cdef Call call = Call(context)
    cdef Matrix view = call.matrix(data)
    cdef const Index* known = <const Index*>call.pointer(numbers, INDEX, view.rows)
    cdef IndexSpan listed = IndexSpan(<const Index*>call.pointer(rows, INDEX, len(rows)), len(rows))
    cdef vector[Index] kept
    with call, nogil:
        kept = candidates_of(
            view, listed, candidates_for(places), dereference(call.team), known
        )
    return copy_out(kept.data(), kept.size(), INDEX)


def split_cap(sizes, Index cap):
    cdef Pins pins = Pins()
    cdef const Index* first = <const Index*>pins.pointer(sizes, INDEX, len(sizes))
    cdef vector[Index] places = core_split_cap(IndexSpan(first, len(sizes)), cap)
    return copy_out(places.data(), places.size(), INDEX)


def independent_rows(kernel, data, Index most, context, bint chooses):
    cdef Call call = Call(context)
    cdef Kernel formula = as_kernel(kernel)
    cdef Matrix view = call.matrix(data)
    cdef vector[Index] rows
    with call, nogil:
        rows = core_independent_rows(view, formula, most, chooses, dereference(call.team))
    return copy_out(rows.data(), rows.size(), INDEX)
