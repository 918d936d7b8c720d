// A source for few rows of very many features, whose packed panels would dwarf the processor's
// caches. It computes a block of K from slices of the features, each small enough for L2: as their
// sum under the linear kernel, and as their product under an exponential one.
#pragma once

#include <memory>
#include <span>

#include "kernel/source.h"

namespace widemargin {

// A source that packs no features, but looks its values up, has nothing to gain.
bool suits_slices(const Source& whole, const Matrix& data, Index samples, const Kernel& kernel);

// `whole` is the plain source of the same arguments. The float64 blocks differ from its values by
// rounding, so all of them must be drawn from one table.
std::unique_ptr<Source> make_sliced_source(std::unique_ptr<Source> whole, const Matrix& data,
                                           const Kernel& kernel, SourceNeeds needs);

}  // namespace widemargin
