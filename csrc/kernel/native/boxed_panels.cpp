#include "kernel/native/boxed_panels.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/parallel.h"
#include "kernel/row_sums.h"

namespace widemargin {
namespace {

// Lists the places of the distances under `reach`, without a branch. A NaN, from overflow, is far.
template <class T>
Index list_near(const T* distances, Index count, T reach, std::int32_t* places) {
  Index near = 0;
  for (std::int32_t t = 0; t < count; ++t) {
    places[near] = t;
    near += distances[t] < reach ? 1 : 0;
  }
  return near;
}

// The least box that holds `count` rows.
template <class T>
void bound(const T* rows, Index count, Index features, T* low, T* high) {
  std::copy_n(rows, features, low);
  std::copy_n(rows, features, high);
  for (const T* row = rows; row < rows + count * features; row += features) {
    for (Index k = 0; k < features; ++k) {
      low[k] = std::min(low[k], row[k]);
      high[k] = std::max(high[k], row[k]);
    }
  }
}

template <class T>
T rate_of(const simd::Formula<T>& formula) {
  if (formula.metric != simd::Metric::dot) return -formula.scale;
  return (simd::kIsPrescaled<T> ? 1 : formula.scale) / 2;
}

}  // namespace

template <class T>
void TermsByFeature<T>::pack(const Embedding& embedding, const Matrix& matrix,
                             std::span<const Index> rows, Team& team) {
  const Index features = embedding.features();
  size_ = std::ssize(rows);
  const Index padded = round_up(size_, simd::kPadding);
  stride_ = padded | simd::kPadding;  // keeps the features in different cache sets
  values_.reserve(features * stride_);
  sweep({0, padded}, 600 + 12 * static_cast<double>(features), team, [&](Range piece) {
    std::vector<T> row(features);
    for (Index t = piece.begin; t < piece.end; ++t) {
      if (t + Matrix::kPrefetchRows < size_) matrix.prefetch(rows[t + Matrix::kPrefetchRows]);
      embedding.load(matrix, rows[std::min(t, size_ - 1)], row.data());
      for (Index k = 0; k < features; ++k) values_[k * stride_ + t] = row[k];
    }
  });
}

template <class T>
BoxedPanels<T>::BoxedPanels(const Embedding& embedding, std::span<const Index> samples, Team& team)
    : embedding_(embedding),
      tiles_(tiles_for<T>(team.isa())),
      expanded_(embedding.metric() == simd::Metric::dot),
      squares_(!embedding.kernel_formula().sizes_are_l1()),
      rate_(rate_of(embedding.formula<T>())),
      reach_(kCutoffExponent<T> / rate_),
      in_order_(embedding.features()),
      regions_(ceil_div(std::ssize(samples), kRegionSize)) {
  std::iota(in_order_.begin(), in_order_.end(), 0);
  team.for_each_piece({0, std::ssize(samples)}, kRegionSize, [&](Range piece) {
    pack_region(samples.subspan(piece.begin, piece.size()), regions_[piece.begin / kRegionSize]);
  });
}

template <class T>
void BoxedPanels<T>::pack_region(std::span<const Index> samples, Region& region) const {
  const Matrix& matrix = embedding_.own_rows().matrix;
  const Index features = embedding_.features();
  const Index count = std::ssize(samples);
  Buffer<T> rows(count * features);
  for (Index p = 0; p < count; ++p) {
    if (p + Matrix::kPrefetchRows < count) matrix.prefetch(samples[p + Matrix::kPrefetchRows]);
    embedding_.load(matrix, samples[p], rows.data() + p * features);
  }
  Bounds all{{}, std::vector<T>(features), std::vector<T>(features)};
  bound(rows.data(), count, features, all.low.data(), all.high.data());
  for (std::int32_t k = 0; k < features; ++k) {
    Bounds& bounds = all.low[k] == all.high[k] ? region.constant : region.varying;
    bounds.features.push_back(k);
    bounds.low.push_back(all.low[k]);
    bounds.high.push_back(all.high[k]);
  }
  // The expanded form loses digits with the distance from the origin. The box's nearest point to
  // the old origin is nearer than that to every sample.
  const Index width = std::ssize(region.varying.features);
  for (Index k = 0; k < width; ++k) {
    region.origin.push_back(
        expanded_ ? std::clamp(T{0}, region.varying.low[k], region.varying.high[k]) : 0);
  }
  region.leaves = ceil_div(count, kLeafSize);
  region.leaf_bounds.reserve(2 * region.leaves * width);
  region.values.reserve(round_up(count, kLeafSize) * width);
  region.biases.reserve(round_up(count, kLeafSize));
  Buffer<T> leaf_rows(kLeafSize * width);
  for (Index first = 0; first < count; first += kLeafSize) {
    for (Index lane = 0; lane < kLeafSize; ++lane) {
      const T* row = rows.data() + std::min(first + lane, count - 1) * features;
      T size = 0;
      for (Index k = 0; k < width; ++k) {
        const T x = leaf_rows[lane * width + k] =
            row[region.varying.features[k]] - region.origin[k];
        size += x * x;
      }
      region.biases[first + lane] = expanded_ ? -rate_ * size : 0;
    }
    T* low = region.leaf_bounds.data() + first / kLeafSize * 2 * width;
    bound(leaf_rows.data(), kLeafSize, width, low, low + width);
    for (Index lane = 0; lane < kLeafSize; lane += tiles_.width) {
      tiles_.transpose(leaf_rows.data() + lane * width, width,
                       region.values.data() + (first + lane) * width);
    }
  }
}

template <class T>
void BoxedPanels<T>::for_each_near(Index region, const TermsByFeature<T>& terms,
                                   const std::function<void(const Near&)>& visit) const {
  const Region& boxes = regions_[region];
  const Index padded = round_up(terms.size(), simd::kPadding);
  std::vector<T> scratch(2 * padded);
  T* constant = scratch.data();
  T* whole = constant + padded;

  tiles_.add_box_distances(boxes.constant.view(), squares_, terms.values(), terms.stride(), padded,
                           constant);
  std::copy_n(constant, padded, whole);
  tiles_.add_box_distances(boxes.varying.view(), squares_, terms.values(), terms.stride(), padded,
                           whole);
  std::vector<std::int32_t> places(padded + 1);
  const Index near = list_near(whole, terms.size(), reach_, places.data());
  const Index batches = ceil_div(near, kBatchSize);
  for (Index b = 0; b < batches; ++b) {
    const std::span batch(places.data() + b * near / batches,
                          places.data() + (b + 1) * near / batches);
    meet_batch(region, terms, batch, constant, visit);
  }
}

template <class T>
void BoxedPanels<T>::meet_batch(Index number, const TermsByFeature<T>& terms,
                                std::span<const std::int32_t> batch, const T* constant_distances,
                                const std::function<void(const Near&)>& visit) const {
  const Region& region = regions_[number];
  // The place after the batch holds a term of zeros, which pads the lists of chosen terms.
  constexpr Index kRoom = kBatchSize + simd::kPadding;
  const Index count = std::ssize(batch);
  const Index padded = round_up(count + 1, simd::kPadding);
  const Index stride = padded | simd::kPadding;
  const Index width = std::ssize(region.origin);
  Buffer<T> values(width * stride);
  std::array<T, kRoom> constant{};
  for (Index t = 0; t < count; ++t) constant[t] = constant_distances[batch[t]];
  std::array<T, kRoom> biases = constant;
  for (Index k = 0; k < width; ++k) {
    const T* from = terms.values() + region.varying.features[k] * terms.stride();
    const T origin = region.origin[k];
    T* to = values.data() + k * stride;
    for (Index t = 0; t < count; ++t) to[t] = from[batch[t]] - origin;
    std::fill(to + count, to + padded, T{0});
    for (Index t = 0; expanded_ && t < padded; ++t) biases[t] += to[t] * to[t];
  }
  for (Index t = 0; t < padded; ++t) biases[t] *= -rate_;

  std::array<T, kRoom> distances;
  std::array<std::int32_t, kRoom> chosen;
  Near near{batch,
            {.count = 0,
             .biases = biases.data(),
             .values = values.data(),
             .entries = nullptr,
             .tile_start = nullptr,
             .place = nullptr,
             .chosen = chosen.data(),
             .stride = stride},
            {},
            0};
  for (Index first = 0; first < region.leaves * kLeafSize; first += kLeafSize) {
    const T* low = region.leaf_bounds.data() + first / kLeafSize * 2 * width;
    near.panels = {width, region.values.data() + first * width, region.biases.data() + first};
    near.first = number * kRegionSize + first;
    std::copy_n(constant.data(), padded, distances.data());
    tiles_.add_box_distances({width, in_order_.data(), low, low + width}, squares_, values.data(),
                             stride, padded, distances.data());
    near.terms.count = list_near(distances.data(), count, reach_, chosen.data());
    std::fill_n(chosen.data() + near.terms.count, tiles_.height, static_cast<std::int32_t>(count));
    if (near.terms.count > 0) visit(near);
  }
}

template class TermsByFeature<float>;
template class TermsByFeature<double>;
template class BoxedPanels<float>;
template class BoxedPanels<double>;

}  // namespace widemargin
