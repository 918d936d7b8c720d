// The passes of dual coordinate descent, over the duals that are not shrunk.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "base/buffer.h"
#include "base/random.h"
#include "linear/loss.h"
#include "linear/preconditioner.h"
#include "linear/problem.h"

namespace widemargin::linear {

struct PassResult {
  double gap;        // the active rows' part of the duality gap, each as it was before its update
  double agreement;  // the inner product of the pass's moves and their sum with its extrapolation
};

// Works on copies of the iterate's model and duals, and writes them back on request.
class DualPasses {
 public:
  DualPasses(const Problem& problem, const Loss& loss, Iterate& iterate);

  // Repeats `momentum` times the last pass's move, and then gives each active row its best duals,
  // in random order. A `shortening` below 1 makes each move only that part of the way.
  PassResult run(double momentum, double shortening);
  // Chooses the active duals afresh, from the residuals of all rows.
  void unshrink(const Vector& residuals);
  // Fits the preconditioner to the rows that can move. True if that ends the momentum.
  bool adapt();
  // For each row, the number of ways in which its duals can move without meeting a bound.
  [[nodiscard]] Vector loads();
  void write_duals();
  void write_model();

  [[nodiscard]] std::span<const double> model() const { return model_; }
  [[nodiscard]] Index active_rows() const { return std::ssize(rows_); }
  [[nodiscard]] Index visits() const { return visits_; }

 private:
  // The active duals of row i are `count` of those in a Pool, from `first` on.
  struct Row {
    Index i;
    Index first;
    Index count;
    double heat = 0;  // its recent violations
  };

  struct Pool {
    std::vector<Index> outputs;
    Vector duals;
    Vector last_duals;  // before the last pass and its extrapolation
  };

  void extrapolate(double momentum);
  void admit(Row& row);
  void prefetch(const Row& row) const;
  void visit(Row& row, PassResult& result, double& worst);
  void revisit_hot_rows();
  RowOptimality assess(const Row& row);
  double update(const Row& row);
  void shrink_outputs(Row& row, double level);
  void retire(const Row& row, Index k);

  [[nodiscard]] std::span<double> duals_of(const Row& row) {
    return std::span(pool_.duals).subspan(row.first, row.count);
  }
  [[nodiscard]] double* weights_of(std::span<double> model, Index variable) const {
    return &model[pool_.outputs[variable] * design_.width()];
  }
  [[nodiscard]] Index place_of(const Row& row, Index k) const {
    return pool_.outputs[row.first + k] * problem_.stride() + row.i;
  }

  const Problem& problem_;
  const Loss& loss_;
  const StoredDesign& design_;
  Iterate& iterate_;
  Preconditioner preconditioner_;
  Random random_;
  std::vector<Row> rows_;
  std::vector<Row> hot_;
  Pool pool_;
  Buffer<double> models_;
  std::span<double> model_;
  std::span<double> last_model_;  // to go with the last duals
  Vector residuals_;              // of the row in hand
  Vector scratch_;
  std::vector<Index> all_outputs_;
  std::vector<std::pair<double, Index>> candidates_;
  Index between_polls_;
  double least_stiffness_;
  double shortening_ = 1;
  double violation_ = kInfinity;  // the worst of the last pass
  Index visits_ = 0;
};

}  // namespace widemargin::linear
