// The rows of a matrix as samples: read in place, unless a copy is of use.
#pragma once

#include <span>

#include "base/buffer.h"
#include "base/matrix.h"
#include "linear/samples.h"

namespace widemargin::linear {

class StoredSamples final : public Samples {
 public:
  // Only `rows` may be read later. With `centre`, which suits a free intercept, columns that lie
  // far from zero are moved there. Throws std::invalid_argument if the scale is too large.
  StoredSamples(const Matrix& data, std::span<const Index> rows, bool centre, Team& team);

  [[nodiscard]] Index features() const override { return matrix_.columns; }
  [[nodiscard]] std::unique_ptr<Design> design(std::vector<Index> rows, double constant,
                                               Team& team) const override;
  [[nodiscard]] double squared_length(Index row) const override { return squared_lengths_[row]; }
  [[nodiscard]] double nonzeros() const override { return nonzeros_; }
  [[nodiscard]] std::span<const double> offsets() const override { return offsets_; }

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
