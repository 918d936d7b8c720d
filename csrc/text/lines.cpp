#include "text/lines.h"

namespace widemargin::text {

std::string_view take_word(std::string_view& text) {
  skip_blanks(text);
  const std::string_view word = first_word(text);
  text.remove_prefix(word.size());
  return word;
}

std::string quote(std::string_view word) {
  constexpr std::size_t kLongest = 40;
  constexpr std::string_view kHexadecimal = "0123456789abcdef";
  std::string shown = "'";
  bool plain = true;
  for (const unsigned char byte : word.substr(0, kLongest)) {
    if (byte >= ' ' && byte <= '~') {
      shown += static_cast<char>(byte);
    } else {
      shown += {'\\', 'x', kHexadecimal[byte / 16], kHexadecimal[byte % 16]};
      plain = false;
    }
  }
  return shown + (plain ? "'" : "' (with an invisible or non-ASCII character)");
}

std::string on_line(Index line, std::string_view cause) {
  return ("line " + std::to_string(line) + ": ").append(cause);
}

std::string_view Lines::next() {
  while (!rest.empty()) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    ++number;
    line = line.substr(0, line.find('#'));
    if (skip_blanks(line)) return line;
  }
  return {};
}

}  // namespace widemargin::text
