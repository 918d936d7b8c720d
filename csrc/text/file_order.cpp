#include "text/file_order.h"

#include <algorithm>
#include <stdexcept>

namespace widemargin::text {

FileOrder::FileOrder(std::span<const Index> order, std::span<const Index> counts)
    : classes_(counts.size()) {
  Index end = 0;
  for (Index c = 0; c < std::ssize(counts); end += counts[c++]) {
    classes_[c].vectors = {end, end + counts[c]};
  }
  Index row = 0;
  for (Index rank = 0; rank < std::ssize(order); ++rank) {
    Class& listed = classes_.at(order[rank]);
    listed.rank = rank;
    listed.first_row = row;
    row += listed.vectors.size();
  }
}

template <class Visit>
void FileOrder::for_each_pair(const Visit& visit) const {
  const Index count = std::ssize(classes_);
  if (count == 1) visit(classes_[0], Class{}, 1.0);
  for (Index first = 0; first < count; ++first) {
    for (Index second = first + 1; second < count; ++second) {
      const bool in_order = classes_[first].rank < classes_[second].rank;
      visit(classes_[first], classes_[second], in_order == (count > 2) ? 1.0 : -1.0);
    }
  }
}

Index FileOrder::cell(Index vector, const Class& own, const Class& other) const {
  const Index row = own.first_row + vector - own.vectors.begin;
  return row * slots() + other.rank - (other.rank > own.rank ? 1 : 0);
}

std::vector<Index> FileOrder::rows() const {
  std::vector<Index> rows;
  for (const Class& own : classes_) {
    for (Index k = 0; k < own.vectors.size(); ++k) rows.push_back(own.first_row + k);
  }
  return rows;
}

std::vector<Index> FileOrder::places() const {
  std::vector<Index> places;
  for_each_pair([&](const Class& first, const Class& second, double) {
    const auto [low, high] = std::minmax(first.rank, second.rank);
    places.push_back(low == high ? 0 : low * (2 * std::ssize(classes_) - low - 3) / 2 + high - 1);
  });
  return places;
}

std::vector<double> FileOrder::signs() const {
  std::vector<double> signs;
  for_each_pair([&](const Class&, const Class&, double sign) { signs.push_back(sign); });
  return signs;
}

void FileOrder::to_file(const Matrix& coefficients, double* table) const {
  Index pair = 0;
  for_each_pair([&](const Class& first, const Class& second, double sign) {
    coefficients.for_each_entry(pair++, [&](Index vector, double value) {
      const bool is_first = vector < first.vectors.end;
      const Class& own = is_first ? first : second;
      if (vector < own.vectors.begin || vector >= own.vectors.end) {
        throw std::invalid_argument("A pair has a coefficient for a vector of another class.");
      }
      table[cell(vector, own, is_first ? second : first)] = sign * value;
    });
  });
}

Coefficients FileOrder::from_file(const double* table) const {
  Coefficients found;
  for_each_pair([&](const Class& first, const Class& second, double sign) {
    const auto gather = [&](const Class& own, const Class& other) {
      for (Index vector = own.vectors.begin; vector < own.vectors.end; ++vector) {
        const double value = table[cell(vector, own, other)];
        if (value == 0) continue;
        found.values.push_back(sign * value);
        found.vectors.push_back(static_cast<std::int32_t>(vector));
      }
    };
    gather(first, second);
    gather(second, first);
    found.pair_start.push_back(std::ssize(found.values));
  });
  return found;
}

}  // namespace widemargin::text
