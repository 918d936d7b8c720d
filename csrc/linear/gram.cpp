// The Gram matrices of a StoredDesign.
#include <algorithm>
#include <cmath>
#include <cstdint>

#include "base/buffer.h"
#include "base/parallel.h"
#include "linear/stored_design.h"
#include "simd/dispatch.h"

namespace widemargin::linear {
namespace {

using dense::Symmetric;

constexpr Index kDepth = 96;      // rows packed at a time: one strip of them fits in L1
constexpr Index kRowsATask = 16;  // of those, for a large matrix
// Threads share out the strips of a large matrix. For a small one they take rows, and each of at
// most this many tasks has its own sum.
constexpr Index kMostSums = 16;
constexpr Index kProductsATask = Index{1} << 19;  // some tens of microseconds
// A scattered product costs as much as this many in a tile, squared.
constexpr Index kScatterRatio = 4;
// Each task clears and adds a sum of its own, so it scatters this many products for each value.
constexpr Index kScatteredAValue = 12;

// Some rows of a design, whose weights have one sign.
struct GramTerms {
  const StoredDesign& design;
  const double* weights;
  double sign;
  std::span<const Index> place;           // of each column in the matrix; negative if it has none
  std::span<const std::uint64_t> placed;  // a bit for each column that has one: it fits in L1

  void scatter(std::span<const Index> rows, Symmetric& sum) const {
    std::vector<std::pair<Index, double>> entries(sum.size() + 1);
    for (Index k = 0; k < std::ssize(rows); ++k) {
      Index count = 0;
      if (k + 2 < std::ssize(rows)) design.prefetch(rows[k + 2]);
      design.for_each_entry(rows[k], [&](Index j, double value) {
        entries[count] = {j, value};
        count += static_cast<Index>(placed[j >> 6] >> (j & 63) & 1);
      });
      for (Index a = 0; a < count; ++a) entries[a].first = place[entries[a].first];
      for (Index a = 0; a < count; ++a) {
        double* out = sum[entries[a].first];
        const double factor = weights[rows[k]] * entries[a].second;
        for (Index b = a; b < count; ++b) out[entries[b].first] += factor * entries[b].second;
      }
      if (k % kDepth == 0) design.team().check();
    }
  }

  void tile(std::span<const Index> rows, Symmetric& sum) const {
    const Index width = simd::dispatch<simd::Strips>(design.team().isa()).width;
    const Index depth = std::min(kDepth, std::ssize(rows));
    const Index used = depth * sum.stride();
    std::vector<Index> offset(place.size());  // columns without a place land beyond `used`
    std::ranges::transform(place, offset.begin(), [&](Index at) {
      return at < 0 ? used : at / width * depth * width + at % width;
    });
    Buffer<double> packed(used + depth * width);
    for (Index first = 0; first < std::ssize(rows); first += depth) {
      const Index count = std::min(depth, std::ssize(rows) - first);
      if (first == 0 || count < depth || design.is_sparse()) std::fill_n(packed.data(), used, 0.0);
      const Index grain = sum.size() > dense::kLargestSerialSquare ? kRowsATask : count;
      design.team().for_each_piece({0, count}, grain, [&](Range piece) {
        for (Index k = piece.begin; k < piece.end; ++k) {
          const double root = std::sqrt(sign * weights[rows[first + k]]);
          double* out = packed.data() + k * width;
          if (first + k + 2 < std::ssize(rows)) design.prefetch(rows[first + k + 2]);
          design.for_each_entry(rows[first + k],
                                [&](Index j, double value) { out[offset[j]] = root * value; });
        }
      });
      sum.add_square(packed.data(), depth, sign, 0, design.team());
    }
  }

  void add(std::span<const Index> rows, Symmetric& sum) const {
    const bool scattered = kScatterRatio * design.entries_a_row() < design.width();
    const auto add_to = [&](std::span<const Index> some, Symmetric& out) {
      scattered ? scatter(some, out) : tile(some, out);
    };
    const Index count = std::ssize(rows);
    const Index area = sum.size() * sum.stride();
    const Index entries = design.entries_a_row();
    const Index worthwhile = scattered ? count * entries * entries / (kScatteredAValue * area)
                                       : std::min(count * area / kProductsATask, count / kDepth);
    const Index tasks = std::min(worthwhile, kMostSums);
    if (sum.size() > dense::kLargestSerialSquare || tasks < 2) return add_to(rows, sum);
    const auto part = [&](Range task) {
      const Index begin = task.begin * count / tasks;
      Symmetric values(sum.size());
      add_to(rows.subspan(begin, task.end * count / tasks - begin), values);
      if (begin == 0) values += sum;
      return values;
    };
    sum = reduce({0, tasks}, 1, design.team(), part, kAdd);
  }
};

}  // namespace

void StoredDesign::add_gram(const double* weights, Symmetric& sum) const {
  add_gram(weights, {}, sum);
}

void StoredDesign::add_gram(const double* weights, std::span<const Index> columns,
                            Symmetric& sum) const {
  std::vector<Index> place(width(), -1);
  std::vector<std::uint64_t> placed(ceil_div(width(), 64));
  for (Index at = 0; at < sum.size(); ++at) {
    const Index j = columns.empty() ? at : columns[at];
    place[j] = at;
    placed[j >> 6] |= std::uint64_t{1} << (j & 63);
  }
  // Rows that have weight are hard to predict, so they are listed without a branch.
  Buffer<Index> listed(size() + 1);
  Index positives = 0;
  Index others_end = size();  // the negatives stand after it, backwards
  for (Index i = 0; i < size(); ++i) {
    listed[positives] = listed[others_end] = i;
    positives += weights[i] > 0 ? 1 : 0;
    others_end -= weights[i] < 0 ? 1 : 0;
  }
  const std::span negatives(listed.data() + others_end + 1, size() - others_end);
  std::ranges::reverse(negatives);
  if (positives > 0)
    GramTerms{*this, weights, 1, place, placed}.add(std::span(listed.data(), positives), sum);
  if (!negatives.empty()) GramTerms{*this, weights, -1, place, placed}.add(negatives, sum);
}

}  // namespace widemargin::linear
