// Panels with bounding boxes, so that tiles of provably negligible values can be skipped.
//
// Under an RBF or Laplacian kernel, a term's distance to a box bounds its values against every
// sample inside. The samples, in spatial order, are cut into regions and those into leaves. A term
// is tested against a region's box, then against its leaves' boxes, and meets only the leaves where
// a value might reach kCutoff. What a term meets does not depend on the other terms.
//
// A feature that is constant over a region is left out of its panels, and goes into each term's
// bias. Indicator columns therefore cost almost nothing.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "kernel/native/embedding.h"
#include "simd/tiles.h"

namespace widemargin {

// Terms as [feature][term], the layout in which many are tested against one box.
template <class T>
class TermsByFeature {
 public:
  void pack(const Embedding& embedding, const Matrix& matrix, std::span<const Index> rows,
            Team& team);

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Index stride() const { return stride_; }
  [[nodiscard]] const T* values() const { return values_.data(); }

 private:
  Index size_ = 0;
  Index stride_ = 0;
  Buffer<T> values_;
};

template <class T>
class BoxedPanels {
 public:
  static constexpr Index kLeafSize = simd::kPadding;
  static constexpr Index kRegionSize = 16 * kLeafSize;
  // The terms near a region are taken this many at a time, so that they stay in L1.
  static constexpr Index kBatchSize = 8 * simd::kTermChunk;

  // A batch of the terms near a region, of which those chosen are near one leaf.
  struct Near {
    std::span<const std::int32_t> batch;  // as places in the TermsByFeature
    simd::Terms<T> terms;                 // numbered by their places in the batch
    simd::Panels<T> panels;               // of the leaf, whose kLeafSize positions count from 0
    Index first;                          // the leaf's first place among the samples
  };

  // `samples` of the embedding's own rows should be in spatial order.
  BoxedPanels(const Embedding& embedding, std::span<const Index> samples, Team& team);

  [[nodiscard]] Index regions() const { return std::ssize(regions_); }

  // Calls visit for each batch and leaf that have terms to meet. Threads may call this at once.
  void for_each_near(Index region, const TermsByFeature<T>& terms,
                     const std::function<void(const Near&)>& visit) const;

 private:
  struct Bounds {
    std::vector<std::int32_t> features;
    std::vector<T> low;
    std::vector<T> high;

    [[nodiscard]] simd::Box<T> view() const {
      return {std::ssize(features), features.data(), low.data(), high.data()};
    }
  };

  struct Region {
    Bounds constant;
    Bounds varying;
    std::vector<T> origin;  // taken from the varying features, in the panels and the terms
    Index leaves = 0;
    Buffer<T> leaf_bounds;  // for each, the lows of the panels' features and then their highs
    Buffer<T> values;
    Buffer<T> biases;
  };

  void pack_region(std::span<const Index> samples, Region& region) const;
  void meet_batch(Index number, const TermsByFeature<T>& terms, std::span<const std::int32_t> batch,
                  const T* constant_distances, const std::function<void(const Near&)>& visit) const;

  const Embedding& embedding_;
  const simd::Tiles<T>& tiles_;
  bool expanded_;  // |x - z|^2 as |x|^2 + |z|^2 - 2 x.z
  bool squares_;
  T rate_;   // K = 2^(-rate * distance), for features as the embedding loads them
  T reach_;  // the distance at which K falls to kCutoff
  std::vector<std::int32_t> in_order_;  // 0, 1, 2 ...: the features of a leaf's box
  std::vector<Region> regions_;
};

}  // namespace widemargin
