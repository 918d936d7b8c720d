// Exact interventional Shapley values of a kernel model whose kernel is a product over features.
//
// Take a row x, a background row z and a support vector s, and let a_j and b_j be feature j's
// factors in K(x, s) and K(z, s). A coalition takes its features from x and the others from z, so
// it is worth the product of a over it and of b over the rest. The Shapley value of j is the
// integral of that game's multilinear extension along its diagonal:
//
//   (a_j - b_j) * the integral over t in [0, 1] of the product over k != j of b_k + t (a_k - b_k).
//
// Shapley values are linear in the game, so these add up over support vectors and background rows.
#pragma once

#include "base/matrix.h"
#include "base/team.h"
#include "kernel/kernel.h"

namespace widemargin::explain {

struct ProductModel {
  Kernel kernel;
  Matrix vectors;
  Matrix coefficients;  // CSR, vectors by functions
};

// Writes rows by features by functions, averaged over the background. Each row and support vector
// counts as one problem done. Throws std::invalid_argument if the kernel is no product.
void shapley_values(const ProductModel& model, const Matrix& rows, const Matrix& background,
                    double* values, Team& team);

}  // namespace widemargin::explain
