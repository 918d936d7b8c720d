#include "text/writer.h"

#include "text/number.h"

namespace widemargin::text {

std::string write_table(const Matrix& table, int digits) {
  std::string text;
  for (Index row = 0; row < table.rows; ++row) {
    table.for_each_entry(row, [&](Index column, double value) {
      if (column > 0) text += ' ';
      append_number(text, value, column > 0 ? digits : kExactDigits);
    });
    text += '\n';
  }
  return text;
}

void append_entry(std::string& text, Index index, double value, int digits) {
  if (value == 0) return;
  append_integer(text, index);
  text += ':';
  append_number(text, value, digits);
  text += ' ';
}

}  // namespace widemargin::text
