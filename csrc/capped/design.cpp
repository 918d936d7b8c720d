// A Span as the linear solvers see it, and their Newton steps on it.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/parallel.h"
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

// Some rows, which ascend, with weights that are not zero.
struct Weighted {
  std::vector<Index> rows;
  Vector weights;

  void add(Index row, double weight) {
    if (weight == 0) return;
    rows.push_back(row);
    weights.push_back(weight);
  }
};

// Which rows have weight is hard to predict, so they are counted and listed without a branch.
Weighted nonzeros(const linear::Design& design, const double* weights) {
  constexpr Index kGrain = 16384;
  std::vector<Index> starts(ceil_div(design.size(), kGrain) + 1);
  design.team().for_each_piece({0, design.size()}, kGrain, [&](Range piece) {
    starts[piece.begin / kGrain + 1] =
        piece.size() - std::count(weights + piece.begin, weights + piece.end, 0.0);
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Weighted kept{std::vector<Index>(starts.back()), Vector(starts.back())};
  design.team().for_each(std::ssize(starts) - 1, [&](Index piece) {
    for (Index i = piece * kGrain, at = starts[piece]; at < starts[piece + 1]; ++i) {
      kept.rows[at] = design.rows()[i];
      kept.weights[at] = weights[i];
      at += weights[i] != 0 ? 1 : 0;
    }
  });
  return kept;
}

// Keeps a row lighter than `least` with a chance in proportion, and gives it that weight. Each row
// has its own fixed draw, so that samples of much the same rows are much the same.
Weighted sample_of(const Weighted& all, double least) {
  Weighted sample;
  for (Index k = 0; k < std::ssize(all.rows); ++k) {
    const double draw = 0x1p-64 * static_cast<double>(candidate_key(all.rows[k]));
    if (all.weights[k] >= draw * least) sample.add(all.rows[k], std::max(all.weights[k], least));
  }
  return sample;
}

// A row of a Gram matrix costs as much as many products with it. So only a sample of the curved
// rows is factorised, as the preconditioner for conjugate gradients over all of them.
class SampledSystem final : public linear::NewtonSystem {
 public:
  SampledSystem(const Span& span, const linear::Problem& problem)
      : span_(span), problem_(problem), team_(problem.design.team()) {}

  linear::Direction solve(const linear::Quadratic& quadratic, Vector downhill,
                          double accuracy) override {
    Weighted curved = nonzeros(problem_.design, quadratic.curvature.data());
    update_gram(curved);
    factorise(quadratic.ramp_width);
    scale(curved.weights, 1 / quadratic.ramp_width);
    // In terms of the coefficients, where the penalty's matrix is K_ZZ, an iteration needs no U.
    const auto multiply = [&](const Vector& coefficients, Vector& out) {
      out = span_.gram_product(curved.rows, constant(), curved.weights, coefficients, team_);
      span_.add_kernel_product(coefficients, out, team_);
      out.back() += ridge_ * coefficients.back();
    };
    const auto precondition = [&](const Vector& vector, Vector& out) {
      out = vector;
      factor_.solve(out);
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
  void update_gram(const Weighted& curved) {
    const auto rank = static_cast<double>(span_.features());
    const auto rows = static_cast<double>(curved.rows.size());
    const double affordable =
        std::max(kSampledRowsAFeature * rank,
                 kProductsWorth * rows * span_.value_cost() / (kGramCycles * rank));
    const double least =
        std::accumulate(curved.weights.begin(), curved.weights.end(), 0.0) / affordable;
    if (!(least < kDrift * least_ && least_ < kDrift * least)) least_ = least;
    Weighted sample = sample_of(curved, rows <= affordable ? 0 : least_);
    Expansion next{std::move(sample.rows), std::move(sample.weights)};
    const Expansion change = difference(next, sample_);
    const bool afresh = change.size() >= next.size();
    if (afresh) gram_.reset(span_.features() + 1);
    const Expansion& added = afresh ? next : change;
    span_.add_gram(added.samples, constant(), added.weights, gram_, team_);
    sample_ = std::move(next);
  }

  void factorise(double ramp_width) {
    const Index rank = span_.features();
    if (factor_.size() == 0) factor_.reset(rank + 1);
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
    span_.factor().back_substitute(std::span(coefficients).first(span_.features()));
    span_.multiply(rows(), constant(), coefficients, out, team());
  }

  void add_transposed(const double* weights, double* sum) const override {
    const Weighted some = nonzeros(*this, weights);
    Vector product = span_.transposed(some.rows, constant(), some.weights, team());
    span_.factor().forward_substitute(std::span(product).first(span_.features()));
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
