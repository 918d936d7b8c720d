#include "qp/block.h"

#include <algorithm>
#include <cmath>

#include "base/parallel.h"

namespace widemargin::qp {

template <class T>
void Block<T>::lay_out(const State& state, std::span<const Index> positions) {
  position_of_.clear();
  sample_of_.clear();
  position_of_.reserve(positions.size() + kMostGroups * simd::kPadding);
  sample_of_.reserve(position_of_.capacity());
  for (int group = 0; group < state.groups(); ++group) {
    const Index begin = slots();
    for (const Index p : positions) {
      if (state.group(p) != group) continue;
      position_of_.push_back(p);
      sample_of_.push_back(state[p].sample);
    }
    ranges_[group] = {begin, round_up(slots(), simd::kStepPadding<T>)};
    position_of_.resize(round_up(slots(), simd::kPadding), kEmpty);
    if (!sample_of_.empty()) sample_of_.resize(slots(), Index{sample_of_.back()});
  }
  // An odd multiple of the padding keeps the rows from competing for the same cache sets.
  stride_ = slots() | simd::kPadding;
}

template <class T>
void Block<T>::fill(const State& state, std::span<const Index> positions, const Source& source,
                    const ActiveSet<T>& active, Team& team) {
  const std::vector<Index> last_samples = sample_of_;
  const std::vector<Index> last_positions = position_of_;
  lay_out(state, positions);
  if (sample_of_ == last_samples && position_of_ == last_positions) return;
  // Reserve room to grow: untouched pages cost nothing, while a new buffer faults in fresh ones.
  const Index members = std::min(active.size(), source.traits().batches.working_set);
  const Index most = round_up(members, simd::kPadding) + (state.groups() - 1) * simd::kPadding;
  const Index room = std::max(slots(), std::min(8 * slots(), most));
  if (values_.capacity() < slots() * stride_) values_.reserve(room * (room + simd::kPadding));

  const auto is_known = [&](Index sample) { return active.known_row(sample) != nullptr; };
  if (std::ranges::none_of(sample_of_, is_known)) {
    Index used = slots();
    while (position_of_[used - 1] == kEmpty) --used;
    std::vector<T*> rows(used);
    for (Index slot = 0; slot < used; ++slot) rows[slot] = writable_row(slot);
    source.fill_square(std::span(sample_of_).first(used), rows.data(), team);
    return;
  }

  std::vector<Index> known;
  std::vector<Index> unknown;
  std::vector<const T*> known_rows;
  for (Index slot = 0; slot < slots(); ++slot) {
    if (position_of_[slot] == kEmpty) continue;
    const T* cached = active.known_row(sample_of_[slot]);
    (cached != nullptr ? known : unknown).push_back(slot);
    if (cached != nullptr) known_rows.push_back(cached);
  }
  sweep({0, std::ssize(known)}, 4 * static_cast<double>(slots()), team, [&](Range piece) {
    for (Index t = piece.begin; t < piece.end; ++t) {
      const T* cached = known_rows[t];
      std::ranges::transform(position_of_, writable_row(known[t]),
                             [cached](Index p) { return cached[std::max<Index>(p, 0)]; });
    }
  });
  if (unknown.empty()) return;
  // Unknown against unknown is computed at the front of each row and then spread out; the rest of
  // the row follows by symmetry.
  std::vector<Index> samples;
  std::vector<T*> rows;
  for (const Index slot : unknown) {
    samples.push_back(sample_of_[slot]);
    rows.push_back(writable_row(slot));
  }
  const Range front{0, round_up(std::ssize(unknown), simd::kPadding)};
  source.fill_square(samples, rows.data(), team);
  for (const Index slot : unknown) {
    T* out = writable_row(slot);
    std::fill(out + front.end, out + slots(), T{0});
    for (Index t = std::ssize(unknown) - 1; t >= 0; --t) out[unknown[t]] = out[t];
    for (const Index other : known) out[other] = row(other)[slot];
  }
}

template <class T>
double Block<T>::radius() const {
  double farthest = 0;
  for (Index slot = 0; slot < slots(); ++slot) {
    if (position_of_[slot] == kEmpty) continue;
    farthest = std::max(farthest, double{row(0)[0]} + row(slot)[slot] - 2.0 * row(0)[slot]);
  }
  return std::sqrt(farthest) / 2;
}

template class Block<float>;
template class Block<double>;

}  // namespace widemargin::qp
