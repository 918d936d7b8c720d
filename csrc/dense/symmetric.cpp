#include "dense/symmetric.h"

#include <algorithm>

#include "base/parallel.h"
#include "simd/dispatch.h"
#include "simd/rows.h"

namespace widemargin::dense {

Symmetric::Symmetric(Index size, Team& team)
    : size_(size), stride_(round_up(size, simd::kStripPadding)), values_(stride_ * stride_) {
  sweep({0, std::ssize(values_)}, 4, team, [&](Range piece) {
    std::fill(values_.begin() + piece.begin, values_.begin() + piece.end, 0.0);
  });
}

void Symmetric::reset(Index size) {
  size_ = size;
  stride_ = round_up(size, simd::kStripPadding);
  values_.assign(stride_ * stride_, 0.0);
}

void Symmetric::add_square(const double* packed, Index depth, double sign, Index first,
                           Team& team) {
  const auto& strips = simd::dispatch<simd::Strips>(team.isa());
  const Index count = ceil_div(size_ - first, strips.width);
  // Neighbouring strips share cache lines, so a task takes several if there are enough.
  const Index strips_a_task = std::clamp<Index>(count / (Index{2} * team.threads()), 1, 4);
  const Index grain = size_ - first > kLargestSerialSquare ? strips_a_task : count;
  double* square = (*this)[first] + first;
  team.for_each_piece({0, count}, grain, [&](Range piece) {
    for (Index k = piece.begin; k < piece.end; ++k) {
      strips.add_square(packed, depth, count - 1 - k, sign, square, stride_);  // longest first
    }
  });
}

}  // namespace widemargin::dense
