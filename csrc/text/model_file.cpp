#include "text/model_file.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <stdexcept>

namespace widemargin::text {
namespace {

using std::string;
using std::string_view;
using std::to_string;

constexpr Index kDensityMarks = 10;

[[noreturn]] void refuse(const string& fault, const string& detail) {
  throw std::invalid_argument("is " + fault + ": " + detail);
}

void require(bool condition, const string& detail) {
  if (!condition) refuse("inconsistent", detail);
}

bool is_key(string_view word) { return std::ranges::find(kHeaderKeys, word) != kHeaderKeys.end(); }

// A last line that is more than a comment, and has no line ending; or nothing.
string_view unended_line(string_view text) {
  const string_view last = text.substr(text.rfind('\n') + 1);
  return Lines{last}.next().empty() ? string_view() : last;
}

// Reads up to "SV".
void read_header(Lines& lines, ModelFile& model) {
  std::set<string> seen;
  while (true) {
    string_view line = lines.next();
    const string key(take_word(line));
    if (key == "SV" && !skip_blanks(line)) return;
    if (lines.rest.empty() && (key.empty() || model.cut_short)) {
      refuse("truncated", "it ends before its support vectors");
    }
    const string where = "line " + to_string(lines.number);
    if (!is_key(key)) refuse("corrupted", where + " starts with the unknown word " + quote(key));
    require(seen.insert(key).second, string(where).append(" repeats ").append(key));
    if (key.ends_with("_type")) {
      (key == "svm_type" ? model.header.svm_type : model.header.kernel_type) = take_word(line);
      require(!skip_blanks(line), key + " has more than one word");
      continue;
    }
    try {
      model.header.numbers[key] = read_numbers(line, lines.number);
    } catch (const std::invalid_argument& error) {
      refuse("corrupted", key + ", on " + error.what());
    }
  }
}

const std::vector<double>& reals(const Header& header, const string& key, Index count) {
  require(header.numbers.contains(key), "it has no " + key + " line");
  const std::vector<double>& values = header.numbers.at(key);
  require(std::ssize(values) == count,
          key + " has " + to_string(values.size()) + " values, not " + to_string(count));
  return values;
}

std::vector<Index> integers(const Header& header, const string& key, Index count, Index least = 0) {
  std::vector<Index> values;
  for (const double value : reals(header, key, count)) {
    if (!is_int(value, least)) refuse("inconsistent", key + " is out of range, or not whole");
    values.push_back(static_cast<Index>(value));
  }
  return values;
}

// Returns the number of classes, which is 2 for a model that has none.
Index check_header(const Header& header) {
  require(!header.svm_type.empty(), "it has no svm_type line");
  require(!header.kernel_type.empty(), "it has no kernel_type line");
  const auto has = [&](const char* key) { return header.numbers.contains(key); };
  if (has("degree")) integers(header, "degree", 1);
  require(!has("gamma") || reals(header, "gamma", 1)[0] >= 0, "gamma is negative");
  if (has("coef0")) reals(header, "coef0", 1);
  const bool classifies = header.svm_type.ends_with("svc");
  const Index classes = integers(header, "nr_class", 1)[0];
  if (classifies && classes == 1) {
    throw std::invalid_argument(
        "was trained on only one class, and a classifier needs at least two");
  }
  require(classifies ? classes >= 2 : classes == 2, "nr_class cannot be " + to_string(classes));
  const Index pairs = classes * (classes - 1) / 2;
  reals(header, "rho", pairs);
  if (has("probA") || (classifies && has("probB"))) reals(header, "probA", pairs);
  if (has("prob_density_marks")) {
    require(std::ranges::is_sorted(reals(header, "prob_density_marks", kDensityMarks)),
            "prob_density_marks do not ascend");
  }
  if (!classifies) {
    require(!has("label") && !has("nr_sv"),
            "it has classes, but " + quote(header.svm_type) + " is no classifier");
    require(!has("probA") || reals(header, "probA", 1)[0] >= 0, "probA is negative");
    return classes;
  }
  if (has("probA")) reals(header, "probB", pairs);
  const std::vector<Index> labels = integers(header, "label", classes, -kLargestInt - 1);
  require(std::set(labels.begin(), labels.end()).size() == labels.size(), "a label appears twice");
  return classes;
}

void read_vectors(Lines lines, Index coefficients, ModelFile& model, Team& team) {
  const string_view last = unended_line(lines.rest);
  lines.rest.remove_suffix(last.size());
  for (const char* fault : {"corrupted", "truncated"}) {
    try {
      read_rows(lines, {coefficients, "coefficient"}, model.vectors, team);
    } catch (const std::invalid_argument& error) {
      refuse(fault, error.what());
    }
    lines.rest = last;
  }
}

void check_vectors(const ModelFile& model, Index classes, Index claimed) {
  const Rows& vectors = model.vectors;
  const Index count = std::ssize(vectors.lines);
  if (count < claimed) {
    refuse("truncated",
           "it holds " + to_string(count) + " of its " + to_string(claimed) + " support vectors");
  }
  if (count > claimed) {
    refuse("inconsistent", on_line(vectors.lines[claimed], "a vector beyond total_sv"));
  }
  if (model.header.svm_type.ends_with("svc")) {
    const std::vector<Index> counts = integers(model.header, "nr_sv", classes);
    require(std::reduce(counts.begin(), counts.end()) == count,
            "nr_sv does not add up to total_sv");
  }
  if (model.header.kernel_type != "precomputed") return;
  for (Index row = 0; row < count; ++row) {
    if (vectors.row_start[row + 1] != row + 1 || vectors.indices[row] != 0 ||
        !is_int(vectors.values[row], 1)) {
      refuse(model.cut_short && row + 1 == count ? "truncated" : "inconsistent",
             on_line(vectors.lines[row], "a precomputed kernel's vector is not 0:serial_number"));
    }
  }
}

}  // namespace

void check_model_start(string_view start) {
  const string_view word = first_word(Lines{start}.next());
  if (!is_key(word) && !kHeaderKeys[0].starts_with(word)) {
    refuse("not a LIBSVM model in UTF-8, or is corrupted", "it starts with " + quote(word));
  }
}

ModelFile read_model_file(string_view text, Team& team) {
  ModelFile model;
  model.cut_short = !unended_line(text).empty();
  Lines lines{text};
  read_header(lines, model);
  const Index classes = check_header(model.header);
  const Index claimed = integers(model.header, "total_sv", 1)[0];
  read_vectors(lines, classes - 1, model, team);
  check_vectors(model, classes, claimed);
  return model;
}

}  // namespace widemargin::text
