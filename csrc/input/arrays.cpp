#include "input/arrays.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/buffer.h"
#include "base/passes.h"

namespace widemargin {
namespace {

// The values of one task. Fresh pages are dear, and these fill whole huge ones.
constexpr Index kValuesATask = Index{1} << 19;
// Columns that lie apart are copied in bands, whose cache lines then serve the next rows too.
constexpr Index kBand = 32;
constexpr Index kLeastBandRows = 16;
// A table of labels may be this much longer than their list.
constexpr std::uint64_t kSpareLabels = 1024;

}  // namespace

// Zero times a value is zero, unless the value is NaN or infinite.
template <class T>
bool are_finite(std::span<const T> values) {
  constexpr std::size_t kChains = 128 / sizeof(T);  // independent sums, so that the loop vectorises
  std::array<T, kChains> sums{};
  for (; values.size() >= kChains; values = values.subspan(kChains)) {
    for (std::size_t chain = 0; chain < kChains; ++chain) sums[chain] += 0 * values[chain];
  }
  for (std::size_t chain = 0; chain < values.size(); ++chain) sums[chain] += 0 * values[chain];
  return std::reduce(sums.begin(), sums.end()) == 0;
}

template <class T>
bool are_finite(std::span<const T> values, Team& team) {
  const auto faults = [&](Range piece) {
    return are_finite(values.subspan(piece.begin, piece.size())) ? 0 : 1;
  };
  return reduce({0, std::ssize(values)}, kValuesATask, team, faults, kAdd) == 0;
}

bool is_canonical(const Matrix& matrix) {
  if (!matrix.has_ordered_rows()) return false;
  const Index* starts = matrix.row_start;
  for (Index row = 0; row < matrix.rows; ++row) {
    const std::span columns(matrix.column_of + starts[row], matrix.column_of + starts[row + 1]);
    if (columns.empty()) continue;
    int faults = columns.front() < 0 || columns.back() >= matrix.columns ? 1 : 0;
    for (std::size_t k = 1; k < columns.size(); ++k) faults |= columns[k - 1] >= columns[k] ? 1 : 0;
    if (faults != 0) return false;
  }
  return true;
}

template <class T, class Out>
void copy_rows(const Strided<T>& matrix, std::span<const Index> rows, Out* out, Team& team) {
  const Index columns = matrix.columns;
  const Index step = matrix.column_step;
  const bool is_small = std::ssize(rows) * columns <= kValuesATask;  // too small for huge pages
  const Index grain = is_small ? kPassGrain : ceil_div(kValuesATask, columns);
  const auto row = [&](Index t) { return matrix.first + rows[t] * matrix.row_step; };
  if (step == 1) {
    return team.for_each_piece({0, std::ssize(rows)}, grain, [&](Range piece) {
      for (Index t = piece.begin; t < piece.end; ++t)
        std::copy_n(row(t), columns, out + t * columns);
    });
  }
  // In Fortran order, the next band is one stretch of kBand * step values. If half of the rows or
  // more are copied, nearly all of it will be read, so each row fetches a share of it ahead.
  const Index count = std::ssize(rows);
  const bool is_wide = count > 0 && count < columns;
  const Index share =
      is_wide && matrix.row_step == 1 && step <= 2 * count ? kBand * step / count : 0;
  const auto copy = [&](Range some_rows, Range some_columns) {
    for (Index first = some_columns.begin; first < some_columns.end; first += kBand) {
      const Index end = std::min(first + kBand, some_columns.end);
      for (Index t = some_rows.begin; t < some_rows.end; ++t) {
        for (Index k = 0; k < share && end + kBand < columns; k += kCacheLine / sizeof(T))
          __builtin_prefetch(matrix.first + end * step + t * share + k);
        const T* values = row(t);
        for (Index j = first; j < end; ++j) out[t * columns + j] = values[j * step];
      }
    }
  };
  // Tasks divide the longer side, so that each cache line of the matrix is read by few of them.
  if (is_wide) {
    team.for_each_piece({0, columns}, round_up(ceil_div(kValuesATask, count), kBand),
                        [&](Range piece) { copy({0, count}, piece); });
  } else {
    team.for_each_piece({0, count}, round_up(grain, kLeastBandRows),
                        [&](Range piece) { copy(piece, {0, columns}); });
  }
}

std::vector<Index> encode_labels(std::span<const Index> labels, Index* places) {
  if (labels.empty()) return {};
  const auto [least, greatest] = std::ranges::minmax(labels);
  const auto range = static_cast<std::uint64_t>(greatest) - static_cast<std::uint64_t>(least);
  if (range > labels.size() + kSpareLabels) return {};
  std::vector<Index> table(range + 1);  // whether a label occurs, and then its place
  for (const Index label : labels) table[label - least] = 1;
  std::vector<Index> distinct;
  for (Index k = 0; k < std::ssize(table); ++k) {
    if (table[k] == 0) continue;
    table[k] = std::ssize(distinct);
    distinct.push_back(least + k);
  }
  for (const Index label : labels) *places++ = table[label - least];
  return distinct;
}

template bool are_finite(std::span<const float>);
template bool are_finite(std::span<const double>);
template bool are_finite(std::span<const float>, Team&);
template bool are_finite(std::span<const double>, Team&);
template void copy_rows(const Strided<float>&, std::span<const Index>, float*, Team&);
template void copy_rows(const Strided<float>&, std::span<const Index>, double*, Team&);
template void copy_rows(const Strided<double>&, std::span<const Index>, double*, Team&);

}  // namespace widemargin
