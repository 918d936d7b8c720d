// Kernels whose values the caller gives: a precomputed matrix, or a callback.
#pragma once

#include "kernel/source.h"

namespace widemargin {

// Under a callback, only the row count of `data` is read.
std::unique_ptr<Source> make_given_source(const Matrix& data, std::span<const Index> samples,
                                          const Kernel& kernel, Team& team);

}  // namespace widemargin
