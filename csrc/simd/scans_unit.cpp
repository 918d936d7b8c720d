#include "simd/dispatch.h"
#include "simd/scans.h"
#include "simd/tiles.h"
#include "simd/vec.h"

namespace widemargin::simd {
namespace {

template <class T>
constexpr T kInfinity = static_cast<T>(__builtin_inf());

// The greatest value of a pass and where it stands. Values come two vectors at a time, and places
// are kept as floating-point numbers, which is exact at any working set's size.
template <class T>
class ArgMax {
 public:
  WIDEMARGIN_INLINE explicit ArgMax(Index begin) {
    WIDEMARGIN_UNROLL for (int lane = 0; lane < kLanes<T>; ++lane) next_[lane] = T(lane);
    next_ += static_cast<T>(begin);
    place_[0] = place_[1] = next_;
  }

  WIDEMARGIN_INLINE void offer(int half, Vec<T> value) {
    place_[half] = value > value_[half] ? next_ : place_[half];
    value_[half] = max(value, value_[half]);
    if (half == 1) next_ += T{2 * kLanes<T>};
  }

  [[nodiscard]] WIDEMARGIN_INLINE T value() const { return greatest<T>(max(value_[0], value_[1])); }

  [[nodiscard]] WIDEMARGIN_INLINE Index place(T best) const {
    const Vec<T> none = splat(kInfinity<T>);
    const Vec<T> first = value_[0] == best ? place_[0] : none;
    const Vec<T> second = value_[1] == best ? place_[1] + T{kLanes<T>} : none;
    return static_cast<Index>(least<T>(min(first, second)));
  }

 private:
  Vec<T> value_[2] = {splat(-kInfinity<T>), splat(-kInfinity<T>)};
  Vec<T> place_[2] = {};
  Vec<T> next_ = {};
};

template <class T>
StepResult<T> take_step(const Slopes<T>& slopes, const T* raised, const T* lowered, T step,
                        Index begin, Index end) {
  const auto [gradient, raise_offset, lower_offset, diagonal] = slopes;
  ArgMax<T> descent(begin);
  Vec<T> lower[2] = {splat(-kInfinity<T>), splat(-kInfinity<T>)};
  for (Index base = begin; base < end; base += 2 * kLanes<T>) {
    WIDEMARGIN_UNROLL for (int half = 0; half < 2; ++half) {
      const Index p = base + half * kLanes<T>;
      const Vec<T> g =
          mul_add(splat(step), load(raised + p) - load(lowered + p), load(gradient + p));
      store(gradient + p, g);
      descent.offer(half, -(g + load(raise_offset + p)));
      lower[half] = max(g + load(lower_offset + p), lower[half]);
    }
  }
  const T steepest = descent.value();
  return {-steepest, greatest<T>(max(lower[0], lower[1])), descent.place(steepest)};
}

template <class T>
Index best_to_lower(const Slopes<T>& slopes, Index raised, const T* row, T least_curvature,
                    Index begin, Index end) {
  const auto [gradient, raise_offset, lower_offset, diagonal] = slopes;
  const T raise = gradient[raised] + raise_offset[raised];
  const T own = diagonal[raised];
  ArgMax<T> decrease(begin);
  for (Index base = begin; base < end; base += 2 * kLanes<T>) {
    WIDEMARGIN_UNROLL for (int half = 0; half < 2; ++half) {
      const Index p = base + half * kLanes<T>;
      const Vec<T> slope = max(load(gradient + p) + load(lower_offset + p) - raise, Vec<T>{});
      const Vec<T> curvature = mul_add(splat(T{-2}), load(row + p), load(diagonal + p) + own);
      decrease.offer(half, slope * slope / max(curvature, splat(least_curvature)));
    }
  }
  return decrease.place(decrease.value());
}

template <class T>
SlopeSummary<T> summarise(const Slopes<const T>& slopes, Index end) {
  Vec<T> least_raise = splat(kInfinity<T>);
  Vec<T> greatest_lower = -least_raise;
  Vec<T> count = {};
  Vec<T> sum = {};
  for (Index p = 0; p < end; p += kLanes<T>) {
    const Vec<T> raise = load(slopes.gradient + p) + load(slopes.raise_offset + p);
    least_raise = min(raise, least_raise);
    greatest_lower = max(load(slopes.gradient + p) + load(slopes.lower_offset + p), greatest_lower);
    const auto free = load(slopes.raise_offset + p) == load(slopes.lower_offset + p);
    count += free ? splat(T{1}) : Vec<T>{};
    sum += free ? raise : Vec<T>{};
  }
  return {least<T>(least_raise), greatest<T>(greatest_lower), total<T>(count), total<T>(sum)};
}

template <class T>
Index count_beyond(const Slopes<const T>& slopes, T raise_threshold, T lower_threshold, Index end) {
  Vec<T> count = {};
  for (Index p = 0; p < end; p += kLanes<T>) {
    const Vec<T> g = load(slopes.gradient + p);
    const auto beyond = (g + load(slopes.raise_offset + p) <= raise_threshold) |
                        (g + load(slopes.lower_offset + p) >= lower_threshold);
    count += beyond ? splat(T{1}) : Vec<T>{};
  }
  return static_cast<Index>(total<T>(count));
}

template <class T>
std::uint32_t mark_beyond(const Slopes<const T>& slopes, T raise_threshold, T lower_threshold,
                          Index first) {
  using Mask = decltype(Vec<T>{} < Vec<T>{});
  Mask bit;
  WIDEMARGIN_UNROLL for (int lane = 0; lane < kLanes<T>; ++lane) bit[lane] = 1 << lane;
  Mask inside = {};
  WIDEMARGIN_UNROLL for (int k = 0; k < kPadding; k += kLanes<T>) {
    const Vec<T> g = load(slopes.gradient + first + k);
    inside |= (g + load(slopes.raise_offset + first + k) > raise_threshold) &
              (g + load(slopes.lower_offset + first + k) < lower_threshold) & (bit << k);
  }
  std::uint32_t bits = 0;
  WIDEMARGIN_UNROLL for (int lane = 0; lane < kLanes<T>; ++lane) bits |=
      static_cast<std::uint32_t>(inside[lane]);
  return ~bits;
}

template <class T>
constexpr Scans<T> kScans = {take_step<T>, best_to_lower<T>, summarise<T>, count_beyond<T>,
                             mark_beyond<T>};

}  // namespace

template <>
const Scans<float>& table_for<Scans<float>, kIsa>() {
  return kScans<float>;
}

template <>
const Scans<double>& table_for<Scans<double>, kIsa>() {
  return kScans<double>;
}

}  // namespace widemargin::simd
