// For narrow data: form the matrix and factorise it.
#include <algorithm>

#include "dense/cholesky.h"
#include "linear/newton_system.h"
#include "linear/stored_design.h"

namespace widemargin::linear {
namespace {

// Taking rows out of a Gram matrix leaves the rounding of the larger sum behind.
constexpr double kMostCancellation = 1e4;

class CholeskySystem final : public NewtonSystem {
 public:
  explicit CholeskySystem(const Problem& problem)
      : problem_(problem),
        gram_(problem.design.width()),
        matrix_(problem.independent_outputs() * gram_.size()),
        held_(problem.rows()),
        peak_(gram_.size()) {}

  Direction solve(const Quadratic& quadratic, Vector downhill, double) override {
    const double ramp_width = quadratic.ramp_width;
    if (problem_.outputs > 1) return solve_outputs(quadratic, std::move(downhill));
    update_gram(quadratic.curvature, ramp_width);
    for (Index j = 0; j < gram_.size(); ++j) {
      for (Index k = j; k < gram_.size(); ++k) matrix_[j][k] = gram_[j][k] * (1 / ramp_width);
    }
    solve_with_ridge(downhill, ramp_width);
    return {std::move(downhill)};
  }

 private:
  void solve_with_ridge(std::span<double> values, double ramp_width) {
    for (Index j = 0; j < matrix_.size(); ++j) {
      matrix_[j][j] +=
          problem_.is_free(j) ? intercept_ridge(problem_, matrix_[j][j], ramp_width) : 1;
    }
    matrix_.factorise(dense::BadPivot::raise, problem_.design.team());
    matrix_.solve(values, problem_.design.team());
  }

  // The loss ignores a shift that all outputs share. Beside a large column its curvature of 1 would
  // be lost in rounding, so it is solved apart, and the unknowns are the differences from the last
  // output. On those the penalty's matrix is I - 11' / outputs.
  Direction solve_outputs(const Quadratic& quadratic, Vector downhill) {
    couple_outputs(quadratic.curvature, quadratic.ramp_width);
    for (Index j = 0; j < matrix_.size(); ++j) {
      if (problem_.is_free(j)) continue;
      for (Index k = j; k < matrix_.size(); k += gram_.size())
        matrix_[j][k] -= 1 / static_cast<double>(problem_.outputs);
    }
    problem_.take_out_mean(downhill);
    solve_with_ridge(std::span(downhill).first(matrix_.size()), quadratic.ramp_width);
    std::ranges::fill(problem_.part_of(downhill, problem_.outputs - 1), 0.0);
    // The step takes the model's mean to zero. The gradient would too, but for its rounding.
    Vector back = quadratic.model;
    scale(back, -1);
    problem_.set_mean(downhill, problem_.take_out_mean(back));
    return {std::move(downhill)};
  }

  // Few rows come or go in a late step, so only those are added or taken out.
  void update_gram(const Vector& curvature, double ramp_width) {
    Index changed = 0;
    Index curved = 0;
    for (Index i = 0; i < problem_.rows(); ++i) {
      held_[i] = curvature[i] - held_[i];
      changed += held_[i] != 0 ? 1 : 0;
      curved += curvature[i] != 0 ? 1 : 0;
    }
    if (changed < curved) problem_.design.stored()->add_gram(held_.data(), gram_);
    if (changed >= curved || has_cancelled(ramp_width)) {
      gram_.reset(gram_.size());
      problem_.design.stored()->add_gram(curvature.data(), gram_);
      std::ranges::fill(peak_, 0.0);
    }
    for (Index j = 0; j < gram_.size(); ++j) peak_[j] = std::max(peak_[j], gram_[j][j]);
    std::copy_n(curvature.begin(), held_.size(), held_.begin());
  }

  [[nodiscard]] bool has_cancelled(double ramp_width) const {
    for (Index j = 0; j < gram_.size(); ++j) {
      // Rounding that is far below the penalty's own term does no harm.
      const double harmless =
          problem_.is_free(j) ? 0 : ramp_width / (kMostCancellation * 2 * kRoundoff<double>);
      if (peak_[j] > kMostCancellation * gram_[j][j] + harmless) return true;
    }
    return false;
  }

  // Over s curved outputs, I - 11' / s is the sum of (e_a - e_b)(e_a - e_b)' / s over their pairs.
  void couple_outputs(const Vector& curvature, double ramp_width) {
    const Index stride = problem_.stride();
    Vector counts(stride);
    for (Index at = 0; at < std::ssize(curvature); ++at) {
      if (curvature[at] != 0) counts[at % stride] += 1;
    }
    matrix_.reset(matrix_.size());
    for (Index a = 0; a < problem_.independent_outputs(); ++a) {
      std::vector<Index> rows;
      for (Index i = 0; i < problem_.rows(); ++i) {
        if (curvature[a * stride + i] != 0) rows.push_back(i);
      }
      const auto design = problem_.design.where(&curvature[a * stride]);
      for (Index b = a + 1; b < problem_.outputs; ++b) {
        std::ranges::transform(rows, held_.begin(), [&](Index i) {
          return curvature[b * stride + i] / (counts[i] * ramp_width);
        });
        gram_.reset(gram_.size());
        design->stored()->add_gram(held_.data(), gram_);
        add_pair(a * gram_.size(), b * gram_.size());
      }
    }
  }

  void add_pair(Index a, Index b) {
    for (Index j = 0; j < gram_.size(); ++j) {
      for (Index k = j; k < gram_.size(); ++k) {
        matrix_[a + j][a + k] += gram_[j][k];
        if (b == matrix_.size()) continue;  // the last output
        matrix_[b + j][b + k] += gram_[j][k];
        matrix_[a + j][b + k] = matrix_[a + k][b + j] = -gram_[j][k];
      }
    }
  }

  const Problem& problem_;
  dense::Symmetric gram_;
  dense::Cholesky matrix_;
  Vector held_;  // the rows' weights in gram_
  Vector peak_;  // the largest diagonal that gram_ has had since it was cleared
};

}  // namespace

std::unique_ptr<NewtonSystem> make_cholesky_system(const Problem& problem) {
  return std::make_unique<CholeskySystem>(problem);
}

}  // namespace widemargin::linear
