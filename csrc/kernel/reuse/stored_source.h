// A source that draws its values in one precision from a RowStore.
#pragma once

#include <memory>
#include <span>

#include "kernel/reuse/row_store.h"
#include "kernel/source.h"

namespace widemargin {

// It serves the store's samples alone, and the store must outlive it. Its values are those of the
// store's source, and its sums those of a RowCache, bit for bit.
template <class T>
std::unique_ptr<Source> make_stored_source(RowStore<T>& store);

// The same values as float64 columns.
template <class T>
std::unique_ptr<Columns<double>> make_stored_columns(RowStore<T>& store,
                                                     std::span<const Index> samples);

}  // namespace widemargin
