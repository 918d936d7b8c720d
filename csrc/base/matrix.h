// A read-only view of the caller's data, one sample a row.
#pragma once

#include <algorithm>
#include <cstdint>
#include <stdexcept>

#include "base/index.h"

namespace widemargin {

// Dense in either precision, or CSR in float64 with sorted, distinct columns.
struct Matrix {
  Index rows = 0;
  Index columns = 0;
  const double* float64 = nullptr;  // the values: one of these two is set
  const float* float32 = nullptr;
  const std::int32_t* column_of = nullptr;  // CSR only
  const Index* row_start = nullptr;         // CSR only
  // Whether dense values lie column after column. That is so only in a linear machine's prediction,
  // and in a kernel fit on very wide rows. for_each_entry is then right, but slow.
  bool by_columns = false;

  [[nodiscard]] bool is_sparse() const { return row_start != nullptr; }
  // Whether the starts of sparse rows rise from zero, as a caller's may not.
  [[nodiscard]] bool has_ordered_rows() const {
    return !is_sparse() || (row_start[0] == 0 && std::is_sorted(row_start, row_start + rows + 1));
  }
  [[nodiscard]] Index stored() const {
    return is_sparse() ? row_start[rows] - row_start[0] : rows * columns;
  }
  [[nodiscard]] double entries_a_row() const {
    return rows == 0 ? 0 : static_cast<double>(stored()) / static_cast<double>(rows);
  }

  // Among dense values.
  [[nodiscard]] Index place_of(Index row, Index column) const {
    return by_columns ? column * rows + row : row * columns + column;
  }
  [[nodiscard]] double at(Index place) const {
    return float32 != nullptr ? float32[place] : float64[place];
  }

  [[nodiscard]] Matrix slice(Range range) const {
    if (by_columns) throw std::logic_error("rows that lie by columns have no slice");
    Matrix part = *this;
    part.rows = range.size();
    if (is_sparse()) {
      part.row_start += range.begin;
    } else if (float32 != nullptr) {
      part.float32 += range.begin * columns;
    } else {
      part.float64 += range.begin * columns;
    }
    return part;
  }

  // Scattered rows are asked for this many rows before they are read.
  static constexpr Index kPrefetchRows = 8;

  // Starts loading the first two cache lines of a dense row; the hardware follows from there.
  void prefetch(Index row) const {
    if (is_sparse() || by_columns) return;
    const void* start = float32 != nullptr ? static_cast<const void*>(float32 + row * columns)
                                           : float64 + row * columns;
    __builtin_prefetch(start);
    if (columns >= 16) __builtin_prefetch(static_cast<const char*>(start) + 63);
  }

  // Starts loading a row that is read next, as far as a typical row goes: loops that followed its
  // own length would be mispredicted. Past some hundreds of entries, the hardware takes over.
  void prefetch_entries(Index row, Index typical) const {
    const Index first = is_sparse() ? row_start[row] : place_of(row, 0);
    const Index end = first + std::min<Index>(typical, 256);
    for (Index at = first; at < end; at += 8) {
      __builtin_prefetch(float32 != nullptr ? static_cast<const void*>(float32 + at)
                                            : float64 + at);
    }
    for (Index at = first; is_sparse() && at < end; at += 16) __builtin_prefetch(column_of + at);
    asm volatile("");  // GCC drops the calls to a function that only prefetches
  }

  // Calls visit(column, value) for each stored entry of a row, from left to right.
  template <class Visit>
  void for_each_entry(Index row, const Visit& visit) const {
    const Index width = columns;
    if (is_sparse()) {
      const Index end = row_start[row + 1];
      for (Index at = row_start[row]; at < end; ++at) visit(Index{column_of[at]}, float64[at]);
    } else if (by_columns) [[unlikely]] {
      for (Index column = 0; column < width; ++column) visit(column, at(place_of(row, column)));
    } else if (float32 != nullptr) {
      const float* values = float32 + row * width;
      for (Index column = 0; column < width; ++column) visit(column, double{values[column]});
    } else {
      const double* values = float64 + row * width;
      for (Index column = 0; column < width; ++column) visit(column, values[column]);
    }
  }
};

}  // namespace widemargin
