// What the solver relies on in a Source. Every source passes this in the tests, and a device's
// passes it again on each machine, before it is used.
#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>

#include "kernel/source.h"

namespace widemargin {

// K(i, j) for two samples, from an independent computation.
using TrueKernel = std::function<double(Index, Index)>;

// The promises that `source` breaks on `samples`, which are sorted: in float64, and in float32 if
// it wants that.
std::set<std::string> broken_promises(const Source& source, std::span<const Index> samples,
                                      const TrueKernel& kernel, Team& team);

// The same for a factory's source over all of `data`, against the CPU's most accurate values.
std::set<std::string> broken_promises(const SourceFactory& factory, const Matrix& data,
                                      const Kernel& kernel, bool last_digits, Team& team);

}  // namespace widemargin
