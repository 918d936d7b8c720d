// The design matrix A of a linear problem: a row for each sample, a column for each feature, and a
// last column that is constant. Newton's method under the L2 penalty needs only this interface, so
// the features need not be stored.
#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "base/team.h"
#include "dense/symmetric.h"
#include "dense/vector.h"

namespace widemargin::linear {

// A Gram matrix and its factor take 64 MB at this size.
constexpr Index kLargestGram = 2048;

class NewtonSystem;
class StoredDesign;
struct Problem;

// Methods may be called from several threads at once, and the thread count must change no bit.
class Design {
 public:
  Design(std::vector<Index> rows, Index features, double constant, Team& team)
      : rows_(std::move(rows)), features_(features), constant_(constant), team_(&team) {}
  virtual ~Design() = default;

  [[nodiscard]] Index size() const { return std::ssize(rows_); }
  [[nodiscard]] Index width() const { return features_ + 1; }
  [[nodiscard]] double constant() const { return constant_; }
  // The sample in each row. They ascend.
  [[nodiscard]] const std::vector<Index>& rows() const { return rows_; }
  [[nodiscard]] Team& team() const { return *team_; }

  // The rows at the positions where `mask` is not zero.
  [[nodiscard]] virtual std::unique_ptr<Design> where(const double* mask) const = 0;

  // out = A vector.
  virtual void multiply(const double* vector, double* out) const = 0;
  // sum += A' weights. Rows of weight zero should cost nothing.
  virtual void add_transposed(const double* weights, double* sum) const = 0;

  // This design, if its entries can be read cheaply. Without that there is no L1 penalty, and all
  // steps are Newton's, by the design's own system.
  [[nodiscard]] virtual const StoredDesign* stored() const { return nullptr; }
  [[nodiscard]] virtual std::unique_ptr<NewtonSystem> own_system(const Problem& problem) const;

 protected:
  // The samples at the positions where `mask` is not zero.
  [[nodiscard]] std::vector<Index> rows_where(const double* mask) const {
    std::vector<Index> kept;
    for (Index i = 0; i < size(); ++i) {
      if (mask[i] != 0) kept.push_back(rows_[i]);
    }
    return kept;
  }

 private:
  std::vector<Index> rows_;
  Index features_;
  double constant_;
  Team* team_;
};

}  // namespace widemargin::linear
