#include "model/predictor.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "base/parallel.h"

namespace widemargin {
namespace {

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
  if (model.classes > 0 && embedding_.fits_float32())
    screen_ = std::make_unique<Screen>(model_, embedding_, vectors_, team);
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
  if (!screen_) {
    std::fill_n(out, queries.rows, Screen::kUndecided);
    return;
  }
  for_each_block(queries, team, [&](const SizedRows& sized, Range rows, Index first) {
    screen_->vote(sized, rows, out + first, team);
  });
}

}  // namespace widemargin
