#include "text/writer.h"

#include "text/number.h"

namespace widemargin::text {
namespace {

void append_numbers(std::string& text, const Matrix& table, Index row, int digits) {
  table.for_each_entry(row, [&](Index column, double value) {
    if (column > 0) text += ' ';
    append_number(text, value, column > 0 ? digits : kExactDigits);
  });
}

}  // namespace

std::string write_table(const Matrix& table, int digits) {
  std::string text;
  for (Index row = 0; row < table.rows; ++row) {
    append_numbers(text, table, row, digits);
    text += '\n';
  }
  return text;
}

std::string write_rows(const Matrix& leading, const Matrix& entries, Index first_index) {
  std::string text;
  for (Index row = 0; row < leading.rows; ++row) {
    append_numbers(text, leading, row, kExactDigits);
    text += ' ';
    entries.for_each_entry(row, [&](Index column, double value) {
      append_entry(text, column + first_index, value, kExactDigits);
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
