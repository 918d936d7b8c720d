// A model as plain arrays, and its decision values for a block of rows.
#pragma once

#include <memory>
#include <span>

#include "base/matrix.h"
#include "base/team.h"
#include "kernel/kernel.h"
#include "kernel/native/embedding.h"

namespace widemargin {

// Views, which must outlive the predictor. Under a given kernel there are no vectors: a query is a
// row of kernel values, and the coefficients' columns point into it.
struct Model {
  Kernel kernel;
  Matrix vectors;
  Matrix coefficients;  // CSR, functions by vectors
  const double* intercepts = nullptr;
  bool indexed = false;  // as in SourceNeeds: for queries that are far sparser than these vectors
};

// Scores rows in one precision.
class Scorer {
 public:
  virtual ~Scorer() = default;

  // out[place in `rows`][function], for at most kBlockRows rows.
  virtual void score(const SizedRows& queries, std::span<const Index> rows, double* out,
                     Team& team) const = 0;
};

constexpr Index kBlockRows = 64;

template <class T>
std::unique_ptr<Scorer> make_scorer(const Model& model, const Embedding& embedding,
                                    std::span<const Index> vectors, Team& team);

std::unique_ptr<Scorer> make_given_scorer(const Model& model);

}  // namespace widemargin
