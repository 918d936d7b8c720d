// A machine under the linear kernel, by whichever of the two solvers suits the problem.
//
// The kernel solver's w is the sum of multiplier * x. Where rows are long beside w, as when one
// column holds Unix seconds, the terms of that sum cancel and float64 multipliers cannot say what w
// is. The function then carries its own weights, and its report is measured on those.
#pragma once

#include <span>
#include <vector>

#include "base/matrix.h"
#include "train/machine.h"

namespace widemargin {

// As train_one, where `source` is the linear kernel of `data`.
DecisionFunction train_linear_kernel(const Machine& machine, const Matrix& data,
                                     Array<Example> examples, const Source& source,
                                     const qp::Options& options, Team& team);

// The values, at some rows of `data`, of a function that has weights.
std::vector<double> score_by_weights(const DecisionFunction& function, const Matrix& data,
                                     std::span<const Index> samples, Team& team);

}  // namespace widemargin
