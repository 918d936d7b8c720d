#include "linear/preconditioner.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace widemargin::linear {
namespace {

// A column's crowding is the sum over the movable rows of its fraction of their squared lengths:
// about the number of times that a pass solves for its weight. Scaling cuts it to this limit.
constexpr double kMostCrowding = 2;
// Before any pass, this fraction of the rows is taken to be movable.
constexpr double kFirstLoad = 0.25;
// Scaling columns shortens the rows, which crowds other columns. That is repeated while the typical
// row shortens by this factor.
constexpr double kLeastRoundGain = 1.15;
constexpr int kMostRounds = 12;
// The scales are kept until the load has changed by this factor.
constexpr double kLoadChange = 2;
// The constant is scaled no further than to this fraction of the rows' squared lengths. More would
// gain little, and make its weight slow to settle. So it is with columns that need a scale below
// the second number, whose part of the gap is left for the certificate to repair.
constexpr double kConstantFraction = 0.03;
constexpr double kRepairedScale = 1e-4;
// Scales slow each update a little, so they must shorten the typical row by this factor.
constexpr double kLeastGain = 1.5;

}  // namespace

Preconditioner::Preconditioner(const Problem& problem)
    : problem_(problem), design_(*problem.design.stored()) {
  scale_constant(Vector(problem.rows(), kFirstLoad));
}

// The crowdings of all columns add up to the load, so many rows on few columns raise the limit.
double Preconditioner::crowding_limit(const Vector& loads) const {
  const auto outputs = static_cast<double>(problem_.outputs);
  const double load = std::accumulate(loads.begin(), loads.end(), 0.0);
  return kMostCrowding * std::max(outputs, load / static_cast<double>(design_.width()));
}

void Preconditioner::scale_constant(const Vector& loads) {
  const double constant = squared(design_.constant());
  const double limit = std::max(
      crowding_limit(loads), kConstantFraction * std::accumulate(loads.begin(), loads.end(), 0.0));
  constant_scale_ = 1;
  for (int round = 0; round < kMostRounds && constant > 0; ++round) {
    double crowding = 0;
    for (Index i = 0; i < problem_.rows(); ++i) {
      if (loads[i] == 0 || problem_.cost[i] == 0) continue;
      crowding += loads[i] * constant / (squared_length(i) + problem_.damping / problem_.cost[i]);
    }
    const double before = std::exchange(constant_scale_, std::min(limit / crowding, 1.0));
    if (before < 2 * constant_scale_) break;
  }
}

bool Preconditioner::adapt(const Vector& loads) {
  const double load = std::accumulate(loads.begin(), loads.end(), 0.0);
  if (load == 0 || std::max(load / load_, load_ / load) < kLoadChange) return false;
  load_ = load;
  scales_.clear();
  scale_constant(loads);
  const double limit = crowding_limit(loads);
  Vector scales(design_.width(), 1);
  scales.back() = constant_scale_;
  Vector crowding(design_.width());
  double first_size = 0;
  double size = 0;  // the mean logarithm of the rows' squared lengths
  for (int round = 0; round < kMostRounds; ++round) {
    double sum = 0;
    double count = 0;
    for (Index i = 0; i < problem_.rows(); ++i) {
      if (loads[i] == 0 || problem_.cost[i] == 0) continue;
      design_.team().check_now_and_then(static_cast<Index>(count));
      const double own = round == 0 ? squared_length(i) : design_.squared_length(i, scales.data());
      const double length = own + problem_.damping / problem_.cost[i];
      if (!(length > 0)) continue;
      const double weight = loads[i] / length;
      design_.for_each_entry(i, [&](Index j, double x) { crowding[j] += weight * x * x; });
      sum += std::log(length);
      count += 1;
    }
    if (count == 0) return true;
    const double before = std::exchange(size, sum / count);
    if (round == 0) first_size = size;
    if (round > 0 && before - size < std::log(kLeastRoundGain)) break;
    for (Index j = 0; j < design_.width(); ++j) {
      const double crowded = std::exchange(crowding[j], 0);
      const double most_raised = j + 1 < design_.width() ? kRepairedScale : 1;
      const double raised = std::min(kConstantFraction * load / crowded, most_raised);
      scales[j] = std::clamp(limit / crowded, raised, 1.0);
    }
  }
  if (first_size - size < std::log(kLeastGain)) return true;
  scales_ = std::move(scales);
  lengths_.assign(problem_.rows(), -1);
  return true;
}

double Preconditioner::scale_of(Index column) const {
  if (!scales_.empty()) return scales_[column];
  return column + 1 == design_.width() ? constant_scale_ : 1;
}

void Preconditioner::restart(const Vector& dual_weights, std::span<double> model) {
  scaled_.clear();
  centres_.clear();
  const Index width = design_.width();
  for (Index j = scales_.empty() ? width - 1 : 0; j < width; ++j) {
    if (scale_of(j) < 1 || problem_.is_free(j)) scaled_.push_back(j);
  }
  for (Index first = 0; first < problem_.unknowns(); first += width) {
    for (const Index j : scaled_) centres_.push_back(model[first + j]);
  }
  std::ranges::copy(dual_weights, model.begin());
  for (Index first = 0, at = 0; first < problem_.unknowns(); first += width) {
    for (const Index j : scaled_) {
      const double s = scale_of(j);
      model[first + j] = s * model[first + j] + (problem_.is_free(j) ? 1 : 1 - s) * centres_[at++];
    }
  }
}

double Preconditioner::recentre(std::span<double> model, std::span<double> last_model) {
  double distance = 0;
  for (Index first = 0, at = 0; first < problem_.unknowns(); first += design_.width()) {
    for (const Index j : scaled_) {
      const double lead = model[first + j] - std::exchange(centres_[at++], model[first + j]);
      const bool is_free = problem_.free_intercept && j + 1 == design_.width();
      const double move = is_free ? lead : (1 - scale_of(j)) * lead;
      model[first + j] += move;
      last_model[first + j] += move;
      if (!is_free && scale_of(j) > kRepairedScale) distance += squared(move / scale_of(j));
    }
  }
  return distance / 2;
}

double Preconditioner::squared_length(Index i) {
  if (scales_.empty()) {
    const double constant = squared(design_.constant());
    return std::max(problem_.squared_length[i] - constant, 0.0) + constant_scale_ * constant;
  }
  if (lengths_[i] < 0) lengths_[i] = design_.squared_length(i, scales_.data());
  return lengths_[i];
}

void Preconditioner::add_row(Index i, double change, double* weights) const {
  if (scales_.empty()) {
    design_.add_row(i, change, constant_scale_ * change, weights);
  } else {
    design_.add_scaled_row(i, change, scales_.data(), weights);
  }
}

}  // namespace widemargin::linear
