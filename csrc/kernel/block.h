// The whole block K(X, X) of a built-in kernel, for fits that share it. Each matrix here is n by n,
// row-major and float64, where n is the number of rows of the data.
#pragma once

#include "base/matrix.h"
#include "base/team.h"
#include "kernel/kernel.h"

namespace widemargin {

// The dot products from which this kind of kernel follows, whatever its gamma, degree and coef0.
// The linear, polynomial and sigmoid kernels have the same base; that of RBF is of centred rows.
// Throws std::invalid_argument for a kernel that has none.
void base_block(const Matrix& data, const Kernel& kernel, double* out, Team& team);

// `base` is null, or else from base_block; it is passed over where it would cost digits. Throws
// std::invalid_argument if the values are too large to solve with.
void kernel_block(const Matrix& data, const Kernel& kernel, const double* base, double* out,
                  Team& team);

}  // namespace widemargin
