// Evaluates decision functions that share one set of support vectors.
//
// Each kernel value is computed once for all the functions. A row's result does not depend on the
// other rows of its batch, nor on the number of threads.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/matrix.h"
#include "base/team.h"
#include "kernel/embedding.h"
#include "kernel/kernel.h"

namespace widemargin {

// Views, which must outlive the predictor. There is at least one support vector.
struct Model {
  Kernel kernel;
  Matrix vectors;
  Matrix coefficients;  // CSR, functions by vectors
  const double* intercepts = nullptr;
  Index classes = 0;  // if positive, the functions are its pairs, as train() orders them
};

// Scores rows in one precision.
class Scorer {
 public:
  virtual ~Scorer() = default;

  // out[row - rows.begin][function], for at most kBlockRows rows.
  virtual void score(const SizedRows& queries, Range rows, double* out, Team& team) const = 0;
};

constexpr Index kBlockRows = 64;

template <class T>
std::unique_ptr<Scorer> make_scorer(const Model& model, const Embedding& embedding,
                                    std::span<const Index> vectors, Team& team);

class Predictor {
 public:
  static constexpr std::int32_t kUndecided = -1;

  Predictor(const Model& model, Team& team);

  // out[row][function], accurate in float64.
  void decide(const Matrix& queries, double* out, Team& team) const;

  // Each row's class by one-vs-one vote, found in float32; or kUndecided where that is a tie, or
  // too close to call in float32.
  void screen(const Matrix& queries, std::int32_t* out, Team& team) const;

 private:
  template <class Task>
  void for_each_block(const Matrix& queries, Team& team, const Task& task) const;
  [[nodiscard]] std::int32_t certain_winner(const double* scores, double roughness,
                                            std::vector<Index>& votes) const;

  Model model_;
  std::vector<Index> vectors_;
  Embedding embedding_;
  std::unique_ptr<Scorer> exact_;
  std::unique_ptr<Scorer> quick_;   // null where float32 will not do
  std::vector<double> error_unit_;  // by function: its float32 error, over a row's roughness
};

}  // namespace widemargin
