#include "linear/stored_design.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/parallel.h"
#include "simd/dispatch.h"

namespace widemargin::linear {
namespace {

// Some tens of microseconds of work: much more than handing it to a thread costs.
constexpr Index kEntriesATask = Index{1} << 16;
// Each task of a transposed product has its own sum, which must stay small beside its rows.
constexpr Index kMostSums = 32;
constexpr Index kEntriesASumValue = 16;
constexpr Index kFalseSharing = 16;  // spare values, so that no two sums share a cache line
constexpr Index kBatch = 256;        // rows whose numbers and weights are gathered at a time

Index rows_a_task(Index entries_a_row) { return ceil_div(kEntriesATask, entries_a_row); }

// Rows that are read in order are asked for this many entries ahead.
constexpr Index kAhead = 256;

template <bool in_order = false>
double sparse_product(const Matrix& data, Index row, const double* vector) {
  const Index end = data.row_start[row + 1];
  const double* values = data.float64;
  const std::int32_t* columns = data.column_of;
  const auto term = [=](Index at) { return values[at] * vector[columns[at]]; };
  double even = 0;
  double odd = 0;
  Index at = data.row_start[row];
  for (; at + 4 <= end; at += 4) {
    if constexpr (in_order) {
      __builtin_prefetch(values + at + kAhead);
      __builtin_prefetch(columns + at + kAhead);
    }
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

StoredDesign::StoredDesign(const Matrix& data, std::vector<Index> rows, double constant, Team& team)
    : Design(std::move(rows), data.columns, constant, team),
      data_(data),
      entries_a_row_(data.stored() / std::max<Index>(data.rows, 1) + 1),
      float32_(&simd::dispatch<simd::RowSums<float>>(team.isa())),
      float64_(&simd::dispatch<simd::RowSums<double>>(team.isa())) {}

std::unique_ptr<Design> StoredDesign::where(const double* mask) const {
  return std::make_unique<StoredDesign>(data_, rows_where(mask), constant(), team());
}

// The analyser does not see that a span of one row has size 1.
// NOLINTBEGIN(clang-analyzer-security.ArrayBound)
void StoredDesign::products(std::span<const Index> samples, const double* vector,
                            double* out) const {
  if (is_sparse()) {
    for (Index k = 0; k < std::ssize(samples); ++k)
      out[k] = sparse_product<true>(data_, samples[k], vector);
  } else if (data_.float32 != nullptr) {
    float32_->products(choose(data_.float32, data_.columns, samples), vector, out);
  } else {
    float64_->products(choose(data_.float64, data_.columns, samples), vector, out);
  }
  if (constant() == 0) return;
  const double intercept = constant() * vector[data_.columns];
  for (Index k = 0; k < std::ssize(samples); ++k) out[k] += intercept;
}

void StoredDesign::combine(std::span<const Index> samples, const double* weights,
                           double* sum) const {
  if (is_sparse()) {
    for (Index k = 0; k < std::ssize(samples); ++k) {
      const double weight = weights[k];
      if (k + 2 < std::ssize(samples)) prefetch_sample(samples[k + 2]);
      data_.for_each_entry(samples[k], [=](Index j, double value) { sum[j] += weight * value; });
    }
  } else if (data_.float32 != nullptr) {
    float32_->combine(choose(data_.float32, data_.columns, samples), weights, sum);
  } else {
    float64_->combine(choose(data_.float64, data_.columns, samples), weights, sum);
  }
}
// NOLINTEND(clang-analyzer-security.ArrayBound)

void StoredDesign::multiply(const double* vector, double* out) const {
  team().for_each_piece({0, size()}, rows_a_task(entries_a_row_), [&](Range piece) {
    products(std::span(rows()).subspan(piece.begin, piece.size()), vector, out + piece.begin);
  });
}

void StoredDesign::add_range(Range range, const double* weights, double* sum) const {
  std::array<Index, kBatch> samples;
  std::array<double, kBatch> kept;
  const Index batch = std::min(kBatch, 16 * rows_a_task(entries_a_row_));
  for (Index i = range.begin; i < range.end;) {
    Index count = 0;
    for (; i < range.end && count < batch; ++i) {
      samples[count] = rows()[i];
      kept[count] = weights[i];
      count += weights[i] != 0 ? 1 : 0;
    }
    combine(std::span(samples).first(count), kept.data(), sum);
    sum[data_.columns] += constant() * std::accumulate(kept.data(), kept.data() + count, 0.0);
    team().check();
  }
}

void StoredDesign::add_transposed(const double* weights, double* sum) const {
  const Index entries_each = std::max(kEntriesATask, kEntriesASumValue * width());
  const Index tasks = std::clamp<Index>(size() * entries_a_row_ / entries_each, 1, kMostSums);
  if (tasks == 1 && is_sparse()) return add_range({0, size()}, weights, sum);
  const auto part = [&](Range task) {
    Vector values(width() + kFalseSharing);
    add_range({task.begin * size() / tasks, task.end * size() / tasks}, weights, values.data());
    return values;
  };
  const auto merge = [](Vector& total, const Vector& next) { add_scaled(total, 1, next); };
  add_scaled(std::span(sum, width()), 1, reduce({0, tasks}, 1, team(), part, merge));
}

void StoredDesign::multiply_row(Index i, const double* model, std::span<const Index> outputs,
                                double* out) const {
  const Index sample = rows()[i];
  const Index count = std::ssize(outputs);
  if (is_sparse()) {
    for (Index k = 0; k < count; ++k)
      out[k] = sparse_product(data_, sample, model + outputs[k] * width());
  } else if (data_.float32 != nullptr) {
    const auto row = choose(data_.float32, data_.columns, std::span(&sample, 1));
    for (Index k = 0; k < count; ++k)
      float32_->products(row, model + outputs[k] * width(), out + k);
  } else {
    float64_->products({model, width(), data_.columns, outputs.data(), count},
                       data_.float64 + sample * data_.columns, out);
  }
  for (Index k = 0; k < count; ++k)
    out[k] += constant() * model[outputs[k] * width() + data_.columns];
}

void StoredDesign::add_row(Index i, double weight, double constant_weight, double* sum) const {
  combine(std::span(rows()).subspan(i, 1), &weight, sum);
  sum[data_.columns] += constant_weight * constant();
}

void StoredDesign::add_scaled_row(Index i, double weight, const double* scales, double* sum) const {
  for_each_entry(i, [=](Index j, double value) { sum[j] += weight * value * scales[j]; });
}

double StoredDesign::squared_length(Index i, const double* scales) const {
  double sum = 0;
  for_each_entry(i, [&](Index j, double value) { sum += value * value * scales[j]; });
  return sum;
}

void StoredDesign::prefetch_place(Index i) const {
  if (is_sparse()) __builtin_prefetch(data_.row_start + rows()[i]);
}

void StoredDesign::prefetch_sample(Index sample) const {
  data_.prefetch_entries(sample, entries_a_row_ - 1);  // without the constant
}

}  // namespace widemargin::linear
