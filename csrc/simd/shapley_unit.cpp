#include <cfloat>

#include "simd/dispatch.h"
#include "simd/links.h"
#include "simd/shapley.h"
#include "simd/vec.h"

namespace widemargin::simd {
namespace {

using Values = Vec<double>;
constexpr Index kWidth = kLanes<double>;
constexpr int kStep = kShapleyStep;

WIDEMARGIN_INLINE Values distance(Metric metric, Values x, Values z) {
  const Values difference = x - z;
  switch (metric) {
    case Metric::squared_distance:
      return difference * difference;
    case Metric::manhattan:
      return max(difference, -difference);
    case Metric::chi2:
      return difference * (difference / max(x + z, splat(DBL_MIN)));  // so that 0 / 0 is 0
    case Metric::dot:
      break;
  }
  throw_unknown_formula();
}

void factors(Metric metric, double scale, const double* panel, const double* row, Index features,
             double* out) {
  for (Index j = 0; j < features; j += kStep) {
    Values x[kStep];
    WIDEMARGIN_UNROLL for (int v = 0; v < kStep; ++v) {
      x[v] = distance(metric, load(panel + (j + v) * kWidth), splat(row[j + v])) * scale;
    }
    exp2_all<double, false>(x);
    WIDEMARGIN_UNROLL for (int v = 0; v < kStep; ++v) store(out + (j + v) * kWidth, x[v]);
  }
}

double find_players(FactoredRow row, FactoredRow background, Index features, Players& players) {
  const FlushDenormals flush;
  const Players out = players;
  Values common = splat(1.0);
  Values spread = {};
  Index count = 0;
  for (Index j = 0; j < features; ++j) {
    const Values b = load(background.factors + j * kWidth);
    if (row.values[j] == background.values[j]) {
      common *= b;
      continue;
    }
    const Values change = load(row.factors + j * kWidth) - b;
    spread += max(change, -change);
    out.feature[count] = j;
    store(out.base + count * kWidth, b);
    store(out.change + count * kWidth, change);
    ++count;
  }
  players.count = count;
  store(out.common, common);
  return greatest<double>(spread);
}

// The product over all players but one is that of those before it times that of those after it.
// Dividing the whole product by one factor would be slower, and fail where the factor is zero.
void add_values(const Players& given, const QuadratureRule& rule, double* scratch, double* sums) {
  const FlushDenormals flush;
  const Players players = given;  // a copy, which the stores below cannot alias
  for (Index first = 0; first < rule.size; first += kStep) {
    Values t[kStep];
    Values product[kStep];
    WIDEMARGIN_UNROLL for (int v = 0; v < kStep; ++v) {
      t[v] = splat(rule.nodes[first + v]);
      product[v] = load(players.common);
    }
    for (Index k = 0; k < players.count; ++k) {
      const Values base = load(players.base + k * kWidth);
      const Values change = load(players.change + k * kWidth);
      WIDEMARGIN_UNROLL for (int v = 0; v < kStep; ++v) {
        store(scratch + (k * kStep + v) * kWidth, product[v]);
        product[v] *= mul_add(t[v], change, base);
      }
    }
    WIDEMARGIN_UNROLL for (int v = 0; v < kStep; ++v) product[v] = splat(rule.weights[first + v]);
    for (Index k = players.count - 1; k >= 0; --k) {
      const Values base = load(players.base + k * kWidth);
      const Values change = load(players.change + k * kWidth);
      Values integral = {};
      WIDEMARGIN_UNROLL for (int v = 0; v < kStep; ++v) {
        integral = mul_add(load(scratch + (k * kStep + v) * kWidth), product[v], integral);
        product[v] *= mul_add(t[v], change, base);
      }
      double* sum = sums + players.feature[k] * kWidth;
      store(sum, mul_add(integral, change, load(sum)));
    }
  }
}

constexpr ShapleyPasses kPasses = {kLanes<double>, factors, find_players, add_values};

}  // namespace

template <>
const ShapleyPasses& table_for<ShapleyPasses, kIsa>() {
  return kPasses;
}

}  // namespace widemargin::simd
