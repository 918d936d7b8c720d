// Sizes, offsets and ranges. All are 64-bit and signed.
#pragma once

#include <cstddef>
#include <cstdint>

namespace widemargin {

// The type of std::ssize, so that the two mix in std::min. On macOS, std::int64_t is another type.
using Index = std::ptrdiff_t;
static_assert(sizeof(Index) == sizeof(std::int64_t));

// The half-open interval [begin, end).
struct Range {
  Index begin = 0;
  Index end = 0;

  [[nodiscard]] Index size() const { return end - begin; }
};

constexpr Index ceil_div(Index count, Index unit) { return (count + unit - 1) / unit; }
constexpr Index round_up(Index count, Index unit) { return ceil_div(count, unit) * unit; }

}  // namespace widemargin
