// The saved form is a list of checkpoints, each of these numbers:
//
//   key, checksum of the body, length of the body; and the body:
//   descent, precision, descent_steps
//   for each position: id, value, gradient, gradient_error
//   for each stale range: its first position, the number of terms, and each term's sample and
//   weight
#include "qp/checkpoint.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include "base/random.h"
#include "simd/tiles.h"

namespace widemargin::qp {
namespace {

// Part of every key. Raise it when the body changes, and older checkpoints are no longer found.
constexpr std::uint64_t kLayout = 1;
constexpr Index kHeaderSize = 3;
constexpr Index kDescentSize = 3;
constexpr Index kVariableSize = 4;
// Whole numbers below this are exact in float64, which keys and counts are saved in.
constexpr Index kWholeLimit = Index{1} << 53;
// A group's sum is the same if it differs by less than this fraction of |b|_1.
constexpr double kSumDrift = 1e-9;

class Hash {
 public:
  explicit Hash(std::uint64_t seed) : state_(seed) {}

  void add(double number) {
    state_ = (state_ ^ std::bit_cast<std::uint64_t>(number)) * kGoldenRatio;
    state_ = (state_ ^ (state_ >> 32)) * kGoldenRatio;
  }

  [[nodiscard]] std::uint64_t value() const { return state_ >> 11; }

 private:
  std::uint64_t state_;
};

double checksum(std::span<const double> body) {
  Hash hash(kLayout);
  for (const double number : body) hash.add(number);
  return static_cast<double>(hash.value());
}

// The number, if it is whole and in [0, end); or else -1.
Index whole_below(double number, Index end) {
  const bool valid =
      number >= 0 && number < static_cast<double>(end) && number == std::floor(number);
  return valid ? static_cast<Index>(number) : -1;
}

// The caller cannot hash a callable kernel, so a few of its values stand for it. They are rounded,
// as their last digits may differ between machines.
void add_kernel_values(Hash& hash, const Problem& problem, const Source& source, Team& team) {
  constexpr Index kSamples = 8;
  std::array<Index, kSamples> samples{};
  std::array<std::array<double, simd::kPadding>, kSamples> values{};
  std::array<double*, kSamples> rows{};
  for (Index k = 0; k < kSamples; ++k) {
    samples[k] = problem.variables[k * std::ssize(problem.variables) / kSamples].sample;
    rows[k] = values[k].data();
  }
  source.fill_square(samples, rows.data(), team);
  for (const double* row : rows) {
    for (Index k = 0; k < kSamples; ++k) hash.add(static_cast<float>(row[k]));
  }
}

// Whether the saved variables are the state's, each once, and feasible.
bool fits(std::span<const double> variables, const State& state, Team& team) {
  std::vector<bool> seen(state.size());
  std::array<CompensatedSum, kMostGroups> drift{state.sum(0), state.sum(1)};
  double size = 0;
  for (Index p = 0; p < state.size(); ++p) {
    team.check_now_and_then(p);
    const Index id = whole_below(variables[kVariableSize * p], state.size());
    const double value = variables[kVariableSize * p + 1];
    if (id < 0 || seen[id] || !(value >= state[id].low && value <= state[id].high)) return false;
    seen[id] = true;
    drift[state.group(id)] -= value;
    size += std::abs(value);
  }
  return std::abs(drift[0].value()) + std::abs(drift[1].value()) <= kSumDrift * size;
}

std::optional<std::vector<StaleRange>> read_stale(std::span<const double> rest,
                                                  const State& state) {
  Array<Index> samples = rest.empty() ? Array<Index>() : state.samples();
  std::ranges::sort(samples);
  std::vector<StaleRange> ranges;
  for (Index end = state.size(); rest.size() >= 2; end = ranges.back().range.begin) {
    const Index begin = whole_below(rest[0], end);
    const Index terms = whole_below(rest[1], std::ssize(rest) / 2);
    if (begin < 0 || begin % simd::kPadding != 0 || terms < 0) return std::nullopt;
    Expansion snapshot;
    auto known = samples.begin();
    for (Index t = 0; t < terms; ++t) {
      const Index sample = whole_below(rest[2 + 2 * t], kWholeLimit);
      known = std::find(known, samples.end(), sample);
      if (known == samples.end()) return std::nullopt;
      snapshot.samples.push_back(*known++);
      snapshot.weights.push_back(rest[3 + 2 * t]);
    }
    ranges.push_back({{begin, end}, std::move(snapshot)});
    rest = rest.subspan(2 + 2 * terms);
  }
  return ranges;
}

}  // namespace

Checkpoints::Checkpoints(const double* saved, Index size, std::uint64_t data_key)
    : data_key_(data_key) {
  for (std::span rest(saved, size); std::ssize(rest) > kHeaderSize;) {
    const Index key = whole_below(rest[0], kWholeLimit);
    const Index length = whole_below(rest[2], std::ssize(rest) - kHeaderSize + 1);
    if (key < 0 || length < 0) return;
    const std::span body = rest.subspan(kHeaderSize, length);
    if (checksum(body) == rest[1]) saved_[key] = body;
    rest = rest.subspan(kHeaderSize + length);
  }
}

std::vector<double> Checkpoints::take() {
  std::vector<double> all;
  if (!unfinished_) return all;
  for (const auto& [key, body] : std::exchange(recorded_, {})) {
    all.insert(all.end(),
               {static_cast<double>(key), checksum(body), static_cast<double>(body.size())});
    all.insert(all.end(), body.begin(), body.end());
  }
  return all;
}

std::uint64_t Checkpoints::key_of(const Problem& problem, const Source& source, Team& team) const {
  Hash hash(data_key_ + kLayout);
  hash.add(problem.epsilon);
  hash.add(problem.tolerance);
  for (Index p = 0; p < std::ssize(problem.variables); ++p) {
    team.check_now_and_then(p);
    const Variable& v = problem.variables[p];
    hash.add(static_cast<double>(kMostGroups * v.sample + v.group));
    for (const double number : {v.target, v.low, v.high, source.rounding(v.sample).error_scale64})
      hash.add(number);
  }
  add_kernel_values(hash, problem, source, team);
  return hash.value();
}

void Checkpoints::resume(std::uint64_t key, Workspace& work) const {
  State& state = work.state;
  const auto found = saved_.find(key);
  const Index length = kVariableSize * state.size();
  if (found == saved_.end() || std::ssize(found->second) < kDescentSize + length) return;
  const std::span body = found->second;
  const std::span variables = body.subspan(kDescentSize, length);
  const Index descent = whole_below(body[0], std::numeric_limits<int>::max());
  const Index descent_steps = whole_below(body[2], kWholeLimit);
  if (descent < 0 || descent_steps < 0 || !fits(variables, state, work.team)) return;
  auto stale = read_stale(body.subspan(kDescentSize + length), state);
  if (!stale) return;

  for (Index p = 0; p < state.size(); ++p) {
    work.team.check_now_and_then(p);
    const std::span saved = variables.subspan(kVariableSize * p, kVariableSize);
    state.exchange(p, state.position_of(static_cast<Index>(saved[0])));
    state.set_value(p, saved[1]);
    state.gradient()[p] = saved[2];
    state.set_gradient_error(p, saved[3]);
  }
  work.stale = std::move(*stale);
  work.descent = static_cast<int>(descent);
  work.descent_steps = descent_steps;
  const bool float32 = body[1] == 0 && work.source.traits().wants_float32;
  work.precision = float32 ? Precision::float32 : Precision::float64;
  work.started = work.has_paid_for_start = true;
}

void Checkpoints::record(std::uint64_t key, const Workspace& work, Status status) {
  const State& state = work.state;
  std::vector<double> body{static_cast<double>(work.descent),
                           work.precision == Precision::float32 ? 0.0 : 1.0,
                           static_cast<double>(work.descent_steps)};
  body.reserve(kDescentSize + kVariableSize * state.size());
  for (Index p = 0; p < state.size(); ++p) {
    work.team.check_now_and_then(p);
    const Variable& v = state[p];
    body.insert(body.end(),
                {static_cast<double>(v.id), v.value, state.gradient()[p], v.gradient_error});
  }
  for (const auto& [range, snapshot] : work.stale) {
    body.insert(body.end(),
                {static_cast<double>(range.begin), static_cast<double>(snapshot.size())});
    for (Index t = 0; t < snapshot.size(); ++t) {
      body.insert(body.end(), {static_cast<double>(snapshot.samples[t]), snapshot.weights[t]});
    }
  }
  record(key, std::move(body), status);
}

std::uint64_t Checkpoints::key_of(std::span<const double> numbers) const {
  Hash hash(data_key_);
  for (const double number : numbers) hash.add(number);
  return hash.value();
}

std::span<const double> Checkpoints::find(std::uint64_t key) const {
  const auto found = saved_.find(key);
  return found == saved_.end() ? std::span<const double>() : found->second;
}

void Checkpoints::record(std::uint64_t key, std::vector<double> body, Status status) {
  const std::scoped_lock lock(mutex_);
  recorded_[key] = std::move(body);
  unfinished_ = unfinished_ || status == Status::max_time;
}

}  // namespace widemargin::qp
