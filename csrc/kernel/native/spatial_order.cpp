#include "kernel/native/spatial_order.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/buffer.h"
#include "base/parallel.h"

namespace widemargin {
namespace {

// The tree sees one row in this many, and a leaf has one of those. So a panel spans a few leaves.
constexpr Index kStride = 8;
// Enough points to tell which feature varies most.
constexpr Index kSplitPoints = 32;
// Means can peel off one outlier at a time, so the depth needs a limit.
constexpr int kDeepest = 96;
// From this many points, the two sides of a node are worth a task each.
constexpr Index kLeastSharedPoints = 2048;

// A range of the points is a leaf, numbered by its first place; or it is split in two, by the node
// that is numbered by the first place of the upper side.
class Tree {
 public:
  Tree(const Embedding& embedding, std::span<const Index> samples, Team& team)
      : features_(embedding.features()),
        team_(team),
        order_(ceil_div(std::ssize(samples), kStride)),
        points_(std::ssize(order_) * features_),
        nodes_(order_.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    sweep({0, size()}, 100 + 2 * static_cast<double>(features_), team, [&](Range piece) {
      for (Index k = piece.begin; k < piece.end; ++k) {
        embedding.load(embedding.own_rows().matrix, samples[k * kStride],
                       points_.data() + k * features_);
      }
    });
    root_ = grow({0, size()}, 0);
  }

  [[nodiscard]] Index size() const { return std::ssize(order_); }

  [[nodiscard]] std::int32_t leaf_of(const double* point) const {
    Link link = root_;
    while (link >= 0)
      link = nodes_[link].sides[point[nodes_[link].feature] > nodes_[link].threshold ? 1 : 0];
    return ~link;
  }

 private:
  using Link = std::int32_t;  // a node's number, or the complement of a leaf's

  struct Node {
    Index feature = 0;
    double threshold = 0;
    std::array<Link, 2> sides{};
  };

  [[nodiscard]] const double* point(Index k) const { return points_.data() + k * features_; }

  [[nodiscard]] Node choose_split(Range range) const {
    const Index count = std::min(range.size(), kSplitPoints);
    const double* origin = point(order_[range.begin]);
    std::vector<double> moments(2 * features_);
    double* sums = moments.data();
    double* squares = sums + features_;
    for (Index k = 1; k < count; ++k) {
      const double* x = point(order_[range.begin + k * range.size() / count]);
      for (Index j = 0; j < features_; ++j) {
        sums[j] += x[j] - origin[j];
        squares[j] += (x[j] - origin[j]) * (x[j] - origin[j]);
      }
    }
    const double weight = 1 / static_cast<double>(count);
    for (Index j = 0; j < features_; ++j) squares[j] -= sums[j] * sums[j] * weight;
    const Index feature = std::max_element(squares, squares + features_) - squares;
    return {feature, origin[feature] + sums[feature] * weight};
  }

  Link grow(Range range, int depth) {
    const Link leaf = ~static_cast<Link>(range.begin);
    if (range.size() < 2 || depth == kDeepest) return leaf;
    Node node = choose_split(range);
    // Not std::partition, whose order differs between libraries.
    Index middle = range.begin;
    for (Index k = range.begin; k < range.end; ++k) {
      const bool lower = !(point(order_[k])[node.feature] > node.threshold);
      std::swap(order_[k], order_[middle]);
      middle += lower ? 1 : 0;
    }
    if (middle == range.begin || middle == range.end) return leaf;
    const auto grow_side = [&](Index side) {
      node.sides[side] =
          grow(side == 0 ? Range{range.begin, middle} : Range{middle, range.end}, depth + 1);
    };
    if (range.size() >= kLeastSharedPoints) {
      team_.for_each(2, grow_side);
    } else {
      grow_side(0);
      grow_side(1);
    }
    nodes_[middle] = node;
    return static_cast<Link>(middle);
  }

  Index features_;
  Team& team_;
  std::vector<Index> order_;
  Buffer<double> points_;
  std::vector<Node> nodes_;
  Link root_ = 0;
};

}  // namespace

SpatialOrder::SpatialOrder(const Embedding& embedding, std::span<const Index> samples, Team& team)
    : leaf_of_(embedding.own_rows().matrix.rows) {
  const Tree tree(embedding, samples, team);
  leaves_ = tree.size();
  sweep({0, std::ssize(samples)}, 300 + static_cast<double>(embedding.features()), team,
        [&](Range piece) {
          std::vector<double> point(embedding.features());
          for (const Index row : samples.subspan(piece.begin, piece.size())) {
            embedding.load(embedding.own_rows().matrix, row, point.data());
            leaf_of_[row] = tree.leaf_of(point.data());
          }
        });
}

// A counting sort. A short list needs no finer order than that of a few buckets for each entry.
std::vector<Index> SpatialOrder::sort(std::span<const Index> samples, Team& team) const {
  int shift = 0;
  while ((leaves_ >> shift) > 2 * std::ssize(samples)) ++shift;
  std::vector<std::uint32_t> next((leaves_ >> shift) + 2);
  Buffer<std::int32_t> buckets(std::ssize(samples));
  constexpr double kLookupCycles = 40;
  sweep({0, std::ssize(samples)}, kLookupCycles, team, [&](Range piece) {
    for (Index p = piece.begin; p < piece.end; ++p) buckets[p] = leaf_of_[samples[p]] >> shift;
  });
  for (Index p = 0; p < std::ssize(samples); ++p) ++next[buckets[p] + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<Index> places(samples.size());
  for (Index p = 0; p < std::ssize(samples); ++p) places[next[buckets[p]]++] = p;
  return places;
}

}  // namespace widemargin
