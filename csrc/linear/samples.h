// The training rows as the solvers read them: in place, unless a copy is of use.
#pragma once

#include <span>

#include "base/buffer.h"
#include "base/matrix.h"
#include "base/team.h"
#include "linear/vector.h"

namespace widemargin::linear {

class Samples {
 public:
  // Only `rows` may be read later. With `centre`, which suits a free intercept, columns that lie
  // far from zero are moved there. Throws std::invalid_argument if the scale is too large.
  Samples(const Matrix& data, std::span<const Index> rows, bool centre, Team& team);

  [[nodiscard]] const Matrix& matrix() const { return matrix_; }
  [[nodiscard]] const Vector& offsets() const { return offsets_; }  // by column; empty if all zero
  [[nodiscard]] double squared_length(Index row) const { return squared_lengths_[row]; }
  [[nodiscard]] double nonzeros() const { return nonzeros_; }  // the mean for a row

 private:
  void find_offsets(std::span<const Index> rows, Team& team);
  void copy(std::span<const Index> rows, bool dense, Team& team);
  void measure(std::span<const Index> rows, Team& team);

  Matrix matrix_;
  Buffer<double> values_;
  Vector offsets_;
  Vector squared_lengths_;
  double nonzeros_ = 0;
};

}  // namespace widemargin::linear
