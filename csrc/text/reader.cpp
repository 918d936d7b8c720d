#include "text/reader.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>

#include "text/number.h"

namespace widemargin::text {
namespace {

using std::string;
using std::string_view;

// LIBSVM's indices are C ints.
constexpr Index kLargestIndex = std::numeric_limits<std::int32_t>::max();
// Of a bad word, a message shows this many bytes.
constexpr std::size_t kLongestQuote = 40;
// What Python's decoder leaves in place of bytes that are no UTF-8.
constexpr string_view kReplacementCharacter = "\xEF\xBF\xBD";

bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
bool at_end_of_word(string_view text) { return text.empty() || is_blank(text.front()); }
bool holds(string_view text, string_view part) { return text.find(part) != string_view::npos; }

// Whether anything is left.
bool skip_blanks(string_view& text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  return !text.empty();
}

string_view first_word(string_view text) {
  return text.substr(0, std::ranges::find_if(text, is_blank) - text.begin());
}

string quote(string_view word) {
  constexpr string_view kHexadecimal = "0123456789abcdef";
  string shown = "'";
  bool plain = true;
  for (const unsigned char byte : word.substr(0, kLongestQuote)) {
    if (byte >= ' ' && byte <= '~') {
      shown += static_cast<char>(byte);
    } else {
      shown += {'\\', 'x', kHexadecimal[byte / 16], kHexadecimal[byte % 16]};
      plain = false;
    }
  }
  return shown + (plain ? "'" : "', with an invisible or non-ASCII character,");
}

// Whether a word stands for NaN or infinity.
bool is_not_finite(string_view word) {
  if (const auto value = take_number(word)) return word.empty() && std::isinf(*value);
  if (word.starts_with('-') || word.starts_with('+')) word.remove_prefix(1);
  string lower(word);
  for (char& c : lower) c |= 'a' - 'A';
  return lower == "nan" || lower == "inf" || lower == "infinity";
}

// A finite number that ends its word.
std::optional<double> take_value(string_view& text) {
  string_view rest = text;
  const std::optional<double> value = take_number(rest);
  if (!value || !std::isfinite(*value) || !at_end_of_word(rest)) return {};
  text = rest;
  return value;
}

// Adds one line to the rows. It is not blank, and has no comment.
class LineReader {
 public:
  LineReader(string_view line, const Layout& layout, Rows& rows)
      : line_(line), rest_(line), layout_(layout), rows_(rows) {}

  void read() {
    for (Index k = 0; k < layout_.leading; ++k) read_leading(k);
    skip_query();
    Index previous = -1;
    while (skip_blanks(rest_)) previous = read_entry(previous);
    rows_.columns = std::max(rows_.columns, previous + 1);
    rows_.row_start.push_back(std::ssize(rows_.values));
    rows_.lines.push_back(rows_.last_line);
  }

 private:
  void read_leading(Index done) {
    skip_blanks(rest_);
    const std::optional<double> value = take_value(rest_);
    if (!value) refuse_leading(done);
    rows_.leading.push_back(*value);
  }

  // SVMlight's qid:n groups rows for ranking, and is no feature.
  void skip_query() {
    if (skip_blanks(rest_) && rest_.starts_with("qid:")) {
      rest_.remove_prefix(first_word(rest_).size());
    }
  }

  Index read_entry(Index previous) {
    const string_view entry = rest_;
    const std::optional<Index> index = take_integer(rest_);
    if (!index || !rest_.starts_with(':')) refuse_entry(entry);
    rest_.remove_prefix(1);
    skip_blanks(rest_);
    const std::optional<double> value = take_value(rest_);
    if (!value) refuse_entry(entry);
    if (*index <= previous || *index > kLargestIndex) refuse_index(entry, *index, previous);
    rows_.indices.push_back(static_cast<std::int32_t>(*index));
    rows_.values.push_back(*value);
    return *index;
  }

  [[noreturn]] void refuse_leading(Index done) const {
    const string name(layout_.name);
    const string_view word = first_word(rest_);
    if (is_not_finite(word)) refuse("the " + name + " is NaN or infinite");
    if (word.empty() || holds(word, ":")) {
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
        "index " + string(entry.substr(0, std::min(entry.find(':'), kLongestQuote)));
    if (index < 0) refuse(subject + " is negative");
    if (index > kLargestIndex) refuse(subject + " is too large");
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
    throw std::invalid_argument("line " + std::to_string(rows_.last_line) + ": " + cause);
  }

  string_view line_;
  string_view rest_;
  const Layout& layout_;
  Rows& rows_;
};

}  // namespace

Rows read_rows(string_view text, Index last_line, const Layout& layout) {
  Rows rows;
  rows.last_line = last_line;
  const auto most_entries = std::ranges::count(text, ':');
  rows.values.reserve(most_entries);
  rows.indices.reserve(most_entries);
  while (!text.empty()) {
    string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    ++rows.last_line;
    line = line.substr(0, line.find('#'));
    if (skip_blanks(line)) LineReader(line, layout, rows).read();
  }
  return rows;
}

}  // namespace widemargin::text
