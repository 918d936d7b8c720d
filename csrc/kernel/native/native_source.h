// Kernels that the core computes itself, from dense or sparse rows.
#pragma once

#include "kernel/source.h"

namespace widemargin {

std::unique_ptr<Source> make_native_source(const Matrix& data, std::span<const Index> samples,
                                           const Kernel& kernel, SourceNeeds needs, Team& team);

}  // namespace widemargin
