// The span of a basis Z in feature space, with K_ZZ = U'U.
//
// A function in it is k_Z(x) . coefficients, and its squared norm is |U coefficients|^2. So the
// machine confined to the span is a linear one on the features U'^-1 k_Z(x), with w = U
// coefficients. The features are never stored: each product computes k_Z afresh.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "dense/cholesky.h"
#include "kernel/source.h"
#include "linear/samples.h"

namespace widemargin::capped {

class Span final : public linear::Samples {
 public:
  // Leaves out the rows that add nothing to the span of the others. `note_values` hears of the
  // kernel values in each product.
  Span(const Source& source, std::span<const Index> rows, Team& team,
       std::function<void(double)> note_values);

  [[nodiscard]] Index features() const override { return std::ssize(basis_); }
  [[nodiscard]] std::unique_ptr<linear::Design> design(std::vector<Index> rows, double constant,
                                                       Team& team) const override;
  [[nodiscard]] double squared_length(Index row) const override {
    return squared(source_.rounding(row).norm);
  }

  [[nodiscard]] const std::vector<Index>& basis() const { return basis_; }
  [[nodiscard]] const dense::Symmetric& kernel() const { return kernel_; }
  [[nodiscard]] const dense::Cholesky& factor() const { return factor_; }

  // Lets multiply() take kernel values in float32, where the error in a score stays below this.
  void allow_error(double error) { allowed_error_ = error; }

  // values = U values, and values = U' values.
  void multiply_factor(std::span<double> values, Team& team) const;
  void multiply_transposed_factor(std::span<double> values, Team& team) const;

  // sum += K_ZZ coefficients.
  void add_kernel_product(const Vector& coefficients, Vector& sum, Team& team) const;

  // With A the matrix whose rows are [k_Z(x), constant], for x in `rows`:
  // out = A coefficients.
  void multiply(std::span<const Index> rows, double constant, const Vector& coefficients,
                double* out, Team& team) const;
  // A' weights.
  [[nodiscard]] Vector transposed(std::span<const Index> rows, double constant,
                                  std::span<const double> weights, Team& team) const;
  // A' diag(weights) A coefficients. It may take the kernel values in float32.
  [[nodiscard]] Vector gram_product(std::span<const Index> rows, double constant,
                                    std::span<const double> weights, const Vector& coefficients,
                                    Team& team) const;
  // sum += A' diag(weights) A.
  void add_gram(std::span<const Index> rows, double constant, std::span<const double> weights,
                dense::Symmetric& sum, Team& team) const;

  // Of one kernel value, in cycles.
  [[nodiscard]] double value_cost() const { return source_.traits().value_cost; }

 private:
  [[nodiscard]] Index padded() const { return round_up(features(), simd::kPadding); }
  [[nodiscard]] Index slab_rows() const { return source_.traits().batches.basis_rows; }
  template <class T>
  Vector scores_of(std::span<const Index> rows, double constant, const Vector& coefficients,
                   Team& team) const;
  template <class T>
  void set_transposed(std::span<const Index> rows, double constant, std::span<const double> weights,
                      Vector& sum, Team& team) const;
  template <class Task>
  void for_each_slab(Index rows, Index slab, Team& team, const Task& task) const;
  template <class Part>
  Vector sum_over(Index rows, Team& team, const Part& part) const;
  template <class T, class Visit>
  void for_each_block(std::span<const Index> rows, Index block, Team& team,
                      const Visit& visit) const;

  const Source& source_;
  std::function<void(double)> note_values_;
  std::vector<Index> basis_;
  dense::Symmetric kernel_;
  dense::Cholesky factor_;
  double allowed_error_ = 0;
  double float32_noise_ = 0;  // the square of what float32 kernel values add to a feature
};

}  // namespace widemargin::capped
