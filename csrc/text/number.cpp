#include "text/number.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <limits>

namespace widemargin::text {
namespace {

// A double holds the powers of ten up to this one exactly, and the integers up to 2^53.
constexpr Index kLargestPower = 22;
constexpr int kFractionBits = 52;
constexpr std::uint64_t kHiddenBit = std::uint64_t{1} << kFractionBits;
constexpr Index kExponentBias = 1023;
// Any number of this many digits fits in 64 bits.
constexpr Index kMantissaDigits = 19;
// Beyond every index and every useful exponent, and safe to multiply by ten.
constexpr Index kSaturatedInteger = 1'000'000'000'000'000;
constexpr double kNoNumber = std::numeric_limits<double>::quiet_NaN();
// Room for a sign, 20 digits, a point and an exponent.
using Characters = std::array<char, 32>;

template <class T>
constexpr std::array<T, kLargestPower + 1> powers_of(T base) {
  std::array<T, kLargestPower + 1> powers{1};
  for (Index k = 1; k <= kLargestPower; ++k) powers[k] = powers[k - 1] * base;
  return powers;
}

constexpr auto kPowersOfTen = powers_of(10.0);
constexpr auto kPowersOfFive = powers_of<std::int64_t>(5);

bool starts_with_digit(std::string_view text) {
  return !text.empty() && text.front() >= '0' && text.front() <= '9';
}

// Whether the sign was a minus.
bool take_sign(std::string_view& text) {
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  return negative;
}

// The value of the first eight characters, if all are digits. Each step joins neighbouring groups.
std::optional<std::uint64_t> eight_digits(std::string_view text) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::uint64_t kEachByte = 0x0101010101010101;
  std::uint64_t bytes = 0;
  std::memcpy(&bytes, text.data(), sizeof(bytes));
  bytes ^= '0' * kEachByte;
  if (((bytes | (bytes + 6 * kEachByte)) & 0xF0 * kEachByte) != 0) return {};  // a byte above 9
  bytes = (10 * bytes + (bytes >> 8)) & 0x00FF00FF00FF00FF;
  bytes = (100 * bytes + (bytes >> 16)) & 0x0000FFFF0000FFFF;
  return (10'000 * bytes + (bytes >> 32)) & 0xFFFFFFFF;
}

// Appends the digits to `mantissa`, modulo 2^64, and returns them.
[[gnu::always_inline]] inline std::string_view take_digits(std::string_view& text,
                                                           std::uint64_t& mantissa) {
  const std::string_view whole = text;
  for (; text.size() >= 8; text.remove_prefix(8)) {
    const std::optional<std::uint64_t> eight = eight_digits(text);
    if (!eight) break;
    mantissa = 100'000'000 * mantissa + *eight;
  }
  for (; starts_with_digit(text); text.remove_prefix(1)) {
    mantissa = 10 * mantissa + static_cast<std::uint64_t>(text.front() - '0');
  }
  return whole.substr(0, whole.size() - text.size());
}

Index significant_digits(std::string_view whole, std::string_view fraction) {
  const auto trimmed = [](std::string_view digits) {
    return std::ssize(digits.substr(std::min(digits.find_first_not_of('0'), digits.size())));
  };
  return trimmed(whole) > 0 ? trimmed(whole) + std::ssize(fraction) : trimmed(fraction);
}

// m / 10^k for m > 2^53, where the conversion of m rounds too. The quotient in doubles, M 2^e, is
// then off by (m 2^s - M 5^k) / 5^k units in its last place, with s = -e - k. That numerator is
// small, so it is exact modulo 2^64. As 5^k is odd, there are no ties.
std::optional<double> corrected_quotient(std::uint64_t m, Index k) {
  const auto bits = std::bit_cast<std::uint64_t>(static_cast<double>(m) / kPowersOfTen[k]);
  const Index s = kExponentBias + kFractionBits - static_cast<Index>(bits >> kFractionBits) - k;
  if (s < 0) return {};
  const std::int64_t unit = kPowersOfFive[k];
  const std::uint64_t guess = bits % kHiddenBit + kHiddenBit;
  auto error = static_cast<std::int64_t>((m << s) - guess * static_cast<std::uint64_t>(unit));
  std::uint64_t nearest = guess;
  for (; 2 * error > unit; error -= unit) ++nearest;
  for (; 2 * error < -unit; error += unit) --nearest;
  if (nearest <= kHiddenBit || nearest >= 2 * kHiddenBit) return {};  // the unit changes here
  return std::bit_cast<double>(bits + nearest - guess);
}

// mantissa 10^exponent, where a few operations round it correctly.
std::optional<double> nearest_double(std::uint64_t mantissa, Index exponent) {
  if (std::abs(exponent) > kLargestPower) return {};
  if (mantissa > 2 * kHiddenBit) {
    return exponent <= 0 ? corrected_quotient(mantissa, -exponent) : std::nullopt;
  }
  const auto exact = static_cast<double>(mantissa);
  return exponent < 0 ? exact / kPowersOfTen[-exponent] : exact * kPowersOfTen[exponent];
}

// Only the decimal point depends on the locale, so strtod is given none. Apple's C++ library has no
// from_chars for doubles.
double convert_in_library(std::string_view whole, std::string_view fraction, Index exponent) {
  std::string plain(whole);
  plain.append(fraction).push_back('e');
  append_integer(plain, exponent);
  return std::strtod(plain.c_str(), nullptr);
}

// Six digits without an exponent, which is nearly all that scaling writes, several times faster
// than to_chars. False if the value needs an exponent, or lies too near a tie to tell.
bool append_short(std::string& text, double value) {
  constexpr Index kMostDecimals = kShortDigits + 3;  // %g has an exponent below 1e-4
  constexpr double kNearTie = 0.499999;
  const double size = std::abs(value);
  const double least = kPowersOfTen[kShortDigits - 1];
  Index decimals = 0;
  while (decimals < kMostDecimals && size * kPowersOfTen[decimals] < least) ++decimals;
  const double scaled = size * kPowersOfTen[decimals];
  if (!(scaled >= least && scaled < 10 * least - 1)) return false;
  auto rest = static_cast<std::uint32_t>(scaled);
  if (scaled - rest > 0.5) ++rest;
  if (std::abs(scaled - rest) > kNearTie) return false;

  for (; decimals > 0 && rest % 10 == 0; rest /= 10) --decimals;
  Characters buffer;
  char* const end = buffer.data() + buffer.size();
  char* first = end;
  for (Index place = 0; rest > 0 || place <= decimals; ++place, rest /= 10) {
    if (place == decimals && place > 0) *--first = '.';
    *--first = static_cast<char>('0' + rest % 10);
  }
  if (value < 0) *--first = '-';
  text.append(first, end - first);
  return true;
}

}  // namespace

std::optional<Index> take_integer(std::string_view& text) {
  std::string_view rest = text;
  const bool negative = take_sign(rest);
  if (!starts_with_digit(rest)) return {};
  Index size = 0;
  for (; starts_with_digit(rest); rest.remove_prefix(1)) {
    size = std::min(10 * size + (rest.front() - '0'), kSaturatedInteger);
  }
  text = rest;
  return negative ? -size : size;
}

double take_number(std::string_view& text) {
  std::string_view rest = text;
  const bool negative = take_sign(rest);
  std::uint64_t mantissa = 0;
  const std::string_view whole = take_digits(rest, mantissa);
  std::string_view fraction;
  if (rest.starts_with('.')) {
    rest.remove_prefix(1);
    fraction = take_digits(rest, mantissa);
  }
  const Index digits = std::ssize(whole) + std::ssize(fraction);
  if (digits == 0) return kNoNumber;
  Index exponent = -std::ssize(fraction);
  if (rest.starts_with('e') || rest.starts_with('E')) {
    rest.remove_prefix(1);
    const std::optional<Index> written = take_integer(rest);
    if (!written) return kNoNumber;
    exponent += *written;
  }
  text = rest;
  const bool fits =
      digits <= kMantissaDigits || significant_digits(whole, fraction) <= kMantissaDigits;
  const std::optional<double> quick = fits ? nearest_double(mantissa, exponent) : std::nullopt;
  const double size = quick ? *quick : convert_in_library(whole, fraction, exponent);
  return negative ? -size : size;
}

void append_integer(std::string& text, Index value) {
  Characters buffer;
  const char* end = std::to_chars(buffer.data(), buffer.data() + buffer.size(), value).ptr;
  text.append(buffer.data(), end - buffer.data());
}

void append_number(std::string& text, double value, int digits) {
  if (std::abs(value) < kPowersOfTen[digits]) {
    const auto whole = static_cast<Index>(value);
    if (static_cast<double>(whole) == value) return append_integer(text, whole);
  }
  if (digits == kShortDigits && append_short(text, value)) return;
  Characters buffer;
  const auto written = std::to_chars(buffer.data(), buffer.data() + buffer.size(), value,
                                     std::chars_format::general, digits);
  text.append(buffer.data(), written.ptr - buffer.data());
}

}  // namespace widemargin::text
