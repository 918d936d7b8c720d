// Platt scaling: P(positive | f) = 1 / (1 + exp(slope f + offset)), fitted to held-out scores.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/matrix.h"
#include "base/team.h"

namespace widemargin {

struct ScoredRow {
  double score;   // NaN if time ran out before the row was scored
  double weight;  // its sample weight: a class weight moves the boundary, not the frequencies
  bool positive;
};

struct Sigmoid {
  double slope;  // negative, so that a higher score always means a likelier class
  double offset;
};

// For a function with no rows on one side, which is the constant 1 or -1.
constexpr Sigmoid kCertain{-40, 0};

// The sigmoid of greatest weighted likelihood. The targets are Platt's, (N + 1) / (N + 2) for N
// rows on a side, which keeps the slope finite.
Sigmoid fit_sigmoid(std::span<const ScoredRow> rows, Team& team);

// One for each column of `scores`, which sets the class positive[column] against the rest. A row of
// weight zero is left out.
std::vector<Sigmoid> fit_sigmoids(const Matrix& scores, const std::int32_t* labels,
                                  const double* weights, const Index* positive, Team& team);

}  // namespace widemargin
