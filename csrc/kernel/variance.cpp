#include "kernel/variance.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "base/buffer.h"
#include "base/math.h"
#include "base/parallel.h"

namespace widemargin {
namespace {

constexpr Index kChains = 4;        // independent sums, chosen by column
constexpr Index kBandRows = 256;    // whose sums stay in L1
constexpr Index kColumnsAhead = 8;  // a band's stretches are too short for the hardware to foresee

// Sums of term(x) over rows. Zeros are counted rather than summed, so it makes no difference
// whether they are stored.
template <class Term, Index kRows>
class RowSums {
 public:
  explicit RowSums(const Term& term) : term_(term) {}

  void add(Index row, Index chain, double x) {
    sums_[chain][row] += choose(x != 0, term_(x), 0);
    nonzeros_[chain][row] += choose(x != 0, 1, 0);
  }

  [[nodiscard]] double total(Index row, Index columns) const {
    auto zeros = static_cast<double>(columns);
    for (const auto& chain : nonzeros_) zeros -= chain[row];
    double total = zeros > 0 ? zeros * term_(0) : 0;
    for (const auto& chain : sums_) total += chain[row];
    return total;
  }

 private:
  Term term_;
  std::array<std::array<double, kRows>, kChains> sums_{};
  std::array<std::array<double, kRows>, kChains> nonzeros_{};
};

template <class Term>
double row_sum(const Matrix& data, Index row, const Term& term) {
  RowSums<Term, 1> sums(term);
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
template <class Term>
void band_sums(const Matrix& data, Range band, const Term& term, double* out) {
  RowSums<Term, kBandRows> sums(term);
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

// The weighted mean of term(x) over all entries.
template <class Term>
double mean_of(const Matrix& data, const double* weights, Team& team, const Term& term) {
  std::vector<double> row_sums(data.rows);
  const double row_cost = 2 * data.entries_a_row();
  if (data.by_columns) {
    const Index grain = std::min(kBandRows, ceil_div(data.rows, team.threads()));
    team.for_each_piece({0, data.rows}, grain,
                        [&](Range band) { band_sums(data, band, term, row_sums.data()); });
  } else {
    sweep({0, data.rows}, 10 + row_cost, team, [&](Range piece) {
      for (Index row = piece.begin; row < piece.end; ++row) {
        if (weights[row] != 0) row_sums[row] = row_sum(data, row, term);
      }
    });
  }
  const double total = std::accumulate(weights, weights + data.rows, 0.0);
  double mean = 0;
  for (Index row = 0; row < data.rows; ++row) {
    if (weights[row] != 0) mean += weights[row] / total * row_sums[row];
  }
  return mean / static_cast<double>(data.columns);
}

}  // namespace

double weighted_variance(const Matrix& data, const double* weights, Team& team) {
  // Working from a value of the data makes the variance of constant data exactly zero.
  double anchor = 0;
  Index row = 0;
  while (weights[row] == 0) ++row;
  data.for_each_entry(row, [&](Index column, double x) { anchor = column == 0 ? x : anchor; });
  const double mean = anchor + mean_of(data, weights, team, [=](double x) { return x - anchor; });
  return mean_of(data, weights, team, [=](double x) { return (x - mean) * (x - mean); });
}

}  // namespace widemargin
