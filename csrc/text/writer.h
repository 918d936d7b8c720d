// Writes the lines that text/reader.h reads.
#pragma once

#include <string>

#include "base/matrix.h"

namespace widemargin::text {

// A line for each row of a dense table. The first column is exact, and the others have `digits`.
std::string write_table(const Matrix& table, int digits);

// A line for each row: its leading numbers, and then its nonzero entries, all exact. Column j has
// the index j + first_index.
std::string write_rows(const Matrix& leading, const Matrix& entries, Index first_index);

// "index:value ", or nothing for a zero.
void append_entry(std::string& text, Index index, double value, int digits);

}  // namespace widemargin::text
