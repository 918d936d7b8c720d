// Hashes and compares rows by their non-zero entries, so that dense and sparse forms agree.
#pragma once

#include <bit>
#include <cstdint>

#include "base/matrix.h"
#include "base/random.h"

namespace widemargin {

inline std::uint64_t hash_entry(Index place, double value) {
  auto bits = std::bit_cast<std::uint64_t>(value + 0.0);  // -0 becomes 0
  bits = (bits ^ bits >> 32) + static_cast<std::uint64_t>(place) * kGoldenRatio;
  bits *= 0xd6e8feb86659fd93U;
  return (bits ^ bits >> 32) * 0xd6e8feb86659fd93U;
}

// Of the row's first entries.
std::uint64_t hash_row(const Matrix& data, Index row, Index most_entries);

bool are_equal(const Matrix& data, Index one, Index other);

}  // namespace widemargin
