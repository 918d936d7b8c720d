#include "capped/span.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/buffer.h"
#include "base/parallel.h"
#include "capped/basis.h"
#include "linear/stored_design.h"
#include "simd/dispatch.h"
#include "simd/rows.h"

namespace widemargin::capped {
namespace {

// Each task of a sum has its own total.
constexpr Index kMostSums = 256;
// Rows of K that are computed at a time: to be read twice from L2, and for a Gram matrix.
constexpr Index kProductBlock = simd::kTermChunk;
constexpr Index kGramBlock = 16 * simd::kTermChunk;

}  // namespace

Span::Span(const Source& source, std::span<const Index> rows, Team& team,
           std::function<void(double)> note_values)
    : source_(source),
      note_values_(std::move(note_values)),
      basis_(independent_rows(source, rows, std::ssize(rows), team)) {
  kernel_ = kernel_matrix(source, basis_, team);
  if (!std::isnormal(kernel_[0][0])) kernel_[0][0] = 1;  // the one feature is zero at any scale
  factor_ = dense::Cholesky(kernel_.copy(team));
  factor_.factorise(dense::BadPivot::raise, team);
  for (Index j = 0; j < features(); ++j) {
    const double error = kRoundoff<float> * kernel_[j][j];
    float32_noise_ = std::max(float32_noise_, squared(error / factor_[j][j]));
  }
}

void Span::multiply_factor(std::span<double> values, Team& team) const {
  const Vector before(values.begin(), values.end());
  sweep({0, features()}, static_cast<double>(features()), team, [&](Range piece) {
    for (Index j = piece.begin; j < piece.end; ++j)
      values[j] = dot(std::span(factor_[j] + j, features() - j), std::span(before).subspan(j));
  });
}

void Span::multiply_transposed_factor(std::span<double> values, Team& team) const {
  const Vector before(values.begin(), values.end());
  sweep({0, features()}, static_cast<double>(features()), team, [&](Range piece) {
    for (Index j = piece.end - 1; j >= 0; --j) {
      const Range later{std::max(j + 1, piece.begin), piece.end};
      add_scaled(values.subspan(later.begin, later.size()), before[j],
                 std::span(factor_[j] + later.begin, later.size()));
      if (j >= piece.begin) values[j] *= factor_[j][j];
    }
  });
}

void Span::add_kernel_product(const Vector& coefficients, Vector& sum, Team& team) const {
  const auto& sums = simd::dispatch<simd::RowSums<double>>(team.isa());
  std::vector<Index> rows(features());
  std::iota(rows.begin(), rows.end(), 0);
  Vector product(features());
  sweep({0, features()}, static_cast<double>(features()), team, [&](Range piece) {
    sums.products({kernel_[0], kernel_.stride(), features(), &rows[piece.begin], piece.size()},
                  coefficients.data(), &product[piece.begin]);
  });
  add_scaled(std::span(sum).first(features()), 1, product);
}

template <class Task>
void Span::for_each_slab(Index rows, Index slab, Team& team, const Task& task) const {
  note_values_(static_cast<double>(rows * features()));
  if (!source_.traits().calling_thread_only) return team.for_each_piece({0, rows}, slab, task);
  for (Index first = 0; first < rows; first += slab) task({first, std::min(first + slab, rows)});
}

// Adds up part(piece, sum), in a fixed order. The constant's entry follows the padding in `sum`.
template <class Part>
Vector Span::sum_over(Index rows, Team& team, const Part& part) const {
  const Index slab = std::max(slab_rows(), ceil_div(rows, kMostSums));
  std::vector<Vector> sums(ceil_div(rows, slab));
  for_each_slab(rows, slab, team,
                [&](Range piece) { part(piece, sums[piece.begin / slab] = Vector(padded() + 1)); });
  Vector total(padded() + 1);
  for (const Vector& sum : sums) add_scaled(total, 1, sum);
  total[features()] = total.back();
  total.resize(features() + 1);
  return total;
}

// Calls visit(positions, values) with k_Z of a block of rows, each padded() long.
template <class T, class Visit>
void Span::for_each_block(std::span<const Index> rows, Index block, Team& team,
                          const Visit& visit) const {
  const auto columns = source_.columns<T>(basis_, team);
  Buffer<T> values(block * padded());
  std::vector<T*> starts(block);
  for (Index t = 0; t < block; ++t) starts[t] = values.data() + t * padded();
  for (Index first = 0; first < std::ssize(rows); first += block) {
    const Index count = std::min(block, std::ssize(rows) - first);
    columns->fill_rows(rows.subspan(first, count), {0, padded()}, starts.data(), team);
    visit(Range{first, first + count}, values.data());
  }
}

template <class T>
Vector Span::scores_of(std::span<const Index> rows, double constant, const Vector& coefficients,
                       Team& team) const {
  Vector sums(round_up(std::ssize(rows), simd::kPadding), constant * coefficients.back());
  source_.columns<T>(rows, team)
      ->accumulate(basis_, std::span(coefficients).first(features()), {0, std::ssize(sums)},
                   sums.data(), team);
  sums.resize(rows.size());
  return sums;
}

template <class T>
void Span::set_transposed(std::span<const Index> rows, double constant,
                          std::span<const double> weights, Vector& sum, Team& team) const {
  source_.columns<T>(basis_, team)->accumulate(rows, weights, {0, padded()}, sum.data(), team);
  sum.back() = constant * std::accumulate(weights.begin(), weights.end(), 0.0);
}

void Span::multiply(std::span<const Index> rows, double constant, const Vector& coefficients,
                    double* out, Team& team) const {
  double squared_error = 0;
  for (Index j = 0; j < features(); ++j) {
    squared_error += squared(kRoundoff<float> * coefficients[j] * kernel_[j][j]);
  }
  const bool float32 = source_.traits().wants_float32 && squared_error < squared(allowed_error_);
  for_each_slab(std::ssize(rows), slab_rows(), team, [&](Range piece) {
    const auto some = rows.subspan(piece.begin, piece.size());
    std::ranges::copy(float32 ? scores_of<float>(some, constant, coefficients, team)
                              : scores_of<double>(some, constant, coefficients, team),
                      out + piece.begin);
  });
}

Vector Span::transposed(std::span<const Index> rows, double constant,
                        std::span<const double> weights, Team& team) const {
  return sum_over(std::ssize(rows), team, [&](Range piece, Vector& sum) {
    set_transposed<double>(rows.subspan(piece.begin, piece.size()), constant,
                           weights.subspan(piece.begin, piece.size()), sum, team);
  });
}

Vector Span::gram_product(std::span<const Index> rows, double constant,
                          std::span<const double> weights, const Vector& coefficients,
                          Team& team) const {
  const SourceTraits traits = source_.traits();
  const Index block = traits.calling_thread_only ? slab_rows() : kProductBlock;
  std::vector<Index> order(block);
  std::iota(order.begin(), order.end(), 0);
  const auto product = [&]<class T>(T) {
    const auto& sums = simd::dispatch<simd::RowSums<T>>(team.isa());
    return sum_over(std::ssize(rows), team, [&](Range piece, Vector& sum) {
      const auto own = rows.subspan(piece.begin, piece.size());
      if (traits.is_remote) {  // two passes there cost less than fetching the values once
        Vector scores = scores_of<T>(own, constant, coefficients, team);
        for (Index k = 0; k < piece.size(); ++k) scores[k] *= weights[piece.begin + k];
        return set_transposed<T>(own, constant, scores, sum, team);
      }
      Vector scores(block);
      const auto add = [&](Range some, const T* values) {
        const simd::ChosenRows<T> chosen{values, padded(), features(), order.data(), some.size()};
        sums.products(chosen, coefficients.data(), scores.data());
        for (Index k = 0; k < some.size(); ++k) {
          scores[k] += constant * coefficients.back();
          scores[k] *= weights[piece.begin + some.begin + k];
          sum.back() += constant * scores[k];
        }
        sums.combine(chosen, scores.data(), sum.data());
      };
      for_each_block<T>(own, block, team, add);
    });
  };
  // The noise adds to the product what must stay below the penalty's own term, which is 1.
  const double noise = float32_noise_ * std::accumulate(weights.begin(), weights.end(), 0.0);
  return traits.wants_float32 && noise < 1 ? product(float{}) : product(double{});
}

void Span::add_gram(std::span<const Index> rows, double constant, std::span<const double> weights,
                    dense::Symmetric& sum, Team& team) const {
  std::vector<Index> columns(features() + 1);
  std::iota(columns.begin(), columns.end(), 0);
  columns.back() = padded();
  for_each_block<double>(rows, kGramBlock, team, [&](Range some, const double* values) {
    std::vector<Index> all(some.size());
    std::iota(all.begin(), all.end(), 0);
    const Matrix block{.rows = some.size(), .columns = padded(), .float64 = values};
    linear::StoredDesign(block, std::move(all), constant, team)
        .add_gram(&weights[some.begin], columns, sum);
  });
}

}  // namespace widemargin::capped
