// A machine whose w is confined to the span of a few rows, so that they are its support vectors.
//
// The objective is the machine's own. The linear solvers minimise it over that span, and `tol`
// bounds their duality gap, relative to the objective.
#pragma once

#include <span>

#include "train/machine.h"
#include "train/problems.h"

namespace widemargin {

// The rows that all of a session's support vectors come from, in ascending order.
std::vector<Index> capped_basis(const Machine& machine, const TrainingSet& set,
                                const Members& members, const Kernel& kernel, const Source& source,
                                Team& team);

// As train_one, for c_svc, epsilon_svr and one_class. The basis ascends. The source must not rely
// on weights that sum to zero.
DecisionFunction train_capped(const Machine& machine, std::span<const Index> basis,
                              std::span<const Example> examples, const Source& source,
                              const qp::Options& options, Team& team);

}  // namespace widemargin
