// Scores rows against only the support vectors that are near enough to matter.
#pragma once

#include <memory>
#include <span>

#include "model/scorer.h"

namespace widemargin {

// In float64, leaving out values below kCutoff. Null unless that is faster even than float32 over
// all the vectors. The boxes are the model's, so a row's score does not depend on the other rows.
std::unique_ptr<Scorer> make_near_scorer(const Model& model, const Embedding& embedding,
                                         std::span<const Index> vectors, Team& team);

}  // namespace widemargin
