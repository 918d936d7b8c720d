// A diagonal preconditioner for dual coordinate descent.
//
// A row's step is inversely proportional to its squared length. Columns that many rows have in
// common (the constant, stop words, a feature on a large scale) can make up most of that length,
// though a few rows are enough to settle their weights. So the penalty gets a proximal term for
// each such weight, whose centre c follows the weight after every pass. With p the dual weight,
//
//   w = s p + (1 - s) c,   0 < s <= 1,
//
// and the column counts s times in a row's squared length. At a fixed point c = w, so w = p. A free
// intercept has the proximal term alone: w = s p + c, and p = 0 at a fixed point.
#pragma once

#include <span>
#include <vector>

#include "linear/problem.h"
#include "linear/stored_design.h"

namespace widemargin::linear {

class Preconditioner {
 public:
  // Scales only the constant column, which takes no pass over the data.
  explicit Preconditioner(const Problem& problem);

  // Chooses the scales to suit some rows: for row i, loads[i] is the number of ways in which its
  // duals can move without meeting a bound. True if they have changed, so that restart() is due.
  bool adapt(const Vector& loads);
  // Centres the proximal term on the model, and then sets the model from the dual weights.
  void restart(const Vector& dual_weights, std::span<double> model);
  // Centres the proximal term on the model, and moves the model to suit. `last_model` moves too, as
  // momentum on the centres would make them oscillate. Returns half the squared distance from the
  // model to the dual weights, which is part of the duality gap.
  double recentre(std::span<double> model, std::span<double> last_model);

  [[nodiscard]] double squared_length(Index i);
  // Moves one output's weights as a change in the multiplier of row i does.
  void add_row(Index i, double change, double* weights) const;

 private:
  [[nodiscard]] double scale_of(Index column) const;
  [[nodiscard]] double crowding_limit(const Vector& loads) const;
  void scale_constant(const Vector& loads);

  const Problem& problem_;
  const StoredDesign& design_;
  Vector scales_;  // s, by column; empty if only the constant is scaled
  double constant_scale_ = 1;
  double load_ = kInfinity;    // the sum of the loads that the scales were chosen for
  Vector lengths_;             // squared, under scales_; negative until they are needed
  std::vector<Index> scaled_;  // the columns that have a proximal term
  Vector centres_;             // for each output, by scaled column
};

}  // namespace widemargin::linear
