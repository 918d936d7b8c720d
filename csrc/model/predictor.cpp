#include "model/predictor.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "base/buffer.h"
#include "base/parallel.h"
#include "model/near_scorer.h"

namespace widemargin {
namespace {

// A screened task holds this many rows at least, so that its undecided ones fill whole panels.
constexpr Index kScreenedRows = 4 * kBlockRows;

std::vector<Index> first_indices(Index count) {
  std::vector<Index> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

template <class Task>
void for_each_block(std::span<const Index> rows, const Task& task) {
  for (Index first = 0; first < std::ssize(rows); first += kBlockRows) {
    task(rows.subspan(first, std::min(kBlockRows, std::ssize(rows) - first)));
  }
}

}  // namespace

// One task's part of a call.
struct Predictor::Batch {
  SizedRows queries;
  const double* fading;
  const Readout& readout;
  double* out;
};

Predictor::Predictor(const Model& model, Team& team)
    : model_(model), vectors_(first_indices(model.vectors.rows)) {
  if (model.kernel.is_given() || vectors_.empty()) {
    exact_ = make_given_scorer(model_);
    return;
  }
  const SourceNeeds needs{
      .weights_sum_to_zero = false, .last_digits = false, .indexed = model.indexed};
  const Embedding& embedding =
      embedding_.emplace(model.vectors, vectors_, model.kernel, needs, team);
  exact_ = make_near_scorer(model_, embedding, vectors_, team);
  skips_far_vectors_ = exact_ != nullptr;
  if (!exact_) exact_ = make_scorer<double>(model_, embedding, vectors_, team);
}

void Predictor::evaluate(const Queries& queries, const Readout& readout, double* out,
                         Team& team) const {
  if (embedding_ && !embedding_->is_wide() && queries.rows.columns != model_.vectors.columns) {
    throw std::invalid_argument("X and the support vectors differ in their number of features.");
  }
  // Fewer rows would not repay the making of a screen.
  const bool screens = readout.kind == ReadoutKind::winner && queries.fading == nullptr &&
                       queries.rows.rows >= kBlockRows;
  const Screen* first_look = screens ? screen(readout.classes, team) : nullptr;
  const double value_cost = embedding_ ? embedding_->value_cost() : 0;
  const double row_cycles = value_cost * static_cast<double>(model_.vectors.rows) +
                            static_cast<double>(model_.coefficients.stored() + readout.functions);
  const bool plenty = queries.rows.rows >= 4 * kScreenedRows * team.threads();
  const Index grain = round_up(static_cast<Index>(kTaskCycles / row_cycles) + 1,
                               first_look != nullptr && plenty ? kScreenedRows : kBlockRows);
  team.for_each_piece({0, queries.rows.rows}, grain, [&](Range piece) {
    const Batch batch{with_sizes(queries.rows.slice(piece)),
                      queries.fading == nullptr ? nullptr : queries.fading + piece.begin, readout,
                      out + piece.begin * readout.width()};
    std::vector<Index> rows = first_indices(piece.size());
    if (first_look != nullptr) {
      for_each_block(rows, [&](auto block) {
        first_look->vote(batch.queries, block, batch.out + block.front(), team);
      });
      std::erase_if(rows, [&](Index row) { return batch.out[row] != Screen::kUndecided; });
    }
    read_exactly(batch, rows, team);
  });
}

SizedRows Predictor::with_sizes(const Matrix& rows) const {
  if (!embedding_) return {rows, {}};
  SizedRows sized{rows, std::vector<double>(rows.rows)};
  std::vector<double> scratch(embedding_->features());
  for (Index row = 0; row < rows.rows; ++row) {
    sized.sizes[row] = embedding_->size_of(rows, row, scratch.data());
  }
  return sized;
}

const Screen* Predictor::screen(Index classes, Team& team) const {
  if (!embedding_ || !embedding_->fits_float32() || skips_far_vectors_) return nullptr;
  const Screen& made = screen_.get(
      [&] { return std::make_unique<Screen>(model_, classes, *embedding_, vectors_, team); });
  return made.pays() ? &made : nullptr;
}

void Predictor::read_exactly(const Batch& batch, std::span<const Index> rows, Team& team) const {
  const Index functions = batch.readout.functions;
  const Index width = batch.readout.width();
  const Index most = std::min(kBlockRows, std::ssize(rows));
  Buffer<double> scores(most * functions);
  Buffer<double> read(most * width);
  for_each_block(rows, [&](std::span<const Index> block) {
    exact_->score(batch.queries, block, scores.data(), team);
    for (Index r = 0; batch.fading != nullptr && r < std::ssize(block); ++r) {
      const double factor = batch.fading[block[r]];
      for (Index function = 0; factor < 1 && function < functions; ++function) {
        double& score = scores[r * functions + function];
        score = (score - model_.intercepts[function]) * factor + model_.intercepts[function];
      }
    }
    batch.readout.apply(scores.data(), std::ssize(block), read.data(), team);
    for (Index r = 0; r < std::ssize(block); ++r) {
      std::copy_n(read.data() + r * width, width, batch.out + block[r] * width);
    }
  });
}

}  // namespace widemargin
