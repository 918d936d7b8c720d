// Reads the rows that LIBSVM's data, model and range files are made of:
//
//   number ... number index:value ... index:value # comment
//
// A bad line throws std::invalid_argument, with its number and the cause.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "base/team.h"
#include "text/lines.h"

namespace widemargin::text {

// LIBSVM's indices and labels are C ints.
constexpr Index kLargestInt = std::numeric_limits<std::int32_t>::max();

struct Layout {
  Index leading = 1;                // the numbers before a row's entries
  std::string_view name = "label";  // what one of them is called in a message
};

// Every number is finite. The entries are CSR whose columns are the indices as written.
struct Rows {
  std::vector<double> leading;
  std::vector<double> values;
  std::vector<std::int32_t> indices;
  std::vector<Index> row_start{0};
  std::vector<Index> lines;  // each row's line number
  Index columns = 0;         // one more than the largest index

  void clear();
};

// Adds all the remaining lines to `rows`.
void read_rows(Lines& lines, const Layout& layout, Rows& rows, Team& team);

// A line of numbers alone.
std::vector<double> read_numbers(std::string_view line, Index line_number);

// Whether a number is whole, at least `least`, and fits a C int.
bool is_int(double value, Index least);

}  // namespace widemargin::text
