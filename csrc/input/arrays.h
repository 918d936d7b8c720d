// Passes over the caller's arrays, on the way into a fit and out of it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/index.h"
#include "base/matrix.h"
#include "base/team.h"

namespace widemargin {

template <class T>
bool are_finite(std::span<const T> values);

template <class T>
bool are_finite(std::span<const T> values, Team& team);

// Whether CSR rows follow one another from the first entry on, and have rising columns in range.
bool is_canonical(const Matrix& matrix);

// A dense matrix in any memory order. The steps count values, and may be negative.
template <class T>
struct Strided {
  const T* first;
  Index row_step;
  Index column_step;
  Index columns;
};

// out[t] = row rows[t] of the matrix, in row-major order.
template <class T, class Out>
void copy_rows(const Strided<T>& matrix, std::span<const Index> rows, Out* out, Team& team);

// Returns the distinct labels in ascending order, and writes each row's place among them. Returns
// none if they lie too far apart for a table.
std::vector<Index> encode_labels(std::span<const Index> labels, Index* places);

}  // namespace widemargin
