#include "model/scorer.h"

#include <algorithm>
#include <array>

#include "base/buffer.h"
#include "kernel/native/wide_columns.h"
#include "model/dense_scorer.h"

namespace widemargin {
namespace {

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
  return make_dense_scorer<T>(model, embedding, vectors, team.isa());
}

template std::unique_ptr<Scorer> make_scorer<float>(const Model&, const Embedding&,
                                                    std::span<const Index>, Team&);
template std::unique_ptr<Scorer> make_scorer<double>(const Model&, const Embedding&,
                                                     std::span<const Index>, Team&);

}  // namespace widemargin
