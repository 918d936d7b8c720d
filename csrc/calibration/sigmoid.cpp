#include "calibration/sigmoid.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/math.h"
#include "base/parallel.h"

namespace widemargin {
namespace {

// Where there was no time to score both sides: 88% on the margin, which is typical.
constexpr Sigmoid kUncalibrated{-2, 0};
// In log odds for each standard deviation of the scores.
constexpr double kLeastSlope = 1e-3;
constexpr int kMostPasses = 200;
// Newton's method has converged when a step would lower the mean loss by about this much.
constexpr double kLeastFall = 1e-14;
// Keeps the Hessian regular when all the scores are equal.
constexpr double kRidge = 1e-12;
constexpr double kRowCycles = 40;

struct Point {
  double x;  // the standardised score
  double weight;
  double target;
};

// The log odds are slope * x + offset.
struct Line {
  double slope;
  double offset;
};

// Of the loss, with respect to the slope and the offset.
struct Derivatives {
  Line gradient{0, 0};
  std::array<double, 3> hessian{};  // slope and slope, slope and offset, offset and offset

  [[nodiscard]] double along(Line step) const {
    return gradient.slope * step.slope + gradient.offset * step.offset;
  }

  [[nodiscard]] Line newton_step() const {
    const double a = hessian[0] + kRidge;
    const double b = hessian[1];
    const double c = hessian[2] + kRidge;
    const double determinant = a * c - b * b;
    return {(b * gradient.offset - c * gradient.slope) / determinant,
            (b * gradient.slope - a * gradient.offset) / determinant};
  }
};

Derivatives derivatives_at(Line line, std::span<const Point> points, Team& team) {
  const auto part = [&](Range piece) {
    Derivatives sums;
    for (const auto [x, weight, target] : points.subspan(piece.begin, piece.size())) {
      const double logit = line.slope * x + line.offset;
      const double odds = std::exp(-std::abs(logit));
      const double likelier = 1 / (1 + odds);
      const double residual = weight * ((logit > 0 ? likelier : odds * likelier) - target);
      const double curvature = weight * odds * likelier * likelier;
      sums.gradient.slope += residual * x;
      sums.gradient.offset += residual;
      sums.hessian[0] += curvature * x * x;
      sums.hessian[1] += curvature * x;
      sums.hessian[2] += curvature;
    }
    return sums;
  };
  const auto merge = [](Derivatives& total, const Derivatives& next) {
    total.gradient.slope += next.gradient.slope;
    total.gradient.offset += next.gradient.offset;
    for (int k = 0; k < 3; ++k) total.hessian[k] += next.hessian[k];
  };
  return reduce({0, std::ssize(points)}, sweep_grain(kRowCycles), team, part, merge);
}

// Newton's method with step halving. It needs no logarithms, as either of two tests proves that a
// step lowers the loss: the loss still falls at its end; or it moves no logit by more than 1, so
// that the curvature grows at most e-fold along it.
Line regress(std::span<const Point> points, Line line, Team& team) {
  double reach = 0;
  for (const Point& point : points) reach = std::max(reach, std::abs(point.x));
  Derivatives here = derivatives_at(line, points, team);
  Line step = here.newton_step();
  for (int pass = 0; pass < kMostPasses && -here.along(step) >= kLeastFall; ++pass) {
    const Line next{line.slope + step.slope, line.offset + step.offset};
    const Derivatives there = derivatives_at(next, points, team);
    if (there.along(step) <= 0 || reach * std::abs(step.slope) + std::abs(step.offset) <= 1) {
      line = next;
      here = there;
      step = here.newton_step();
    } else {
      step = {step.slope / 2, step.offset / 2};
    }
  }
  return line;
}

// The line of two normal distributions with one variance, but no steeper than takes each side's
// mean to its target. That saves about half of Newton's steps.
Line first_guess(std::span<const Point> points, std::array<double, 2> targets, double log_odds) {
  double weight = 0;  // of the positive side
  double moment = 0;
  for (const Point& point : points) {
    const double own = point.target == targets[1] ? point.weight : 0;
    weight += own;
    moment += own * point.x;
  }
  const std::array means{-moment / (1 - weight), moment / weight};
  const double distance = means[1] - means[0];
  const double within = std::max(1 - moment * distance, kRidge);
  const double rise = std::log(targets[1] / (1 - targets[1]) * (1 - targets[0]) / targets[0]);
  const double slope = std::min(distance / within, rise / distance);
  if (!(distance > 0 && std::isfinite(distance))) return {0, log_odds};
  return {slope, log_odds - slope * (means[0] + means[1]) / 2};
}

}  // namespace

Sigmoid fit_sigmoid(std::span<const ScoredRow> rows, Team& team) {
  const auto positives = std::ranges::count_if(rows, &ScoredRow::positive);
  if (positives == 0 || positives == std::ssize(rows)) return kCertain;
  std::array<double, 2> scored{};
  double total = 0;
  for (const ScoredRow& row : rows) {
    if (std::isnan(row.score)) continue;
    ++scored[row.positive ? 1 : 0];
    total += row.weight;
  }
  if (scored[0] == 0 || scored[1] == 0) return kUncalibrated;

  const std::array targets{1 / (scored[0] + 2), (scored[1] + 1) / (scored[1] + 2)};
  std::vector<Point> points;
  points.reserve(rows.size());
  double centre = 0;
  double prior = 0;
  for (const ScoredRow& row : rows) {
    if (std::isnan(row.score)) continue;
    points.push_back({row.score, row.weight / total, targets[row.positive ? 1 : 0]});
    centre += points.back().weight * row.score;
    prior += points.back().weight * points.back().target;
  }
  double variance = 0;
  for (const Point& point : points) variance += point.weight * squared(point.x - centre);
  const double spread = variance > 0 ? std::sqrt(variance) : 1;
  for (Point& point : points) point.x = (point.x - centre) / spread;

  const double log_odds = std::log(prior / (1 - prior));
  const Line line = regress(points, first_guess(points, targets, log_odds), team);
  if (line.slope < kLeastSlope) return {-kLeastSlope / spread, -log_odds};
  return {-line.slope / spread, line.slope * centre / spread - line.offset};
}

std::vector<Sigmoid> fit_sigmoids(const Matrix& scores, const std::int32_t* labels,
                                  const double* weights, const Index* positive, Team& team) {
  std::vector<Sigmoid> sigmoids(scores.columns);
  team.for_each(scores.columns, [&](Index column) {
    std::vector<ScoredRow> rows;
    for (Index row = 0; row < scores.rows; ++row) {
      team.check_now_and_then(row);
      if (weights[row] == 0) continue;
      const double score = scores.float64[row * scores.columns + column];
      rows.push_back({score, weights[row], labels[row] == positive[column]});
    }
    sigmoids[column] = fit_sigmoid(rows, team);
  });
  return sigmoids;
}

}  // namespace widemargin
