#include "qp/state.h"

#include <cmath>
#include <utility>

#include "simd/dispatch.h"
#include "simd/tiles.h"

namespace widemargin::qp {

double Extremes::multiplier() const {
  if (std::isinf(least_raise)) return std::isinf(greatest_lower) ? 0 : greatest_lower;
  return std::isinf(greatest_lower) ? least_raise : least_raise / 2 + greatest_lower / 2;
}

State::State(Problem problem, const Source& source, Team& team)
    : team_(team),
      scans_(simd::dispatch<simd::Scans<double>>(team.isa())),
      variables_(std::move(problem.variables)),
      position_of_(size()),
      nonzero_(ceil_div(size(), kWordBits)),
      gradient_(round_up(size(), simd::kPadding)),
      groups_(problem.groups),
      two_per_sample_(problem.two_per_sample),
      epsilon_(problem.epsilon),
      tolerance_(problem.tolerance),
      relative_to_margin_(problem.relative_to_margin) {
  for (int g = 0; g < groups_; ++g) {
    team.check();
    raise_offset_[g].assign(gradient_.size(), kInfinity);
    team.check();
    lower_offset_[g].assign(gradient_.size(), -kInfinity);
  }
  const auto open = [](double end) { return end == 0 || std::isinf(end); };
  for (Index p = 0; p < size(); ++p) {
    team.check_now_and_then(p);
    Variable& variable = variables_[p];
    variable.id = position_of_[p] = p;
    const Rounding rounding = source.rounding(variable.sample);
    variable.norm = rounding.norm;
    worst_rounding_ = {std::max(worst_rounding_.norm, rounding.norm),
                       std::max(worst_rounding_.error_scale32, rounding.error_scale32),
                       std::max(worst_rounding_.error_scale64, rounding.error_scale64)};
    gradient_[p] = -variable.target;
    set_value(p, variable.value);
    cone_ = cone_ && open(variable.low) && open(variable.high);
    target_scale_ = std::max(target_scale_, std::abs(variable.target));
  }
}

void State::set_value(Index p, double value) {
  variables_[p].value = value;
  const Index id = variables_[p].id;
  const std::uint64_t bit = std::uint64_t{1} << (id % kWordBits);
  std::uint64_t& word = nonzero_[id / kWordBits];
  word = value != 0 ? word | bit : word & ~bit;
  raise_offset_[group(p)][p] = raise_offset_of(variables_[p], epsilon_);
  lower_offset_[group(p)][p] = lower_offset_of(variables_[p], epsilon_);
}

void State::swap(std::span<const Swap> swaps) {
  for (const auto [front, back] : swaps) {
    std::swap(variables_[front], variables_[back]);
    position_of_[variables_[front].id] = front;
    position_of_[variables_[back].id] = back;
    std::swap(gradient_[front], gradient_[back]);
    for (int g = 0; g < groups_; ++g) {
      std::swap(raise_offset_[g][front], raise_offset_[g][back]);
      std::swap(lower_offset_[g][front], lower_offset_[g][back]);
    }
  }
}

void State::scale(double factor) {
  for (Index p = 0; p < size(); ++p) {
    Variable& variable = variables_[p];
    gradient_[p] = factor * (gradient_[p] + variable.target) - variable.target;
    set_gradient_error(p, factor * variable.gradient_error);
    set_value(p, factor * variable.value);
  }
}

GroupExtremes State::extremes(Index end) const {
  GroupExtremes all;
  for (int g = 0; g < groups_; ++g) {
    const simd::SlopeSummary<double> found =
        scans_.summarise(slopes(g), round_up(end, simd::kPadding));
    all[g] = {found.least_raise, found.greatest_lower, static_cast<Index>(found.free_count)};
    all[g].centre = found.free_count > 0 ? found.free_sum / found.free_count : all[g].multiplier();
  }
  return all;
}

Index State::count_beyond(int group, const Thresholds& thresholds, Index end) const {
  return scans_.count_beyond(slopes(group), thresholds.raise[group], thresholds.lower[group],
                             round_up(end, simd::kPadding));
}

std::vector<Index> State::beyond(const Thresholds& thresholds, Index end) const {
  std::vector<Index> found;
  found.reserve(simd::kPadding);
  for (Index first = 0; first < end; first += simd::kPadding) {
    std::uint32_t bits = 0;
    for (int g = 0; g < groups_; ++g)
      bits |= scans_.mark_beyond(slopes(g), thresholds.raise[g], thresholds.lower[g], first);
    for (; bits != 0; bits &= bits - 1) found.push_back(first + std::countr_zero(bits));
  }
  while (!found.empty() && found.back() >= end) found.pop_back();
  return found;
}

Expansion State::expansion(Index end) const {
  std::vector<Term> terms;
  terms.reserve(nonzeros());
  for_each_nonzero(end,
                   [&](Index p) { terms.push_back({variables_[p].sample, variables_[p].value}); });
  return merge_sorted(terms);
}

double State::quadratic_term(Index end) const {
  double sum = 0;
  for_each_nonzero(
      end, [&](Index p) { sum += variables_[p].value * (gradient_[p] + variables_[p].target); });
  return sum;
}

double State::squared_terms(Index end) const {
  double sum = 0;
  for_each_nonzero(end, [&](Index p) {
    const double size = variables_[p].value * variables_[p].norm;
    sum += size * size;
  });
  return sum;
}

double State::linear_term(Index end) const {
  double sum = 0;
  for_each_nonzero(end, [&](Index p) {
    sum += variables_[p].target * variables_[p].value - epsilon_ * std::abs(variables_[p].value);
  });
  return sum;
}

Index State::nonzeros() const {
  Index count = 0;
  for (const std::uint64_t word : nonzero_) count += std::popcount(word);
  return count;
}

CompensatedSum State::sum(int of_group) const {
  CompensatedSum sum;
  for_each_nonzero(size(), [&](Index p) { sum += group(p) == of_group ? variables_[p].value : 0; });
  return sum;
}

double State::l1_norm() const {
  double sum = 0;
  for_each_nonzero(size(), [&](Index p) { sum += std::abs(variables_[p].value); });
  return sum;
}

double State::largest_support_norm() const {
  double largest = 0;
  for_each_nonzero(size(), [&](Index p) { largest = std::max(largest, variables_[p].norm); });
  return largest;
}

std::vector<Index> State::samples() const {
  std::vector<Index> samples(variables_.size());
  std::ranges::transform(variables_, samples.begin(), &Variable::sample);
  return samples;
}

double State::margin(const GroupExtremes& extremes) const {
  return relative_to_margin_
             ? std::max(extremes[0].multiplier() - extremes[1].multiplier(), 0.0) / 2
             : 1;
}

}  // namespace widemargin::qp
