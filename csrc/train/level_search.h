// Finds where a rising function of a positive level crosses zero. The caller evaluates it.
//
// Steps grow until the crossing is bracketed, a wide bracket is halved on a log scale, and a narrow
// one is closed by false position with the Illinois rule, which moves both of its ends.
#pragma once

#include <array>
#include <cmath>

namespace widemargin {

class LevelSearch {
 public:
  LevelSearch(double first, bool may_be_zero) : next_(first), may_be_zero_(may_be_zero) {}

  [[nodiscard]] double next() const { return next_; }

  // The function's value at next(), which is not zero.
  void note(double value) {
    const int end = value > 0 ? 1 : 0;
    if (end == last_end_) pulls_[1 - end] /= 2;
    last_end_ = end;
    levels_[end] = next_;
    values_[end] = pulls_[end] = value;
    if (!is_bracketed()) {
      next_ = value < 0 ? next_ * step_ : (may_be_zero_ && step_ > kWide ? 0 : next_ / step_);
      step_ = std::fmin(step_ * step_, kLargestStep);
    } else if (levels_[0] > 0 && levels_[1] > kWide * levels_[0]) {
      next_ = std::sqrt(levels_[0]) * std::sqrt(levels_[1]);
      pulls_ = values_;
    } else {
      next_ = level_at(pulls_[0] / (pulls_[0] - pulls_[1]));
    }
  }

  [[nodiscard]] bool is_bracketed() const { return values_[0] < 0 && values_[1] > 0; }
  // No level is left between the ends.
  [[nodiscard]] bool is_exhausted() const { return next_ <= levels_[0] || next_ >= levels_[1]; }

  // How far along the bracket the line through its ends crosses zero, from 0 to 1.
  [[nodiscard]] double crossing() const { return values_[0] / (values_[0] - values_[1]); }
  [[nodiscard]] double level_at(double fraction) const {
    return std::lerp(levels_[0], levels_[1], fraction);
  }

 private:
  // The ratio of two levels beyond which a line is a poor guess at the function.
  static constexpr double kWide = 4;
  // Far below the crossing the problems are hard, so no step overshoots it by more.
  static constexpr double kLargestStep = 1e3;

  double next_;
  bool may_be_zero_;
  double step_ = 1.25;
  int last_end_ = -1;
  // Below the crossing, and above it.
  std::array<double, 2> levels_{};
  std::array<double, 2> values_{};
  std::array<double, 2> pulls_{};  // the values, less for an end that has long stayed
};

}  // namespace widemargin
