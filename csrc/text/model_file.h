// Reads and checks a LIBSVM model. Memory follows what the text holds, never what it claims.
//
// A fault throws std::invalid_argument, whose message completes a sentence about the file, such as
// "is truncated: ...".
#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "text/reader.h"

namespace widemargin::text {

// In the order in which LIBSVM writes them.
constexpr std::array<std::string_view, 13> kHeaderKeys = {
    "svm_type", "kernel_type",        "degree", "gamma", "coef0",
    "nr_class", "total_sv",           "rho",    "label", "probA",
    "probB",    "prob_density_marks", "nr_sv"};

struct Header {
  std::string svm_type;
  std::string kernel_type;
  // The other lines, each with as many numbers as it must have. There are rho and the counts, and
  // label and nr_sv for a classifier. Which kernel needs what is left to the caller.
  std::map<std::string, std::vector<double>> numbers;
};

struct ModelFile {
  Header header;
  Rows vectors;            // each led by its coefficients
  bool cut_short = false;  // without its last line ending, so the last vector may not be whole
};

// Refuses another kind of file from its start alone.
void check_model_start(std::string_view start);

ModelFile read_model_file(std::string_view text, Team& team);

}  // namespace widemargin::text
