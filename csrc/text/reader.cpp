#include "text/reader.h"

#include <algorithm>
#include <cmath>
#include <exception>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "text/number.h"

namespace widemargin::text {
namespace {

using std::string;
using std::string_view;

// About 100 us of work.
constexpr std::size_t kBytesATask = 1 << 16;
// Of a huge index, a message shows this many digits.
constexpr std::size_t kLongestIndex = 30;
// What Python's decoder leaves in place of bytes that are no UTF-8.
constexpr string_view kReplacementCharacter = "\xEF\xBF\xBD";

bool at_end_of_word(string_view text) { return text.empty() || is_blank(text.front()); }
bool holds(string_view text, string_view part) { return text.find(part) != string_view::npos; }

// Whether a word stands for NaN or infinity.
bool is_not_finite(string_view word) {
  if (string_view rest = word; std::isinf(take_number(rest))) return rest.empty();
  if (word.starts_with('-') || word.starts_with('+')) word.remove_prefix(1);
  string lower(word);
  for (char& c : lower) c |= 'a' - 'A';
  return lower == "nan" || lower == "inf" || lower == "infinity";
}

// A finite number that ends its word; or NaN, and `text` stays.
double take_value(string_view& text) {
  const string_view start = text;
  const double value = take_number(text);
  if (std::isfinite(value) && at_end_of_word(text)) return value;
  text = start;
  return std::numeric_limits<double>::quiet_NaN();
}

// Adds one line to the rows. It is not blank, and has no comment.
class LineReader {
 public:
  LineReader(string_view line, Index number, const Layout& layout, Rows& rows)
      : line_(line), rest_(line), number_(number), layout_(layout), rows_(rows) {}

  void read() {
    for (Index k = 0; k < layout_.leading; ++k) read_leading(k);
    skip_query();
    Index previous = -1;
    while (skip_blanks(rest_)) previous = read_entry(previous);
    rows_.columns = std::max(rows_.columns, previous + 1);
    rows_.row_start.push_back(std::ssize(rows_.values));
    rows_.lines.push_back(number_);
  }

 private:
  void read_leading(Index done) {
    skip_blanks(rest_);
    const double value = take_value(rest_);
    if (std::isnan(value)) refuse_leading(done);
    rows_.leading.push_back(value);
  }

  // SVMlight's qid:n groups rows for ranking, and is no feature.
  void skip_query() {
    if (skip_blanks(rest_) && rest_.starts_with("qid:")) take_word(rest_);
  }

  Index read_entry(Index previous) {
    const string_view entry = rest_;
    const std::optional<Index> index = take_integer(rest_);
    if (!index || !rest_.starts_with(':')) refuse_entry(entry);
    rest_.remove_prefix(1);
    skip_blanks(rest_);
    const double value = take_value(rest_);
    if (std::isnan(value)) refuse_entry(entry);
    if (*index <= previous || *index > kLargestInt) refuse_index(entry, *index, previous);
    rows_.indices.push_back(static_cast<std::int32_t>(*index));
    rows_.values.push_back(value);
    return *index;
  }

  [[noreturn]] void refuse_leading(Index done) const {
    const string name(layout_.name);
    const string_view word = first_word(rest_);
    if (is_not_finite(word)) refuse("the " + name + " is NaN or infinite");
    if (word.empty() || (holds(word, ":") && !holds(word, ",") && layout_.name != "value")) {
      if (layout_.leading == 1) refuse("the " + name + " is missing before " + quote(word));
      refuse("expected " + std::to_string(layout_.leading) + " " + name + "s, but found " +
             std::to_string(done));
    }
    refuse("the " + name + " " + quote(word) + " is not a number");
  }

  [[noreturn]] void refuse_entry(string_view entry) const {
    if (rest_.size() < entry.size() && is_not_finite(first_word(rest_))) {
      refuse("a value is NaN or infinite");
    }
    refuse(quote(first_word(entry)) +
           " is not index:value, with a whole index and a number such as 1.5");
  }

  [[noreturn]] void refuse_index(string_view entry, Index index, Index previous) const {
    const string subject =
        "index " + string(entry.substr(0, std::min(entry.find(':'), kLongestIndex)));
    if (index < 0) refuse(subject + " is negative");
    if (index > kLargestInt) refuse(subject + " is too large");
    refuse(subject + " follows " + std::to_string(previous) + ", but indices must ascend");
  }

  // What the whole line looks like says more than its first bad word.
  [[noreturn]] void refuse(string cause) const {
    if (holds(line_, string_view("\0", 1)) || holds(line_, kReplacementCharacter)) {
      cause = "this is not UTF-8 text; it may be compressed, or UTF-16";
    } else if (layout_.name == "label" && !holds(line_, ":") &&
               (holds(line_, ",") || holds(line_, ";"))) {
      cause = "this looks like CSV; expected 'label index:value index:value ...'";
    }
    throw std::invalid_argument(on_line(number_, cause));
  }

  string_view line_;
  string_view rest_;
  Index number_;
  const Layout& layout_;
  Rows& rows_;
};

// Whole lines, which one thread reads.
struct Piece {
  Lines lines;
  Rows rows;
  std::exception_ptr error;
};

std::vector<Piece> take_pieces(Lines& lines) {
  std::vector<Piece> pieces;
  while (!lines.rest.empty()) {
    const string_view rest = lines.rest;
    const string_view text =
        rest.substr(0, std::min(rest.find('\n', kBytesATask), rest.size()) + 1);
    pieces.emplace_back().lines = {text, lines.number};
    lines.rest.remove_prefix(text.size());
    for (std::size_t end = 0; end < text.size(); ++lines.number) {
      end = std::min(text.find('\n', end), text.size()) + 1;
    }
  }
  return pieces;
}

void append(const Rows& more, Rows& rows) {
  const auto extend = [](auto& all, const auto& part) {
    all.insert(all.end(), part.begin(), part.end());
  };
  for (std::size_t row = 1; row < more.row_start.size(); ++row) {
    rows.row_start.push_back(std::ssize(rows.values) + more.row_start[row]);
  }
  extend(rows.leading, more.leading);
  extend(rows.values, more.values);
  extend(rows.indices, more.indices);
  extend(rows.lines, more.lines);
  rows.columns = std::max(rows.columns, more.columns);
}

}  // namespace

void Rows::clear() {
  leading.clear();
  values.clear();
  indices.clear();
  row_start.resize(1);
  lines.clear();
  columns = 0;
}

void read_rows(Lines& lines, const Layout& layout, Rows& rows, Team& team) {
  std::vector<Piece> pieces = take_pieces(lines);
  team.for_each(std::ssize(pieces), [&](Index k) {
    Piece piece = std::move(pieces[k]);  // away from the cache lines of its neighbours
    try {
      for (string_view line; !(line = piece.lines.next()).empty();) {
        LineReader(line, piece.lines.number, layout, piece.rows).read();
      }
    } catch (const std::invalid_argument&) {
      piece.error = std::current_exception();  // the first in the text counts, not the first found
    }
    pieces[k] = std::move(piece);
  });
  for (Piece& piece : pieces) {
    if (piece.error) std::rethrow_exception(piece.error);
    append(std::exchange(piece.rows, {}), rows);
  }
}

std::vector<double> read_numbers(string_view line, Index line_number) {
  Layout layout{0, "value"};
  for (string_view rest = line; !take_word(rest).empty();) ++layout.leading;
  Rows rows;
  LineReader(line, line_number, layout, rows).read();
  return std::move(rows.leading);
}

bool is_int(double value, Index least) {
  return value >= static_cast<double>(least) && value <= kLargestInt && value == std::floor(value);
}

}  // namespace widemargin::text
