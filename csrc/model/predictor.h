// Evaluates decision functions that share one set of support vectors.
//
// Each kernel value is computed once for all the functions. A row's result does not depend on the
// other rows of its batch, nor on the number of threads.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/matrix.h"
#include "base/team.h"
#include "kernel/native/embedding.h"
#include "model/lazy.h"
#include "model/readout.h"
#include "model/scorer.h"
#include "model/screen.h"

namespace widemargin {

struct Queries {
  Matrix rows;
  const double* fading = nullptr;  // if given, a factor on each row's kernel values
};

// Threads may use one predictor at once.
class Predictor {
 public:
  Predictor(const Model& model, Team& team);

  // out[row][readout.width()], as from decision values that are accurate in float64.
  void evaluate(const Queries& queries, const Readout& readout, double* out, Team& team) const;

 private:
  struct Batch;

  [[nodiscard]] SizedRows with_sizes(const Matrix& rows) const;
  // The screen, or null where it would cost more than it saves.
  const Screen* screen(Index classes, Team& team) const;
  void read_exactly(const Batch& batch, std::span<const Index> rows, Team& team) const;

  Model model_;
  std::vector<Index> vectors_;
  std::optional<Embedding> embedding_;  // unless the kernel values are given
  std::unique_ptr<Scorer> exact_;
  bool skips_far_vectors_ = false;
  Lazy<Screen> screen_;
};

}  // namespace widemargin
