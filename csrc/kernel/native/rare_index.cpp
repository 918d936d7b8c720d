#include "kernel/native/rare_index.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace widemargin {
namespace {

using simd::Metric;
using Batch = std::span<const ColumnSet::Entry>;
using Entries = std::vector<std::pair<Index, double>>;

// A distance this far below the terms that it came from has lost digits, and is summed afresh.
constexpr double kCancelled = 1e-2;

double one_column(Metric metric, double x, double z) {
  switch (metric) {
    case Metric::dot:
      return x * z;
    case Metric::squared_distance:
      return (x - z) * (x - z);
    case Metric::manhattan:
      return std::abs(x - z);
    case Metric::chi2:
      return x + z > 0 ? (x - z) / (x + z) * (x - z) : 0;
  }
  simd::throw_unknown_formula();
}

void collect_rare(const Embedding& embedding, const Matrix& matrix, Index row, Entries& entries) {
  entries.clear();
  matrix.for_each_entry(row, [&](Index column, double x) {
    if (x != 0 && embedding.is_rare(column)) entries.emplace_back(column, x);
  });
}

template <class Distance>
double merged_distance(const Entries& left, const Entries& right, const Distance& distance) {
  double sum = 0;
  auto x = left.begin();
  auto z = right.begin();
  while (x != left.end() || z != right.end()) {
    const bool take_x = z == right.end() || (x != left.end() && x->first <= z->first);
    const bool take_z = x == left.end() || (z != right.end() && z->first <= x->first);
    sum += distance(take_x ? (x++)->second : 0, take_z ? (z++)->second : 0);
  }
  return sum;
}

}  // namespace

template <class T>
RareIndex<T>::RareIndex(const Embedding& embedding, std::span<const Index> samples, Team& team)
    : embedding_(&embedding),
      samples_(samples.begin(), samples.end()),
      columns_(embedding.own_rows().matrix.columns) {
  const Matrix& data = embedding.own_rows().matrix;
  for (Index p = 0; p < std::ssize(samples); ++p) {
    team.check_now_and_then(p);
    data.for_each_entry(samples[p], [&](Index column, double) { columns_.insert(column); });
  }
  for (const Index column : embedding.frequent_columns()) columns_.erase(column);
  // Counts become ends; filling backwards turns the ends into starts.
  list_start_.assign(columns_.number() + 1, 0);
  for (Index p = 0; p < std::ssize(samples); ++p) {
    team.check_now_and_then(p);
    columns_.for_each_batch(data, samples[p], [&](Batch batch) {
      for (const auto& entry : batch) ++list_start_[entry.place];
    });
  }
  std::partial_sum(list_start_.begin(), list_start_.end(), list_start_.begin());
  postings_.reserve(list_start_.back());
  for (Index p = std::ssize(samples) - 1; p >= 0; --p) {
    team.check_now_and_then(p);
    columns_.for_each_batch(data, samples[p], [&](Batch batch) {
      for (const auto [list, x] : batch)
        postings_[--list_start_[list]] = {static_cast<std::int32_t>(p), static_cast<T>(x)};
    });
  }
  if (embedding.metric() == Metric::dot) return;
  from_origin_.resize(samples.size());
  for (Index p = 0; p < std::ssize(samples); ++p) {
    team.check_now_and_then(p);
    data.for_each_entry(samples[p], [&](Index column, double x) {
      if (embedding.is_rare(column)) from_origin_[p] += one_column(embedding.metric(), x, 0);
    });
  }
}

template <class T>
void RareIndex<T>::measure(const Matrix& matrix, Index row, Range range, T* out) const {
  std::fill(out + range.begin, out + range.end, T{0});
  const Metric metric = embedding_->metric();
  if (metric == Metric::dot) {
    add_shared(matrix, row, range, out, [](T x, T z) { return x * z; });
  } else {
    measure_distance(matrix, row, range, out,
                     [metric](double x, double z) { return one_column(metric, x, z); });
  }
}

template <class T>
template <class Term>
void RareIndex<T>::add_shared(const Matrix& matrix, Index row, Range range, T* out,
                              const Term& term) const {
  const Posting* postings = postings_.data();
  columns_.for_each_batch(matrix, row, [&](Batch shared) {
    // The lists are short and scattered, so all their loads are begun before any is read.
    for (const auto& entry : shared) __builtin_prefetch(postings + list_start_[entry.place]);
    for (const auto [list, value] : shared) {
      const Posting* at = postings + list_start_[list];
      const Posting* last = postings + list_start_[list + 1];
      const auto x = static_cast<T>(value);
      if (range.begin > 0)
        at = std::ranges::lower_bound(at, last, range.begin, {}, &Posting::position);
      for (; at < last && at->position < range.end; ++at) out[at->position] += term(x, at->value);
    }
  });
}

// d(x, z) = d(x, 0) + d(0, z) + a correction for each column that the two share.
template <class T>
template <class Distance>
void RareIndex<T>::measure_distance(const Matrix& matrix, Index row, Range range, T* out,
                                    const Distance& distance) const {
  add_shared(matrix, row, range, out, [&](T x, T z) {
    return static_cast<T>(distance(x, z) - (distance(x, 0) + distance(0, z)));
  });
  Entries own;
  Entries other;
  collect_rare(*embedding_, matrix, row, own);
  const double own_from_origin = merged_distance(own, other, distance);
  for (Index p = range.begin; p < std::min(range.end, std::ssize(samples_)); ++p) {
    const double unshared = own_from_origin + from_origin_[p];
    double sum = unshared + out[p];
    if (!(sum >= kCancelled * unshared)) {
      collect_rare(*embedding_, embedding_->own_rows().matrix, samples_[p], other);
      sum = merged_distance(own, other, distance);
    }
    out[p] = static_cast<T>(sum);
  }
}

template class RareIndex<float>;
template class RareIndex<double>;

}  // namespace widemargin
