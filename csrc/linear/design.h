// The design matrix A of a linear problem: chosen rows of the data, read in place, and a last
// column that is constant. Dense or sparse is settled here.
#pragma once

#include <span>
#include <vector>

#include "base/matrix.h"
#include "base/team.h"
#include "linear/vector.h"
#include "simd/rows.h"

namespace widemargin::linear {

class Design {
 public:
  Design(const Matrix& data, std::vector<Index> rows, double constant, Team& team);

  // The rows at the positions where `mask` is not zero.
  [[nodiscard]] Design where(const double* mask) const;

  [[nodiscard]] Index size() const { return std::ssize(rows_); }
  [[nodiscard]] Index width() const { return data_.columns + 1; }
  [[nodiscard]] double constant() const { return constant_; }
  [[nodiscard]] const std::vector<Index>& rows() const { return rows_; }
  [[nodiscard]] bool is_sparse() const { return data_.is_sparse(); }
  [[nodiscard]] Index entries_a_row() const { return entries_a_row_; }  // stored, on average
  [[nodiscard]] Team& team() const { return *team_; }

  // out = A vector.
  void multiply(const double* vector, double* out) const;
  // sum += A' weights. Rows of weight zero cost nothing.
  void add_transposed(const double* weights, double* sum) const;

  // The same for one row.
  [[nodiscard]] double multiply_row(Index i, const double* vector) const;
  void add_row(Index i, double weight, double* sum) const;
  // Starts to load a row that is about to be used.
  void prefetch(Index i) const;

  template <class Visit>
  void for_each_entry(Index i, const Visit& visit) const {
    data_.for_each_entry(rows_[i], visit);
    visit(data_.columns, constant_);
  }

 private:
  void products(std::span<const Index> rows, const double* vector, double* out) const;
  void combine(std::span<const Index> rows, const double* weights, double* sum) const;
  void add_range(Range range, const double* weights, double* sum) const;

  Matrix data_;
  std::vector<Index> rows_;
  double constant_;
  Index entries_a_row_;
  Team* team_;
  const simd::RowSums<float>* float32_;
  const simd::RowSums<double>* float64_;
};

// scores[row][output] = the row . coefficients[output]. A row scores the same in any batch.
void score(const Matrix& queries, const Matrix& coefficients, double* scores, Team& team);

}  // namespace widemargin::linear
