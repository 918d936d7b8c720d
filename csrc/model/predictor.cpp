#include "model/predictor.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <stdexcept>

#include "kernel/sweep.h"

namespace widemargin {
namespace {

// A row this far outside the data may overflow float32.
constexpr double kLargestScreenedSize = 1e12;
// What flushing denormals can lose of a term, beside its rounding.
constexpr double kUnderflow = 1e-25;

std::vector<Index> all_rows(const Matrix& matrix) {
  std::vector<Index> rows(matrix.rows);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

}  // namespace

Predictor::Predictor(const Model& model, Team& team)
    : model_(model),
      vectors_(all_rows(model.vectors)),
      embedding_(model.vectors, vectors_, model.kernel,
                 {.weights_sum_to_zero = false, .last_digits = false}, team),
      exact_(make_scorer<double>(model_, embedding_, vectors_, team)) {
  if (model.classes == 0 || !embedding_.fits_float32()) return;
  quick_ = make_scorer<float>(model_, embedding_, vectors_, team);
  // Every term's error is counted in full, as if all had the same sign.
  error_unit_.resize(model.coefficients.rows);
  for (Index function = 0; function < model.coefficients.rows; ++function) {
    model.coefficients.for_each_entry(function, [&](Index vector, double coefficient) {
      const double magnitude = embedding_.rounding(embedding_.own_rows().sizes[vector]).magnitude;
      error_unit_[function] +=
          std::numeric_limits<float>::epsilon() * std::abs(coefficient) * magnitude + kUnderflow;
    });
  }
}

template <class Task>
void Predictor::for_each_block(const Matrix& queries, Team& team, const Task& task) const {
  if (!embedding_.is_wide() && queries.columns != model_.vectors.columns) {
    throw std::invalid_argument("X and the support vectors differ in their number of features.");
  }
  const double row_cycles = embedding_.value_cost() * static_cast<double>(model_.vectors.rows) +
                            static_cast<double>(model_.coefficients.stored());
  const Index grain = round_up(static_cast<Index>(kTaskCycles / row_cycles) + 1, kBlockRows);
  team.for_each_piece({0, queries.rows}, grain, [&](Range piece) {
    std::vector<double> scratch(embedding_.features());
    SizedRows sized{queries.slice(piece), std::vector<double>(piece.size())};
    for (Index row = 0; row < piece.size(); ++row) {
      sized.sizes[row] = embedding_.size_of(sized.matrix, row, scratch.data());
    }
    for (Index first = 0; first < piece.size(); first += kBlockRows) {
      task(sized, Range{first, std::min(first + kBlockRows, piece.size())}, piece.begin + first);
    }
  });
}

void Predictor::decide(const Matrix& queries, double* out, Team& team) const {
  for_each_block(queries, team, [&](const SizedRows& sized, Range rows, Index first) {
    exact_->score(sized, rows, out + first * model_.coefficients.rows, team);
  });
}

void Predictor::screen(const Matrix& queries, std::int32_t* out, Team& team) const {
  if (!quick_) {
    std::fill_n(out, queries.rows, kUndecided);
    return;
  }
  const Index functions = model_.coefficients.rows;
  for_each_block(queries, team, [&](const SizedRows& sized, Range rows, Index first) {
    std::vector<double> scores(rows.size() * functions);
    std::vector<Index> votes;
    quick_->score(sized, rows, scores.data(), team);
    for (Index r = 0; r < rows.size(); ++r) {
      const double size = sized.sizes[rows.begin + r];
      const double roughness = embedding_.rounding(size).roughness32;
      out[first + r] = size <= kLargestScreenedSize
                           ? certain_winner(scores.data() + r * functions, roughness, votes)
                           : kUndecided;
    }
  });
}

// A class wins for certain if its sure votes outnumber the most that any other could have.
std::int32_t Predictor::certain_winner(const double* scores, double roughness,
                                       std::vector<Index>& votes) const {
  const Index classes = model_.classes;
  votes.assign(2 * classes, 0);
  const std::span wins(votes.data(), classes);
  const std::span losses(votes.data() + classes, classes);
  const double sign = classes == 2 ? -1 : 1;
  Index function = 0;
  for (Index first = 0; first < classes; ++first) {
    for (Index second = first + 1; second < classes; ++second, ++function) {
      const double score = sign * scores[function];
      if (!std::isfinite(score)) return kUndecided;
      const double error = error_unit_[function] * roughness;
      const auto won = static_cast<Index>(score > error);
      const auto lost = static_cast<Index>(score < -error);
      wins[first] += won;
      losses[second] += won;
      wins[second] += lost;
      losses[first] += lost;
    }
  }
  const Index best = std::ranges::max_element(wins) - wins.begin();
  for (Index other = 0; other < classes; ++other) {
    if (other != best && classes - 1 - losses[other] >= wins[best]) return kUndecided;
  }
  return static_cast<std::int32_t>(best);
}

}  // namespace widemargin
