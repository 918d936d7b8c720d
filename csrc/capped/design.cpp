// A Span as the linear solvers see it, and their Newton steps on it.
#include <algorithm>
#include <cmath>
#include <utility>

#include "base/passes.h"
#include "capped/basis.h"
#include "capped/span.h"
#include "linear/newton_system.h"

namespace widemargin::capped {
namespace {

// The sample has at least this many rows for each feature, and more if its Gram matrix then costs
// no more than this many products with all the rows. A row of it takes these cycles for each
// rank^2.
constexpr double kSampledRowsAFeature = 4;
constexpr double kProductsWorth = 2;
constexpr double kGramCycles = 1.0 / 32;
// The sample keeps its rate, and so most of its rows, until the wanted one is off by this factor.
constexpr double kDrift = 1.5;
// Products in float32 allow no more.
constexpr double kTightestAccuracy = 1e-3;

// The design's rows whose weights are not zero.
Expansion nonzeros(const linear::Design& design, const double* weights) {
  return expansion_of(design.size(), design.team(),
                      [&](Index i) { return Term{design.rows()[i], weights[i]}; });
}

// Keeps a row lighter than `least` with a chance in proportion, and gives it that weight. Each row
// has its own fixed draw, so that samples of much the same rows are much the same.
Expansion sample_of(const Expansion& all, double least, Team& team) {
  return expansion_of(all.size(), team, [&](Index k) {
    const double draw = 0x1p-64 * static_cast<double>(candidate_key(all.samples[k]));
    const double weight = all.weights[k];
    return Term{all.samples[k], choose(weight >= draw * least, std::max(weight, least), 0)};
  });
}

// A row of a Gram matrix costs as much as many products with it. So only a sample of the curved
// rows is factorised, as the preconditioner for conjugate gradients over all of them.
class SampledSystem final : public linear::NewtonSystem {
 public:
  SampledSystem(const Span& span, const linear::Problem& problem)
      : span_(span), problem_(problem), team_(problem.design.team()) {}

  linear::Direction solve(const linear::Quadratic& quadratic, Vector downhill,
                          double accuracy) override {
    Expansion curved = nonzeros(problem_.design, quadratic.curvature.data());
    update_gram(curved);
    factorise(quadratic.ramp_width);
    scale(curved.weights, 1 / quadratic.ramp_width);
    // In terms of the coefficients, where the penalty's matrix is K_ZZ, an iteration needs no U.
    const auto multiply = [&](const Vector& coefficients, Vector& out) {
      out = span_.gram_product(curved.samples, constant(), curved.weights, coefficients, team_);
      span_.add_kernel_product(coefficients, out, team_);
      out.back() += ridge_ * coefficients.back();
    };
    const auto precondition = [&](const Vector& vector, Vector& out) {
      out = vector;
      factor_.solve(out, team_);
    };
    span_.multiply_transposed_factor(downhill, team_);
    linear::Direction direction =
        linear::conjugate_gradients(multiply, precondition, std::move(downhill),
                                    std::max(accuracy, kTightestAccuracy), quadratic.deadline);
    span_.multiply_factor(direction.values, team_);
    return direction;
  }

 private:
  [[nodiscard]] double constant() const { return problem_.design.constant(); }

  // Few rows come or go in a late step, so only those are added or taken out.
  void update_gram(const Expansion& curved) {
    const auto rank = static_cast<double>(span_.features());
    const auto rows = static_cast<double>(curved.size());
    const double affordable =
        std::max(kSampledRowsAFeature * rank,
                 kProductsWorth * rows * span_.value_cost() / (kGramCycles * rank));
    const double least =
        sum_over(curved.size(), team_, [&](Index k) { return curved.weights[k]; }) / affordable;
    if (!(least < kDrift * least_ && least_ < kDrift * least)) least_ = least;
    Expansion next = sample_of(curved, rows <= affordable ? 0 : least_, team_);
    const Expansion change = difference(next, sample_, team_);
    const bool afresh = change.size() >= next.size();
    if (afresh) gram_.reset(span_.features() + 1, team_);
    const Expansion& added = afresh ? next : change;
    span_.add_gram(added.samples, constant(), added.weights, gram_, team_);
    sample_ = std::move(next);
  }

  void factorise(double ramp_width) {
    const Index rank = span_.features();
    if (factor_.size() == 0) factor_ = dense::Cholesky(dense::Symmetric(rank + 1, team_));
    sweep({0, rank + 1}, 2 * static_cast<double>(rank), team_, [&](Range piece) {
      for (Index j = piece.begin; j < piece.end; ++j) {
        for (Index k = j; k < rank; ++k)
          factor_[j][k] = gram_[j][k] * (1 / ramp_width) + span_.kernel()[j][k];
        factor_[j][rank] = gram_[j][rank] / ramp_width;
      }
    });
    if (sample_.size() == 0) factor_[rank][rank] = 0;
    ridge_ = problem_.free_intercept
                 ? linear::intercept_ridge(problem_, factor_[rank][rank], ramp_width)
                 : 1;
    factor_[rank][rank] += ridge_;
    factor_.factorise(dense::BadPivot::raise, team_);
  }

  const Span& span_;
  const linear::Problem& problem_;
  Team& team_;
  Expansion sample_;  // the rows in gram_, with their weights
  double least_ = 0;  // the weight below which rows are sampled
  dense::Symmetric gram_;
  dense::Cholesky factor_;
  double ridge_ = 0;  // the penalty's entry for the intercept
};

class SpanDesign final : public linear::Design {
 public:
  SpanDesign(const Span& span, std::vector<Index> rows, double constant, Team& team)
      : Design(std::move(rows), span.features(), constant, team), span_(span) {}

  [[nodiscard]] std::unique_ptr<Design> where(const double* mask) const override {
    return span_.design(rows_where(mask), constant(), team());
  }

  void multiply(const double* vector, double* out) const override {
    Vector coefficients(vector, vector + width());
    span_.factor().back_substitute(std::span(coefficients).first(span_.features()), team());
    span_.multiply(rows(), constant(), coefficients, out, team());
  }

  void add_transposed(const double* weights, double* sum) const override {
    const Expansion some = nonzeros(*this, weights);
    Vector product = span_.transposed(some.samples, constant(), some.weights, team());
    span_.factor().forward_substitute(std::span(product).first(span_.features()), team());
    add_scaled(std::span(sum, width()), 1, product);
  }

  [[nodiscard]] std::unique_ptr<linear::NewtonSystem> own_system(
      const linear::Problem& problem) const override {
    return std::make_unique<SampledSystem>(span_, problem);
  }

 private:
  const Span& span_;
};

}  // namespace

std::unique_ptr<linear::Design> Span::design(std::vector<Index> rows, double constant,
                                             Team& team) const {
  return std::make_unique<SpanDesign>(*this, std::move(rows), constant, team);
}

}  // namespace widemargin::capped
