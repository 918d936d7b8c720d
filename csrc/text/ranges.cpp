#include "text/ranges.h"

#include <cmath>
#include <stdexcept>

#include "text/number.h"
#include "text/reader.h"

namespace widemargin::text {
namespace {

void expect(bool valid, Index line, const char* wanted) {
  if (!valid) throw std::invalid_argument(on_line(line, std::string("expected ") + wanted));
}

std::string_view next_line(Lines& lines, const char* wanted) {
  const std::string_view line = lines.next();
  if (line.empty()) {
    throw std::invalid_argument(std::string("the file ends early; expected ") + wanted);
  }
  return line;
}

// One of `letters`, alone on its line.
char read_section(Lines& lines, std::string_view letters, const char* wanted) {
  std::string_view line = next_line(lines, wanted);
  const std::string_view word = take_word(line);
  const bool valid = word.size() == 1 && letters.find(word) != std::string_view::npos;
  expect(valid && !skip_blanks(line), lines.number, wanted);
  return word.front();
}

Extent read_extent(Lines& lines, const char* wanted) {
  const std::string_view line = next_line(lines, wanted);
  const std::vector<double> ends = read_numbers(line, lines.number);
  expect(ends.size() == 2, lines.number, wanted);
  return {ends[0], ends[1]};
}

Extent read_limits(Lines& lines) {
  const Extent limits = read_extent(lines, "the numbers 'lower upper'");
  expect(limits.least < limits.greatest, lines.number, "a lower limit below the upper");
  return limits;
}

void append_extent(std::string& text, Extent extent) {
  append_number(text, extent.least, kExactDigits);
  text += ' ';
  append_number(text, extent.greatest, kExactDigits);
  text += '\n';
}

}  // namespace

double LinearMap::operator()(double value) const {
  const double span = from.greatest - from.least;
  double scaled = to.least + (to.greatest - to.least) * (value - from.least) / span;
  if (value == from.greatest) scaled = to.greatest;
  if (value == from.least) scaled = to.least;
  if (!std::isfinite(scaled) || !std::isfinite(span)) {
    throw std::invalid_argument(
        "a value cannot be scaled: its range is empty, or overflows float64");
  }
  return scaled;
}

Ranges read_ranges(std::string_view text, Team& team) {
  Lines lines{text};
  Ranges ranges;
  if (read_section(lines, "xy", "x or y, as in a UTF-8 file of ranges from -s") == 'y') {
    const Extent limits = read_limits(lines);
    ranges.labels = {read_extent(lines, "the numbers 'least greatest'"), limits};
    read_section(lines, "x", "x");
  }
  ranges.limits = read_limits(lines);
  Rows rows;
  read_rows(lines, {3, "value"}, rows, team);
  Index previous = -1;
  for (Index row = 0; row < std::ssize(rows.lines); ++row) {
    const double* numbers = &rows.leading[3 * row];
    const Extent extent{numbers[1], numbers[2]};
    const Index line = rows.lines[row];
    expect(rows.row_start[row + 1] == 0, line, "the numbers 'index least greatest'");
    expect(is_int(numbers[0], previous + 1), line, "ascending whole indices");
    expect(extent.least <= extent.greatest, line, "the least value before the greatest");
    previous = static_cast<Index>(numbers[0]);
    if (extent.least < extent.greatest) ranges.features.push_back({previous, extent});
  }
  return ranges;
}

std::string write_ranges(const Ranges& ranges) {
  std::string text;
  if (ranges.labels) {
    text += "y\n";
    append_extent(text, ranges.labels->to);
    append_extent(text, ranges.labels->from);
  }
  text += "x\n";
  append_extent(text, ranges.limits);
  for (const auto& [index, extent] : ranges.features) {
    append_integer(text, index);
    text += ' ';
    append_extent(text, extent);
  }
  return text;
}

}  // namespace widemargin::text
