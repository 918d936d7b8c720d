#include "capped/basis.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "base/buffer.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/row_hash.h"
#include "dense/symmetric.h"
#include "simd/dispatch.h"
#include "simd/rows.h"

namespace widemargin::capped {
namespace {

// Squared distances from the span, relative to the row's own K(x, x). A row that is nearer would
// need coefficients above 1e4 times its effect. One that is so far below zero is not rounding.
constexpr double kLeastDistance = 1e-8;
constexpr double kIndefinite = -0.01;
constexpr Index kCandidatesAPlace = 2;
// It takes this many rows to show that a large column hides the others.
constexpr Index kLeastTried = 3;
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

// How many of the rows are independent, with each column's offset and scale taken out.
Index standardised_rank(const Matrix& data, std::span<const Index> rows, Index most, Team& team) {
  struct Column {
    double low = kInfinity;
    double high = -kInfinity;
    Index entries = 0;
    std::int32_t place = 0;
  };
  std::map<Index, Column> columns;
  for (const Index row : rows) {
    data.for_each_entry(row, [&](Index k, double x) {
      if (x == 0) return;
      Column& column = columns[k];
      column = {std::min(column.low, x), std::max(column.high, x), column.entries + 1};
    });
  }
  for (std::int32_t place = 0; auto& [k, column] : columns) column.place = place++;
  Vector values;
  std::vector<std::int32_t> places;
  std::vector<Index> starts{0};
  for (const Index row : rows) {
    data.for_each_entry(row, [&](Index k, double x) {
      if (x == 0) return;
      const auto& [low, high, entries, place] = columns[k];
      const double offset = entries == std::ssize(rows) ? low : 0;
      const double size = std::max(std::abs(low - offset), std::abs(high - offset));
      values.push_back(size > 0 ? (x - offset) / size : 0);
      places.push_back(place);
    });
    starts.push_back(std::ssize(values));
  }
  if (values.empty()) return 0;
  const Matrix scaled{std::ssize(rows), std::ssize(columns), values.data(),
                      nullptr,          places.data(),       starts.data()};
  std::vector<Index> all(rows.size());
  std::iota(all.begin(), all.end(), 0);
  const auto source = make_source(scaled, all, {KernelKind::linear}, {}, team);
  return std::ssize(independent_rows(*source, all, most, team));
}

// Beside a far larger column, or far from the origin, all rows look parallel.
std::vector<Index> choose_among(const Source& source, const Matrix& data, const Kernel& kernel,
                                std::span<const Index> candidates, Index most, Team& team) {
  const Index tried = std::max(most, kLeastTried);
  std::vector<Index> chosen = independent_rows(source, candidates, tried, team);
  const Index rank = std::ssize(chosen) + 1;  // taking out the offsets may add one
  if (kernel.kind == KernelKind::linear && rank < tried &&
      rank < standardised_rank(data, candidates, tried, team)) {
    throw std::invalid_argument(
        "With the linear kernel, max_support cannot tell the rows apart: the features are far "
        "from zero, or on very different scales. Standardise them, or raise max_support to the "
        "number of features times that of the classes.");
  }
  chosen.resize(std::min(std::ssize(chosen), most));
  return chosen;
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
  auto key = static_cast<std::uint64_t>(row) + 1;
  for (int round = 0; round < 2; ++round) {
    key *= kGoldenRatio;
    key ^= key >> 32;
  }
  return key;
}

Index candidates_for(Index places) {
  return places > 0 ? kCandidatesAPlace * std::max(places, kLeastTried) : 0;
}

std::vector<Index> candidates_of(const Matrix& data, std::span<const Index> rows, Index count,
                                 Team& team, const Index* numbers) {
  const auto key_of = [&](Index row) {
    return candidate_key(numbers != nullptr ? numbers[row] : row);
  };
  std::map<std::uint64_t, Index> kept;                    // by key
  std::unordered_map<std::uint64_t, std::uint64_t> keys;  // the least so far, by a row's hash
  std::uint64_t bar = ~std::uint64_t{0};
  for (Index k = 0; k < std::ssize(rows) && count > 0; ++k) {
    team.check_now_and_then(k);
    const std::uint64_t key = key_of(rows[k]);
    if (key > bar) continue;
    // A callback's rows are not to be seen.
    const auto [equal, is_new] =
        keys.try_emplace(data.columns > 0 ? hash_row(data, rows[k], data.columns) : key, key);
    if (equal->second < key) continue;
    if (!is_new) kept.erase(std::exchange(equal->second, key));
    kept[key] = rows[k];
    if (std::ssize(kept) > count) kept.erase(std::prev(kept.end()));
    if (std::ssize(kept) == count) bar = kept.rbegin()->first;
  }
  std::vector<Index> candidates;
  candidates.reserve(kept.size());
  for (const auto& [key, row] : kept) candidates.push_back(row);
  return candidates;
}

dense::Symmetric kernel_matrix(const Source& source, std::span<const Index> samples, Team& team) {
  const Index count = std::ssize(samples);
  // Rows of K are padded further than those of the matrix, so they come through a buffer.
  constexpr Index kRowsTogether = 480;
  const Index length = round_up(count, simd::kPadding);
  Buffer<double> values(std::min(count, kRowsTogether) * length);
  std::vector<double*> rows(std::min(count, kRowsTogether));
  for (Index t = 0; t < std::ssize(rows); ++t) rows[t] = values.data() + t * length;
  dense::Symmetric matrix(count, team);
  const auto columns = source.columns<double>(samples, team);
  for (Index first = 0; first < count; first += kRowsTogether) {
    const Index size = std::min(kRowsTogether, count - first);
    columns->fill_rows(samples.subspan(first, size), {0, length}, rows.data(), team);
    sweep({0, size}, static_cast<double>(count), team, [&](Range piece) {
      for (Index t = piece.begin; t < piece.end; ++t)
        std::copy_n(rows[t], count, matrix[first + t]);
    });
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
                                    bool chooses, Team& team) {
  std::vector<Index> rows(data.rows);
  std::iota(rows.begin(), rows.end(), 0);
  const auto source = make_source(data, rows, kernel, {}, team);
  return chooses ? choose_among(*source, data, kernel, rows, most, team)
                 : independent_rows(*source, rows, most, team);
}

std::vector<Index> choose_basis(const Source& source, const Matrix& data, const Kernel& kernel,
                                std::span<const Array<Index>> classes, Index cap, Team& team) {
  std::vector<Index> sizes;
  for (const Array<Index>& rows : classes) sizes.push_back(std::ssize(rows));
  const std::vector<Index> places = split_cap(sizes, cap);
  const Index count = std::ssize(classes);
  std::vector<std::vector<Index>> chosen(count);
  team.for_each_piece({0, count}, source.traits().calling_thread_only ? count : 1, [&](Range some) {
    for (Index label = some.begin; label < some.end; ++label) {
      if (places[label] == 0) continue;
      const auto candidates =
          candidates_of(data, classes[label], candidates_for(places[label]), team);
      chosen[label] = choose_among(source, data, kernel, candidates, places[label], team);
    }
  });
  std::vector<Index> basis = join(chosen, team);
  std::ranges::sort(basis);
  return basis;
}

}  // namespace widemargin::capped
