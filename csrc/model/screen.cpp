#include "model/screen.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "model/readout.h"

namespace widemargin {
namespace {

constexpr double kEpsilon = std::numeric_limits<float>::epsilon();
// A row this far outside the data may overflow float32.
constexpr double kLargestSize = 1e12;
// What flushing denormals can lose of a term, beside its rounding.
constexpr double kUnderflow = 1e-25;
// An error bound this large sends enough rows to float64 to repay the slower, split sums.
constexpr double kCoarseError = 0.2;
// Screening takes about 0.4 of float64's time, or 0.8 with split sums; an undecided row takes both.
constexpr double kMostUndecided = 0.5;
constexpr double kMostUndecidedIfSplit = 0.15;

// A kernel value exp(-t) with t <= 21 has a relative error of at most epsilon times this blend of
// its row's error_scale and the least error_scale. Smaller values get a fraction of the coarse
// bound.
constexpr double kRowFactor = 5;
constexpr double kDistanceFactor = 45;
constexpr double kTailFraction = 1e-6;

}  // namespace

Screen::Screen(const Model& model, Index classes, const Embedding& embedding,
               std::span<const Index> vectors, Team& team)
    : model_(model),
      classes_(classes),
      embedding_(embedding),
      least_error_scale_(embedding.rounding(0).error_scale32),
      error_unit_(model.coefficients.rows),
      summed_(model) {
  std::vector<double> sizes = embedding.own_rows().sizes;
  for (Index function = 0; function < model.coefficients.rows; ++function) {
    model.coefficients.for_each_entry(function, [&](Index vector, double coefficient) {
      const double norm = embedding.rounding(sizes[vector]).norm;
      error_unit_[function] += kEpsilon * std::abs(coefficient) * norm + kUnderflow;
    });
  }
  const auto middle = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, middle);
  const double typical_error =
      std::ranges::max(error_unit_) * embedding.rounding(*middle).error_scale32;
  if (embedding.formula<float>().link == simd::Link::exp2 && typical_error > kCoarseError)
    split_by_sign();
  scorer_ = make_scorer<float>(summed_, embedding, vectors, team);
  if (undecided_fraction(team) > (split_ ? kMostUndecidedIfSplit : kMostUndecided)) scorer_.reset();
}

// Of a spread of the support vectors, which lie nearer to the boundaries than most queries do.
double Screen::undecided_fraction(Team& team) const {
  std::array<Index, kBlockRows> rows{};
  for (Index r = 0; r < kBlockRows; ++r) rows[r] = r * model_.vectors.rows / kBlockRows;
  std::array<double, kBlockRows> winners{};
  vote(embedding_.own_rows(), rows, winners.data(), team);
  return static_cast<double>(std::ranges::count(winners, kUndecided)) / kBlockRows;
}

void Screen::split_by_sign() {
  split_ = true;
  row_start_.push_back(0);
  for (Index function = 0; function < model_.coefficients.rows; ++function) {
    for (const double sign : {1.0, -1.0}) {
      model_.coefficients.for_each_entry(function, [&](Index vector, double coefficient) {
        if (sign * coefficient <= 0) return;
        columns_.push_back(static_cast<std::int32_t>(vector));
        sizes_.push_back(sign * coefficient);
      });
      row_start_.push_back(std::ssize(sizes_));
    }
  }
  zeros_.resize(2 * model_.coefficients.rows);
  summed_.coefficients = {std::ssize(zeros_), model_.vectors.rows, sizes_.data(), nullptr,
                          columns_.data(),    row_start_.data()};
  summed_.intercepts = zeros_.data();
}

void Screen::vote(const SizedRows& queries, std::span<const Index> rows, double* out,
                  Team& team) const {
  const Index width = summed_.coefficients.rows;
  std::vector<double> sums(rows.size() * width);
  std::vector<Index> tally;
  scorer_->score(queries, rows, sums.data(), team);
  for (Index r = 0; r < std::ssize(rows); ++r) {
    const double size = queries.sizes[rows[r]];
    const double error_scale = embedding_.rounding(size).error_scale32;
    out[r] = size <= kLargestSize ? certain_winner(sums.data() + r * width, error_scale, tally)
                                  : kUndecided;
  }
}

auto Screen::estimate(const double* sums, Index function, double error_scale) const -> Estimate {
  const double coarse = error_unit_[function] * error_scale;
  if (!split_) return {sums[function], coarse};
  const double positive = sums[2 * function];
  const double negative = sums[2 * function + 1];
  const double relative =
      kEpsilon * (kRowFactor * error_scale + kDistanceFactor * least_error_scale_);
  // The sums measure the terms only while the terms themselves are about right.
  const double fine =
      relative < 0.1 ? relative * (positive + negative) + kTailFraction * coarse : coarse;
  return {positive - negative + model_.intercepts[function], std::min(coarse, fine)};
}

// A class wins for certain if its sure votes outnumber the most that any other could have.
double Screen::certain_winner(const double* sums, double error_scale,
                              std::vector<Index>& tally) const {
  const Index classes = classes_;
  tally.assign(2 * classes, 0);
  const std::span wins(tally.data(), classes);
  const std::span losses(tally.data() + classes, classes);
  bool finite = true;
  for_each_pair(classes, [&](Index function, Index positive, Index negative) {
    const auto [score, error] = estimate(sums, function, error_scale);
    finite &= std::isfinite(score);
    const auto won = static_cast<Index>(score > error);
    const auto lost = static_cast<Index>(score < -error);
    wins[positive] += won;
    losses[negative] += won;
    wins[negative] += lost;
    losses[positive] += lost;
  });
  if (!finite) return kUndecided;
  const Index best = std::ranges::max_element(wins) - wins.begin();
  for (Index other = 0; other < classes; ++other) {
    if (other != best && classes - 1 - losses[other] >= wins[best]) return kUndecided;
  }
  return static_cast<double>(best);
}

}  // namespace widemargin
