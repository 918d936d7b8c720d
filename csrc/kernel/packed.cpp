#include "kernel/packed.h"

#include <algorithm>
#include <utility>

#include "kernel/sweep.h"

namespace widemargin {

template <class T>
void PackedTerms<T>::pack(const Embedding& embedding, const SizedRows& rows,
                          std::span<const Index> samples, const simd::Tiles<T>& tiles) {
  const Index features = embedding.features();
  count_ = std::ssize(samples);
  compressed_ = embedding.compresses();
  const Index padded = round_up(count_, tiles.height);
  biases_.assign(padded, 0);
  values_.reserve((compressed_ ? tiles.height : padded) * features);
  entries_.clear();
  tile_start_.assign(1, 0);
  for (Index t = 0; t < padded; ++t) {
    T* values = values_.data() + (compressed_ ? t % tiles.height : t) * features;
    if (t < count_) {
      embedding.load(rows.matrix, samples[t], values);
      biases_[t] = static_cast<T>(embedding.bias(rows.sizes[samples[t]]));
    } else {
      std::fill_n(values, features, T{0});
    }
    if (compressed_ && (t + 1) % tiles.height == 0) compress_tile(features, tiles);
  }
}

template <class T>
void PackedTerms<T>::compress_tile(Index features, const simd::Tiles<T>& tiles) {
  Index longest = 0;
  for (Index t = 0; t < tiles.height; ++t) {
    const T* values = values_.data() + t * features;
    longest = std::max<Index>(longest, features - std::count(values, values + features, T{0}));
  }
  // Every value is written, and only a non-zero one is kept; that needs one slot to spare.
  const Index start = tile_start_.back();
  entries_.resize(start + (longest + 1) * tiles.height);
  for (Index t = 0; t < tiles.height; ++t) {
    const T* values = values_.data() + t * features;
    simd::Entry<T>* entry = entries_.data() + start + t;
    for (Index k = 0; k < features; ++k) {
      *entry = {static_cast<std::int32_t>(k * tiles.width), values[k]};
      entry += values[k] != 0 ? tiles.height : 0;
    }
    *entry = {};
  }
  tile_start_.push_back(start + longest * tiles.height);
}

template <class T>
void PackedTerms<T>::pack_sum(const Embedding& embedding, std::span<const Index> samples,
                              std::span<const double> weights, const simd::Tiles<T>& tiles) {
  const Index features = embedding.features();
  const std::vector<double> sum = embedding.weighted_sum(samples, weights);
  count_ = 1;
  compressed_ = false;
  biases_.assign(tiles.height, 0);
  values_.reserve(tiles.height * features);
  std::fill_n(values_.data(), tiles.height * features, T{0});
  std::ranges::transform(sum, values_.data(), [](double x) { return static_cast<T>(x); });
}

template <class T>
void PackedPanels<T>::pack(const Embedding& embedding, const SizedRows& rows,
                           std::span<const Index> samples, const simd::Tiles<T>& tiles,
                           Team& team) {
  features_ = embedding.features();
  width_ = tiles.width;
  const Index count = std::ssize(samples);
  const Index padded = round_up(count, simd::kPadding);
  values_.reserve(padded * features_);
  biases_.reserve(padded);
  sweep({0, padded}, 20 + 2 * static_cast<double>(features_), team, [&](Range piece) {
    Buffer<T> scratch(width_ * features_);
    for (Index first = piece.begin; first < piece.end; first += width_) {
      for (Index lane = 0; lane < width_; ++lane) {
        const Index row = samples[std::min(first + lane, count - 1)];
        embedding.load(rows.matrix, row, scratch.data() + lane * features_);
        biases_[first + lane] = static_cast<T>(embedding.bias(rows.sizes[row]));
      }
      tiles.transpose(scratch.data(), features_, values_.data() + first * features_);
    }
  });
}

template <class T>
void PackedPanels<T>::swap(std::span<const Swap> swaps, Team& team) {
  const Index features = features_;
  const Index width = width_;
  const auto lane_of = [&](Index position) {
    const Index lane = position & (width - 1);
    return values_.data() + (position - lane) * features + lane;
  };
  sweep({0, std::ssize(swaps)}, 4 * static_cast<double>(features), team, [&](Range piece) {
    for (const auto [front, back] : swaps.subspan(piece.begin, piece.size())) {
      T* first = lane_of(front);
      T* second = lane_of(back);
      for (Index k = 0; k < features; ++k) std::swap(first[k * width], second[k * width]);
      std::swap(biases_[front], biases_[back]);
    }
  });
}

template class PackedTerms<float>;
template class PackedTerms<double>;
template class PackedPanels<float>;
template class PackedPanels<double>;

}  // namespace widemargin
