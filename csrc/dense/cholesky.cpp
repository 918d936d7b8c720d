#include "dense/cholesky.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/buffer.h"
#include "simd/dispatch.h"

namespace widemargin::dense {
namespace {

constexpr Index kBlock = 2 * simd::kStripPadding;         // rows of U between updates of the rest
constexpr Index kColumnsATask = 4 * simd::kStripPadding;  // of a block: they stay in L1
constexpr Index kBand = 2 * kBlock;                       // rows of U in one step of a substitution
// The rows of a band's triangle are too short for the hardware to foresee.
constexpr Index kRowsAhead = 6;

constexpr auto kInOrder = [] {
  std::array<Index, kBand> numbers{};
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}();

}  // namespace

void Cholesky::reset(Index size, Index extra_columns) {
  size_ = size;
  rows_.reset(size + extra_columns);
}

bool Cholesky::factorise(BadPivot policy, Team& team) {
  Symmetric& u = rows_;
  const Index columns = u.size();
  sums_ = &simd::dispatch<simd::RowSums<double>>(team.isa());
  const Index width = simd::dispatch<simd::Strips>(team.isa()).width;
  Vector least(size_);
  if (policy == BadPivot::raise) {
    const double noise = 8 * kRoundoff<double> * std::sqrt(static_cast<double>(size_));
    for (Index j = 0; j < size_; ++j) least[j] = noise * u[j][j];
  }
  std::array<double, kBlock> scales;
  Buffer<double> packed(size_ > kBlock ? kBlock * u.stride() : 0);

  for (Index first = 0; first < size_; first += kBlock) {
    const Index end = std::min(first + kBlock, size_);
    // Takes the block's earlier rows out of row j, in some columns.
    const auto eliminate = [&](Index j, Range some) {
      std::array<double, kBlock> weights;
      for (Index k = first; k < j; ++k) weights[k - first] = -u[k][j];
      sums_->combine({u[first] + some.begin, u.stride(), some.size(), kInOrder.data(), j - first},
                     weights.data(), u[j] + some.begin);
    };
    // The columns past the block hold no pivot, so where they are many, threads do them afterwards.
    const bool shared = columns - end > kLargestSerialSquare;
    const Index far = shared ? end : columns;
    for (Index j = first; j < end; ++j) {
      eliminate(j, {j, far});
      const bool lost = !(u[j][j] > least[j]);
      if (lost && policy == BadPivot::fail) return false;
      // Beside a lost pivot the row is only rounding, which dividing by the pivot would magnify.
      u[j][j] = std::sqrt(lost ? least[j] : u[j][j]);
      scales[j - first] = lost ? 0 : 1 / u[j][j];
      scale(std::span(u[j] + j + 1, far - j - 1), scales[j - first]);
    }
    team.for_each_piece({end, columns}, shared ? kColumnsATask : columns, [&](Range piece) {
      if (shared) {
        for (Index j = first; j < end; ++j) {
          eliminate(j, piece);
          scale(std::span(u[j] + piece.begin, piece.size()), scales[j - first]);
        }
      }
      if (end == size_) return;
      double* out = packed.data() + (piece.begin - end) * kBlock;
      for (Index column = piece.begin; column < piece.end; column += width) {
        for (Index k = first; k < end; ++k) out = std::copy_n(u[k] + column, width, out);
      }
    });
    if (end < size_) u.add_square(packed.data(), kBlock, -1, end, team);
  }
  return true;
}

void Cholesky::solve(std::span<double> values, Team& team) const {
  forward_substitute(values, team);
  back_substitute(values, team);
}

simd::ChosenRows<double> Cholesky::part(Range rows, Range columns) const {
  return {rows_[rows.begin] + columns.begin, rows_.stride(), columns.size(), kInOrder.data(),
          rows.size()};
}

void Cholesky::prefetch(Index row, Index end) const {
  for (Index k = row; k < end; k += kCacheLine / sizeof(double)) __builtin_prefetch(rows_[row] + k);
}

// Each band's triangle is solved in turn, and the threads share what lies beside it.
void Cholesky::forward_substitute(std::span<double> values, Team& team) const {
  std::array<double, kBand> weights;
  for (Index first = 0; first < size_; first += kBand) {
    const Index end = std::min(first + kBand, size_);
    for (Index j = first; j < end; ++j) {
      if (j + kRowsAhead < end) prefetch(j + kRowsAhead, end);
      weights[j - first] = -(values[j] /= rows_[j][j]);
      add_scaled(values.subspan(j + 1, end - j - 1), -values[j],
                 std::span(rows_[j] + j + 1, end - j - 1));
    }
    if (end == size_) break;
    team.for_each_piece({end, size_}, kColumnsATask, [&](Range piece) {
      sums_->combine(part({first, end}, piece), weights.data(), &values[piece.begin]);
    });
  }
}

void Cholesky::back_substitute(std::span<double> values, Team& team) const {
  std::array<double, kBand> later{};
  for (Index first = (ceil_div(size_, kBand) - 1) * kBand; first >= 0; first -= kBand) {
    const Index end = std::min(first + kBand, size_);
    if (end < size_) {
      const Index grain = round_up(ceil_div(kBand * kColumnsATask, size_ - end), 8);
      team.for_each_piece({first, end}, grain, [&](Range piece) {
        sums_->products(part(piece, {end, size_}), &values[end], &later[piece.begin - first]);
      });
    }
    for (Index j = end - 1; j >= first; --j) {
      if (j - kRowsAhead >= first) prefetch(j - kRowsAhead, end);
      const double known = dot(std::span(rows_[j] + j + 1, end - j - 1), values.subspan(j + 1));
      values[j] = (values[j] - later[j - first] - known) / rows_[j][j];
    }
  }
}

// Givens rotations fold the row into those below it.
void Cholesky::remove(Index gone) {
  const Index columns = rows_.size();
  double* lost = rows_[gone];
  for (Index j = gone + 1; j < size_; ++j) {
    if (lost[j] == 0) continue;
    double* row = rows_[j];
    const double length = std::hypot(row[j], lost[j]);
    const double cosine = row[j] / length;
    const double sine = lost[j] / length;
    for (Index k = j; k < columns; ++k) {
      const double kept = cosine * row[k] + sine * lost[k];
      lost[k] = cosine * lost[k] - sine * row[k];
      row[k] = kept;
    }
  }
  for (Index j = 0; j < gone; ++j) rows_[j][gone] = 0;
  std::fill(lost + gone, lost + columns, 0.0);
  lost[gone] = 1;
}

}  // namespace widemargin::dense
