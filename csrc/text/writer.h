// Writes the lines that text/reader.h reads.
#pragma once

#include <string>

#include "base/matrix.h"

namespace widemargin::text {

// A line for each row of a dense table. The first column is exact, and the others have `digits`.
std::string write_table(const Matrix& table, int digits);

// "index:value ", or nothing for a zero.
void append_entry(std::string& text, Index index, double value, int digits);

}  // namespace widemargin::text
