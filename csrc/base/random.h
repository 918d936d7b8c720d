// A small generator that gives the same sequence on every platform.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "base/index.h"

namespace widemargin {

// 2^64 over the golden ratio.
constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15U;

// The multiples of the golden ratio, modulo 1. Any run of them is spread evenly over [0, 1), and
// they follow no period that data may have.
inline double evenly_spread(Index k) {
  return 0x1p-53 * static_cast<double>(static_cast<std::uint64_t>(k) * kGoldenRatio >> 11);
}

class Random {
 public:
  explicit Random(std::uint64_t seed = 0) : state_(seed) {}

  // Uniform on [0, bound), from the high bits of Knuth's 64-bit linear congruence.
  Index below(Index bound) {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<Index>(static_cast<double>(state_ >> 12) * 0x1p-52 *
                              static_cast<double>(bound));
  }

  template <class T>
  void shuffle(std::span<T> items) {
    for (Index left = std::ssize(items); left > 1; --left) {
      std::swap(items[left - 1], items[below(left)]);
    }
  }

 private:
  std::uint64_t state_;
};

}  // namespace widemargin
