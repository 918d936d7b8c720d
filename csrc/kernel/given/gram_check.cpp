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
constexpr Index kPieceRows = 240;
constexpr Index kRowsTogether = 6;

// Adds the part of (K - K') v that N rows from `first` on make. Together they share the traffic on
// v and the sums, and keep more reads in flight.
template <Index N, class T>
void add_rows(const T* __restrict gram, Index first, Index count, const double* __restrict v,
              double* __restrict sums) {
  using Pair = double __attribute__((vector_size(16)));
  const T* rows = gram + first * count;
  std::array<Pair, N> across{};
  for (Index j = 0; j + 1 < count; j += 2) {
    const Pair weights{v[j], v[j + 1]};
    Pair down{sums[j], sums[j + 1]};
    for (Index r = 0; r < N; ++r) {
      const Pair values{rows[r * count + j], rows[r * count + j + 1]};
      across[r] += values * weights;
      down -= values * v[first + r];
    }
    sums[j] = down[0];
    sums[j + 1] = down[1];
  }
  for (Index r = 0; r < N; ++r) {
    const double last = count % 2 == 1 ? rows[r * count + count - 1] : 0;
    sums[count - 1] -= last * v[first + r];
    sums[first + r] += across[r][0] + across[r][1] + last * v[count - 1];
  }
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
    Index i = piece.begin;
    for (; i + kRowsTogether <= piece.end; i += kRowsTogether)
      add_rows<kRowsTogether>(gram, i, count, v.data(), sums.data());
    for (; i < piece.end; ++i) add_rows<1>(gram, i, count, v.data(), sums.data());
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
