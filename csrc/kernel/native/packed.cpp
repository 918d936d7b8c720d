#include "kernel/native/packed.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/parallel.h"

namespace widemargin {

template <class T>
void PackedTerms<T>::pack(const Embedding& embedding, const SizedRows& rows,
                          std::span<const Index> samples, const simd::Tiles<T>& tiles) {
  const Index features = embedding.features();
  count_ = std::ssize(samples);
  compressed_ = embedding.compresses();
  const Index padded = round_up(count_, tiles.height);
  biases_.assign(padded, 0);
  values_.reserve((compressed_ ? std::min(padded, simd::kTermChunk) : padded) * features);
  entries_.clear();
  place_.clear();
  tile_start_.assign(1, 0);
  for (Index t = 0; t < padded; ++t) {
    T* values = values_.data() + (compressed_ ? t % simd::kTermChunk : t) * features;
    if (t + Matrix::kPrefetchRows < count_)
      rows.matrix.prefetch(samples[t + Matrix::kPrefetchRows]);
    if (t < count_) {
      embedding.load(rows.matrix, samples[t], values);
      biases_[t] = static_cast<T>(embedding.bias(rows.sizes[samples[t]]));
    } else {
      std::fill_n(values, features, T{0});
    }
    const Index in_chunk = t % simd::kTermChunk + 1;
    if (compressed_ && (in_chunk == simd::kTermChunk || t + 1 == padded))
      compress_chunk(in_chunk, features, tiles);
  }
}

template <class T>
void PackedTerms<T>::compress_chunk(Index count, Index features, const simd::Tiles<T>& tiles) {
  // A term's length and its place, in one number that sorts by both.
  std::array<Index, simd::kTermChunk> keys{};
  for (Index t = 0; t < count; ++t) {
    const T* values = values_.data() + t * features;
    std::int32_t length = 0;
    for (Index k = 0; k < features; ++k) length += values[k] != 0 ? 1 : 0;
    keys[t] = length * simd::kTermChunk + t;
  }
  std::sort(keys.begin(), keys.begin() + count);
  const Index height = tiles.height;
  const auto width = static_cast<std::int32_t>(tiles.width);
  for (Index first = 0; first < count; first += height) {
    const Index longest = keys[first + height - 1] / simd::kTermChunk;
    // Every value is written, and only a non-zero one is kept; that needs one slot to spare.
    const Index start = tile_start_.back();
    entries_.resize(start + (longest + 1) * height);
    for (Index t = 0; t < height; ++t) {
      place_.push_back(static_cast<std::uint8_t>(keys[first + t] % simd::kTermChunk));
      const T* values = values_.data() + place_.back() * features;
      simd::Entry<T>* entry = entries_.data() + start + t;
      for (std::int32_t k = 0; k < features; ++k) {
        *entry = {k * width, values[k]};
        entry += height * static_cast<Index>(values[k] != 0);
      }
      *entry = {};
    }
    tile_start_.push_back(start + longest * height);
  }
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
  // A few rows of many lie far apart, and each must come from memory.
  constexpr Index kScatteredFrom = 16;
  const double fetch_cycles = rows.matrix.rows > kScatteredFrom * count ? 600 : 20;
  sweep({0, padded}, fetch_cycles + 2 * static_cast<double>(features_), team, [&](Range piece) {
    Buffer<T> scratch(width_ * features_);
    for (Index first = piece.begin; first < piece.end; first += width_) {
      for (Index lane = 0; lane < width_; ++lane) {
        const Index row = samples[std::min(first + lane, count - 1)];
        if (first + lane + Matrix::kPrefetchRows < count)
          rows.matrix.prefetch(samples[first + lane + Matrix::kPrefetchRows]);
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
