#include "linear/design.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "simd/dispatch.h"

namespace widemargin::linear {
namespace {

// Some tens of microseconds of work: much more than handing it to a thread costs.
constexpr Index kEntriesATask = Index{1} << 16;
// Each task of a transposed product has its own sum, which must stay small beside its rows.
constexpr Index kMostSums = 32;
constexpr Index kEntriesASumValue = 16;
constexpr Index kBatch = 256;  // rows whose numbers and weights are gathered at a time

Index rows_a_task(Index entries_a_row) { return ceil_div(kEntriesATask, entries_a_row); }

double sparse_product(const Matrix& data, Index row, const double* vector) {
  const Index end = data.row_start[row + 1];
  const auto term = [&](Index at) { return data.float64[at] * vector[data.column_of[at]]; };
  double even = 0;
  double odd = 0;
  Index at = data.row_start[row];
  for (; at + 4 <= end; at += 4) {
    even += term(at) + term(at + 2);
    odd += term(at + 1) + term(at + 3);
  }
  for (; at < end; ++at) even += term(at);
  return even + odd;
}

template <class T>
simd::ChosenRows<T> choose(const T* values, Index columns, std::span<const Index> rows) {
  return {values, columns, columns, rows.data(), std::ssize(rows)};
}

}  // namespace

Design::Design(const Matrix& data, std::vector<Index> rows, double constant, Team& team)
    : data_(data),
      rows_(std::move(rows)),
      constant_(constant),
      entries_a_row_(data.stored() / std::max<Index>(data.rows, 1) + 1),
      team_(&team),
      float32_(&simd::dispatch<simd::RowSums<float>>(team.isa())),
      float64_(&simd::dispatch<simd::RowSums<double>>(team.isa())) {}

Design Design::where(const double* mask) const {
  std::vector<Index> kept;
  for (Index i = 0; i < size(); ++i) {
    if (mask[i] != 0) kept.push_back(rows_[i]);
  }
  return {data_, std::move(kept), constant_, *team_};
}

// The analyser does not see that a span of one row has size 1.
// NOLINTBEGIN(clang-analyzer-security.ArrayBound)
void Design::products(std::span<const Index> rows, const double* vector, double* out) const {
  if (is_sparse()) {
    for (Index k = 0; k < std::ssize(rows); ++k) out[k] = sparse_product(data_, rows[k], vector);
  } else if (data_.float32 != nullptr) {
    float32_->products(choose(data_.float32, data_.columns, rows), vector, out);
  } else {
    float64_->products(choose(data_.float64, data_.columns, rows), vector, out);
  }
  if (constant_ == 0) return;
  const double intercept = constant_ * vector[data_.columns];
  for (Index k = 0; k < std::ssize(rows); ++k) out[k] += intercept;
}

void Design::combine(std::span<const Index> rows, const double* weights, double* sum) const {
  if (is_sparse()) {
    for (Index k = 0; k < std::ssize(rows); ++k) {
      const double weight = weights[k];
      data_.for_each_entry(rows[k], [=](Index j, double value) { sum[j] += weight * value; });
    }
  } else if (data_.float32 != nullptr) {
    float32_->combine(choose(data_.float32, data_.columns, rows), weights, sum);
  } else {
    float64_->combine(choose(data_.float64, data_.columns, rows), weights, sum);
  }
  sum[data_.columns] += constant_ * std::accumulate(weights, weights + rows.size(), 0.0);
}
// NOLINTEND(clang-analyzer-security.ArrayBound)

void Design::multiply(const double* vector, double* out) const {
  team_->for_each_piece({0, size()}, rows_a_task(entries_a_row_), [&](Range piece) {
    products(std::span(rows_).subspan(piece.begin, piece.size()), vector, out + piece.begin);
  });
}

void Design::add_range(Range range, const double* weights, double* sum) const {
  std::array<Index, kBatch> rows;
  std::array<double, kBatch> kept;
  const Index batch = std::min(kBatch, 16 * rows_a_task(entries_a_row_));
  for (Index i = range.begin; i < range.end;) {
    Index count = 0;
    for (; i < range.end && count < batch; ++i) {
      rows[count] = rows_[i];
      kept[count] = weights[i];
      count += weights[i] != 0 ? 1 : 0;
    }
    combine(std::span(rows).first(count), kept.data(), sum);
    team_->check();
  }
}

void Design::add_transposed(const double* weights, double* sum) const {
  const Index entries_each = std::max(kEntriesATask, kEntriesASumValue * width());
  const Index tasks = std::clamp<Index>(size() * entries_a_row_ / entries_each, 1, kMostSums);
  const Index stride = width() + 16;  // no two sums share a cache line
  Vector sums(tasks * stride);
  team_->for_each(tasks, [&](Index task) {
    add_range({task * size() / tasks, (task + 1) * size() / tasks}, weights, &sums[task * stride]);
  });
  const auto part = [&](Index task) { return std::span(sums).subspan(task * stride, width()); };
  for (Index task = 1; task < tasks; ++task) add_scaled(part(0), 1, part(task));
  add_scaled(std::span(sum, width()), 1, part(0));
}

double Design::multiply_row(Index i, const double* vector) const {
  double product = 0;
  products(std::span(rows_).subspan(i, 1), vector, &product);
  return product;
}

void Design::add_row(Index i, double weight, double* sum) const {
  combine(std::span(rows_).subspan(i, 1), &weight, sum);
}

void Design::prefetch(Index i) const {
  const Index first = is_sparse() ? data_.row_start[rows_[i]] : rows_[i] * data_.columns;
  const Index end = is_sparse() ? data_.row_start[rows_[i] + 1] : first + data_.columns;
  constexpr Index kLead = 128;  // entries; the hardware takes over from there
  for (Index at = first; at < std::min(end, first + kLead); at += 8) {
    if (data_.float32 != nullptr) {
      __builtin_prefetch(data_.float32 + at);
    } else {
      __builtin_prefetch(data_.float64 + at);
    }
    if (is_sparse()) __builtin_prefetch(data_.column_of + at);
  }
}

void score(const Matrix& queries, const Matrix& coefficients, double* scores, Team& team) {
  const Index outputs = coefficients.rows;
  const Index grain = rows_a_task(queries.stored() / std::max<Index>(queries.rows, 1) + 1);
  team.for_each_piece({0, queries.rows}, grain, [&](Range piece) {
    std::vector<Index> rows(piece.size());
    std::iota(rows.begin(), rows.end(), piece.begin);
    const Design design(queries, std::move(rows), 0, team);
    Vector column(piece.size());
    for (Index output = 0; output < outputs; ++output) {
      design.multiply(coefficients.float64 + output * queries.columns, column.data());
      for (Index k = 0; k < piece.size(); ++k) {
        scores[(piece.begin + k) * outputs + output] = column[k];
      }
    }
  });
}

}  // namespace widemargin::linear
