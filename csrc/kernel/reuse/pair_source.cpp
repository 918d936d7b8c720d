#include "kernel/reuse/pair_source.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/buffer.h"
#include "kernel/row_sums.h"

namespace widemargin {
namespace {

using Labels = std::array<Index, 2>;

// Rows are made in class order, the first class and then the second, and gathered from there.
class PairColumns final : public Columns<float> {
 public:
  PairColumns(ClassRows& shared, Labels labels, std::span<const Index> samples)
      : shared_(shared),
        labels_(labels),
        second_(shared.row_length(labels[0])),
        length_(second_ + shared.row_length(labels[1])),
        place_(round_up(std::ssize(samples), simd::kPadding)) {
    std::ranges::transform(samples, place_.begin(), [&](Index sample) { return place_of(sample); });
  }

  void swap(std::span<const Swap> swaps, Team& /*team*/) override {
    for (const auto [front, back] : swaps) std::swap(place_[front], place_[back]);
  }

  [[nodiscard]] Index shortest_row() const override { return std::ssize(place_); }

  void fill_rows(std::span<const Index> samples, Range range, float* const* rows,
                 Team& team) override {
    constexpr Index kBatch = 192;
    for (Index first = 0; first < std::ssize(samples); first += kBatch) {
      const auto some = samples.subspan(first, std::min(kBatch, std::ssize(samples) - first));
      const std::vector<float*> ordered = scratch_rows(std::ssize(some));
      shared_.fill(labels_[0], some, ordered, 0, team);
      shared_.fill(labels_[1], some, ordered, second_, team);
      gather(ordered, range, rows + first, team);
    }
  }

  // The first class against the second follows by symmetry.
  void fill_square(std::span<const Index> samples, float* const* rows, Team& team) override {
    const std::vector<float*> square = scratch_rows(length_);
    const auto members = shared_.members(labels_[1]);
    const auto lower = std::span(square).subspan(second_);
    shared_.fill(labels_[0], shared_.members(labels_[0]), square, 0, team);
    shared_.fill(labels_[0], members, lower, 0, team);
    tiles_for<float>(team.isa())
        .mirror(square.data(), {second_, second_ + std::ssize(members)}, {0, second_});
    shared_.fill(labels_[1], members, lower, second_, team);
    std::vector<float*> ordered(samples.size());
    for (Index t = 0; t < std::ssize(samples); ++t) ordered[t] = square[place_[t]];
    gather(ordered, {0, std::ssize(place_)}, rows, team);
  }

 private:
  [[nodiscard]] Index place_of(Index sample) const {
    return shared_.place_of(sample) + (shared_.class_of(sample) == labels_[0] ? 0 : second_);
  }

  std::vector<float*> scratch_rows(Index count) {
    const Index stride = length_ | simd::kPadding;  // keeps the rows in different cache sets
    scratch_.reserve(count * stride);
    std::vector<float*> rows(count);
    for (Index t = 0; t < count; ++t) rows[t] = scratch_.data() + t * stride;
    return rows;
  }

  void gather(const std::vector<float*>& ordered, Range range, float* const* rows,
              Team& team) const {
    const auto places = std::span(place_).subspan(range.begin, range.size());
    sweep({0, std::ssize(ordered)}, 2 * static_cast<double>(range.size()), team, [&](Range piece) {
      for (Index t = piece.begin; t < piece.end; ++t) {
        const float* row = ordered[t];
        std::ranges::transform(places, rows[t] + range.begin, [row](Index at) { return row[at]; });
      }
    });
  }

  ClassRows& shared_;
  Labels labels_;
  Index second_;  // where the second class begins
  Index length_;
  std::vector<Index> place_;  // by position
  Buffer<float> scratch_;
};

class PairSource final : public SourceProxy {
 public:
  PairSource(const Source& source, ClassRows& shared, Labels labels)
      : SourceProxy(source), shared_(shared), labels_(labels) {}

  using SourceProxy::fill_square;
  void fill_square(std::span<const Index> samples, float* const* rows, Team& team) const override {
    if (!is_most_of_pair(samples)) return SourceProxy::fill_square(samples, rows, team);
    PairColumns(shared_, labels_, samples).fill_square(samples, rows, team);
  }

 private:
  // Three quarters or more, as in a calibration fold.
  [[nodiscard]] bool is_most_of_pair(std::span<const Index> samples) const {
    return 4 * samples.size() >=
           3 * (shared_.members(labels_[0]).size() + shared_.members(labels_[1]).size());
  }

  std::unique_ptr<Columns<float>> columns32(std::span<const Index> samples,
                                            Team& team) const override {
    if (!is_most_of_pair(samples)) return SourceProxy::columns32(samples, team);
    return std::make_unique<PairColumns>(shared_, labels_, samples);
  }

  ClassRows& shared_;
  Labels labels_;
};

}  // namespace

std::unique_ptr<Source> make_pair_source(const Source& source, ClassRows& rows, Labels labels) {
  return std::make_unique<PairSource>(source, rows, labels);
}

}  // namespace widemargin
