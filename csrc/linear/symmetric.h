// Dense symmetric matrices, held as their upper triangles: Gram matrices and Cholesky factors.
#pragma once

#include <span>

#include "base/team.h"
#include "linear/design.h"
#include "linear/vector.h"

namespace widemargin::linear {

// A Gram matrix and its factor take 64 MB at this size.
constexpr Index kMostSymmetricSize = 2048;

class Symmetric {
 public:
  explicit Symmetric(Index size = 0);  // of zeros

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Index stride() const { return stride_; }
  double* operator[](Index row) { return values_.data() + row * stride_; }
  const double* operator[](Index row) const { return values_.data() + row * stride_; }
  void clear();

  // Adds A' diag(weights) A, for weights of any sign. Rows of weight zero cost nothing. With
  // `columns`, which ascend, it is the Gram matrix of those columns of A alone.
  void add_gram(const Design& design, const double* weights, std::span<const Index> columns = {});

  // Replaces the matrix by U, where U'U is the matrix. A pivot lost in rounding is raised to the
  // level of that rounding, so the factor is always that of a positive definite matrix.
  void factorise(Team& team);
  // For a factor: values = (U'U)^-1 values.
  void solve(std::span<double> values) const;
  // For a factor: makes it that of the matrix with row and column `gone` from the identity.
  void decouple(Index gone);

 private:
  Index size_;
  Index stride_;
  Vector values_;
};

}  // namespace widemargin::linear
