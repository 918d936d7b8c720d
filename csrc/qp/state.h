// The variables and their gradient, in an order that the solver rearranges.
//
// Raising variable p changes the objective at the rate raise_slope(p), and lowering it at minus
// lower_slope(p); a forbidden move has an infinite slope. A point is optimal when, in each group,
// no lower slope exceeds a raise slope. The KKT violation is the largest such excess.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "base/math.h"
#include "base/passes.h"
#include "kernel/source.h"
#include "qp/problem.h"
#include "simd/scans.h"

namespace widemargin::qp {

// The epsilon term bends at zero, so a step stops there.
inline double ceiling_of(const Variable& v, double epsilon) {
  return epsilon > 0 && v.value < 0 ? 0 : v.high;
}
inline double floor_of(const Variable& v, double epsilon) {
  return epsilon > 0 && v.value > 0 ? 0 : v.low;
}
inline double raise_offset_of(const Variable& v, double epsilon) {
  return choose(v.value >= v.high, kInfinity, choose(v.value < 0, -epsilon, epsilon));
}
inline double lower_offset_of(const Variable& v, double epsilon) {
  return choose(v.value <= v.low, -kInfinity, choose(v.value > 0, epsilon, -epsilon));
}
inline bool is_free(const Variable& v, double epsilon) {
  return v.value > v.low && v.value < v.high && (epsilon == 0 || v.value != 0);
}

struct Extremes {
  double least_raise = kInfinity;
  double greatest_lower = -kInfinity;
  Index free = 0;
  // The mean slope of the free variables, or else multiplier(). Far from the optimum the extremes
  // are wild, and this is the better guess at the multiplier.
  double centre = 0;

  [[nodiscard]] double violation() const { return std::max(greatest_lower - least_raise, 0.0); }
  // The middle of the range that the group's multiplier may take, or its one finite end.
  [[nodiscard]] double multiplier() const;
  // The two extremes in order, whether or not they cross; an infinite one gives way to the other.
  [[nodiscard]] double low() const { return std::min(finite(least_raise), finite(greatest_lower)); }
  [[nodiscard]] double high() const {
    return std::max(finite(least_raise), finite(greatest_lower));
  }
  [[nodiscard]] double finite(double extreme) const {
    return std::isinf(extreme) ? multiplier() : extreme;
  }
};

struct GroupExtremes : std::array<Extremes, kMostGroups> {
  [[nodiscard]] double violation() const { return std::max(at(0).violation(), at(1).violation()); }
};

// By group. A variable is beyond them if its raise slope is not above `raise`, or its lower slope
// is not below `lower`.
struct Thresholds {
  std::array<double, kMostGroups> raise;
  std::array<double, kMostGroups> lower;

  [[nodiscard]] Thresholds widened(double by) const {
    return {{raise[0] + by, raise[1] + by}, {lower[0] - by, lower[1] - by}};
  }
};

// Beyond these are the variables in a violating pair, and those at the extremes, which fix the
// multiplier.
inline Thresholds thresholds_of(const GroupExtremes& extremes) {
  return {{extremes[0].high(), extremes[1].high()}, {extremes[0].low(), extremes[1].low()}};
}

// It repeats what is needed of its variable, as those that move lie scattered.
struct Move {
  Index slot;  // in its block
  Index position;
  Index sample;
  Index id;
  double norm;
  double value;  // the new one
  double change;
};

using PositionLists = std::vector<std::vector<Index>>;

// The positions in one task of a scan: some 10 us of work, as the scans hold up every round.
constexpr Index kScanGrain = 16384;

class State {
 public:
  // The gradient is that of b = 0 until the caller adds K b.
  State(Problem problem, const Source& source, Team& team);

  [[nodiscard]] Index size() const { return std::ssize(variables_); }
  [[nodiscard]] int groups() const { return groups_; }
  [[nodiscard]] bool has_two_per_sample() const { return two_per_sample_; }
  [[nodiscard]] double epsilon() const { return epsilon_; }
  // No box has a finite non-zero end, so the problem may have no minimum.
  [[nodiscard]] bool is_cone() const { return scales_.cone; }
  [[nodiscard]] double target_scale() const { return scales_.target; }
  [[nodiscard]] const Rounding& worst_rounding() const { return scales_.rounding; }
  // An upper bound on every variable's gradient_error.
  [[nodiscard]] double worst_gradient_error() const { return worst_gradient_error_; }

  [[nodiscard]] const Variable& operator[](Index p) const { return variables_[p]; }
  [[nodiscard]] Index position_of(Index id) const { return position_of_[id]; }
  // With one group this reads no memory, which speeds up passes over the slopes.
  [[nodiscard]] int group(Index p) const { return groups_ == 1 ? 0 : variables_[p].group; }
  [[nodiscard]] double raise_slope(Index p) const {
    return gradient_[p] + raise_offset_[group(p)][p];
  }
  [[nodiscard]] double lower_slope(Index p) const {
    return gradient_[p] + lower_offset_[group(p)][p];
  }
  [[nodiscard]] bool is_free(Index p) const {
    return raise_offset_[group(p)][p] == lower_offset_[group(p)][p];
  }

  // Padded for vector code. The other group's variables have infinite offsets.
  [[nodiscard]] simd::Slopes<const double> slopes(int group, Index first = 0) const {
    return {gradient_ + first, raise_offset_[group] + first, lower_offset_[group] + first, nullptr};
  }

  // K b - t, padded for vector code.
  double* gradient() { return gradient_; }
  [[nodiscard]] const double* gradient() const { return gradient_; }

  // The caller updates the gradient.
  void set_value(Index p, double value);
  void set_values(std::span<const Move> moves);
  template <class ValueOf>
  void set_all_values(const ValueOf& value_of) {
    for_each_index(size(), team_,
                   [&](Index id) { set_value(position_of_[id], value_of(position_of_[id])); });
  }
  // Makes it that of b = 0.
  void clear_gradient();
  void set_gradient_error(Index p, double gradient_error) {
    variables_[p].gradient_error = gradient_error;
    worst_gradient_error_ =
        std::isnan(gradient_error) ? kInfinity : std::max(worst_gradient_error_, gradient_error);
  }
  // Adds more(p), which threads call at once, to each gradient_error.
  template <class More>
  void add_gradient_errors(const More& more) {
    const auto add = [&](Index p) {
      const double error = variables_[p].gradient_error += more(p);
      return std::isnan(error) ? kInfinity : error;
    };
    kKeepLarger(worst_gradient_error_, largest_over(size(), team_, add));
  }
  void exchange(Index p, Index q);
  void swap(std::span<const Swap> swaps);
  void scale(double factor);

  // These cover the positions [0, end), where `end` is size() or a multiple of simd::kPadding.
  [[nodiscard]] GroupExtremes extremes(Index end) const;
  // The count leaves out slopes that are NaN, and the list does not.
  [[nodiscard]] Index count_beyond(int group, const Thresholds& thresholds, Index end) const;
  [[nodiscard]] Array<Index> beyond(const Thresholds& thresholds, Index end) const;
  [[nodiscard]] Expansion expansion(Index end) const;
  [[nodiscard]] double quadratic_term(Index end) const;  // b'Kb
  [[nodiscard]] double squared_terms(Index end) const;   // the sum of (b * norm)^2
  [[nodiscard]] double linear_term(Index end) const;     // t'b - epsilon |b|_1

  // Calls visit(position) for each variable off zero, in the problem's order.
  template <class Visit>
  void for_each_nonzero(Index end, const Visit& visit) const {
    visit_nonzeros({0, std::ssize(nonzero_)}, end, visit);
  }

  // As fold_over(), with term(position) for the same variables.
  template <class Total = double, class Term, class Merge = decltype(kAdd)>
  [[nodiscard]] Total fold_nonzeros(Index end, const Term& term, const Merge& merge = kAdd) const {
    const auto part = [&](Range words) {
      Total total{};
      visit_nonzeros(words, end, [&](Index p) { merge(total, term(p)); });
      return total;
    };
    return reduce({0, std::ssize(nonzero_)}, kWordsATask, team_, part, merge);
  }

  [[nodiscard]] Index nonzeros() const { return nonzeros_in({0, std::ssize(nonzero_)}); }
  [[nodiscard]] CompensatedSum sum(int group) const;
  [[nodiscard]] double l1_norm() const;               // |b|_1
  [[nodiscard]] double largest_value() const;         // of |b|
  [[nodiscard]] double largest_support_norm() const;  // the largest off zero
  [[nodiscard]] Array<Index> samples() const;

  // What the tolerance is relative to: 1, or the margin of nu classification.
  [[nodiscard]] double margin(const GroupExtremes& extremes) const;
  [[nodiscard]] double nominal_tolerance() const { return tolerance_; }
  [[nodiscard]] bool is_relative() const { return relative_to_margin_; }
  [[nodiscard]] double tolerance(const GroupExtremes& extremes) const {
    return tolerance_ * margin(extremes);
  }

 private:
  static constexpr Index kWordBits = 64;
  // Each piece of a pass by id has whole words of nonzero_ to itself.
  static constexpr Index kWordsATask = kPassGrain / kWordBits;
  static_assert(kPassGrain % kWordBits == 0);

  // What holds over all the variables.
  struct Scales {
    bool cone = true;
    double target = 0;    // the largest |t|
    Rounding rounding{};  // the largest of each part

    void include(const Scales& other);
  };

  void store(Index p, double value);
  void mark(Index id, double value);
  Scales initialise(Range piece, const Source& source);
  [[nodiscard]] Index nonzeros_in(Range words) const;

  template <class Visit>
  void visit_nonzeros(Range words, Index end, const Visit& visit) const {
    for (Index word = words.begin; word < words.end; ++word) {
      for (std::uint64_t bits = nonzero_[word]; bits != 0; bits &= bits - 1) {
        const Index p = position_of_[word * kWordBits + std::countr_zero(bits)];
        if (p < end) visit(p);
      }
      team_.check_now_and_then(word);
    }
  }

  Team& team_;
  const simd::Scans<double>& scans_;
  Array<Variable> variables_;
  Buffer<Index> position_of_;           // by id
  std::vector<std::uint64_t> nonzero_;  // a bit for each id
  Buffer<double> arrays_;               // holds the next three
  double* gradient_;
  std::array<double*, kMostGroups> raise_offset_{};
  std::array<double*, kMostGroups> lower_offset_{};
  int groups_;
  bool two_per_sample_;
  double epsilon_;
  double tolerance_;
  bool relative_to_margin_;
  Scales scales_;
  double worst_gradient_error_ = 0;
};

}  // namespace widemargin::qp
