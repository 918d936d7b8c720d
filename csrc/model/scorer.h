// A model as plain arrays, and its decision values for a block of rows.
#pragma once

#include <memory>
#include <span>

#include "base/matrix.h"
#include "base/team.h"
#include "kernel/kernel.h"
#include "kernel/native/embedding.h"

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

}  // namespace widemargin
