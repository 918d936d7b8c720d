// A dense symmetric matrix, held as its upper triangle.
#pragma once

#include "base/array.h"
#include "base/team.h"
#include "dense/vector.h"

namespace widemargin::dense {

// Up to this size, add_square runs on one thread.
constexpr Index kLargestSerialSquare = 192;

// What lies below the diagonal, or beyond `size` in the padding, is scratch.
class Symmetric {
 public:
  explicit Symmetric(Index size = 0) { reset(size); }
  Symmetric(Index size, Team& team) { reset(size, team); }

  // Makes it a matrix of zeros, and keeps the memory.
  void reset(Index size);
  // With a team, the threads share the first touch of its pages.
  void reset(Index size, Team& team);
  [[nodiscard]] Symmetric copy(Team& team) const;

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Index stride() const { return stride_; }
  double* operator[](Index row) { return values_.data() + row * stride_; }
  const double* operator[](Index row) const { return values_.data() + row * stride_; }

  void operator+=(const Symmetric& other) { add_scaled(values_, 1, other.values_); }

  // Adds sign * B'B to the rows and columns from `first` on, which is a multiple of
  // simd::kStripPadding. B has `depth` rows, and is packed as simd::Strips describes.
  void add_square(const double* packed, Index depth, double sign, Index first, Team& team);

 private:
  void resize(Index size);

  Index size_ = 0;
  Index stride_ = 0;
  Array<double> values_;
};

}  // namespace widemargin::dense
