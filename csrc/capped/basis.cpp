#include "capped/basis.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "base/buffer.h"
#include "base/random.h"
#include "dense/symmetric.h"
#include "simd/dispatch.h"
#include "simd/rows.h"

namespace widemargin::capped {
namespace {

// Squared distances from the span, relative to the row's own K(x, x). A row that is nearer would
// need coefficients above 1e4 times its effect. One that is so far below zero is not rounding.
constexpr double kLeastDistance = 1e-8;
constexpr double kIndefinite = -0.01;
constexpr Index kBlock = 48;  // pivots between updates of the whole matrix

// A position drawn in proportion to its distance, or -1 if none is far enough.
Index draw(const Vector& distances, Random& random) {
  if (std::ranges::min(distances) < kIndefinite) {
    throw std::invalid_argument(
        "max_support needs a positive semidefinite kernel, and this one is not. Use "
        "max_support=None.");
  }
  constexpr Index kLots = Index{1} << 40;
  double total = 0;
  for (const double distance : distances) total += distance > kLeastDistance ? distance : 0;
  double left = total * static_cast<double>(random.below(kLots)) / kLots;
  Index drawn = -1;
  for (Index p = 0; p < std::ssize(distances) && left >= 0; ++p) {
    if (!(distances[p] > kLeastDistance)) continue;
    drawn = p;
    left -= distances[p];
  }
  return drawn;
}

// The `count` rows with the least keys, in that order.
std::vector<Index> candidates_of(std::span<const Index> rows, Index count, Team& team) {
  std::vector<Index> kept;
  const auto cut = [&] {
    std::ranges::sort(kept, {}, candidate_key);
    kept.resize(std::min(count, std::ssize(kept)));
  };
  std::uint64_t bar = ~std::uint64_t{0};
  for (Index k = 0; k < std::ssize(rows); ++k) {
    team.check_now_and_then(k);
    if (candidate_key(rows[k]) <= bar) kept.push_back(rows[k]);
    if (std::ssize(kept) < 2 * count) continue;
    cut();
    bar = candidate_key(kept.back());
  }
  cut();
  return kept;
}

}  // namespace

std::vector<Index> split_cap(std::span<const Index> sizes, Index cap) {
  std::vector<Index> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index label) { return std::pair{sizes[label], label}; });
  std::vector<Index> places(sizes.size());
  Index classes_left = std::ssize(sizes);
  for (const Index label : order) {
    places[label] = std::min(sizes[label], cap / classes_left--);
    cap -= places[label];
  }
  return places;
}

// Two rounds of multiplying by an odd number and folding, each of which is a bijection.
std::uint64_t candidate_key(Index row) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15U;
  auto key = static_cast<std::uint64_t>(row) + 1;
  for (int round = 0; round < 2; ++round) {
    key *= kGoldenRatio;
    key ^= key >> 32;
  }
  return key;
}

dense::Symmetric kernel_matrix(const Source& source, std::span<const Index> samples, Team& team) {
  const Index count = std::ssize(samples);
  // Rows of K are padded further than those of the matrix, so they come through a buffer.
  constexpr Index kRowsTogether = 480;
  const Index length = round_up(count, simd::kPadding);
  Buffer<double> values(std::min(count, kRowsTogether) * length);
  std::vector<double*> rows(std::min(count, kRowsTogether));
  for (Index t = 0; t < std::ssize(rows); ++t) rows[t] = values.data() + t * length;
  dense::Symmetric matrix(count);
  const auto columns = source.columns<double>(samples, team);
  for (Index first = 0; first < count; first += kRowsTogether) {
    const Index size = std::min(kRowsTogether, count - first);
    columns->fill_rows(samples.subspan(first, size), {0, length}, rows.data(), team);
    for (Index t = 0; t < size; ++t) std::copy_n(rows[t], count, matrix[first + t]);
  }
  return matrix;
}

std::vector<Index> independent_rows(const Source& source, std::span<const Index> candidates,
                                    Index most, Team& team) {
  const Index count = std::ssize(candidates);
  dense::Symmetric rest = kernel_matrix(source, candidates, team);  // the Schur complement
  Vector inverse_diagonal(count);
  Vector distances(count);
  for (Index p = 0; p < count; ++p) {
    inverse_diagonal[p] = std::isnormal(rest[p][p]) ? 1 / std::abs(rest[p][p]) : 0;
    distances[p] = rest[p][p] * inverse_diagonal[p];
  }
  const auto& sums = simd::dispatch<simd::RowSums<double>>(team.isa());
  const Index width = simd::dispatch<simd::Strips>(team.isa()).width;
  const Index stride = rest.stride();
  Vector block(kBlock * stride);  // rows of the factor that `rest` does not yet allow for
  Vector packed(block.size());
  std::array<Index, kBlock> earlier;
  std::iota(earlier.begin(), earlier.end(), 0);
  std::array<double, kBlock> weights;

  Random random;
  std::vector<Index> chosen;
  for (Index pivot = 0; std::ssize(chosen) < most && (pivot = draw(distances, random)) >= 0;) {
    const Index depth = std::ssize(chosen) % kBlock;
    double* row = &block[depth * stride];
    for (Index p = 0; p < count; ++p) row[p] = p < pivot ? rest[p][pivot] : rest[pivot][p];
    for (Index k = 0; k < depth; ++k) weights[k] = -block[k * stride + pivot];
    sums.combine({block.data(), stride, count, earlier.data(), depth}, weights.data(), row);
    scale(std::span(row, count), std::sqrt(inverse_diagonal[pivot] / distances[pivot]));
    for (Index p = 0; p < count; ++p) distances[p] -= squared(row[p]) * inverse_diagonal[p];
    distances[pivot] = inverse_diagonal[pivot] = 0;
    chosen.push_back(candidates[pivot]);
    if (depth + 1 < kBlock) continue;
    double* out = packed.data();
    for (Index column = 0; column < count; column += width) {
      for (Index k = 0; k < kBlock; ++k) out = std::copy_n(&block[k * stride + column], width, out);
    }
    rest.add_square(packed.data(), kBlock, -1, 0, team);
    team.check();
  }
  if (chosen.empty()) chosen.push_back(candidates[0]);
  return chosen;
}

std::vector<Index> independent_rows(const Matrix& data, const Kernel& kernel, Index most,
                                    Team& team) {
  std::vector<Index> rows(data.rows);
  std::iota(rows.begin(), rows.end(), 0);
  return independent_rows(*make_source(data, rows, kernel, {}, team), rows, most, team);
}

std::vector<Index> choose_basis(const Source& source, std::span<const std::vector<Index>> classes,
                                Index cap, Team& team) {
  std::vector<Index> sizes;
  for (const std::vector<Index>& rows : classes) sizes.push_back(std::ssize(rows));
  const std::vector<Index> places = split_cap(sizes, cap);
  std::vector<Index> basis;
  for (Index label = 0; label < std::ssize(classes); ++label) {
    if (places[label] == 0) continue;
    const auto candidates = candidates_of(classes[label], kCandidatesAPlace * places[label], team);
    const auto chosen = independent_rows(source, candidates, places[label], team);
    basis.insert(basis.end(), chosen.begin(), chosen.end());
  }
  std::ranges::sort(basis);
  return basis;
}

}  // namespace widemargin::capped
