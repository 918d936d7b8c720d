// A LIBSVM model file to and from a model's own order, in which the labels ascend.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/file_order.h"
#include "text/model_file.h"

namespace widemargin::text {

struct Model {
  Header header;
  std::vector<Index> order;  // the file's class i is the model's class order[i]
  Coefficients coefficients;
  Rows vectors;  // their entries alone
  bool cut_short = false;
};

// Throws as read_model_file does.
Model read_model(std::string_view text, Team& team);

// Gives a file's text in pieces. It keeps a view of the vectors.
class ModelWriter {
 public:
  // The header needs no counts but a classifier's nr_sv. Column j has the index j + first_index.
  ModelWriter(Header header, std::span<const Index> order, const Matrix& coefficients,
              const Matrix& vectors, Index first_index);

  // About a megabyte; or nothing, at the end.
  std::string next();

 private:
  std::string text_;
  std::vector<double> table_;  // the coefficients, by the file's rows
  std::vector<Index> listed_;  // the vector in each of those
  Matrix vectors_;
  Index first_index_;
  Index slots_ = 1;
  Index row_ = 0;
};

}  // namespace widemargin::text
