// Kernels whose values the caller gives: a precomputed matrix, or a callback.
#pragma once

#include "kernel/source.h"

namespace widemargin {

// Up to this size, all of K takes 8 MB, and a callback is asked for it in one call.
constexpr Index kMostRowsInOneCall = 1024;

// Under a callback, only the row count of `data` is read. If all its values are needed, they
// are stored in the order of `samples`.
std::unique_ptr<Source> make_given_source(const Matrix& data, std::span<const Index> samples,
                                          const Kernel& kernel, SourceNeeds needs, Team& team);

}  // namespace widemargin
