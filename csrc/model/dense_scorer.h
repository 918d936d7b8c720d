// Scores rows whose features all stand in the panels.
#pragma once

#include <memory>
#include <span>

#include "model/scorer.h"

namespace widemargin {

template <class T>
std::unique_ptr<Scorer> make_dense_scorer(const Model& model, const Embedding& embedding,
                                          std::span<const Index> vectors, Isa isa);

}  // namespace widemargin
