#include "qp/state.h"

#include <cmath>
#include <limits>
#include <stdexcept>
#include <utility>

#include "simd/dispatch.h"
#include "simd/tiles.h"

namespace widemargin::qp {
namespace {

// To change a variable that lies anywhere: mostly cache misses.
constexpr double kScatteredCycles = 200;

}  // namespace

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
      arrays_((1 + 2 * problem.groups) * round_up(size(), simd::kPadding)),
      gradient_(arrays_.data()),
      groups_(problem.groups),
      two_per_sample_(problem.two_per_sample),
      epsilon_(problem.epsilon),
      tolerance_(problem.tolerance),
      relative_to_margin_(problem.relative_to_margin) {
  if (size() > std::numeric_limits<std::uint32_t>::max()) {
    throw std::invalid_argument("A kernel machine takes at most 2,147,483,647 rows.");
  }
  const Index padded = round_up(size(), simd::kPadding);
  for (int g = 0; g < groups_; ++g) {
    raise_offset_[g] = gradient_ + (1 + 2 * g) * padded;
    lower_offset_[g] = gradient_ + (2 + 2 * g) * padded;
  }
  scales_ = reduce(
      {0, padded}, kPassGrain, team, [&](Range piece) { return initialise(piece, source); },
      [](Scales& all, const Scales& next) { all.include(next); });
}

void State::Scales::include(const Scales& other) {
  cone = cone && other.cone;
  target = std::max(target, other.target);
  rounding = {std::max(rounding.norm, other.rounding.norm),
              std::max(rounding.error_scale32, other.rounding.error_scale32),
              std::max(rounding.error_scale64, other.rounding.error_scale64)};
}

State::Scales State::initialise(Range piece, const Source& source) {
  std::fill(gradient_ + piece.begin, gradient_ + piece.end, 0.0);
  for (int g = 0; g < groups_; ++g) {
    std::fill(raise_offset_[g] + piece.begin, raise_offset_[g] + piece.end, kInfinity);
    std::fill(lower_offset_[g] + piece.begin, lower_offset_[g] + piece.end, -kInfinity);
  }
  const auto open = [](double end) { return end == 0 || std::isinf(end); };
  Scales scales;
  for (Index p = piece.begin; p < std::min(piece.end, size()); ++p) {
    Variable& variable = variables_[p];
    const Rounding rounding = source.rounding(variable.sample);
    variable.id = static_cast<std::uint32_t>(p);
    variable.norm = rounding.norm;
    position_of_[p] = p;
    gradient_[p] = -variable.target;
    set_value(p, variable.value);
    const bool cone = scales.cone && open(variable.low) && open(variable.high);
    scales.include({cone, std::abs(variable.target), rounding});
  }
  return scales;
}

void State::store(Index p, double value) {
  variables_[p].value = value;
  raise_offset_[group(p)][p] = raise_offset_of(variables_[p], epsilon_);
  lower_offset_[group(p)][p] = lower_offset_of(variables_[p], epsilon_);
}

void State::mark(Index id, double value) {
  const std::uint64_t bit = std::uint64_t{1} << (id % kWordBits);
  std::uint64_t& word = nonzero_[id / kWordBits];
  word = (word & ~bit) | (bit * static_cast<std::uint64_t>(value != 0));
}

void State::set_value(Index p, double value) {
  store(p, value);
  mark(variables_[p].id, value);
}

void State::set_values(std::span<const Move> moves) {
  sweep({0, std::ssize(moves)}, kScatteredCycles, team_, [&](Range piece) {
    for (const Move& move : moves.subspan(piece.begin, piece.size()))
      store(move.position, move.value);
  });
  for (const Move& move : moves) mark(move.id, move.value);
}

void State::clear_gradient() {
  for_each_index(size(), team_, [&](Index p) { gradient_[p] = -variables_[p].target; });
}

void State::exchange(Index p, Index q) {
  std::swap(variables_[p], variables_[q]);
  position_of_[variables_[p].id] = p;
  position_of_[variables_[q].id] = q;
  std::swap(gradient_[p], gradient_[q]);
  for (int g = 0; g < groups_; ++g) {
    std::swap(raise_offset_[g][p], raise_offset_[g][q]);
    std::swap(lower_offset_[g][p], lower_offset_[g][q]);
  }
}

void State::swap(std::span<const Swap> swaps) {
  sweep({0, std::ssize(swaps)}, kScatteredCycles, team_, [&](Range piece) {
    for (const auto [front, back] : swaps.subspan(piece.begin, piece.size())) exchange(front, back);
  });
}

void State::scale(double factor) {
  add_gradient_errors([&](Index p) { return (factor - 1) * variables_[p].gradient_error; });
  set_all_values([&](Index p) {
    const Variable& variable = variables_[p];
    gradient_[p] = factor * (gradient_[p] + variable.target) - variable.target;
    return factor * variable.value;
  });
}

GroupExtremes State::extremes(Index end) const {
  using Summary = simd::SlopeSummary<double>;
  const auto merge = [](Summary& all, const Summary& next) {
    all = {std::min(all.least_raise, next.least_raise),
           std::max(all.greatest_lower, next.greatest_lower), all.free_count + next.free_count,
           all.free_sum + next.free_sum};
  };
  GroupExtremes all;
  for (int g = 0; g < groups_; ++g) {
    const auto scan = [&](Range piece) {
      return scans_.summarise(slopes(g, piece.begin), piece.size());
    };
    const Summary found =
        reduce({0, round_up(end, simd::kPadding)}, kScanGrain, team_, scan, merge);
    all[g] = {found.least_raise, found.greatest_lower, static_cast<Index>(found.free_count)};
    all[g].centre = found.free_count > 0 ? found.free_sum / found.free_count : all[g].multiplier();
  }
  return all;
}

Index State::count_beyond(int group, const Thresholds& thresholds, Index end) const {
  const auto count = [&](Range piece) {
    return scans_.count_beyond(slopes(group, piece.begin), thresholds.raise[group],
                               thresholds.lower[group], piece.size());
  };
  return reduce({0, round_up(end, simd::kPadding)}, kScanGrain, team_, count, kAdd);
}

Array<Index> State::beyond(const Thresholds& thresholds, Index end) const {
  Array<Index> all = concatenate({0, end}, kScanGrain, team_, [&](Range piece) {
    Array<Index> found;
    found.reserve(round_up(piece.size(), simd::kPadding));
    for (Index first = piece.begin; first < piece.end; first += simd::kPadding) {
      std::uint32_t bits = 0;
      for (int g = 0; g < groups_; ++g) {
        bits |= scans_.mark_beyond(slopes(g), thresholds.raise[g], thresholds.lower[g], first);
      }
      for (; bits != 0; bits &= bits - 1) found.push_back(first + std::countr_zero(bits));
    }
    return found;
  });
  while (!all.empty() && all.back() >= end) all.pop_back();
  return all;
}

// The two variables of a sample lie in one word.
Expansion State::expansion(Index end) const {
  return concatenate({0, std::ssize(nonzero_)}, kWordsATask, team_, [&](Range words) {
    std::vector<Term> terms;
    terms.reserve(nonzeros_in(words));
    visit_nonzeros(words, end,
                   [&](Index p) { terms.push_back({variables_[p].sample, variables_[p].value}); });
    return merge_sorted(terms);
  });
}

double State::quadratic_term(Index end) const {
  return fold_nonzeros(
      end, [&](Index p) { return variables_[p].value * (gradient_[p] + variables_[p].target); });
}

double State::squared_terms(Index end) const {
  return fold_nonzeros(end,
                       [&](Index p) { return squared(variables_[p].value * variables_[p].norm); });
}

double State::linear_term(Index end) const {
  return fold_nonzeros(end, [&](Index p) {
    return variables_[p].target * variables_[p].value - epsilon_ * std::abs(variables_[p].value);
  });
}

Index State::nonzeros_in(Range words) const {
  Index count = 0;
  for (Index word = words.begin; word < words.end; ++word) count += std::popcount(nonzero_[word]);
  return count;
}

CompensatedSum State::sum(int of_group) const {
  return fold_nonzeros<CompensatedSum>(
      size(), [&](Index p) { return group(p) == of_group ? variables_[p].value : 0; });
}

double State::l1_norm() const {
  return fold_nonzeros(size(), [&](Index p) { return std::abs(variables_[p].value); });
}

double State::largest_value() const {
  return fold_nonzeros(size(), [&](Index p) { return std::abs(variables_[p].value); }, kKeepLarger);
}

double State::largest_support_norm() const {
  return fold_nonzeros(size(), [&](Index p) { return variables_[p].norm; }, kKeepLarger);
}

Array<Index> State::samples() const {
  return array_of(size(), team_, [&](Index p) { return variables_[p].sample; });
}

double State::margin(const GroupExtremes& extremes) const {
  return relative_to_margin_
             ? std::max(extremes[0].multiplier() - extremes[1].multiplier(), 0.0) / 2
             : 1;
}

}  // namespace widemargin::qp
