#include "linear/symmetric.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/buffer.h"
#include "simd/dispatch.h"

namespace widemargin::linear {
namespace {

constexpr Index kDepth = 96;  // rows packed at a time: one strip of them fits in L1
constexpr Index kBlock = 48;  // rows of a factor between updates of the rest
// Up to this size, threads take rows and each has its own sum. Above it they share out the strips.
constexpr Index kSmallSize = 192;
constexpr Index kMostSums = 16;
constexpr Index kProductsATask = Index{1} << 19;  // some tens of microseconds
// A scattered product costs as much as this many in a tile, squared.
constexpr Index kScatterRatio = 4;

// Adds sign * B'B to `square`, for a packed B of `columns` columns.
void add_square(const double* packed, Index depth, Index columns, double sign, double* square,
                Index stride, Team& team) {
  const auto& strips = simd::dispatch<simd::Strips>(team.isa());
  const Index count = ceil_div(columns, strips.width);
  // Neighbouring strips share cache lines of the square, so a task takes several.
  constexpr Index kStripsATask = 4;
  team.for_each_piece({0, count}, columns > kSmallSize ? kStripsATask : count, [&](Range piece) {
    for (Index k = piece.begin; k < piece.end; ++k) {
      strips.add_square(packed, depth, count - 1 - k, sign, square, stride);  // longest first
    }
  });
}

// Some rows of a design, whose weights have one sign.
struct GramTerms {
  const Design& design;
  const double* weights;
  double sign;
  std::span<const Index> place;  // of each column in the matrix; negative if it has none

  void scatter(std::span<const Index> rows, Symmetric& sum) const {
    std::vector<std::pair<Index, double>> entries(sum.size() + 1);
    for (Index k = 0; k < std::ssize(rows); ++k) {
      Index count = 0;
      design.for_each_entry(rows[k], [&](Index j, double value) {
        entries[count] = {place[j], value};
        count += place[j] >= 0 ? 1 : 0;
      });
      for (Index a = 0; a < count; ++a) {
        double* out = sum[entries[a].first];
        const double factor = weights[rows[k]] * entries[a].second;
        for (Index b = a; b < count; ++b) out[entries[b].first] += factor * entries[b].second;
      }
      if (k % kDepth == 0) design.team().check();
    }
  }

  void tile(std::span<const Index> rows, Symmetric& sum) const {
    const Index width = simd::dispatch<simd::Strips>(design.team().isa()).width;
    const Index depth = std::min(kDepth, std::ssize(rows));
    const Index used = depth * sum.stride();
    std::vector<Index> offset(place.size());  // columns without a place land beyond `used`
    std::ranges::transform(place, offset.begin(), [&](Index at) {
      return at < 0 ? used : at / width * depth * width + at % width;
    });
    Buffer<double> packed(used + depth * width);
    for (Index first = 0; first < std::ssize(rows); first += depth) {
      const Index count = std::min(depth, std::ssize(rows) - first);
      if (first == 0 || count < depth || design.is_sparse()) std::fill_n(packed.data(), used, 0.0);
      for (Index k = 0; k < count; ++k) {
        const double root = std::sqrt(sign * weights[rows[first + k]]);
        double* out = packed.data() + k * width;
        if (first + k + 2 < std::ssize(rows)) design.prefetch(rows[first + k + 2]);
        design.for_each_entry(rows[first + k],
                              [&](Index j, double value) { out[offset[j]] = root * value; });
      }
      add_square(packed.data(), depth, sum.size(), sign, sum[0], sum.stride(), design.team());
    }
  }

  void add(std::span<const Index> rows, Symmetric& sum) const {
    const bool scattered = kScatterRatio * design.entries_a_row() < design.width();
    const auto add_to = [&](std::span<const Index> some, Symmetric& out) {
      scattered ? scatter(some, out) : tile(some, out);
    };
    const Index count = std::ssize(rows);
    const Index tasks = std::min(count * sum.size() * sum.stride() / kProductsATask, kMostSums);
    if (sum.size() > kSmallSize || std::min(tasks, count / kDepth) < 2) return add_to(rows, sum);
    std::vector<Symmetric> parts(std::min(tasks, count / kDepth));
    design.team().for_each(std::ssize(parts), [&](Index task) {
      const Index begin = task * count / std::ssize(parts);
      parts[task] = Symmetric(sum.size());
      add_to(rows.subspan(begin, (task + 1) * count / std::ssize(parts) - begin), parts[task]);
    });
    const Index values = sum.size() * sum.stride();
    for (Symmetric& part : parts) {
      add_scaled(std::span(sum[0], values), 1, std::span(part[0], values));
    }
  }
};

}  // namespace

Symmetric::Symmetric(Index size)
    : size_(size), stride_(round_up(size, simd::kStripPadding)), values_(stride_ * stride_) {}

void Symmetric::clear() { std::ranges::fill(values_, 0.0); }

void Symmetric::add_gram(const Design& design, const double* weights,
                         std::span<const Index> columns) {
  std::vector<Index> place(design.width(), -1);
  for (Index at = 0; at < size_; ++at) place[columns.empty() ? at : columns[at]] = at;
  std::array<std::vector<Index>, 2> rows;
  for (Index i = 0; i < design.size(); ++i) {
    if (weights[i] != 0) rows[weights[i] < 0 ? 1 : 0].push_back(i);
  }
  if (!rows[0].empty()) GramTerms{design, weights, 1, place}.add(rows[0], *this);
  if (!rows[1].empty()) GramTerms{design, weights, -1, place}.add(rows[1], *this);
}

void Symmetric::factorise(Team& team) {
  Symmetric& u = *this;
  const auto& sums = simd::dispatch<simd::RowSums<double>>(team.isa());
  const Index width = simd::dispatch<simd::Strips>(team.isa()).width;
  Vector least(size_);
  const double noise = 4 * kRoundoff * std::sqrt(static_cast<double>(size_));
  for (Index j = 0; j < size_; ++j) least[j] = noise * u[j][j];
  std::array<Index, kBlock> earlier;
  std::iota(earlier.begin(), earlier.end(), 0);
  std::array<double, kBlock> weights;
  Buffer<double> packed(size_ > kBlock ? kBlock * stride_ : 0);

  for (Index first = 0; first < size_; first += kBlock) {
    const Index end = std::min(first + kBlock, size_);
    for (Index j = first; j < end; ++j) {
      for (Index k = first; k < j; ++k) weights[k - first] = -u[k][j];
      sums.combine({u[first] + j, stride_, size_ - j, earlier.data(), j - first}, weights.data(),
                   u[j] + j);
      // Beside a lost pivot the row is only rounding, which dividing by the pivot would magnify.
      const bool lost = !(u[j][j] > least[j]);
      u[j][j] = std::sqrt(lost ? least[j] : u[j][j]);
      scale(std::span(u[j] + j + 1, size_ - j - 1), lost ? 0 : 1 / u[j][j]);
    }
    if (end == size_) break;
    double* out = packed.data();
    for (Index column = end; column < size_; column += width) {
      for (Index k = first; k < end; ++k) out = std::copy_n(u[k] + column, width, out);
    }
    add_square(packed.data(), kBlock, size_ - end, -1, u[end] + end, stride_, team);
  }
}

void Symmetric::solve(std::span<double> values) const {
  const Symmetric& u = *this;
  const auto right_of = [&](Index j) { return std::span(u[j] + j + 1, size_ - j - 1); };
  for (Index j = 0; j < size_; ++j) {
    values[j] /= u[j][j];
    add_scaled(values.subspan(j + 1), -values[j], right_of(j));
  }
  for (Index j = size_ - 1; j >= 0; --j) {
    values[j] = (values[j] - dot(right_of(j), values.subspan(j + 1))) / u[j][j];
  }
}

// Plane rotations fold the lost row into those below it.
void Symmetric::decouple(Index gone) {
  Symmetric& u = *this;
  double* lost = u[gone];
  for (Index j = gone + 1; j < size_; ++j) {
    if (lost[j] == 0) continue;
    double* row = u[j];
    const double length = std::hypot(row[j], lost[j]);
    const double cosine = row[j] / length;
    const double sine = lost[j] / length;
    for (Index k = j; k < size_; ++k) {
      const double kept = cosine * row[k] + sine * lost[k];
      lost[k] = cosine * lost[k] - sine * row[k];
      row[k] = kept;
    }
    lost[j] = 0;
  }
  for (Index j = 0; j < gone; ++j) u[j][gone] = 0;
  lost[gone] = 1;
}

}  // namespace widemargin::linear
