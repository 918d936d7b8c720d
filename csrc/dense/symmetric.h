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
  // Of zeros, with the threads to touch its pages.
  Symmetric(Index size, Team& team);

  // Makes it a matrix of zeros, and keeps the memory.
  void reset(Index size);

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Index stride() const { return stride_; }
  double* operator[](Index row) { return values_.data() + row * stride_; }
  const double* operator[](Index row) const { return values_.data() + row * stride_; }

  void operator+=(const Symmetric& other) { add_scaled(values_, 1, other.values_); }

  // Adds sign * B'B to the rows and columns from `first` on, which is a multiple of
  // simd::kStripPadding. B has `depth` rows, and is packed as simd::Strips describes.
  void add_square(const double* packed, Index depth, double sign, Index first, Team& team);

 private:
  Index size_ = 0;
  Index stride_ = 0;
  Array<double> values_;
};

}  // namespace widemargin::dense
