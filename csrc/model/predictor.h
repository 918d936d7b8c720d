// Evaluates decision functions that share one set of support vectors.
//
// Each kernel value is computed once for all the functions. A row's result does not depend on the
// other rows of its batch, nor on the number of threads.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/matrix.h"
#include "base/team.h"
#include "kernel/native/embedding.h"
#include "model/scorer.h"
#include "model/screen.h"

namespace widemargin {

class Predictor {
 public:
  Predictor(const Model& model, Team& team);

  // out[row][function], accurate in float64.
  void decide(const Matrix& queries, double* out, Team& team) const;

  // As Screen::vote, for all the rows.
  void screen(const Matrix& queries, std::int32_t* out, Team& team) const;

 private:
  template <class Task>
  void for_each_block(const Matrix& queries, Team& team, const Task& task) const;

  Model model_;
  std::vector<Index> vectors_;
  Embedding embedding_;
  std::unique_ptr<Scorer> exact_;
  std::unique_ptr<Screen> screen_;  // null where float32 will not do
};

}  // namespace widemargin
