#include "model/scorer.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/buffer.h"
#include "kernel/native/packed.h"
#include "kernel/native/wide_columns.h"
#include "kernel/row_sums.h"

namespace widemargin {
namespace {

// Vectors between two polls: a multiple of the chunk, and some milliseconds of work at most.
constexpr Index kValuesBetweenPolls = Index{1} << 21;

using BlockIndices = std::array<Index, kBlockRows>;

std::span<const Index> list_rows(Range rows, BlockIndices& indices) {
  std::iota(indices.begin(), indices.end(), rows.begin);
  return std::span(indices).first(rows.size());
}

// The queries stand in the lanes, and the support vectors pass by as terms.
template <class T>
class DenseScorer final : public Scorer {
 public:
  DenseScorer(const Model& model, const Embedding& embedding, std::span<const Index> vectors,
              Team& team)
      : model_(model),
        embedding_(embedding),
        tiles_(tiles_for<T>(team.isa())),
        batch_(round_up(kValuesBetweenPolls / (embedding.features() + 16) + 1, simd::kTermChunk)),
        batches_(ceil_div(std::ssize(vectors), batch_)) {
    team.for_each_piece({0, std::ssize(vectors)}, batch_, [&](Range piece) {
      batches_[piece.begin / batch_].pack(embedding, embedding.own_rows(),
                                          vectors.subspan(piece.begin, piece.size()), tiles_);
    });
    if (model.coefficients.rows > 1) return;
    weights_.resize(round_up(std::ssize(vectors), simd::kTermChunk));
    model.coefficients.for_each_entry(0,
                                      [&](Index v, double x) { weights_[v] = static_cast<T>(x); });
  }

  void score(const SizedRows& queries, Range rows, double* out, Team& team) const override {
    BlockIndices indices;
    PackedPanels<T> panels;
    panels.pack(embedding_, queries, list_rows(rows, indices), tiles_, team);
    if (model_.coefficients.rows == 1) {
      score_one_function(panels, rows.size(), out, team);
    } else {
      score_many_functions(panels, rows.size(), out, team);
    }
  }

 private:
  void score_one_function(const PackedPanels<T>& panels, Index count, double* out,
                          Team& team) const {
    std::array<double, kBlockRows> sums{};
    for (Index b = 0; b < std::ssize(batches_); ++b) {
      if (b > 0) team.check();
      tiles_.accumulate(embedding_.formula<T>(), batches_[b].view(), weights_.data() + b * batch_,
                        panels.view(), 0, round_up(count, tiles_.width), sums.data());
    }
    for (Index r = 0; r < count; ++r) out[r] = sums[r] + model_.intercepts[0];
  }

  void score_many_functions(const PackedPanels<T>& panels, Index count, double* out,
                            Team& team) const {
    const Index lanes = round_up(count, tiles_.width);
    Buffer<T> values(model_.vectors.rows * lanes);
    std::vector<T*> rows(model_.vectors.rows);
    for (Index v = 0; v < model_.vectors.rows; ++v) rows[v] = values.data() + v * lanes;
    for (Index b = 0; b < std::ssize(batches_); ++b) {
      if (b > 0) team.check();
      tiles_.fill_rows(embedding_.formula<T>(), batches_[b].view(), panels.view(), 0, lanes,
                       rows.data() + b * batch_, false);
    }
    const Matrix& coefficients = model_.coefficients;
    std::vector<const T*> used;
    for (Index function = 0; function < coefficients.rows; ++function) {
      const Index start = coefficients.row_start[function];
      used.resize(coefficients.row_start[function + 1] - start);
      for (Index k = 0; k < std::ssize(used); ++k)
        used[k] = rows[coefficients.column_of[start + k]];
      std::array<double, kBlockRows> sums{};
      tiles_.add_rows(used.data(), coefficients.float64 + start, std::ssize(used), 0, lanes,
                      sums.data());
      for (Index r = 0; r < count; ++r) {
        out[r * coefficients.rows + function] = sums[r] + model_.intercepts[function];
      }
    }
  }

  const Model& model_;
  const Embedding& embedding_;
  const simd::Tiles<T>& tiles_;
  Index batch_;
  std::vector<PackedTerms<T>> batches_;
  std::vector<T> weights_;  // of the only function
};

// The support vectors are indexed, and each query is looked up in the index.
template <class T>
class WideScorer final : public Scorer {
 public:
  WideScorer(const Model& model, const Embedding& embedding, std::span<const Index> vectors,
             Team& team)
      : model_(model), columns_(embedding, vectors, team) {}

  void score(const SizedRows& queries, Range rows, double* out, Team& team) const override {
    constexpr Index kTogether = 12;  // a whole tile, and as many sums as the registers hold
    const Index length = round_up(model_.vectors.rows, simd::kPadding);
    Buffer<T> values(std::min(kTogether, rows.size()) * length);
    for (Index first = rows.begin; first < rows.end; first += kTogether) {
      team.check();
      BlockIndices indices;
      const auto some = list_rows({first, std::min(first + kTogether, rows.end)}, indices);
      std::array<T*, kTogether> kernel_rows{};
      for (Index r = 0; r < kTogether; ++r)
        kernel_rows[r] = values.data() + r % std::ssize(some) * length;
      columns_.fill_rows_of(queries, some, {0, length}, kernel_rows.data());
      combine(kernel_rows, std::ssize(some), out + (first - rows.begin) * model_.coefficients.rows);
    }
  }

 private:
  // All the rows in step, so that each coefficient is read once and the sums overlap.
  template <std::size_t N>
  void combine(const std::array<T*, N>& kernel_rows, Index count, double* out) const {
    const Index functions = model_.coefficients.rows;
    for (Index function = 0; function < functions; ++function) {
      std::array<double, N> sums{};
      model_.coefficients.for_each_entry(function, [&](Index v, double x) {
        for (std::size_t r = 0; r < N; ++r) sums[r] += x * kernel_rows[r][v];
      });
      for (Index r = 0; r < count; ++r)
        out[r * functions + function] = sums[r] + model_.intercepts[function];
    }
  }

  const Model& model_;
  WideColumns<T> columns_;
};

}  // namespace

template <class T>
std::unique_ptr<Scorer> make_scorer(const Model& model, const Embedding& embedding,
                                    std::span<const Index> vectors, Team& team) {
  if (embedding.is_wide()) return std::make_unique<WideScorer<T>>(model, embedding, vectors, team);
  return std::make_unique<DenseScorer<T>>(model, embedding, vectors, team);
}

template std::unique_ptr<Scorer> make_scorer<float>(const Model&, const Embedding&,
                                                    std::span<const Index>, Team&);
template std::unique_ptr<Scorer> make_scorer<double>(const Model&, const Embedding&,
                                                     std::span<const Index>, Team&);

}  // namespace widemargin
