#include "linear/predict.h"

#include <algorithm>
#include <numeric>

#include "linear/stored_design.h"

namespace widemargin::linear {

void score(const Matrix& queries, const Matrix& coefficients, double* scores, Team& team) {
  const Index outputs = coefficients.rows;
  const Index grain =
      ceil_div(Index{1} << 16, queries.stored() / std::max<Index>(queries.rows, 1) + 1);
  team.for_each_piece({0, queries.rows}, grain, [&](Range piece) {
    std::vector<Index> rows(piece.size());
    std::iota(rows.begin(), rows.end(), piece.begin);
    const StoredDesign design(queries, std::move(rows), 0, team);
    Vector column(piece.size());
    for (Index output = 0; output < outputs; ++output) {
      design.multiply(coefficients.float64 + output * queries.columns, column.data());
      for (Index k = 0; k < piece.size(); ++k) {
        scores[(piece.begin + k) * outputs + output] = column[k];
      }
    }
  });
}

}  // namespace widemargin::linear
