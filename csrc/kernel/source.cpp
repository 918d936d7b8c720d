#include "kernel/source.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "base/buffer.h"
#include "base/passes.h"
#include "kernel/given/given_source.h"
#include "kernel/native/native_source.h"
#include "kernel/native/sliced_source.h"
#include "kernel/row_sums.h"

namespace widemargin {
namespace {

constexpr Index kScratchValues = Index{1} << 20;

// The solver squares kernel values and sums of them, which must stay within float64.
constexpr double kLargestNorm = 1e60;

}  // namespace

template <class T>
void Columns<T>::fill_square(std::span<const Index> samples, T* const* rows, Team& team) {
  fill_rows(samples, {0, round_up(std::ssize(samples), simd::kPadding)}, rows, team);
}

template <class T>
void Columns<T>::fill_by_symmetry(std::span<const Index> samples, T* const* rows, double value_cost,
                                  Index patch_length, Team& team) {
  const simd::Tiles<T>& tiles = tiles_for<T>(team.isa());
  const Index count = std::ssize(samples);
  if (count == 0) return;
  // Threads on neighbouring bands write neighbouring cache lines, so large squares get taller ones.
  const Index height = std::lcm(tiles.height, tiles.width) * (count > 1024 ? 2 : 1);
  const Index length = round_up(patch_length, height);
  std::vector<std::pair<Index, Index>> corners;  // the longest bands first
  for (Index first = (ceil_div(count, height) - 1) * height; first >= 0; first -= height) {
    for (Index left = 0; left <= first; left += length) corners.emplace_back(first, left);
  }
  const auto fill = [&](Range piece) {
    for (const auto& [first, left] : std::span(corners).subspan(piece.begin, piece.size())) {
      const Index end = std::min(first + height, count);
      const Index right = std::min(left + length, round_up(end, tiles.width));
      fill_rows(samples.subspan(first, end - first), {left, right}, rows + first, team);
      tiles.mirror(rows, {first, end}, {left, std::min(right, first)});
      for (Index t = first; t < end && right > first; ++t)
        std::fill(rows[t] + count, rows[t] + round_up(count, simd::kPadding), T{0});
    }
  };
  const bool shared = is_worth_sharing(value_cost * static_cast<double>(count * count) / 2, team);
  team.for_each_piece({0, std::ssize(corners)}, shared ? 1 : std::ssize(corners), fill);
}

template <class T>
void Columns<T>::accumulate(std::span<const Index> samples, std::span<const double> weights,
                            Range range, double* sums, Team& team) {
  const Index count = std::ssize(samples);
  if (count == 0) return;
  const Index batch = std::min(count, std::clamp<Index>(kScratchValues / range.end, 12, 192));
  Buffer<T> scratch(batch * range.end);
  std::vector<T*> rows(batch);
  for (Index t = 0; t < batch; ++t) rows[t] = scratch.data() + t * range.end;
  for (Index first = 0; first < count; first += batch) {
    const Index size = std::min(batch, count - first);
    fill_rows(samples.subspan(first, size), range, rows.data(), team);
    add_rows<T>(rows.data(), weights.subspan(first, size), range, sums, team);
  }
}

template class Columns<float>;
template class Columns<double>;

std::unique_ptr<Source> make_cpu_source(const Matrix& data, std::span<const Index> samples,
                                        const Kernel& kernel, SourceNeeds needs, Team& team) {
  if (kernel.is_given()) return make_given_source(data, samples, kernel, needs, team);
  return suits_slices(data, kernel, team) ? make_sliced_source(data, samples, kernel, needs, team)
                                          : make_native_source(data, samples, kernel, needs, team);
}

std::unique_ptr<Source> make_skipping_source(const Matrix& data, std::span<const Index> samples,
                                             const Kernel& kernel, SourceNeeds needs, Team& team) {
  needs.always_skip = true;
  return make_cpu_source(data, samples, kernel, needs, team);
}

std::unique_ptr<Source> make_source(const Matrix& data, std::span<const Index> samples,
                                    const Kernel& kernel, SourceNeeds needs, Team& team,
                                    const SourceFactory& factory) {
  auto source = factory(data, samples, kernel, needs, team);
  const auto in_range = [&](Index t) { return source->rounding(samples[t]).norm <= kLargestNorm; };
  if (count_where(std::ssize(samples), team, in_range) < std::ssize(samples)) {
    throw std::invalid_argument(
        "The kernel values exceed 1e120, too large a scale to solve in float64. Scale the "
        "features, for example with StandardScaler, or lower gamma or degree.");
  }
  return source;
}

}  // namespace widemargin
