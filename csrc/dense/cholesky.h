// The Cholesky factorisation H = U'U, blocked and threaded. The thread count changes no bit.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "base/team.h"
#include "dense/symmetric.h"
#include "simd/rows.h"

namespace widemargin::dense {

// What to do about a pivot that is not safely positive.
enum class BadPivot : std::uint8_t {
  fail,   // give up at the first that is not above zero
  raise,  // raise it to the level of rounding, so that U'U is always positive definite
};

// Rows of [H | B] are filled in through operator[], from the diagonal on. Factorising turns them
// into [U | U'^-1 B], and remove() keeps that true.
class Cholesky {
 public:
  explicit Cholesky(Index size = 0) { reset(size); }
  explicit Cholesky(Symmetric matrix) : size_(matrix.size()), rows_(std::move(matrix)) {}

  // Makes H and B zero, and keeps the memory. B has `extra_columns` columns.
  void reset(Index size, Index extra_columns = 0);

  [[nodiscard]] Index size() const { return size_; }
  double* operator[](Index row) { return rows_[row]; }
  const double* operator[](Index row) const { return rows_[row]; }

  // False if a pivot failed; the rows are then of no use.
  bool factorise(BadPivot policy, Team& team);

  // values = H^-1 values.
  void solve(std::span<double> values, Team& team) const;
  // values = U'^-1 values.
  void forward_substitute(std::span<double> values, Team& team) const;
  // values = U^-1 values.
  void back_substitute(std::span<double> values, Team& team) const;

  // Takes an unknown out of the equations, in O(size^2). The others keep their places: its row and
  // column of H become those of the identity, and its row of B zero.
  void remove(Index gone);

 private:
  [[nodiscard]] simd::ChosenRows<double> part(Range rows, Range columns) const;
  // From the diagonal up to the column `end`.
  void prefetch(Index row, Index end) const;

  const simd::RowSums<double>* sums_ = nullptr;
  Index size_ = 0;
  Symmetric rows_;
};

}  // namespace widemargin::dense
