// Reads the lines that LIBSVM's data, model and range files are made of:
//
//   number ... number index:value ... index:value # comment
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/index.h"

namespace widemargin::text {

struct Layout {
  Index leading = 1;                // the numbers before a line's entries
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
  Index last_line = 0;
};

// `text` is whole lines, which follow line `last_line`. Blank ones are skipped. A bad one throws
// std::invalid_argument, with its number and the cause, in ASCII.
Rows read_rows(std::string_view text, Index last_line, const Layout& layout);

}  // namespace widemargin::text
