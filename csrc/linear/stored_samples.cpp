#include "linear/stored_samples.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <stdexcept>
#include <utility>

#include "linear/stored_design.h"

namespace widemargin::linear {
namespace {

// Sums of fourth powers must stay within float64.
constexpr double kLargestSquaredLength = 1e120;
// A column is moved if its values differ by less than this fraction of the first one.
constexpr double kNarrowSpread = 0.25;
// Sparse data is made dense where that takes no more memory, or next to none.
constexpr Index kSmallValues = Index{1} << 17;
constexpr Index kEntriesATask = Index{1} << 16;

template <class Task>
void for_each_batch(const Matrix& data, std::span<const Index> rows, Team& team, const Task& task) {
  const Index grain = ceil_div(kEntriesATask, data.stored() / data.rows + 1);
  team.for_each_piece({0, std::ssize(rows)}, grain,
                      [&](Range piece) { task(rows.subspan(piece.begin, piece.size())); });
}

}  // namespace

StoredSamples::StoredSamples(const Matrix& data, std::span<const Index> rows, bool centre,
                             Team& team)
    : matrix_(data), squared_lengths_(data.rows) {
  if (centre) find_offsets(rows, team);
  const Index values = data.rows * data.columns;
  const bool dense = !data.is_sparse() || values <= std::max(kSmallValues, data.stored() * 3 / 2);
  if (!offsets_.empty() || dense == data.is_sparse() || data.by_columns) copy(rows, dense, team);
  measure(rows, team);
}

std::unique_ptr<Design> StoredSamples::design(std::vector<Index> rows, double constant,
                                              Team& team) const {
  return std::make_unique<StoredDesign>(matrix_, std::move(rows), constant, team);
}

// Finds the columns that lie far from zero. Such a column has no zeros, so state it keeps sparse
// data sparse.
void StoredSamples::find_offsets(std::span<const Index> rows, Team& team) {
  Vector first(matrix_.columns);
  matrix_.for_each_entry(rows[0], [&](Index j, double value) { first[j] = value; });
  std::vector<Index> streak(matrix_.columns);  // of rows whose values lie near the first
  for (Index k = 0; k < std::ssize(rows); ++k) {
    bool any = false;
    matrix_.for_each_entry(rows[k], [&](Index j, double value) {
      if (streak[j] < k || !(std::abs(value - first[j]) < kNarrowSpread * std::abs(first[j])))
        return;
      ++streak[j];
      any = true;
    });
    if (!any) return;
    if (k % 256 == 0) team.check();
  }
  for (Index j = 0; j < matrix_.columns; ++j) {
    if (streak[j] < std::ssize(rows)) first[j] = 0;
  }
  offsets_ = std::move(first);
}

void StoredSamples::copy(std::span<const Index> rows, bool dense, Team& team) {
  const Matrix data = matrix_;
  values_.reserve(dense ? data.rows * data.columns : data.row_start[data.rows]);
  for_each_batch(data, rows, team, [&](std::span<const Index> batch) {
    for (const Index row : batch) {
      double* out = values_.data() + (dense ? row * data.columns : data.row_start[row]);
      if (dense) std::fill_n(out, data.columns, 0.0);
      data.for_each_entry(row, [&](Index j, double value) {
        (dense ? out[j] : *out++) = offsets_.empty() ? value : value - offsets_[j];
      });
    }
  });
  if (dense) matrix_ = {data.rows, data.columns};
  matrix_.float64 = values_.data();
}

void StoredSamples::measure(std::span<const Index> rows, Team& team) {
  std::atomic<Index> nonzeros{0};
  for_each_batch(matrix_, rows, team, [&](std::span<const Index> batch) {
    Index count = 0;
    for (const Index row : batch) {
      double sum = 0;
      matrix_.for_each_entry(row, [&](Index, double value) {
        sum += value * value;
        count += value != 0 ? 1 : 0;
      });
      squared_lengths_[row] = sum;
    }
    nonzeros += count;
  });
  nonzeros_ = static_cast<double>(nonzeros) / static_cast<double>(rows.size());
  if (std::ranges::max(squared_lengths_) > kLargestSquaredLength) {
    throw std::invalid_argument(
        "X has values beyond 1e60, too large a scale for float64. Scale the features, for example "
        "with MaxAbsScaler.");
  }
}

}  // namespace widemargin::linear
