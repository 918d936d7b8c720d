#include "text/model.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "text/number.h"
#include "text/writer.h"

namespace widemargin::text {
namespace {

constexpr std::size_t kPieceBytes = std::size_t{1} << 20;

std::vector<Index> inverse(std::span<const Index> permutation) {
  std::vector<Index> places(permutation.size());
  for (Index k = 0; k < std::ssize(permutation); ++k) places.at(permutation[k]) = k;
  return places;
}

// Each label's place among the sorted ones.
std::vector<Index> ranks(const std::vector<double>& labels) {
  std::vector<Index> ascending(labels.size());
  std::iota(ascending.begin(), ascending.end(), 0);
  std::ranges::sort(ascending, {}, [&](Index k) { return labels[k]; });
  return inverse(ascending);
}

// Gives place k of a line, if there is one, the value from place from[k].
void gather(Header& header, const char* key, std::span<const Index> from) {
  const auto line = header.numbers.find(key);
  if (line == header.numbers.end()) return;
  std::vector<double> values;
  for (const Index place : from) values.push_back(line->second.at(place));
  line->second = std::move(values);
}

void gather_classes(Header& header, std::span<const Index> from) {
  for (const char* key : {"label", "nr_sv"}) gather(header, key, from);
}

void gather_pairs(Header& header, std::span<const Index> from) {
  for (const char* key : {"rho", "probA", "probB"}) gather(header, key, from);
}

// As 1 - 1 / (1 + exp(A f + B)) = 1 / (1 + exp(A (-f) - B)), a negated score leaves A alone.
void negate_pairs(Header& header, const std::vector<double>& signs) {
  for (auto& [key, values] : header.numbers) {
    if (key != "rho" && key != "probB") continue;
    for (std::size_t pair = 0; pair < signs.size(); ++pair) values.at(pair) *= signs[pair];
  }
}

// The header is in the model's order.
FileOrder file_order(const Header& header, std::span<const Index> order, Index vectors) {
  if (order.empty()) return {std::vector<Index>{0}, std::vector<Index>{vectors}};
  std::vector<Index> counts;
  for (const double count : header.numbers.at("nr_sv")) counts.push_back(static_cast<Index>(count));
  return {order, counts};
}

Rows take_entries(const Rows& all, std::span<const Index> rows) {
  Rows taken;
  taken.columns = all.columns;
  taken.values.reserve(all.values.size());
  taken.indices.reserve(all.indices.size());
  for (const Index row : rows) {
    for (Index at = all.row_start[row]; at < all.row_start[row + 1]; ++at) {
      taken.values.push_back(all.values[at]);
      taken.indices.push_back(all.indices[at]);
    }
    taken.row_start.push_back(std::ssize(taken.values));
  }
  return taken;
}

void append_numbers(std::string& text, std::span<const double> values) {
  for (const double value : values) {
    append_number(text, value, kExactDigits);
    text += ' ';
  }
}

std::string write_header(const Header& header) {
  std::string text = "svm_type " + header.svm_type + "\nkernel_type " + header.kernel_type + "\n";
  for (const std::string_view key : kHeaderKeys) {
    const auto line = header.numbers.find(std::string(key));
    if (line == header.numbers.end()) continue;
    append_numbers(text.append(key).append(" "), line->second);
    text.back() = '\n';
  }
  return text + "SV\n";
}

}  // namespace

Model read_model(std::string_view text, Team& team) {
  ModelFile file = read_model_file(text, team);
  Model model;
  model.header = std::move(file.header);
  model.cut_short = file.cut_short;
  if (model.header.numbers.contains("label")) model.order = ranks(model.header.numbers["label"]);
  gather_classes(model.header, inverse(model.order));
  const FileOrder layout = file_order(model.header, model.order, std::ssize(file.vectors.lines));
  if (!model.order.empty()) {
    gather_pairs(model.header, layout.places());
    negate_pairs(model.header, layout.signs());
  }
  model.coefficients = layout.from_file(file.vectors.leading.data());
  model.vectors = take_entries(file.vectors, layout.rows());
  return model;
}

ModelWriter::ModelWriter(Header header, std::span<const Index> order, const Matrix& coefficients,
                         const Matrix& vectors, Index first_index)
    : vectors_(vectors), first_index_(first_index) {
  const FileOrder layout = file_order(header, order, vectors.rows);
  const std::vector<Index> places = layout.places();
  listed_ = inverse(layout.rows());
  if (coefficients.rows != std::ssize(places) || vectors.rows != std::ssize(listed_)) {
    throw std::invalid_argument("The model's pairs or vectors do not match its classes.");
  }
  slots_ = layout.slots();
  table_.resize(vectors.rows * slots_);
  layout.to_file(coefficients, table_.data());

  negate_pairs(header, layout.signs());
  gather_pairs(header, inverse(places));
  gather_classes(header, order);
  header.numbers["nr_class"] = {static_cast<double>(slots_ + 1)};
  header.numbers["total_sv"] = {static_cast<double>(vectors.rows)};
  text_ = write_header(header);
}

std::string ModelWriter::next() {
  for (; row_ < vectors_.rows && text_.size() < kPieceBytes; ++row_) {
    append_numbers(text_, std::span(table_).subspan(row_ * slots_, slots_));
    vectors_.for_each_entry(listed_[row_], [&](Index column, double value) {
      append_entry(text_, column + first_index_, value, kExactDigits);
    });
    text_ += '\n';
  }
  return std::exchange(text_, {});
}

}  // namespace widemargin::text
