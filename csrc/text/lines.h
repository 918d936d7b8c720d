// The lines and words of a text, and how messages name them.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "base/index.h"

namespace widemargin::text {

inline bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

// Whether anything is left.
inline bool skip_blanks(std::string_view& text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  return !text.empty();
}

inline std::string_view first_word(std::string_view text) {
  return text.substr(0, std::ranges::find_if(text, is_blank) - text.begin());
}

// Empty at the end of the text.
std::string_view take_word(std::string_view& text);

// The start of a word, in quotes and in ASCII.
std::string quote(std::string_view word);

// "line 7: cause"
std::string on_line(Index line, std::string_view cause);

// Reads on through a text, past blank lines and # comments.
struct Lines {
  std::string_view rest;
  Index number = 0;  // of the latest line

  // Without its comment and leading blanks; empty at the end of the text.
  std::string_view next();
};

}  // namespace widemargin::text
