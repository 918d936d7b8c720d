#include "kernel/variance.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/buffer.h"
#include "base/math.h"
#include "base/passes.h"

namespace widemargin {
namespace {

constexpr Index kChains = 4;        // independent sums, chosen by column
constexpr Index kBandRows = 256;    // whose sums stay in L1
constexpr Index kColumnsAhead = 8;  // a band's stretches are too short for the hardware to foresee

// A variance is a difference of two moments. If it is less than this fraction of the larger, so
// many digits cancel that the moments are taken again, about the mean.
constexpr double kLeastRemainder = 1.0 / 16;

// Of x - anchor, and of its square.
struct Moments {
  double first = 0;
  double second = 0;

  void operator+=(const Moments& other) {
    first += other.first;
    second += other.second;
  }

  [[nodiscard]] double variance() const {
    return std::isinf(second) ? second : std::max(second - first * first, 0.0);
  }
};

// Zeros are counted rather than summed, so it makes no difference whether they are stored.
template <Index kRows>
class RowSums {
 public:
  explicit RowSums(double anchor) : anchor_(anchor) {}

  void add(Index row, Index chain, double x) {
    const double offset = choose(x != 0, x - anchor_, 0);
    first_[chain][row] += offset;
    second_[chain][row] += offset * offset;
    nonzeros_[chain][row] += choose(x != 0, 1, 0);
  }

  [[nodiscard]] Moments total(Index row, Index columns) const {
    auto zeros = static_cast<double>(columns);
    for (const auto& chain : nonzeros_) zeros -= chain[row];
    Moments total{-zeros * anchor_, zeros * anchor_ * anchor_};
    for (const auto& chain : first_) total.first += chain[row];
    for (const auto& chain : second_) total.second += chain[row];
    return total;
  }

 private:
  using Chains = std::array<std::array<double, kRows>, kChains>;
  double anchor_;
  Chains first_{};
  Chains second_{};
  Chains nonzeros_{};
};

Moments row_sum(const Matrix& data, Index row, double anchor) {
  RowSums<1> sums(anchor);
  const auto add_dense = [&](const auto* values) {
    const Index whole = data.columns / kChains * kChains;
    for (Index first = 0; first < whole; first += kChains) {
      for (Index chain = 0; chain < kChains; ++chain) sums.add(0, chain, values[first + chain]);
    }
    for (Index chain = 0; chain < kChains; ++chain) {
      if (whole + chain < data.columns) sums.add(0, chain, values[whole + chain]);
    }
  };
  if (data.is_sparse()) {
    data.for_each_entry(row, [&](Index column, double x) { sums.add(0, column % kChains, x); });
  } else if (data.float32 != nullptr) {
    add_dense(data.float32 + row * data.columns);
  } else {
    add_dense(data.float64 + row * data.columns);
  }
  return sums.total(0, data.columns);
}

// The same bits, for a band of rows that lie by columns.
void band_sums(const Matrix& data, Range band, double anchor, Moments* out) {
  RowSums<kBandRows> sums(anchor);
  const auto add_dense = [&]<class T>(const T* values) {
    for (Index column = 0; column < data.columns; ++column, values += data.rows) {
      for (Index t = 0; t < band.size() && column + kColumnsAhead < data.columns;
           t += kCacheLine / sizeof(T))
        __builtin_prefetch(values + kColumnsAhead * data.rows + band.begin + t);
      for (Index t = 0; t < band.size(); ++t) sums.add(t, column % kChains, values[band.begin + t]);
    }
  };
  data.float32 != nullptr ? add_dense(data.float32) : add_dense(data.float64);
  for (Index t = 0; t < band.size(); ++t) out[band.begin + t] = sums.total(t, data.columns);
}

// Weighted means over all entries.
Moments moments_about(double anchor, const Matrix& data, const double* weights, Team& team) {
  Array<Moments> row_sums(data.rows);
  const double row_cost = 2 * data.entries_a_row();
  if (data.by_columns) {
    const Index grain = std::min(kBandRows, ceil_div(data.rows, team.threads()));
    team.for_each_piece({0, data.rows}, grain,
                        [&](Range band) { band_sums(data, band, anchor, row_sums.data()); });
  } else {
    sweep({0, data.rows}, 10 + row_cost, team, [&](Range piece) {
      for (Index row = piece.begin; row < piece.end; ++row) {
        if (weights[row] != 0) row_sums[row] = row_sum(data, row, anchor);
      }
    });
  }
  const double total = sum_over(data.rows, team, [&](Index row) { return weights[row]; });
  const auto mean = sum_over<Moments>(data.rows, team, [&](Index row) {
    if (weights[row] == 0) return Moments{};
    const double share = weights[row] / total;
    return Moments{share * row_sums[row].first, share * row_sums[row].second};
  });
  const auto columns = static_cast<double>(data.columns);
  return {mean.first / columns, mean.second / columns};
}

}  // namespace

double weighted_variance(const Matrix& data, const double* weights, Team& team) {
  // Working from a value of the data makes the variance of constant data exactly zero.
  double anchor = 0;
  Index row = 0;
  while (weights[row] == 0) ++row;
  data.for_each_entry(row, [&](Index column, double x) { anchor = column == 0 ? x : anchor; });
  const Moments moments = moments_about(anchor, data, weights, team);
  if (std::isfinite(moments.second) && moments.variance() >= kLeastRemainder * moments.second)
    return moments.variance();
  return moments_about(anchor + moments.first, data, weights, team).variance();
}

}  // namespace widemargin
