#include "kernel/native/byte_rows.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <utility>

#include "base/math.h"
#include "base/parallel.h"

namespace widemargin {
namespace {

constexpr int kLevels = 256;
constexpr int kLeastByte = -128;
// So that a dot product fits in 32 bits.
constexpr Index kMostFeatures = 1 << 15;
// Fewer rows do not repay the pass that encodes them.
constexpr Index kLeastRows = 256;
// The rows that the step is guessed from.
constexpr Index kSampledRows = 16;
// A value may be off its level by this fraction of the range: a few of float32's roundings.
constexpr double kMisfit = 4 * kRoundoff<float>;
// In cycles a value: the link, in a pass of its own, and one feature.
constexpr double kLinkCost = 1.7;
constexpr double kFeatureCost = 1.0 / 64;
// Bytes must promise this fraction of the cost or less, to cover the encoding.
constexpr double kWorthwhileCost = 0.7;

}  // namespace

double ByteRows::value_cost(Index features) {
  return kLinkCost + kFeatureCost * static_cast<double>(features);
}

std::optional<ByteRows> ByteRows::of(const Embedding& embedding, std::span<const Index> samples,
                                     Team& team) {
  const Index features = embedding.features();
  const bool suits = embedding.metric() == simd::Metric::dot && !embedding.is_linear() &&
                     !embedding.is_wide() && embedding.fits_float32() && features <= kMostFeatures;
  const bool pays = std::ssize(samples) >= kLeastRows &&
                    value_cost(features) < kWorthwhileCost * embedding.value_cost();
  const simd::ByteTiles* tiles = suits && pays ? simd::find_byte_tiles(team.isa()) : nullptr;
  if (tiles == nullptr) return std::nullopt;
  ByteRows bytes(*tiles, features);
  if (!bytes.choose_step(embedding, samples)) return std::nullopt;

  const Matrix& matrix = embedding.own_rows().matrix;
  bytes.values_.reserve(matrix.rows * bytes.stride());
  std::atomic<bool> fits{true};
  sweep({0, std::ssize(samples)}, 4 * static_cast<double>(features), team, [&](Range piece) {
    std::vector<double> centred(features);
    for (Index k = piece.begin; k < piece.end && fits; ++k) {
      embedding.load(matrix, samples[k], centred.data());
      if (!bytes.encode(centred, bytes.values_.data() + samples[k] * bytes.stride())) fits = false;
    }
  });
  return fits ? std::optional(std::move(bytes)) : std::nullopt;
}

// The step is the least distance from the centre in a few rows, and the least value is level 0.
bool ByteRows::choose_step(const Embedding& embedding, std::span<const Index> samples) {
  const std::span<const double> centre = embedding.centre();
  auto [low, high] = std::ranges::minmax(centre);
  double least = kInfinity;
  std::vector<double> centred(centre.size());
  for (Index r = 0; r < kSampledRows; ++r) {
    const Index row = samples[r * std::ssize(samples) / kSampledRows];
    embedding.load(embedding.own_rows().matrix, row, centred.data());
    for (Index k = 0; k < std::ssize(centre); ++k) {
      low = std::min(low, centre[k] + centred[k]);
      high = std::max(high, centre[k] + centred[k]);
      least = std::min(least, centred[k] != 0 ? std::abs(centred[k]) : kInfinity);
    }
    if (high - low > kLevels * least) return false;
  }
  const double steps = std::round((high - low) / least);
  if (!(steps >= 1 && steps < kLevels)) return false;
  step_ = (high - low) / steps;
  most_misfit_ = static_cast<float>(kMisfit * steps);
  for (const double x : centre)
    centre_.push_back(static_cast<std::int16_t>(std::lround((x - low) / step_) + kLeastByte));
  return true;
}

// The tiles give the sum of s (z + 128), for a term s and a lane z, and the two offsets turn that
// into the sum of (s - c)(z - c).
bool ByteRows::encode(std::span<const double> centred, std::uint32_t* row) const {
  const Index features = std::ssize(centred);
  const std::int16_t* centre = centre_.data();
  const double per_step = 1 / step_;
  const float most_misfit = most_misfit_;
  row[words_ - 1] = 0;
  auto* bytes = reinterpret_cast<signed char*>(row);
  // In float32 and without a branch, so that the loops vectorise.
  int misfits = 0;
  for (Index k = 0; k < features; ++k) {
    constexpr float kRound = 0x1.8p23F;  // adding this leaves round(x) in the low bits
    const auto steps = static_cast<float>(centred[k] * per_step);
    const float rounded = steps + kRound;
    const std::uint32_t level = std::bit_cast<std::uint32_t>(rounded) -
                                std::bit_cast<std::uint32_t>(kRound) + (centre[k] - kLeastByte);
    misfits += static_cast<int>(std::abs(steps - (rounded - kRound)) > most_misfit) |
               static_cast<int>(level >= kLevels);
    bytes[k] = static_cast<signed char>(level + kLeastByte);
  }
  std::int32_t sum = 0;
  std::int32_t with_centre = 0;
  std::int32_t centre_size = 0;
  for (Index k = 0; k < features; ++k) {
    sum += bytes[k];
    with_centre += bytes[k] * centre[k];
    centre_size += centre[k] * centre[k];
  }
  row[words_] = static_cast<std::uint32_t>(centre_size - with_centre + kLeastByte * sum);
  row[words_ + 1] = static_cast<std::uint32_t>(-with_centre);
  return misfits == 0;
}

void ByteRows::copy_to_lane(Index sample, std::uint32_t* lane) const {
  constexpr std::uint32_t kSignBits = 0x80808080;  // flipping one adds 128
  const std::uint32_t* row = term(sample);
  const Index width = tiles_->width;
  for (Index k = 0; k < words_; ++k) lane[k * width] = row[k] ^ kSignBits;
  lane[words_ * width] = row[words_ + 1];
}

}  // namespace widemargin
