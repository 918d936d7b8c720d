#include "kernel/given/gram_check.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "base/parallel.h"
#include "base/random.h"

namespace widemargin {
namespace {

// Relative to the largest entry.
constexpr double kAsymmetry = 1e-4;
// Reading a column misses the cache at every entry, so only the most suspect are read.
constexpr Index kSuspects = 16;
// Each piece of rows has sums of its own, which must be little beside it.
constexpr Index kPieceRows = 256;

// Adds a row's part of (K - K') v to `sums`, and returns that of its own place.
template <class T>
double add_row(const T* __restrict row, Index count, const double* __restrict v, double own,
               double* __restrict sums) {
  constexpr Index kChains = 8;  // independent sums, so that the loop vectorises
  std::array<double, kChains> chains{};
  const Index whole = count / kChains * kChains;
  for (Index j = 0; j < whole; j += kChains) {
    for (Index k = 0; k < kChains; ++k) chains[k] += row[j + k] * v[j + k];
    for (Index k = 0; k < kChains; ++k) sums[j + k] -= own * row[j + k];
  }
  for (Index j = whole; j < count; ++j) {
    chains[0] += row[j] * v[j];
    sums[j] -= own * row[j];
  }
  return std::accumulate(chains.begin(), chains.end(), 0.0);
}

// For a random v, (K - K') v is large in the rows that differ from their columns (Freivalds' test),
// and it takes only reads along the rows. The rows where it is largest are then compared outright.
template <class T>
GramCheck check(const T* gram, Index count, Team& team) {
  std::vector<double> v(count);
  Random random;
  for (double& x : v) {
    constexpr Index kLevels = Index{1} << 20;
    x = 1 + static_cast<double>(random.below(kLevels)) / kLevels;
    x = random.below(2) == 0 ? x : -x;
  }
  const auto part = [&](Range piece) {
    std::vector<double> sums(count);
    for (Index i = piece.begin; i < piece.end; ++i) {
      const double across = add_row(gram + i * count, count, v.data(), v[i], sums.data());
      sums[i] += across;
    }
    return sums;
  };
  const auto merge = [](std::vector<double>& total, const std::vector<double>& next) {
    for (Index j = 0; j < std::ssize(total); ++j) total[j] += next[j];
  };
  const std::vector<double> excess = reduce({0, count}, kPieceRows, team, part, merge);
  if (!std::ranges::all_of(excess, [](double x) { return std::isfinite(x); })) return {false, true};

  std::vector<Index> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  const Index suspects = std::min(count, kSuspects);
  std::ranges::partial_sort(rows, rows.begin() + suspects, {},
                            [&](Index i) { return -std::abs(excess[i]); });
  double largest = 0;
  double worst = 0;
  for (Index j = 0; j < count; ++j) {
    largest = std::max<double>(largest, std::abs(gram[j * count + j]));
    for (const Index i : std::span(rows).first(suspects)) {
      const double across = gram[i * count + j];
      largest = std::max(largest, std::abs(across));
      worst = std::max(worst, std::abs(across - gram[j * count + i]));
    }
  }
  return {true, worst <= kAsymmetry * largest};
}

}  // namespace

GramCheck check_gram(const Matrix& gram, Team& team) {
  return gram.float32 != nullptr ? check(gram.float32, gram.rows, team)
                                 : check(gram.float64, gram.rows, team);
}

}  // namespace widemargin
