// A source for few rows of very many features, whose packed panels would dwarf the processor's
// caches. It computes all of K in one pass over the data, in either memory order, from slices of
// the features that fit in L2. Dot products are sums over the slices; exponential kernels,
// products.
#pragma once

#include <memory>
#include <span>

#include "kernel/source.h"

namespace widemargin {

// Without a time limit, dense data of such a shape suits slices.
bool is_very_wide(Index rows, Index columns);

bool suits_slices(const Matrix& data, const Kernel& kernel, const Team& team);

std::unique_ptr<Source> make_sliced_source(const Matrix& data, std::span<const Index> samples,
                                           const Kernel& kernel, SourceNeeds needs, Team& team);

}  // namespace widemargin
