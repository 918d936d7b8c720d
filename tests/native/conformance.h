// What the solver relies on in a Source. A new source passes this before it is used.
#pragma once

#include <functional>
#include <span>

#include "kernel/source.h"

namespace widemargin::checks {

// K(i, j) for two samples, from an independent computation.
using TrueKernel = std::function<double(Index, Index)>;

// Checks `source` on `samples`, which are sorted: in float64, and in float32 if it wants that.
void check_conformance(const Source& source, std::span<const Index> samples,
                       const TrueKernel& kernel, Team& team);

}  // namespace widemargin::checks
