// Samples laid out for the tiles, as terms or as panels.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "kernel/native/embedding.h"
#include "kernel/source.h"
#include "simd/tiles.h"

namespace widemargin {

template <class T>
class PackedTerms {
 public:
  void pack(const Embedding& embedding, const SizedRows& rows, std::span<const Index> samples,
            const simd::Tiles<T>& tiles);

  // The single term w = sum over t of weights[t] * x[t], which stands for a linear expansion.
  void pack_sum(const Embedding& embedding, std::span<const Index> samples,
                std::span<const double> weights, const simd::Tiles<T>& tiles);

  [[nodiscard]] simd::Terms<T> view() const {
    return {count_,          biases_.data(),     compressed_ ? nullptr : values_.data(),
            entries_.data(), tile_start_.data(), place_.data()};
  }

 private:
  void compress_chunk(Index count, Index features, const simd::Tiles<T>& tiles);

  Index count_ = 0;
  bool compressed_ = false;
  std::vector<T> biases_;
  Buffer<T> values_;  // if compressed, scratch for one chunk
  std::vector<simd::Entry<T>> entries_;
  std::vector<Index> tile_start_;
  std::vector<std::uint8_t> place_;
};

template <class T>
class PackedPanels {
 public:
  // Lanes past the last sample repeat it, so their values are as tame as any.
  void pack(const Embedding& embedding, const SizedRows& rows, std::span<const Index> samples,
            const simd::Tiles<T>& tiles, Team& team);
  void swap(std::span<const Swap> swaps, Team& team);

  [[nodiscard]] simd::Panels<T> view() const { return {features_, values_.data(), biases_.data()}; }

 private:
  Index features_ = 0;
  Index width_ = 0;
  Buffer<T> values_;
  Buffer<T> biases_;
};

// Weights in the tiles' precision, padded like the terms.
template <class T>
std::vector<T> pack_weights(std::span<const double> weights) {
  std::vector<T> packed(round_up(std::ssize(weights), simd::kTermChunk));
  std::ranges::transform(weights, packed.begin(), [](double x) { return static_cast<T>(x); });
  return packed;
}

}  // namespace widemargin
