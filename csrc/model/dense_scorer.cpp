#include "model/dense_scorer.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/buffer.h"
#include "kernel/native/packed.h"
#include "kernel/row_sums.h"
#include "model/lazy.h"
#include "simd/combine.h"

namespace widemargin {
namespace {

// Vectors between two polls: a multiple of the chunk, and some milliseconds of work at most.
constexpr Index kValuesBetweenPolls = Index{1} << 21;
// Up to this many rows would leave a panel mostly empty, and are taken one by one.
constexpr Index kFewRows = 3;

// Many queries stand in the lanes, and the support vectors pass by as terms. For a few, the two
// change places. Kernel values are the same either way, and so is the order of their sums.
template <class T>
class DenseScorer final : public Scorer {
 public:
  DenseScorer(const Model& model, const Embedding& embedding, std::span<const Index> vectors,
              Isa isa)
      : model_(model),
        embedding_(embedding),
        vectors_(vectors),
        tiles_(tiles_for<T>(isa)),
        combine_(simd::dispatch<simd::Combine<T>>(isa)),
        batch_(round_up(kValuesBetweenPolls / (embedding.features() + 16) + 1, simd::kTermChunk)),
        coefficients_{model.coefficients.rows, model.coefficients.row_start,
                      model.coefficients.column_of, model.coefficients.float64} {
    if (coefficients_.rows > 1) return;
    weights_.resize(round_up(std::ssize(vectors), simd::kTermChunk));
    chunk_start_.assign(std::ssize(weights_) / simd::kTermChunk + 1, 0);
    model.coefficients.for_each_entry(0, [&](Index v, double x) {
      weights_[v] = static_cast<T>(x);
      ++chunk_start_[v / simd::kTermChunk + 1];
    });
    for (Index c = 1; c < std::ssize(chunk_start_); ++c) chunk_start_[c] += chunk_start_[c - 1];
  }

  void score(const SizedRows& queries, std::span<const Index> rows, double* out,
             Team& team) const override {
    if (sizeof(T) == sizeof(double) && std::ssize(rows) <= kFewRows) {
      for (Index r = 0; r < std::ssize(rows); ++r)
        score_alone(queries, rows[r], out + r * coefficients_.rows, team);
      return;
    }
    PackedPanels<T> panels;
    panels.pack(embedding_, queries, rows, tiles_, team);
    if (coefficients_.rows == 1) {
      score_one_function(panels, std::ssize(rows), out, team);
    } else {
      score_many_functions(panels, std::ssize(rows), out, team);
    }
  }

 private:
  using Batches = std::vector<PackedTerms<T>>;

  const Batches& as_terms(Team& team) const {
    return terms_.get([&] {
      auto batches = std::make_unique<Batches>(ceil_div(std::ssize(vectors_), batch_));
      team.for_each_piece({0, std::ssize(vectors_)}, batch_, [&](Range piece) {
        (*batches)[piece.begin / batch_].pack(embedding_, embedding_.own_rows(),
                                              vectors_.subspan(piece.begin, piece.size()), tiles_);
      });
      return batches;
    });
  }

  const PackedPanels<T>& as_panels(Team& team) const {
    return panels_.get([&] {
      auto panels = std::make_unique<PackedPanels<T>>();
      panels->pack(embedding_, embedding_.own_rows(), vectors_, tiles_, team);
      return panels;
    });
  }

  void score_one_function(const PackedPanels<T>& panels, Index count, double* out,
                          Team& team) const {
    std::array<double, kBlockRows> sums{};
    const Batches& batches = as_terms(team);
    for (Index b = 0; b < std::ssize(batches); ++b) {
      if (b > 0) team.check();
      tiles_.accumulate(embedding_.formula<T>(), batches[b].view(), weights_.data() + b * batch_,
                        panels.view(), 0, round_up(count, tiles_.width), sums.data());
    }
    for (Index r = 0; r < count; ++r) out[r] = sums[r] + model_.intercepts[0];
  }

  void score_many_functions(const PackedPanels<T>& panels, Index count, double* out,
                            Team& team) const {
    const Index lanes = round_up(count, std::max(tiles_.width, simd::kCombinedLanes));
    Buffer<T> values(std::ssize(vectors_) * lanes);
    std::vector<T*> rows(vectors_.size());
    for (Index v = 0; v < std::ssize(rows); ++v) rows[v] = values.data() + v * lanes;
    const Batches& batches = as_terms(team);
    for (Index b = 0; b < std::ssize(batches); ++b) {
      if (b > 0) team.check();
      tiles_.fill_rows(embedding_.formula<T>(), batches[b].view(), panels.view(), 0, lanes,
                       rows.data() + b * batch_, false);
    }
    combine(values.data(), lanes, count, out);
  }

  void score_alone(const SizedRows& queries, Index row, double* out, Team& team) const {
    PackedTerms<T> query;
    query.pack(embedding_, queries, std::span(&row, 1), tiles_);
    const Index length = round_up(std::ssize(vectors_), simd::kPadding);
    Buffer<T> values(length + simd::kCombinedLanes);
    T* kernel_row = values.data();
    std::fill_n(kernel_row + length, simd::kCombinedLanes, T{0});
    tiles_.fill_rows(embedding_.formula<T>(), query.view(), as_panels(team).view(), 0, length,
                     &kernel_row, false);
    if (coefficients_.rows > 1) return combine(kernel_row, 1, 1, out);
    // The tiles sum a single function chunk by chunk.
    const simd::Coefficients chunks{std::ssize(chunk_start_) - 1, chunk_start_.data(),
                                    coefficients_.column_of, coefficients_.values};
    Buffer<double> sums(chunks.rows * simd::kCombinedLanes);
    combine_.product(chunks, kernel_row, 1, simd::kCombinedLanes, sums.data());
    double sum = 0;
    for (Index c = 0; c < chunks.rows; ++c) sum += sums[c * simd::kCombinedLanes];
    *out = sum + model_.intercepts[0];
  }

  // out[row][function] from kernel[vector * stride + row], a few functions at a time, so that
  // their sums are still in L1 when they are turned round.
  void combine(const T* kernel, Index stride, Index count, double* out) const {
    constexpr Index kFunctions = 32;
    const Index lanes = round_up(count, simd::kCombinedLanes);
    Buffer<double> sums(kFunctions * lanes);
    for (Index first = 0; first < coefficients_.rows; first += kFunctions) {
      simd::Coefficients some = coefficients_;
      some.row_start += first;
      some.rows = std::min(kFunctions, coefficients_.rows - first);
      combine_.product(some, kernel, stride, lanes, sums.data());
      for (Index r = 0; r < count; ++r) {
        for (Index f = 0; f < some.rows; ++f)
          out[r * coefficients_.rows + first + f] =
              sums[f * lanes + r] + model_.intercepts[first + f];
      }
    }
  }

  const Model& model_;
  const Embedding& embedding_;
  std::span<const Index> vectors_;
  const simd::Tiles<T>& tiles_;
  const simd::Combine<T>& combine_;
  Index batch_;
  simd::Coefficients coefficients_;
  Lazy<Batches> terms_;
  Lazy<PackedPanels<T>> panels_;
  // Of the only function: its weights, and where each chunk's entries start.
  std::vector<T> weights_;
  std::vector<Index> chunk_start_;
};

}  // namespace

template <class T>
std::unique_ptr<Scorer> make_dense_scorer(const Model& model, const Embedding& embedding,
                                          std::span<const Index> vectors, Isa isa) {
  return std::make_unique<DenseScorer<T>>(model, embedding, vectors, isa);
}

template std::unique_ptr<Scorer> make_dense_scorer<float>(const Model&, const Embedding&,
                                                          std::span<const Index>, Isa);
template std::unique_ptr<Scorer> make_dense_scorer<double>(const Model&, const Embedding&,
                                                           std::span<const Index>, Isa);

}  // namespace widemargin
