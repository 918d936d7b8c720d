#include "model/scorer.h"

#include <algorithm>
#include <array>

#include "base/buffer.h"
#include "kernel/native/packed.h"
#include "kernel/native/wide_columns.h"
#include "kernel/row_sums.h"

namespace widemargin {
namespace {

// Vectors between two polls: a multiple of the chunk, and some milliseconds of work at most.
constexpr Index kValuesBetweenPolls = Index{1} << 21;

// Rows of kernel values are combined this many at a time: a whole tile, and as many sums as the
// registers hold.
constexpr Index kTogether = 12;

// out[row][function] from rows of kernel values, all in step, so that each coefficient is read once
// and the sums overlap. Only the first `count` rows are written.
template <class T>
void combine(const Model& model, const std::array<T*, kTogether>& kernel_rows, Index count,
             double* out) {
  const Index functions = model.coefficients.rows;
  for (Index function = 0; function < functions; ++function) {
    std::array<double, kTogether> sums{};
    model.coefficients.for_each_entry(function, [&](Index v, double x) {
      for (Index r = 0; r < kTogether; ++r) sums[r] += x * kernel_rows[r][v];
    });
    for (Index r = 0; r < count; ++r)
      out[r * functions + function] = sums[r] + model.intercepts[function];
  }
}

// Calls task(rows, out) for each group of kTogether rows.
template <class Task>
void in_groups(std::span<const Index> rows, Index functions, double* out, Team& team,
               const Task& task) {
  for (Index first = 0; first < std::ssize(rows); first += kTogether) {
    team.check();
    task(rows.subspan(first, std::min(kTogether, std::ssize(rows) - first)),
         out + first * functions);
  }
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

  void score(const SizedRows& queries, std::span<const Index> rows, double* out,
             Team& team) const override {
    PackedPanels<T> panels;
    panels.pack(embedding_, queries, rows, tiles_, team);
    if (model_.coefficients.rows == 1) {
      score_one_function(panels, std::ssize(rows), out, team);
    } else {
      score_many_functions(panels, std::ssize(rows), out, team);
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

  void score(const SizedRows& queries, std::span<const Index> rows, double* out,
             Team& team) const override {
    const Index length = round_up(model_.vectors.rows, simd::kPadding);
    Buffer<T> values(std::min(kTogether, std::ssize(rows)) * length);
    in_groups(rows, model_.coefficients.rows, out, team, [&](auto some, double* scores) {
      std::array<T*, kTogether> kernel_rows{};
      for (Index r = 0; r < kTogether; ++r)
        kernel_rows[r] = values.data() + r % std::ssize(some) * length;
      columns_.fill_rows_of(queries, some, {0, length}, kernel_rows.data());
      combine(model_, kernel_rows, std::ssize(some), scores);
    });
  }

 private:
  const Model& model_;
  WideColumns<T> columns_;
};

// The queries are dense rows of kernel values already. It reads none if there are no coefficients.
class GivenScorer final : public Scorer {
 public:
  explicit GivenScorer(const Model& model) : model_(model) {}

  void score(const SizedRows& queries, std::span<const Index> rows, double* out,
             Team& team) const override {
    const Matrix& K = queries.matrix;
    const Index stride = K.is_sparse() ? 0 : K.columns;
    const auto from = [&]<class T>(const T* values) {
      in_groups(rows, model_.coefficients.rows, out, team, [&](auto some, double* scores) {
        std::array<const T*, kTogether> kernel_rows{};
        for (Index r = 0; r < kTogether; ++r)
          kernel_rows[r] = values + some[r % std::ssize(some)] * stride;
        combine(model_, kernel_rows, std::ssize(some), scores);
      });
    };
    K.float32 != nullptr ? from(K.float32) : from(K.float64);
  }

 private:
  const Model& model_;
};

}  // namespace

std::unique_ptr<Scorer> make_given_scorer(const Model& model) {
  return std::make_unique<GivenScorer>(model);
}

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
