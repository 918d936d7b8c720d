// Sizes, offsets and ranges. All are 64-bit and signed.
#pragma once

#include <cstdint>

namespace widemargin {

using Index = std::int64_t;

// The half-open interval [begin, end).
struct Range {
  Index begin = 0;
  Index end = 0;

  [[nodiscard]] Index size() const { return end - begin; }
};

constexpr Index ceil_div(Index count, Index unit) { return (count + unit - 1) / unit; }
constexpr Index round_up(Index count, Index unit) { return ceil_div(count, unit) * unit; }

}  // namespace widemargin
