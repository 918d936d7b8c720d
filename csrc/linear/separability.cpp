#include "linear/separability.h"

#include <algorithm>
#include <cmath>

#include "linear/stored_design.h"

namespace widemargin::linear {
namespace {

// The data's extent leaves out a column of this many times the smallest one's size. Beside a
// timestamp, any margin that the other columns give is negligible, and yet it separates the
// classes.
constexpr double kFarLarger = 100;

double extent_of_small_columns(const StoredDesign& design) {
  Vector sizes(design.width());
  for (Index i = 0; i < design.size(); ++i) {
    design.team().check_now_and_then(i);
    design.for_each_entry(i,
                          [&](Index j, double x) { sizes[j] = std::max(sizes[j], std::abs(x)); });
  }
  std::erase(sizes, 0);
  if (sizes.empty()) return 0;
  const double largest = kFarLarger * std::ranges::min(sizes);
  std::erase_if(sizes, [&](double size) { return size > largest; });
  return std::sqrt(dot(sizes, sizes));
}

}  // namespace

Separability::Separability(const Problem& problem) : hard_(problem.hard) {
  if (!hard_) return;
  extent_ = radius_ = std::sqrt(std::ranges::max(problem.squared_length));
  if (const StoredDesign* design = problem.design.stored())
    extent_ = std::min(extent_, extent_of_small_columns(*design));
}

bool Separability::is_ruled_out(double norm_bound) const {
  return hard_ && (norm_bound == kInfinity || kLeastMargin * norm_bound * extent_ > 1);
}

bool Separability::has_large_columns() const { return radius_ > kFarLarger * extent_; }

}  // namespace widemargin::linear
