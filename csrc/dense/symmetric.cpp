#include "dense/symmetric.h"

#include <algorithm>

#include "base/passes.h"
#include "simd/dispatch.h"
#include "simd/rows.h"

namespace widemargin::dense {

void Symmetric::resize(Index size) {
  size_ = size;
  stride_ = round_up(size, simd::kStripPadding);
  values_.clear();
  values_.resize(stride_ * stride_);
}

void Symmetric::reset(Index size) {
  resize(size);
  std::ranges::fill(values_, 0.0);
}

void Symmetric::reset(Index size, Team& team) {
  resize(size);
  for_each_index(std::ssize(values_), team, [&](Index k) { values_[k] = 0; });
}

Symmetric Symmetric::copy(Team& team) const {
  Symmetric twin;
  twin.resize(size_);
  for_each_index(std::ssize(values_), team, [&](Index k) { twin.values_[k] = values_[k]; });
  return twin;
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
