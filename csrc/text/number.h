// Decimal numbers to and from text, the same in every locale.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/index.h"

namespace widemargin::text {

// Enough to give back any double.
constexpr int kExactDigits = 17;
// What printf's %g keeps, and so LIBSVM's tools for scaled values and probabilities.
constexpr int kShortDigits = 6;

// Each removes a number from the start of `text`, and leaves `text` alone if there is none.

// A sign and digits. Its size saturates at about 1e15.
std::optional<Index> take_integer(std::string_view& text);

// Such as -1, +.5 or 2.5E-07, rounded to the nearest double. Infinite if it is too large,
// and NaN if there is none.
double take_number(std::string_view& text);

void append_integer(std::string& text, Index value);

// As printf's %.*g, for kShortDigits to kExactDigits. Zero has no sign.
void append_number(std::string& text, double value, int digits);

}  // namespace widemargin::text
