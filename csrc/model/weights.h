// The weights w of a model under the linear kernel: coefficients @ vectors.
#pragma once

#include <cstdint>
#include <vector>

#include "base/matrix.h"
#include "base/team.h"

namespace widemargin {

// Problems by columns: dense if the vectors are, and else CSR without zeros.
struct LinearWeights {
  std::vector<double> values;
  std::vector<std::int32_t> column_of;
  std::vector<Index> row_start;
};

LinearWeights linear_weights(const Matrix& coefficients, const Matrix& vectors, Team& team);

}  // namespace widemargin
