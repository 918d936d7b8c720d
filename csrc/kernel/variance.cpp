#include "kernel/variance.h"

#include <array>
#include <numeric>
#include <vector>

#include "base/math.h"
#include "base/parallel.h"

namespace widemargin {
namespace {

constexpr Index kChains = 4;  // independent sums, chosen by column

// The sum of term(x) over a row. Zeros are counted rather than summed, so it makes no difference
// whether they are stored.
template <class Term>
double row_sum(const Matrix& data, Index row, const Term& term) {
  std::array<double, kChains> sums{};
  std::array<double, kChains> nonzeros{};
  const auto add = [&](Index chain, double x) {
    const double is_nonzero = choose(x != 0, 1, 0);
    sums[chain] += choose(x != 0, term(x), 0);
    nonzeros[chain] += is_nonzero;
  };
  const auto add_dense = [&](const auto* values) {
    const Index whole = data.columns / kChains * kChains;
    for (Index first = 0; first < whole; first += kChains) {
      for (Index chain = 0; chain < kChains; ++chain) add(chain, values[first + chain]);
    }
    for (Index chain = 0; chain < kChains; ++chain) {
      if (whole + chain < data.columns) add(chain, values[whole + chain]);
    }
  };
  if (data.is_sparse()) {
    data.for_each_entry(row, [&](Index column, double x) { add(column % kChains, x); });
  } else if (data.float32 != nullptr) {
    add_dense(data.float32 + row * data.columns);
  } else {
    add_dense(data.float64 + row * data.columns);
  }
  const double zeros =
      static_cast<double>(data.columns) - std::reduce(nonzeros.begin(), nonzeros.end());
  return std::accumulate(sums.begin(), sums.end(), zeros > 0 ? zeros * term(0) : 0);
}

// The weighted mean of term(x) over all entries.
template <class Term>
double mean_of(const Matrix& data, const double* weights, Team& team, const Term& term) {
  std::vector<double> row_sums(data.rows);
  const double row_cost = 2 * static_cast<double>(data.stored()) / static_cast<double>(data.rows);
  sweep({0, data.rows}, 10 + row_cost, team, [&](Range piece) {
    for (Index row = piece.begin; row < piece.end; ++row) {
      if (weights[row] != 0) row_sums[row] = row_sum(data, row, term);
    }
  });
  const double total = std::accumulate(weights, weights + data.rows, 0.0);
  double mean = 0;
  for (Index row = 0; row < data.rows; ++row) mean += weights[row] / total * row_sums[row];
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
