// A design over chosen rows of a matrix, read in place. Dense or sparse is settled here.
#pragma once

#include <span>
#include <vector>

#include "base/matrix.h"
#include "linear/design.h"
#include "simd/rows.h"

namespace widemargin::linear {

class StoredDesign final : public Design {
 public:
  StoredDesign(const Matrix& data, std::vector<Index> rows, double constant, Team& team);

  [[nodiscard]] std::unique_ptr<Design> where(const double* mask) const override;
  void multiply(const double* vector, double* out) const override;
  void add_transposed(const double* weights, double* sum) const override;
  [[nodiscard]] const StoredDesign* stored() const override { return this; }

  // sum += A' diag(weights) A, for weights of any sign. Rows of weight zero cost nothing.
  void add_gram(const double* weights, dense::Symmetric& sum) const;
  // The Gram matrix of some columns alone. They ascend.
  void add_gram(const double* weights, std::span<const Index> columns, dense::Symmetric& sum) const;

  [[nodiscard]] bool is_sparse() const { return data_.is_sparse(); }
  [[nodiscard]] Index entries_a_row() const { return entries_a_row_; }  // stored, on average

  // out[k] = row i . the weights of outputs[k], in a model of several outputs.
  void multiply_row(Index i, const double* model, std::span<const Index> outputs,
                    double* out) const;
  // sum += weight * row i, with a weight of its own for the constant.
  void add_row(Index i, double weight, double constant_weight, double* sum) const;
  // sum += weight * diag(scales) row i.
  void add_scaled_row(Index i, double weight, const double* scales, double* sum) const;
  // Row i' diag(scales) row i.
  [[nodiscard]] double squared_length(Index i, const double* scales) const;
  // Starts to load a row that is about to be used.
  void prefetch(Index i) const { prefetch_sample(rows()[i]); }
  // Earlier still: starts to load where that row lies.
  void prefetch_place(Index i) const;

  template <class Visit>
  void for_each_entry(Index i, const Visit& visit) const {
    data_.for_each_entry(rows()[i], visit);
    visit(data_.columns, constant());
  }

 private:
  void prefetch_sample(Index sample) const;
  void products(std::span<const Index> samples, const double* vector, double* out) const;
  void combine(std::span<const Index> samples, const double* weights, double* sum) const;
  void add_range(Range range, const double* weights, double* sum) const;

  Matrix data_;
  Index entries_a_row_;
  const simd::RowSums<float>* float32_;
  const simd::RowSums<double>* float64_;
};

}  // namespace widemargin::linear
