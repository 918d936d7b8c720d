// The passes behind exact Shapley values; explain/shapley.h has the maths.
//
// A panel holds one support vector in each lane, feature by feature. So do the arrays of factors
// and of sums.
#pragma once

#include "base/index.h"
#include "simd/tiles.h"

namespace widemargin::simd {

// This many features, or nodes, go in step, which hides the latency of a chain of products.
constexpr int kShapleyStep = 4;

// A row, and its factors a (or b) against a panel.
struct FactoredRow {
  const double* values;
  const double* factors;
};

// The features in which a row and a background row differ. The others get no share.
struct Players {
  Index count;
  Index* feature;
  double* base;    // b, by player
  double* change;  // a - b
  double* common;  // the product of the other features' factors
};

// Gauss-Legendre on [0, 1], with a multiple of kShapleyStep nodes.
struct QuadratureRule {
  const double* nodes;
  const double* weights;
  Index size;
};

struct ShapleyPasses {
  int lanes;

  // 2^(scale * metric) of each feature alone. `features` is a multiple of kShapleyStep.
  void (*factors)(Metric metric, double scale, const double* panel, const double* row,
                  Index features, double* out);

  // Fills `players`, and returns the largest sum of |a - b| in any lane.
  double (*find_players)(FactoredRow row, FactoredRow background, Index features, Players& players);

  // Adds each player's value to its feature's sum. `scratch` holds kShapleyStep vectors a player.
  void (*add_values)(const Players& players, const QuadratureRule& rule, double* scratch,
                     double* sums);
};

}  // namespace widemargin::simd
