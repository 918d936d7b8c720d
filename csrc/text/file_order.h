// Where a LIBSVM model file has a model's vectors, pairs and coefficients.
//
// Both sort the vectors by class and list the pairs as (0, 1), (0, 2) ... (1, 2) ..., but each in
// its own order of the classes. In a file, a positive score favours a pair's first class. In a
// model it does too, except that of only two classes it favours class 1. A file gives each vector
// its coefficients against every other class, in order; a model has CSR, pairs by vectors.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/matrix.h"

namespace widemargin::text {

struct Coefficients {
  std::vector<double> values;
  std::vector<std::int32_t> vectors;
  std::vector<Index> pair_start{0};
};

class FileOrder {
 public:
  // The file's class i is the model's class order[i], and the model's class c has counts[c]
  // vectors. A model without classes is given as one class, and has one pair.
  FileOrder(std::span<const Index> order, std::span<const Index> counts);

  // The file's row of each vector of the model.
  [[nodiscard]] std::vector<Index> rows() const;
  // The file's place of each pair of the model; and -1 where the file negates its score, or else 1.
  [[nodiscard]] std::vector<Index> places() const;
  [[nodiscard]] std::vector<double> signs() const;
  // The coefficients in a row of the file.
  [[nodiscard]] Index slots() const { return classes_.size() > 1 ? std::ssize(classes_) - 1 : 1; }

  // A table is the file's rows by slots. That of `to_file` starts as zeros.
  void to_file(const Matrix& coefficients, double* table) const;
  [[nodiscard]] Coefficients from_file(const double* table) const;

 private:
  struct Class {
    Index rank = 0;  // its place in the file
    Range vectors;
    Index first_row = 0;
  };

  // Calls visit(first, second, sign) for each pair of the model.
  template <class Visit>
  void for_each_pair(const Visit& visit) const;
  // Where a table has the coefficient of a vector of `own` against `other`.
  [[nodiscard]] Index cell(Index vector, const Class& own, const Class& other) const;

  std::vector<Class> classes_;
};

}  // namespace widemargin::text
