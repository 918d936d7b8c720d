// A source for few rows of very many features, whose packed panels would dwarf the processor's
// caches. It computes all of K in one pass over the data, in either memory order, from slices of
// the features that fit in L2. Dot products are sums over the slices; exponential kernels,
// products.
#pragma once

#include <memory>
#include <span>

#include "kernel/source.h"

namespace widemargin {

// For data of this shape, unless it is mostly zeros and sparse.
bool suits_slices(Index rows, Index columns);

std::unique_ptr<Source> make_sliced_source(const Matrix& data, std::span<const Index> samples,
                                           const Kernel& kernel, SourceNeeds needs, Team& team);

}  // namespace widemargin
